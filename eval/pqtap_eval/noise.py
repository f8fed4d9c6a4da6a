"""The control: one configuration under two labels shows what the testbed alone does to a result."""

import math
import statistics
from dataclasses import dataclass

from pqtap_eval.results.measured import Latency, Measured
from pqtap_eval.results.measures import TOTAL
from pqtap_eval.results.views import LATENCY
from pqtap_eval.slices import Slice
from pqtap_eval.source import Source
from pqtap_eval.statistics.contrasts import compare
from pqtap_eval.wording import counted, number, with_interval
from pqtap_model.baselines import CONTROL_LABELS
from pqtap_model.intervals import LEAST_RUNS, Estimate


@dataclass(frozen=True)
class NoiseFloor:
    """What the control of one campaign and testbed shows. Its text is a sentence for the user."""

    part: Slice[Latency]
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

    def __str__(self) -> str:
        floor = "unknown below six rounds"
        if self.floor_ms is not None:
            floor = (
                f"{number(self.floor_ms)} ms, {number(100 * self.floor_ms / self.total_ms)} % of the median"
            )
        drift = "" if self.drift.value is None else f" It drifts by {with_interval(self.drift, '%')}."
        place = " with ".join(filter(None, map(self.part.rows[0].text, ("testbed", "variant"))))
        return (
            f"The noise floor on {place} is {floor}: over "
            f"{counted(self.rounds, 'round')}, the control differs from itself by "
            f"{with_interval(self.difference, 'ms')}.{drift}"
        )


def floors(data: Source) -> list[NoiseFloor]:
    """One for each testbed on which a campaign measured the control."""
    found = []
    for part in data.every(LATENCY).where(lambda row: row.label in CONTROL_LABELS).split(["label"]):
        if len(part.rows) == len(CONTROL_LABELS):
            a, b = map(by_round, part.rows)
            if levels := {index: (ms + b[index]) / 2 for index, ms in a.items() if index in b}:
                total = statistics.median(levels.values())
                difference = compare(data, part.rows[0], part.rows[1], TOTAL).contrast.difference
                found.append(NoiseFloor(part, len(levels), total, difference, _drift(levels, total)))
    return found


def by_round(row: Measured) -> dict[int, float]:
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
