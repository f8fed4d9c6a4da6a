"""manifest.json: what a run folder says about its run. What was not measured is null."""

from datetime import UTC, datetime
from importlib.metadata import version
from typing import Literal
from uuid import UUID, uuid4

from pydantic import AwareDatetime, BaseModel, Field, JsonValue

from pqtap_model.factors import Value

FORMAT = 1
"""Raised only by a change that older readers would misread. New optional fields keep the number."""

Facts = dict[str, JsonValue]


class Usage(BaseModel):
    """What one endpoint consumed over a run's handshakes: the warm-up too, but not a ticket's fetch."""

    handshakes: int
    cpu_user_ns: int
    cpu_system_ns: int
    peak_rss_bytes: int | None

    @property
    def cpu_ns(self) -> int:
        """User and system time together."""
        return self.cpu_user_ns + self.cpu_system_ns


class Capture(BaseModel):
    """How the packets were timestamped."""

    backend: str
    """`kernel` or `moongen`."""
    stamps: Literal["software", "hardware"]
    packets: int
    dropped: int
    details: Facts = {}


class Flow(BaseModel):
    """What the emulator did to one direction."""

    packets: int
    """Offered to the emulator."""
    lost: int
    """Dropped as planned. netem counts its overflows here too."""
    overflowed: int | None = None
    late: int | None = None
    late_p99_ns: int | None = None


class Emulation(BaseModel):
    """The link that a run really had."""

    emulator: Literal["none", "netem", "relay"] = "none"
    rtt_ns: int | None = None
    """The median round trip of TCP's own handshake."""
    up: Flow | None = None
    down: Flow | None = None
    fell_behind: bool = False
    dropped: int = 0
    """Packets that the emulator itself was too slow to take."""
    details: Facts = {}


class Manifest(BaseModel):
    """A run: who made it, with what, and whether its rows can be trusted."""

    format: int = FORMAT
    id: UUID = Field(default_factory=uuid4)
    kind: Literal["handshakes", "speed", "embedded"] = "handshakes"
    campaign: str
    testbed: str
    label: str = ""
    started_at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    pqtap_version: str = Field(default_factory=lambda: version("pqtap"))
    imported_from: str | None = None
    supersedes: UUID | None = None
    """The run whose capture was dissected anew to make this one."""

    factors: dict[str, Value | None] = {}
    """A missing factor has its default; null means unknown, as in an imported capture."""
    settings: Facts = {}
    """How it was measured, by the keys of experiment files."""
    round: int | None = None
    """From 1."""
    seed: int | None = None
    profiled: bool = False
    overlap: int = 1
    """How many connections were open at once."""
    measured_ns: int | None = None
    """From the end of the warm-up to the end of the last handshake."""
    median_total_ns: float | None = None
    """What `precision` goes by; null if there is none, or if it is a timeout."""
    negotiation: Literal["regular", "retry", "failure"] | None = None
    """What the group lists should lead to, and did if the run is valid."""
    classical_fallback: bool = False
    """A side that prefers a post-quantum group ended up with a classical one."""

    invalid_reason: str | None = None
    warnings: list[str] = []
    failed_attempts: list[str] = []
    """Why earlier tries at this run were given up."""

    capture: Capture | None = None
    emulation: Emulation | None = None
    usage: dict[str, Usage] = {}
    """By side: `client`, `server`."""
    versions: dict[str, str] = {}
    implementations: dict[str, str] = {}
    """The code that served each algorithm."""
    hosts: dict[str, Facts] = {}
    """By role: `kernel`, `cpu` and the settings as read back."""
    profile: Facts = {}
    """How perf recorded a profiled run."""
    files: dict[str, str] = {}
    """The SHA-256 of each other file in the folder."""

    @property
    def valid(self) -> bool:
        """Whether the run counts in results."""
        return self.invalid_reason is None
