"""The control: one configuration under two labels shows what the testbed alone does to a result."""

import math
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pqtap_eval.results.dataset import Dataset
from pqtap_eval.results.measured import Latency, Measured
from pqtap_eval.results.measures import TOTAL
from pqtap_eval.results.result import group
from pqtap_eval.statistics.contrasts import compare
from pqtap_model.baselines import CONTROL_LABELS
from pqtap_model.intervals import LEAST_RUNS, Estimate


@dataclass(frozen=True)
class NoiseFloor:
    """What the control of one campaign and testbed shows."""

    rows: Sequence[Latency]
    rounds: int
    total_ms: float
    difference: Estimate
    """control-b less control-a, paired by round, in milliseconds."""
    drift: Estimate
    """The trend from the first round to the last, in percent of `total_ms`."""

    @property
    def floor_ms(self) -> float | None:
        """The far end of the difference's interval: a smaller difference can be noise."""
        return max(map(abs, limits)) if (limits := self.difference.limits) else None


def floors(data: Dataset, rows: Sequence[Latency]) -> Iterator[NoiseFloor]:
    """One for each testbed on which a campaign measured the control."""
    controls = [row for label in CONTROL_LABELS for row in rows if row.label == label]
    for both in group(controls, lambda row: row.key(("campaign", "testbed", "stamps", "variant"))).values():
        if len(both) == len(CONTROL_LABELS):
            a, b = map(_by_round, both)
            if levels := {index: (ms + b[index]) / 2 for index, ms in a.items() if index in b}:
                total = statistics.median(levels.values())
                difference = compare(data, both[0], both[1], TOTAL).contrast.difference
                yield NoiseFloor(both, len(levels), total, difference, _drift(levels, total))


def _by_round(row: Measured) -> dict[int, float]:
    """The medians of the runs that were made in their rounds, and are no timeouts."""
    return {
        run.round: ms
        for run in row.replicates
        if run.round and not run.later_turn and math.isfinite(ms := run.values.get(TOTAL, math.inf))
    }


def _drift(levels: dict[int, float], total: float) -> Estimate:
    if len(levels) < LEAST_RUNS:
        return Estimate()
    from scipy.stats import theilslopes  # a second to import, and most campaigns have no control

    line = theilslopes(list(levels.values()), list(levels))
    scale = 100 * (max(levels) - min(levels)) / total
    slopes = float(line.slope), float(line.low_slope), float(line.high_slope)
    return Estimate(*(None if math.isnan(slope) else slope * scale for slope in slopes))
