"""What a general figure or table shows of each row: a measure as it is, or against a baseline."""

from dataclasses import dataclass, replace
from typing import Literal

from pqtap_eval.baselines import with_baselines
from pqtap_eval.contrasts import contrast
from pqtap_eval.data import Dataset, is_lossy
from pqtap_eval.layout import followers
from pqtap_eval.measures import Measure, limit_columns
from pqtap_eval.sides import Side
from pqtap_eval.slices import ANY_FACTOR, Slice, words
from pqtap_eval.stats import Estimate
from pqtap_eval.verdicts import fails
from pqtap_eval.wording import counted
from pqtap_model.factors import FACTORS

Relative = Literal["percent", "ratio", "difference"]

_METHODS = {
    True: "Each value is the median over paired rounds.",
    False: "Where a row and its baseline share no rounds, their medians are compared.",
}


@dataclass(frozen=True)
class Quantity:
    """With a baseline, it is `relative` to the row that has the baseline's values and is otherwise alike."""

    measure: Measure
    baseline: Side | None = None
    relative: Relative = "percent"

    @property
    def fields(self) -> tuple[str, str, str]:
        """Its value and its limits, in the rows that `added` gives."""
        return (
            limit_columns(f"{self.measure.column}_{self.relative}") if self.baseline else self.measure.columns
        )

    @property
    def label(self) -> str:
        """For an axis or a heading."""
        if not self.baseline:
            return self.measure.label
        unit = {"percent": "% over baseline", "ratio": "times baseline"}
        return f"{self.measure.title} ({unit.get(self.relative, f'{self.measure.unit} over baseline')})"

    @property
    def origin(self) -> float | None:
        """The baseline's own value."""
        return float(self.relative == "ratio") if self.baseline else None

    def added(self, data: Dataset, whole: Slice) -> Slice:
        """The slice with its fields, and a note for the reader. Baselines themselves are left out."""
        notes = [whole.note]
        if self.measure.misses_loss and any(map(is_lossy, whole.rows)):
            notes.append(
                "The tap misses what is lost before it, so the client's time shows more of the cost of loss."
            )
        if not self.baseline:
            rows = [row | self.measure.of(data, row).under(self.fields) for row in whole.rows]
            return replace(whole, rows=rows, note=" ".join(filter(None, notes)))
        leaders = followers(replace(whole, varying=ANY_FACTOR), self.baseline)
        loose = [name for name, leader in leaders.items() if leader in self.baseline]
        pairs = list(with_baselines(whole.rows, self.baseline, loose))
        rows, methods = [], set()
        for base, row in pairs:
            if row is not base:
                found = contrast(data, base, row, self.measure)
                # The times of survivors would make a failing side look cheap.
                sound = not (fails(base, self.measure) or fails(row, self.measure))
                rows.append(
                    row | (getattr(found, self.relative) if sound else Estimate(None)).under(self.fields)
                )
                methods |= {
                    _METHODS[bool(found.rounds)],
                    "" if sound else "Where either fails, there is no value.",
                }
        if rows:
            names = [*self.baseline, *(name for name in loose if name in FACTORS)]
            notes += [f"The baseline is {words(pairs[0][0], names)}, with all else equal.", *sorted(methods)]
        if lacking := len(whole.rows) - len(pairs):
            notes.append(f"Left out: {counted(lacking, 'configuration')} without a baseline.")
        return replace(whole, rows=rows, note=" ".join(filter(None, notes)))
