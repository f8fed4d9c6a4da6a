"""What each configuration costs over its baseline, and how any comparison is printed."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping

from pqtap_eval.compare import PERCENT_COLUMNS, Line
from pqtap_eval.drawing.grid import Column, Record, estimates, under
from pqtap_eval.drawing.item import Item
from pqtap_eval.drawing.layout import levels
from pqtap_eval.drawing.quantities import methods_of
from pqtap_eval.drawing.slices import Slice
from pqtap_eval.drawing.wording import MISSING, interval, more_or_less, number, numbers, rounded
from pqtap_eval.report.computed import Given
from pqtap_eval.report.computed.capacity import classical_baselines
from pqtap_eval.report.selection import Source
from pqtap_eval.results.measured import Capacity, Measured
from pqtap_eval.results.measures import ESTIMATED, SINCE_DUE, TOTAL, Unit, limit_columns
from pqtap_eval.results.result import Result
from pqtap_eval.statistics.contrasts import Comparison, bears, compare, costs
from pqtap_eval.statistics.matching import apart
from pqtap_model.baselines import CIRCUMSTANCES
from pqtap_model.contrast import Contrast, Margin
from pqtap_model.intervals import Estimate

_COUNTED = (Unit.BYTES, Unit.PACKETS, Unit.ROUND_TRIPS)


def table(whole: Slice[Measured], given: Given) -> Iterator[Item]:
    """What the view `cost` has, and the same under load."""
    if not (found := cost_lines(given.data, whole)):
        return
    context = tuple(name for name in whole.differing if name in CIRCUMSTANCES)
    rows = [row for same in levels(list(found), context) for row in same]
    lines = {row: Line(given.data, found[row], apart(found[row].a, row), Margin()) for row in rows}
    own, both = whole.keeping(rows), whole.keeping([*rows, *(each.a for each in found.values())])
    changes = {row: changed(whole, each) for row, each in found.items()}
    over = {row: whole.label(each.a, changes[row]) for row, each in found.items()}
    base, subject = _shared(over.values()), _shared(whole.label(row, changes[row]) for row in rows)
    is_time = all(each.measure.unit is Unit.MS for each in found.values())  # A capacity falls with its cost.
    named = own if subject and own.differing else whole
    columns = [
        Column[Line]("Configuration", lambda line: named.label(line.comparison.b), numeric=False),
        *estimate_columns("Cost" if is_time else "Change", "%", lambda found: found.percent),
        Column[Line]("Baseline", lambda line: MISSING if base else over[line.comparison.b], numeric=False),
        *columns_of(lines.values(), base or "Baseline's", subject or "Own"),
        Column[Line]("Verdict", lambda line: line.verdict, record_of, numeric=False),
    ]
    summary = f"What {subject or 'each configuration'} costs over {base or 'its baseline'}."
    summary = " ".join([summary, *methods_of(list(found.values()))])
    yield Item.table(both, summary, list(lines.items()), columns)


def cost_lines(data: Source, whole: Slice[Measured]) -> dict[Measured, Comparison]:
    """Each row against its baseline. One link against another is no cost, unless nothing else varies."""
    kinds = ([row for row in whole.rows if bears(row, each)] for each in (TOTAL, SINCE_DUE, ESTIMATED))
    found = {row: each for rows in kinds for row, each in costs(data, rows).items()}
    for row, base in classical_baselines([row for row in whole.rows if isinstance(row, Capacity)]).items():
        if row not in found and row is not base:
            found[row] = compare(data, base, row)
    chosen = {row for row, each in found.items() if not set(CIRCUMSTANCES) >= set(apart(each.a, row))}
    return {row: found[row] for row in whole.rows if row in (chosen or found)}


def changed(whole: Slice[Measured], found: Comparison) -> list[str]:
    """The dimensions of a slice in which a comparison's two sides differ."""
    return [name for name in whole.subject if found.a.key([name]) != found.b.key([name])]


def cost_macros(found: Comparison, margin: Margin = Margin()) -> dict[str, str]:  # noqa: B008
    """What is unknown has no macro, so that LaTeX stops."""
    percent, suffix = found.contrast.percent, found.measure.unit.suffix
    names = (*PERCENT_COLUMNS, *limit_columns("difference", suffix))
    texts = zip(names, (*rounded(percent), *numbers(found.contrast.difference)), strict=True)
    known = {name: text for name, text in texts if text != MISSING} | {"verdict": found.verdict(margin)}
    known |= phrases({"cost": percent}, is_modelled=found.modelled)
    return known | {"interval": found.contrast.method.value, "measure": found.measure.name}


def number_macros(row: Result) -> dict[str, str]:
    """All that it has of numbers, as the views name them. Counts come without limits."""
    found: dict[str, float | None] = {}
    for each in row.estimates:
        found |= {each.column: row[each].value} if each.unit in _COUNTED else estimates(row, each)
    return {name: number(x) for name, x in found.items() if x is not None}


def phrases(percents: Mapping[str, Estimate], *, is_modelled: bool) -> dict[str, str]:
    """Macros that state costs in a sentence. None hides a model."""
    known = {name: more_or_less(each) for name, each in percents.items() if each.value is not None}
    if not is_modelled:
        return known
    return {name: f"{text} (modelled)" for name, text in known.items()} | {"modelled": "modelled"}


def columns_of(lines: Collection[Line], a: str, b: str) -> list[Column[Line]]:
    """The two sides' values, after their measure where the lines differ in that."""
    first, *others = measures = dict.fromkeys(line.comparison.measure for line in lines)
    title = " or ".join(dict.fromkeys(each.unit for each in measures)) if others else first.label
    return [
        Column("Measure", lambda line: line.comparison.measure.noun if others else MISSING, numeric=False),
        Column(a, lambda line: number(line.comparison.contrast.a.estimate.value), group=title),
        Column(b, lambda line: number(line.comparison.contrast.b.estimate.value), group=title),
    ]


def estimate_columns(title: str, unit: str, of: Callable[[Contrast], Estimate]) -> list[Column[Line]]:
    """A value and its interval. A percentage is rounded as its macro is."""
    shown = rounded if unit == "%" else numbers
    return [
        Column(unit, lambda line: shown(of(line.comparison.contrast))[0], group=title),
        Column("95 % interval", lambda line: interval(of(line.comparison.contrast), shown), group=title),
    ]


def record_of(line: Line) -> Record:
    """For the CSV."""
    found = line.comparison
    return {
        **line.numbers(),
        **under(PERCENT_COLUMNS, found.contrast.percent),
        "verdict": line.verdict,
        "margin": line.margin_text,
        "interval": found.contrast.method.value,
        "paired_rounds": len(found.contrast.pairs),
        "also_differs": line.also_differs,
        "pool_a": found.a.pool,
        "measure": found.measure.name,
        "modelled": found.modelled,
    }


def _shared(names: Iterable[str]) -> str | None:
    first, *others = set(names)
    return None if others else first
