"""The rows of the views `mix` and `mix_parts`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from pqtap_eval.results.measures import MEASURES, SERVER_CPU, Measure, other
from pqtap_eval.results.result import Result
from pqtap_eval.results.views import OURS, Row, View
from pqtap_model.factors import Value, as_shown
from pqtap_model.mix import Weight

P50 = other("p50", "Median", "_ms", interval=True)
P95 = other("p95", "95th percentile", "_ms", interval=True)
P99 = other("p99", "99th percentile", "_ms", interval=True)
STALLS = other("stall_percent", "Stalls", interval=True)
OVER_1S = other("over_1s_percent", interval=True)
COSTS = {
    **{each: other(f"{each.name}_cost_percent", interval=True) for each in (P50, P95, P99)},
    STALLS: other("stall_cost_points", interval=True),
    SERVER_CPU: other("server_cpu_cost_percent", interval=True),
}
"""What a scenario has, each with its cost over the baseline."""

SHARE, ADDED, TAIL = other("share_percent"), other("added_percent"), other("tail_percent")
MEDIAN, COST = other("median", suffix="_ms"), other("cost_percent", interval=True)
other("difference", suffix="_ms", interval=True)


@dataclass(frozen=True, eq=False, kw_only=True)
class Mixed(Result):
    """A row of either view."""

    scenario: str
    measure: str

    @property
    def time(self) -> Measure:
        """The one that fits all scenarios that are compared."""
        return MEASURES[self.measure]

    @property
    def whose(self) -> tuple[object, ...]:
        """The same in a scenario and its parts."""
        return self.campaign, self.testbed, self.text("experiment"), self.scenario


@dataclass(frozen=True, eq=False, kw_only=True)
class Scenario(Mixed):
    """A whole population. Its dimensions are the factors that its parts share."""

    baseline: str | None
    weights: Sequence[Weight]
    missing: str | None
    fewest_runs: int
    failed: int


@dataclass(frozen=True, eq=False, kw_only=True)
class Part(Mixed):
    """A part of one."""

    place: int
    own: Mapping[str, Value]
    problem: str | None
    verdict: str | None


_M = TypeVar("_M", bound=Mixed, covariant=True)


class _View(View[_M]):
    def parse(self, row: Row, runs: Sequence[Row]) -> _M:
        factors = row["own"] if "own" in row else as_shown(row["factors"])
        weights = [Weight(**each) for each in row.get("weights", ())]
        found = super().parse({**row, "weights": weights}, runs)
        known = {name: value for name, value in factors.items() if value is not None}
        return replace(found, dimensions={**found.dimensions, **known}, runs=None, failures=0)


# A scenario is no pool, so it counts its runs and failures under names of its own.
SCENARIOS = _View(
    Scenario,
    f"""
    select *, '' as pool, '{{}}'::jsonb as conditions, runs as fewest_runs, failures as failed
    from mix where {OURS}""",
    ("position", "scenario"),
)
PARTS = _View(Part, f"select *, '{{}}'::jsonb as conditions from mix_parts where {OURS}", ("place",))
