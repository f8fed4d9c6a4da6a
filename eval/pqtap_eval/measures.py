"""What can be drawn, tabulated and compared."""

from dataclasses import dataclass

from pqtap_eval.data import Dataset, Row
from pqtap_eval.stats import Estimate, median
from pqtap_model.errors import UsageError, nearest
from pqtap_model.factors import key_name


@dataclass(frozen=True)
class Measure:
    """A column of `latency`, or of its runs, or of both."""

    column: str
    title: str
    unit: str
    timed: bool = False
    """Each handshake has it as a time."""
    of_runs: bool = True
    """Each run has a value, which gives it an interval and lets rounds be paired."""

    @property
    def name(self) -> str:
        """What users call it."""
        return self.column.removesuffix("_ms")

    @property
    def label(self) -> str:
        """For an axis or a heading."""
        return f"{self.title} ({self.unit})" if self.unit == "ms" else self.title

    @property
    def misses_loss(self) -> bool:
        """Whether it is timed by the tap, which does not see what is lost before it."""
        return self.timed and self.name != "client"

    @property
    def columns(self) -> tuple[str, str, str]:
        """Its value and the limits of its interval, named as the views name those of times."""
        return limit_columns(self.name, self.column.removeprefix(self.name))

    def of(self, data: Dataset, row: Row) -> Estimate:
        """Its value for a row of `latency`: the view's, where that has one."""
        if self.timed or not self.of_runs:
            return Estimate(*map(row.get, self.columns))
        runs = median([run[self.column] for run in data.runs_of(row) if run[self.column] is not None])
        value = row.get(self.column, runs.value)
        return Estimate(None) if value is None else Estimate(value, runs.low, runs.high)


def limit_columns(name: str, suffix: str = "") -> tuple[str, str, str]:
    """The columns of an estimate."""
    return f"{name}{suffix}", f"{name}_ci_low{suffix}", f"{name}_ci_high{suffix}"


_TIMES = {
    "total": "latency",
    "ch_to_sh": "ClientHello to ServerHello",
    "sh_to_fin": "ServerHello to Finished",
    "client": "client time",
    "first_byte": "time to first byte",
    "last_byte": "time to last byte",
    "connect": "connection time",
}
_ALL = (
    *(Measure(f"{name}_ms", f"Median {text}", "ms", timed=True) for name, text in _TIMES.items()),
    *(
        Measure(f"{name}_p95_ms", f"95th percentile of {_TIMES[name]}", "ms", of_runs=False)
        for name in ("total", "client", "first_byte", "last_byte")
    ),
    Measure("total_bytes", "Bytes sent", "bytes"),
    Measure("client_bytes", "Client bytes", "bytes"),
    Measure("server_bytes", "Server bytes", "bytes"),
    Measure("client_packets", "Client packets", "packets"),
    Measure("server_packets", "Server packets", "packets"),
    Measure("round_trips", "Round trips", "round trips"),
    Measure("total_cpu_ms", "CPU time", "ms"),
    Measure("client_cpu_ms", "Client CPU time", "ms"),
    Measure("server_cpu_ms", "Server CPU time", "ms"),
    Measure("rate", "Handshakes a second", "handshakes/s"),
)
MEASURES = {each.name: each for each in _ALL}
TOTAL = MEASURES["total"]
_ALIASES = {"latency": "total", "bytes": "total_bytes", "cpu": "total_cpu"}


def measure_named(text: str) -> Measure:
    """The measure that a user means."""
    name = key_name(text).removesuffix("_ms")
    if (name := _ALIASES.get(name, name)) not in MEASURES:
        raise UsageError(f"There is no measure '{text}'. {nearest(name, MEASURES)}")
    return MEASURES[name]
