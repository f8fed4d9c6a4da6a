"""The rows of the other views. Their fields are the views' columns."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal, NamedTuple

from pqtap_eval.results.result import Result

Side = Literal["client", "server"]


@dataclass(frozen=True, eq=False, kw_only=True)
class Profile(Result):
    """One side's CPU time, as perf recorded it."""

    side: Side
    scope: Literal["process", "core"] | None
    user_only: bool | None
    cpu_us_per_handshake: float | None

    @property
    def recording(self) -> tuple[object, ...]:
        """The same in a profile and its shares."""
        return self.pool, self.side, self.scope, self.user_only


@dataclass(frozen=True, eq=False, kw_only=True)
class Share(Profile):
    """A library's or an operation's part of it."""

    part: str
    share: float


class Stack(NamedTuple):
    """A call stack's part of it."""

    frames: str
    share: float
    cpu_us_per_handshake: float | None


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
