"""One result against another. Every cost, ratio and verdict in eval/ comes from `compare`."""

from collections.abc import Sequence
from dataclasses import dataclass

from pqtap_eval.results import measures
from pqtap_eval.results.dataset import Dataset
from pqtap_eval.results.measured import Capacity, Failed, Latency, Load, M, Measured
from pqtap_eval.results.measures import MEASURES, Measure, Unit
from pqtap_eval.results.mixes import Mixed
from pqtap_eval.results.result import Result
from pqtap_model.baselines import Member, baselines
from pqtap_model.contrast import TIMES, Contrast, Margin, Sample, Timing, Verdict, contrast, fitting_time
from pqtap_model.factors import FACTORS

_OF_AMOUNTS = {Verdict.SLOWER: "larger", Verdict.FASTER: "smaller"}
_KINDS = {measures.SINCE_DUE: Load, measures.ACHIEVED: Load, measures.ESTIMATED: Capacity}


@dataclass(frozen=True)
class Comparison:
    """B against A."""

    a: Measured
    b: Measured
    measure: Measure
    contrast: Contrast

    @property
    def modelled(self) -> bool:
        """Whether either side has a modelled algorithm."""
        return self.a.modelled or self.b.modelled

    def verdict(self, margin: Margin = Margin()) -> str:  # noqa: B008
        """In the words that suit its measure."""
        found = self.contrast.verdict(margin)
        return found.value if self.measure.unit is Unit.MS else _OF_AMOUNTS.get(found, found.value)


def compare(data: Dataset, a: Measured, b: Measured, measure: Measure | None = None) -> Comparison:
    """In the measure that fits the two, unless one is named."""
    measure = measure or fitting([a, b])
    data.compared[a.pool, b.pool, measure] = a, b, measure
    return Comparison(a, b, measure, contrast(sample(data, a, measure), sample(data, b, measure)))


def costs(data: Dataset, rows: Sequence[M]) -> dict[M, Comparison]:
    """Each of the rows that has a baseline among them, against that. The view `cost` has the same."""
    ordered = sorted(rows, key=lambda row: row.pool)
    members = [
        Member(
            row.key(("campaign", "testbed", "label")),
            {name: row.dimensions[name] for name in FACTORS},
            row.position,
            row.conditions,
            isinstance(row, Failed),
            row.started_at.timestamp(),
            None if row.text("experiment") is None else row.key(("campaign", "testbed", "experiment")),
        )
        for row in ordered
    ]
    return {
        ordered[own]: compare(data, ordered[base], ordered[own]) for own, base in baselines(members).items()
    }


def fitting(rows: Sequence[Result]) -> Measure:
    """The measure that answers how these do, unless the user names another."""
    if rows and isinstance(rows[0], Mixed):
        return rows[0].time
    if searches := [row for row in rows if isinstance(row, Capacity)]:
        # An estimate leaves out work that a measurement has, so the two are never set against each other.
        return (
            measures.CAPACITY if all(row.has(measures.CAPACITY) for row in searches) else measures.ESTIMATED
        )
    if any(isinstance(row, Load) for row in rows):
        return measures.SINCE_DUE
    return MEASURES[fitting_time([*map(_timing, rows)])]


def sample(data: Dataset, row: Measured, measure: Measure) -> Sample:
    """A row as one side of a contrast. Only runs of one campaign and testbed share rounds."""
    if not row.has(measure):
        values = {}
    elif measure.percentile:
        values = data.run_percentiles(row, measure)
    else:
        values = {run.id: run.values[measure] for run in row.replicates if measure in run.values}
    runs = [
        ((row.campaign, row.testbed, run.round, run.later_turn) if run.round else None, values[run.id])
        for run in row.replicates
        if run.id in values
    ]
    return Sample(row[measure], runs, row.outcomes)


def fails(row: Measured, measure: Measure) -> bool:
    """Whether its value is a timeout, or that of survivors."""
    return Sample(row[measure], (), row.outcomes).fails


def bears(row: Measured, measure: Measure) -> bool:
    """Whether a row has a say on the measure. One whose handshakes all failed does, without a value."""
    if isinstance(row, Failed):
        kind = Latency if not row.under_load else Load if row.number("load") else Capacity
        return measure is measures.SERVER_CPU or kind is _KINDS.get(measure.basis or measure, Latency)
    return measure in row.estimates and (row.has(measure.basis or measure) or not row.outcomes.complete)


def _timing(row: Result) -> Timing:
    times = [time for time in TIMES if row.has(MEASURES[time])]
    return Timing(bool(row.number("page_bytes")), row.is_lossy, row.text("transport"), times)
