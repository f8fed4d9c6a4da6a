"""The rows of the other views. Their fields are the views' columns."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal, NamedTuple

from pqtap_eval.results.result import Result
from pqtap_model.catalogue import Kind
from pqtap_model.intervals import Estimate

Side = Literal["client", "server"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Step(Result):
    """Of a search for the capacity."""

    round: int | None
    step: int
    offered_per_s: float
    limited_by: str | None
    since_due_ms: float
    since_due_p99_ms: float | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Asymmetry(Result):
    """What a handshake costs each side."""

    client_cpu_us: float | None
    server_cpu_us: float | None
    cpu_ratio: float | None
    cpu_source: str | None
    client_bytes: int | None
    server_bytes: int | None
    bytes_ratio: float | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Recorded(Result):
    """Of one side, by perf."""

    side: Side
    scope: Literal["process", "core"] | None
    user_only: bool | None
    cpu_us_per_handshake: float | None

    @property
    def recording(self) -> tuple[object, ...]:
        """The same in a profile and its shares."""
        return self.pool, self.side, self.scope, self.user_only


@dataclass(frozen=True, eq=False, kw_only=True)
class Profile(Recorded):
    """All of a side's CPU time."""

    handshakes_per_s: float | None
    client_packets: int | None
    server_packets: int | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Share(Recorded):
    """A library's or an operation's part of it."""

    part: str
    share: float


class Stack(NamedTuple):
    """A call stack's part of it."""

    frames: str
    share: float
    cpu_us_per_handshake: float | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Operation(Result):
    """Of one algorithm, which is its only `kem` or `sig`."""

    kind: Kind
    operation: str
    public_key_bytes: int | None
    output_bytes: int | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Speed(Operation):
    """As `pqtap speed` timed it."""

    implementation: str | None
    certificate_bytes: int | None
    operations_per_s: float | None
    operations_per_s_ci_low: float | None
    operations_per_s_ci_high: float | None

    @property
    def rate(self) -> Estimate:
        """Operations a second."""
        return Estimate(self.operations_per_s, self.operations_per_s_ci_low, self.operations_per_s_ci_high)


@dataclass(frozen=True, eq=False, kw_only=True)
class Emulated(Result):
    """What the emulated device tried."""

    build: str
    status: str
    instructions: int | None
    instructions_min: int | None
    instructions_max: int | None


@dataclass(frozen=True, eq=False, kw_only=True)
class EmulatedOperation(Emulated, Operation):
    """One operation."""


@dataclass(frozen=True, eq=False, kw_only=True)
class EmulatedHandshake(Emulated):
    """One role in a handshake."""

    role: Side
    tls_bytes: int | None
    static_ram_bytes: int | None
    peak_heap_bytes: int | None
    peak_stack_bytes: int | None
    flash_bytes: int | None


@dataclass(frozen=True, eq=False, kw_only=True)
class RunGroup(Result):
    """The runs of a pool that share their kind, their verdict and how they were made."""

    runs: int
    kind: Literal["handshakes", "speed", "embedded"]
    valid: bool
    excluded: bool
    profiled: bool
    imported: bool
    capture_backend: str | None
    overlap: int | None
    pqtap_version: str | None
    first_at: datetime
    last_at: datetime
    shortest_s: float | None
    longest_s: float | None
    rounds: list[int]
    in_turns: int
    is_refusal: bool | None
    spoiled: int
    """How many are invalid through the apparatus."""

    @property
    def verdict(self) -> tuple[object, ...]:
        """Groups that are equal in this share their notes."""
        return self.pool, self.kind, self.valid, self.excluded, self.profiled


class Concern(StrEnum):
    """The kinds of note."""

    EXCLUDED = "Excluded"
    INVALID = "Invalid"
    UNVERIFIED = "Unverified"
    TRIED_AGAIN = "Tried again"
    WARNING = "Warning"
    FAILED_HANDSHAKES = "Failed handshakes"
    NOT_LOADED = "Not loaded"


class Note(NamedTuple):
    """What went wrong in some runs."""

    what: Concern
    detail: str
    runs: int
    handshakes: int | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class Unsupported(Result):
    """A configuration that a plan left out."""

    reason: str


class Headroom(NamedTuple):
    """How far a pool's certificates are from costing one more round trip."""

    headroom_bytes: int | None
    windows: int | None
