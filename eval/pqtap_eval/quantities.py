"""What a general figure or table shows of each row: a measure as it is, or against a baseline."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from pqtap_eval.layout import followers
from pqtap_eval.request import Request
from pqtap_eval.results.measured import Latency, Measured
from pqtap_eval.results.measures import CONNECT, Clock, Columns, Measure, limit_columns
from pqtap_eval.results.views import LATENCY
from pqtap_eval.slices import ANY_FACTOR, Slice
from pqtap_eval.source import Source
from pqtap_eval.statistics.contrasts import bears, compare, fitting
from pqtap_eval.statistics.matching import with_baselines
from pqtap_eval.tables import Record, under
from pqtap_eval.wording import counted, lacking
from pqtap_model.factors import FACTORS
from pqtap_model.intervals import Estimate

log = logging.getLogger(__name__)

_METHODS = {
    True: "Each value is the median over paired rounds.",
    False: "Where a row and its baseline share no rounds, their own values are compared.",
}


@dataclass(frozen=True)
class Quantity:
    """Of the rows that it has a place for. Baselines themselves have none."""

    label: str
    """For an axis or a heading."""
    cells: Mapping[Measured, tuple[Columns, Estimate]]
    notes: Sequence[str]
    """For the reader."""
    origin: float | None = None
    """The baseline's own value."""

    def of(self, row: Measured) -> Estimate:
        """Unknown for a row without a place."""
        return self.cells[row][1] if row in self.cells else Estimate()

    def data(self, row: Measured) -> Record:
        """The same for the CSV."""
        return under(*self.cells[row]) if row in self.cells else {}

    @property
    def is_empty(self) -> bool:
        """Whether no row has a value."""
        return all(self.of(row).value is None for row in self.cells)


def subjects(data: Source, request: Request) -> Slice[Measured]:
    """The rows of `latency`. A request that names more gets all that have its measures."""
    if not (request.y or request.baseline or request.x):
        return data.results(LATENCY)
    rows = data.measured()
    if request.y:
        return data.without_control(row for row in rows if any(bears(row, each) for each in request.y))
    # Each view has measures of its own, so a campaign is shown by the first that it has.
    kinds = {row.campaign: type(row) for row in reversed(rows) if row.replicates}
    kinds |= {row.campaign: Latency for row in data.rows(LATENCY)}
    return data.without_control(
        row for row in rows if type(row) is kinds.get(row.campaign) or not row.replicates
    )


def quantity(data: Source, whole: Slice[Measured], measure: Measure | None, request: Request) -> Quantity:
    """With a baseline, it is relative to the row that has the baseline's values and is otherwise alike."""
    if request.baseline:
        found = _relative(data, whole, measure, request)
    else:
        shown = measure or fitting(whole.rows)
        found = Quantity(shown.label, {row: (shown.columns, row[shown]) for row in whole.rows}, [])
    short = lacking(whole.rows, measure) if measure else ""
    if short:
        log.warning("%s: %s", whole.campaign, short)
    return replace(found, notes=[*(blind_spots(whole.rows, measure) if measure else ()), *found.notes, short])


def blind_spots(rows: Sequence[Measured], measure: Measure) -> list[str]:
    """What a time by the tap's clock misses of these rows."""
    applies = {
        "The tap misses what is lost before it; the measure `client` has the whole cost of loss.": any(
            row.is_lossy for row in rows
        ),
        "This leaves out TCP's own round trip, which QUIC saves; the measure `client` has it.": measure
        is not CONNECT
        and {row.text("transport") for row in rows} >= {"tcp", "quic"},
    }
    return [text for text, holds in applies.items() if holds and measure.clock is Clock.TAP]


def titled(measures: Sequence[Measure]) -> tuple[str, str]:
    """A title for rows that each have their own measure, and a sentence that names those if they differ."""
    first, *others = dict.fromkeys(measures)
    each = "; ".join(f"{measure.title} (`{measure.name}`)" for measure in (first, *others))
    return ("Cost", f"Each row has the measure that fits it: {each}.") if others else (first.title, "")


def _relative(data: Source, whole: Slice[Measured], measure: Measure | None, request: Request) -> Quantity:
    baseline, relative = request.baseline or {}, request.relative
    leaders = followers(replace(whole, varying=ANY_FACTOR), baseline)
    loose = [name for name, leader in leaders.items() if leader in baseline]
    pairs = list(with_baselines(whole.rows, baseline, loose))
    if not (found := [compare(data, base, row, measure) for base, row in pairs if row is not base]):
        return Quantity("", {}, [])
    title, note = titled([each.measure for each in found])
    names = [*baseline, *(name for name in loose if name in FACTORS)]
    notes = [f"The baseline is {whole.names.words(found[0].a, names)}, with all else equal.", note]
    sound = [each.contrast for each in found if not (each.contrast.a.fails or each.contrast.b.fails)]
    notes += sorted({_METHODS[bool(each.pairs)] for each in sound})
    notes += ["Where either fails, there is no value."] * (len(sound) < len(found))
    if alone := len(whole.rows) - len(pairs):
        notes.append(f"Left out: {counted(alone, 'configuration')} without a baseline.")
    unit = {"percent": "% over", "ratio": "times", "difference": f"{found[0].measure.unit} over"}[relative]
    cells = {
        each.b: (limit_columns(f"{each.measure.column}_{relative}"), getattr(each.contrast, relative))
        for each in found
    }
    return Quantity(f"{title} ({unit} baseline)", cells, notes, float(relative == "ratio"))
