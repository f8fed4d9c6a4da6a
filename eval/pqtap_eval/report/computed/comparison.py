"""How much more B costs than A: a forest plot, a table, and macros for running text."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pqtap_eval.compare import Line, matched
from pqtap_eval.drawing import scenarios
from pqtap_eval.drawing.chart import Chart, Facet, Marks, Point
from pqtap_eval.drawing.grid import Column, records
from pqtap_eval.drawing.item import Item
from pqtap_eval.drawing.layout import Layout, levels, pages
from pqtap_eval.drawing.quantities import blind_spots, methods_of, titled
from pqtap_eval.drawing.scales import Axis
from pqtap_eval.drawing.slices import ANY_FACTOR, MOST_ROWS, Slice, key_words
from pqtap_eval.drawing.spec import TIME
from pqtap_eval.drawing.wording import (
    bracketed,
    counted,
    lacking,
    number,
)
from pqtap_eval.report.computed import Given
from pqtap_eval.report.computed.costs import columns_of, cost_macros, estimate_columns, record_of
from pqtap_eval.report.presets import Recipe
from pqtap_eval.report.selection import Source, select
from pqtap_eval.results.measured import Measured
from pqtap_eval.results.measures import MEASURES, Measure
from pqtap_eval.results.result import KEY
from pqtap_eval.statistics import matching
from pqtap_eval.statistics.contrasts import bears
from pqtap_model.baselines import FOLLOWERS
from pqtap_model.contrast import Margin
from pqtap_model.errors import UsageError
from pqtap_model.factors import FACTORS

_CLASSICAL = {"kem": "X25519"}


def meetings(data: Source, recipe: Recipe) -> Iterator[Measured]:
    """The rows of B, each with the pool of A as `against`. By default, A is X25519 and B is all else."""
    measure, a = _measure(recipe), data.side(recipe.a or _CLASSICAL)
    rows = data.measured() if recipe.a or measure else data.sequential()
    rows = rows if "label" in a else data.without_control(rows)
    if recipe.b is None:
        rows = [row for row in rows if not measure or bears(row, measure)]
        if not recipe.a:
            rows = [row for part in select(data, rows, Recipe(holds=True)) for row in part.rows]
        pairs = matching.with_baselines(rows, a, scenarios.own_factors(rows) if "label" in a else ())
        yield from (two.having(against=one.pool) for one, two in pairs if one is not two)
        return
    matching.check_sides(a, b := data.side(recipe.b))
    for side in (side for side in (a, b) if not matching.rows_of(rows, side)):
        raise UsageError(
            f"The report has no valid run of {matching.spell_side(side)} to compare.",
            "Check its spelling, and that `campaigns` and `where` let it pass.",
        )
    found = matched(rows, a, b, measure)
    yield from (two.having(against=one.pool, alone=len(found.alone)) for one, two in found.pairs)


def compared(whole: Slice[Measured], given: Given) -> Iterator[Item]:
    """A figure and a table."""
    data, recipe, part = given.data, given.recipe, whole
    if not recipe.a and len(whole.rows) > MOST_ROWS and (few := whole.sweep("kem")).rows:
        part = few.noting(f"Left out: {counted(len(whole.rows) - len(few.rows), 'more configuration')}.")
    if alone := int(whole.rows[0].number("alone") or 0):
        part = part.noting(f"Left out: {counted(alone, 'configuration')} that only one side has.")
    a, pools = data.side(recipe.a or _CLASSICAL), {row.pool: row for row in data.measured()}
    pairs = ((pools[str(row.text("against"))], row) for row in part.rows)
    lines = {pair[1]: Line.of(data, pair, a, _measure(recipe), recipe.margin) for pair in pairs}
    part = replace(part, baselines=[line.comparison.a for line in lines.values() if "label" in a])
    part = replace(part, compared_with=[line.comparison.a for line in lines.values()])
    summary, labels = _summary(part, list(lines.values())), _labels(part, lines)
    yield from _figures(part, lines, summary, labels)
    unit = " or ".join(dict.fromkeys(line.comparison.measure.unit for line in lines.values()))
    columns = [
        Column[Line]("Configuration", lambda line: labels[line.comparison.b], numeric=False),
        *columns_of(lines.values(), "A", "B"),
        *estimate_columns("B less A", unit, lambda found: found.difference),
        *estimate_columns("B over A", "%", lambda found: found.percent),
        Column[Line]("B is", lambda line: line.verdict, record_of, numeric=False),
    ]
    table = part.keeping(part.rows, "table")
    yield Item.table(table, f"{summary} The margin is {recipe.margin}.", list(lines.items()), columns)


def _measure(recipe: Recipe) -> Measure | None:
    name, *others = recipe.measures
    if others or name not in (TIME, *MEASURES):
        raise UsageError(
            "A comparison has one y, with its clock named, such as ttlb_p95.", "Give each a [[show]]."
        )
    return MEASURES.get(name)


def _labels(part: Slice[Measured], lines: Mapping[Measured, Line]) -> dict[Measured, str]:
    """A pool can meet several of the other side."""
    labels, meetings = {}, Counter(row.pool for row in lines)
    for row, line in lines.items():
        labels[row] = part.label(row) if part.differing else part.names.words(row, line.compared)
        labels[row] += f", against {line.conditions_of(line.comparison.a)}" * (meetings[row.pool] > 1)
    return labels


def _figures(
    part: Slice[Measured], lines: Mapping[Measured, Line], summary: str, labels: Mapping[Measured, str]
) -> Iterator[Item]:
    first, every = lines[part.rows[0]], [line.comparison for line in lines.values()]
    title = f"{titled(every)}: % over {part.names.words(first.comparison.a, first.compared)}"
    facets = [Facet(Axis(title, includes=(-Margin().amount, Margin().amount), origin=0))]
    meetings, factors = Counter(row.pool for row in lines), replace(part, varying=ANY_FACTOR).differing
    panels = ("link",) if "link" in part.differing and len(part.differing) > 1 else ()
    others = [name for name in part.subject if name not in panels]
    for page in pages(part, Layout((*part.differing, "against"), panels=panels, marks=Marks.DOTS)):
        points, macros = [], {}
        for row in (row for rows in levels(page.rows, panels) for row in rows):
            line, found = lines[row], lines[row].comparison
            label = labels[row].replace(part.label(row), part.label(row, others), 1)
            note = line.verdict if found.contrast.percent.value is None else bracketed(found.contrast.percent)
            series, panel = (
                found.measure.title * (titled(every) != found.measure.title),
                part.label(row, panels),
            )
            points.append(Point(found.contrast.percent, label, series, panel, name=label, note=note))
            values = {name: number(x) for name, x in line.numbers().items() if x is not None}
            against = [f"against-{found.a.pool}"] * (meetings[row.pool] > 1)
            for names in (factors, part.differing):  # By its factors, and by its scenario.
                macros[part.name, (*key_words(row, names), *against)] = values | cost_macros(
                    found, line.margin
                )
        data = records((row, record_of(lines[row])) for row in page.rows)
        yield Item(page, summary, data, Chart(Marks.DOTS, points, facets), macros)


def _summary(part: Slice[Measured], lines: Sequence[Line]) -> str:
    found, named = [line.comparison for line in lines], lines[0].compared
    title, both = titled(found), [(each.a, each.b) for each in found]
    a, b = (dict.fromkeys(part.names.words(row, named) for row in side) for side in zip(*both, strict=True))
    subject = next(iter(b)) if len(b) == 1 else "each row"
    sentences = [f"{title} of B ({subject}) against A ({' or '.join(a)}).", *methods_of(found)]
    # A label stands for its factors, and pqtap chooses what follows from a factor, such as the overlap.
    known = {"label", *(each for name in named for each in FOLLOWERS.get(name, ()))}
    known |= set(FACTORS) if "label" in named else set()
    known |= {"overlap"} if all(one.link != other.link for one, other in both) else set()
    others = dict.fromkeys(
        " against ".join(
            part.names.of(name, x) if name in KEY else f"{name} {x or 'unknown'}" for x in values
        )
        for line in lines
        for name, values in line.differences.items()
        if name not in known
    )
    sentences += [f"A and B also differ in this: {'; '.join(others)}."] * bool(others)
    sentences += (text for each in found for text in blind_spots([each.a, each.b], each.measure))
    sentences.append(lacking([*dict.fromkeys(row for pair in both for row in pair)], found[0].measure))
    return " ".join(dict.fromkeys(filter(None, sentences)))
