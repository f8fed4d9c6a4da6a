"""What can be drawn, tabulated and compared."""

from dataclasses import dataclass, replace
from enum import Enum, StrEnum, auto

from pqtap_model.errors import UsageError, nearest
from pqtap_model.factors import key_name

Columns = tuple[str, str, str]
"""The names of an estimate's value and limits."""


class Unit(StrEnum):
    """As it is printed."""

    MS = "ms"
    BYTES = "bytes"
    PACKETS = "packets"
    ROUND_TRIPS = "round trips"
    PER_SECOND = "per s"
    HANDSHAKES = "handshakes"
    OTHER = ""

    @property
    def suffix(self) -> str:
        """For the name of an amount of it."""
        return "_" + self.replace(" ", "_")


class Clock(Enum):
    """Who times a handshake. The tap does not see what is lost before it."""

    TAP = auto()
    CLIENT = auto()


@dataclass(frozen=True, eq=False)
class Measure:
    """A column of a view of pools, or of their runs, or of both."""

    name: str
    """What users call it."""
    noun: str
    """What it is, at the start of a sentence."""
    title: str
    """The same, with its statistic where that needs saying."""
    unit: Unit
    suffix: str = ""
    """What its columns end in."""
    clock: Clock | None = None
    """None unless each handshake has it as a time."""
    percentile: int | None = None
    basis: "Measure | None" = None
    """What a result has, even where it has too few handshakes for this, or is not known to be exact."""
    has_interval: bool = True

    @property
    def columns(self) -> Columns:
        """As the views name them."""
        return limit_columns(self.name, self.suffix)

    @property
    def column(self) -> str:
        """That of its value."""
        return self.name + self.suffix

    @property
    def label(self) -> str:
        """For an axis or a heading."""
        return f"{self.title} (ms)" if self.unit is Unit.MS else self.title

    def at(self, percentile: int) -> "Measure":
        """A percentile of this time."""
        return MEASURES[f"{self.name}_p{percentile}"]


MEASURES: dict[str, Measure] = {}
"""Those that users name."""
OTHERS: dict[str, Measure] = {}
"""The views' other numbers, and what figures compute. Presets name them."""
_ALIASES = {"latency": "total", "bytes": "total_bytes", "cpu": "total_cpu"}


def limit_columns(name: str, suffix: str = "") -> Columns:
    """The columns of an estimate."""
    return f"{name}{suffix}", f"{name}_ci_low{suffix}", f"{name}_ci_high{suffix}"


def measure_named(text: str) -> Measure:
    """The measure that a user means."""
    name = key_name(text)
    name = {each.column: each.name for each in MEASURES.values()}.get(name, name.removesuffix("_ms"))
    if (name := _ALIASES.get(name, name)) not in MEASURES:
        raise UsageError(f"There is no measure '{text}'. {nearest(name, MEASURES)}")
    return MEASURES[name]


def other(name: str, title: str = "", suffix: str = "", *, interval: bool = False) -> Measure:
    """One of OTHERS. A view that has its column gives its value."""
    return OTHERS.setdefault(name, Measure(name, title, title, Unit.OTHER, suffix, has_interval=interval))


def _declare(name: str, title: str, unit: Unit, suffix: str = "", basis: Measure | None = None) -> Measure:
    return MEASURES.setdefault(name, Measure(name, title, title, unit, suffix, basis=basis))


def _time(name: str, noun: str, clock: Clock, *percentiles: int, title: str = "") -> Measure:
    median = MEASURES[name] = Measure(name, noun, title or noun, Unit.MS, "_ms", clock)
    for n in percentiles:
        tail = replace(
            median, name=f"{name}_p{n}", title=f"{noun}, {n}th percentile", percentile=n, basis=median
        )
        MEASURES[tail.name] = tail
    return median


TOTAL = _time("total", "Latency", Clock.TAP, 95, 99, title="Median latency")
CH_TO_SH = _time("ch_to_sh", "ClientHello to ServerHello", Clock.TAP)
SH_TO_FIN = _time("sh_to_fin", "ServerHello to Finished", Clock.TAP)
CONNECT = _time("connect", "Connection time", Clock.TAP, title="Median connection time")
FIRST_BYTE = _time("first_byte", "ClientHello to first byte, at the tap", Clock.TAP, 95)
LAST_BYTE = _time("last_byte", "ClientHello to last byte, at the tap", Clock.TAP, 95)
CLIENT = _time("client", "Client time", Clock.CLIENT, 95, 99, title="Median client time")
TTFB = _time("ttfb", "Time to first byte", Clock.CLIENT, 95, 99)
TTLB = _time("ttlb", "Time to last byte", Clock.CLIENT, 95, 99)
SINCE_DUE = _time("since_due", "Time under load", Clock.CLIENT, 95, 99, title="Median time under load")

TOTAL_BYTES = _declare("total_bytes", "Bytes sent", Unit.BYTES)
CLIENT_BYTES = _declare("client_bytes", "Client bytes", Unit.BYTES)
SERVER_BYTES = _declare("server_bytes", "Server bytes", Unit.BYTES)
TOTAL_TLS_BYTES = _declare("total_tls_bytes", "TLS bytes of both sides", Unit.BYTES)
CLIENT_TLS_BYTES = _declare("client_tls_bytes", "Client TLS bytes", Unit.BYTES)
SERVER_TLS_BYTES = _declare("server_tls_bytes", "Server TLS bytes", Unit.BYTES)
CLIENT_PACKETS = _declare("client_packets", "Client packets", Unit.PACKETS)
SERVER_PACKETS = _declare("server_packets", "Server packets", Unit.PACKETS)
ROUND_TRIPS = _declare("round_trips", "Round trips", Unit.ROUND_TRIPS)

TOTAL_CPU = _declare("total_cpu", "CPU time", Unit.MS, "_ms")
CLIENT_CPU = _declare("client_cpu", "Client CPU time", Unit.MS, "_ms")
SERVER_CPU = _declare("server_cpu", "Server CPU time", Unit.MS, "_ms")

RATE = _declare("rate", "Handshakes a second", Unit.PER_SECOND)
CONNECTIONS = _declare("connections", "Connections a second", Unit.PER_SECOND, "_per_s")
IN_10_S = _declare("handshakes_in_10_s", "Handshakes in 10 s", Unit.HANDSHAKES)
ACHIEVED = _declare("achieved", "Handshakes a second under load", Unit.PER_SECOND, "_per_s")
ESTIMATED = _declare("estimated", "Capacity a second, from CPU time", Unit.PER_SECOND, "_per_s")
CAPACITY = _declare("capacity", "Capacity a second", Unit.PER_SECOND, "_per_s", basis=ESTIMATED)

OFFERED = other("offered", "Offered load (connections/s)", "_per_s")
OPERATIONS = other("operations_per_s", interval=True)
other("instructions", interval=True)
other("percent", interval=True)
for _column in (
    *("runs", "handshakes", "failures", "handshakes_per_s", "amplification_waits", "window_waits"),
    *("server_cpu_us", "client_cpu_us", "cpu_ratio", "bytes_ratio"),
    *("server_busy", "sustained_per_s", "most_open", "bytes_per_connection", "step"),
    *("public_key_bytes", "output_bytes", "certificate_bytes", "tls_bytes", "flash_bytes"),
    *("static_ram_bytes", "peak_heap_bytes", "peak_stack_bytes"),
    *("instructions_min", "instructions_max", "waited_ms"),
):
    other(_column)
