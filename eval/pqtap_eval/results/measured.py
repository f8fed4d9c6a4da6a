"""The pools of `latency`, `load` and `capacity`: results that have measures, and runs behind them."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, NamedTuple, TypeVar

from pqtap_eval.results.measures import Measure
from pqtap_eval.results.result import Result
from pqtap_model.contrast import Outcomes

Negotiation = Literal["regular", "retry", "failure"]


class Run(NamedTuple):
    """A replicate."""

    id: str
    round: int | None
    later_turn: str | None
    """A replacement was made after its round, so it is paired only with those that took turns with it."""
    values: Mapping[Measure, float]


@dataclass(frozen=True, eq=False, kw_only=True)
class Measured(Result):
    """A pool of runs."""

    replicates: tuple[Run, ...]
    outcomes: Outcomes
    """With those of the runs that are invalid because their handshakes failed."""
    started_at: datetime

    def of_runs(self, measure: Measure) -> list[float]:
        """The values of those of its runs that have one."""
        return [run.values[measure] for run in self.replicates if measure in run.values]


M = TypeVar("M", bound=Measured)


@dataclass(frozen=True, eq=False, kw_only=True)
class Failed(Measured):
    """A configuration whose handshakes, or peers, failed in every run. Its conditions may be incomplete."""

    under_load: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class Latency(Measured):
    """Of handshakes that followed one another."""

    handshakes: int
    negotiation: Negotiation | None
    handshakes_per_s: float | None
    ch_to_sh_mean_ms: float | None
    sh_to_fin_mean_ms: float | None
    total_mean_ms: float | None
    ch_packets: int | None
    server_pushes: int | None
    amplification_waits: int | None
    window_waits: int | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Loaded(Measured):
    """Of connections that started on a schedule."""

    limited_by: str | None
    server_cpu_us: float | None
    server_busy: float | None
    client_busy: float | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Load(Loaded):
    """At the rate of the factor `load`."""

    offered_per_s: float
    connections: int
    runs_behind: int
    most_open: int
    bytes_per_connection: int | None


@dataclass(frozen=True, eq=False, kw_only=True)
class Capacity(Loaded):
    """Of searches for the highest rate at which the server keeps up."""

    sustained_per_s: float
    max_p99_ms: float | None
