"""One pool against another: B less A, and B over A."""

import statistics
from dataclasses import dataclass

from pqtap_eval.data import Dataset, Row, times_sql
from pqtap_eval.measures import Measure
from pqtap_eval.pairing import median_ratio, paired
from pqtap_eval.stats import Estimate, combine, median, ratio

_BLOCKS = 10


@dataclass(frozen=True)
class Contrast:
    """B against A, and how the intervals were found: `paired`, `unpaired`, `within-run` or `none`."""

    difference: Estimate
    ratio: Estimate
    interval: str
    rounds: int = 0
    """How many paired rounds the values are the medians of; without any, they come from the two medians."""

    @property
    def percent(self) -> Estimate:
        """How much more B is than A."""
        return self.ratio.as_percent()


def contrast(data: Dataset, a: Row, b: Row, measure: Measure, *, within_run: bool = False) -> Contrast:
    """Round by round, unless only the two medians give an interval. `within_run` finds one in single runs."""
    rounds = paired(data, [a, b], measure.column) if measure.of_runs else []
    difference = median([two - one for one, two in rounds])
    if difference.low is not None:
        return Contrast(difference, median_ratio(rounds), "paired", len(rounds))
    single = [within_run and measure.timed and row["runs"] == 1 for row in (a, b)]
    one, two = (
        _within_run(data, row, measure) if alone else measure.of(data, row)
        for row, alone in zip((a, b), single, strict=True)
    )
    if (apart := combine([two], [one])).low is not None:
        return Contrast(apart, ratio(two, one), "within-run" if any(single) else "unpaired")
    if rounds:
        return Contrast(difference, median_ratio(rounds), "none", len(rounds))
    return Contrast(apart, ratio(two, one), "none")


def _within_run(data: Dataset, row: Row, measure: Measure) -> Estimate:
    """Neighbouring handshakes are alike, so the interval is that of the medians of consecutive blocks."""
    times = times_sql(measure.name)
    values = (
        data.handshakes(f"array_agg({times} order by handshake) as ms", row, f"{times} is not null")[0]["ms"]
        or []
    )
    count = min(_BLOCKS, len(values))
    blocks = (
        values[index * len(values) // count : (index + 1) * len(values) // count] for index in range(count)
    )
    spread, value = median([statistics.median(block) for block in blocks]), row[measure.column]
    if spread.low is None or spread.high is None:
        return Estimate(value)
    return Estimate(value, min(spread.low, value), max(spread.high, value))
