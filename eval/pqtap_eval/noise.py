"""The control: one configuration under two labels shows what the testbed alone does to a result."""

import math
import statistics
from dataclasses import dataclass

from pqtap_db import Database
from pqtap_eval.data import Dataset, is_finite
from pqtap_eval.slices import Slice, group, split
from pqtap_eval.sources import CONTROLS
from pqtap_eval.stats import LEAST_RUNS, Estimate, median
from pqtap_eval.wording import counted, number, with_interval


@dataclass(frozen=True)
class NoiseFloor:
    """What the control of one campaign and testbed shows. Its text is a sentence for the user."""

    runs: Slice
    rounds: int
    total_ms: float
    difference: Estimate
    """control-b less control-a, paired by round, in milliseconds."""
    drift: Estimate
    """The trend from the first round to the last, in percent of `total_ms`."""

    @property
    def floor_ms(self) -> float | None:
        """The far end of the difference's interval: a smaller difference can be noise."""
        low, high = self.difference.low, self.difference.high
        return None if low is None or high is None else max(abs(low), abs(high))

    def __str__(self) -> str:
        floor = "unknown below six rounds"
        if self.floor_ms is not None:
            floor = (
                f"{number(self.floor_ms)} ms, {number(100 * self.floor_ms / self.total_ms)} % of the median"
            )
        drift = "" if self.drift.value is None else f" It drifts by {with_interval(self.drift, '%')}."
        place = " with ".join(filter(None, (self.runs.rows[0][name] for name in ("testbed", "variant"))))
        return (
            f"The noise floor on {place} is {floor}: over "
            f"{counted(self.rounds, 'round')}, the control differs from itself by "
            f"{with_interval(self.difference, 'ms')}.{drift}"
        )


def noise_floor(db: Database, campaign: str) -> list[NoiseFloor]:
    """The noise floor of each testbed on which a campaign measured the control."""
    return floors(Dataset(db, (campaign,)))


def floors(data: Dataset) -> list[NoiseFloor]:
    """The noise floors that a dataset has."""
    runs = [run for run in data.view("control_runs") if run["round"] and not run["replaces"]]
    found = []
    for part in split([run for run in runs if is_finite(run["total_ms"])], ["label"]):
        rounds = {
            index: [statistics.median(run["total_ms"] for run in sides[label]) for label in CONTROLS]
            for index, both in group(part.rows, lambda run: int(run["round"])).items()
            if len(sides := group(both, lambda run: str(run["label"]))) == len(CONTROLS)
        }
        if rounds:
            levels = {index: statistics.mean(both) for index, both in rounds.items()}
            total = statistics.median(levels.values())
            difference = median([b - a for a, b in rounds.values()])
            found.append(NoiseFloor(part, len(rounds), total, difference, _drift(levels, total)))
    return found


def _drift(levels: dict[int, float], total: float) -> Estimate:
    if len(levels) < LEAST_RUNS:
        return Estimate(None)
    from scipy.stats import theilslopes  # a second to import, and most campaigns have no control

    line = theilslopes(list(levels.values()), list(levels))
    scale = 100 * (max(levels) - min(levels)) / total
    slopes = float(line.slope), float(line.low_slope), float(line.high_slope)
    return Estimate(*(None if math.isnan(slope) else slope * scale for slope in slopes))
