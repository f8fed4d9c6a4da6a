"""How much more B costs than A: a forest plot, a table, and macros for running text."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pqtap_eval.compare import PERCENT_COLUMNS, Line, matched
from pqtap_eval.drawing import scenarios
from pqtap_eval.drawing.chart import Chart, Facet, Marks, Point
from pqtap_eval.drawing.grid import Column, Record, records, under
from pqtap_eval.drawing.item import Item
from pqtap_eval.drawing.layout import Layout, levels, pages
from pqtap_eval.drawing.quantities import blind_spots, titled
from pqtap_eval.drawing.scales import Axis
from pqtap_eval.drawing.slices import ANY_FACTOR, MOST_ROWS, Slice, key_words
from pqtap_eval.drawing.spec import TIME
from pqtap_eval.drawing.wording import (
    MISSING,
    bracketed,
    counted,
    interval,
    lacking,
    more_or_less,
    number,
    rounded,
)
from pqtap_eval.report.computed import Given
from pqtap_eval.report.computed.capacity import classical_baselines
from pqtap_eval.report.presets import Recipe
from pqtap_eval.report.selection import Source, select
from pqtap_eval.results.measured import Capacity, Measured
from pqtap_eval.results.measures import ESTIMATED, MEASURES, SINCE_DUE, TOTAL, Measure
from pqtap_eval.results.result import KEY, Result
from pqtap_eval.statistics import contrasts, matching
from pqtap_eval.statistics.contrasts import Comparison, bears
from pqtap_model.baselines import CIRCUMSTANCES, FOLLOWERS
from pqtap_model.contrast import Margin, Method
from pqtap_model.errors import UsageError

_CLASSICAL = {"kem": "X25519"}
_METHODS = {
    Method.PAIRED: "Each value is the median over paired rounds, so it need not follow from the two medians.",
    Method.UNPAIRED: "Sides with too few common rounds are compared by their medians, drift included.",
}


def meetings(data: Source, recipe: Recipe) -> Iterator[Measured]:
    """The rows of B, each with the pool of A as `against`. By default, A is X25519 and B is all else."""
    measure, a = _measure(recipe), data.side(recipe.a or _CLASSICAL)
    rows = data.measured() if recipe.a or measure else data.sequential()
    rows = rows if "label" in a else data.without_control(rows)
    if recipe.b is None:
        rows = [row for row in rows if not measure or bears(row, measure)]
        if not recipe.a:
            rows = [row for part in select(data, rows, Recipe(holds="long sweeps")) for row in part.rows]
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


def compared(given: Given) -> Iterator[Item]:
    """A figure and a table for each campaign and testbed of B."""
    data, recipe = given.data, given.recipe
    a, pools = data.side(recipe.a or _CLASSICAL), {row.pool: row for row in data.measured()}
    for whole in given.of(Measured):
        part = whole if recipe.a or len(whole.rows) <= MOST_ROWS else whole.sweep("kem") or whole
        left = {
            "more configuration": len(whole.rows) - len(part.rows),
            "configuration": int(whole.rows[0].number("alone") or 0),
        }
        ends = (".", " that only one side has.")
        part = part.noting(
            *(
                f"Left out: {counted(n, what)}{end}"
                for (what, n), end in zip(left.items(), ends, strict=True)
                if n
            )
        )
        pairs = {row: (pools[str(row.text("against"))], row) for row in part.rows}
        sides = _Sides(
            part,
            {row: Line.of(data, pair, a, _measure(recipe), recipe.margin) for row, pair in pairs.items()},
        )
        yield from sides.figures(list(a))
        yield sides.table(list(a), recipe.margin)


def cost_lines(data: Source, whole: Slice[Measured]) -> dict[Measured, Comparison]:
    """Each row against its baseline. One link against another is no cost, unless nothing else varies."""
    kinds = ([row for row in whole.rows if bears(row, each)] for each in (TOTAL, SINCE_DUE, ESTIMATED))
    found = {row: each for rows in kinds for row, each in contrasts.costs(data, rows).items()}
    for row, base in classical_baselines([row for row in whole.rows if isinstance(row, Capacity)]).items():
        if row not in found and row is not base:
            found[row] = contrasts.compare(data, base, row)
    chosen = {
        row: each for row, each in found.items() if not set(CIRCUMSTANCES) >= set(matching.apart(each.a, row))
    }
    return {row: (chosen or found)[row] for row in whole.rows if row in (chosen or found)}


def changed(whole: Slice[Measured], found: Comparison) -> list[str]:
    """The dimensions of a slice in which a comparison's two sides differ."""
    return [name for name in whole.subject if found.a.key([name]) != found.b.key([name])]


def costs(given: Given) -> Iterator[Item]:
    """A table of what the view `cost` has, and of the same under load."""
    for whole in given.of(Measured):
        if found := cost_lines(given.data, whole):
            lines = {
                row: Line(given.data, each, matching.apart(each.a, row), Margin())
                for row, each in found.items()
            }
            over = {row: whole.label(each.a, changed(whole, each)) for row, each in found.items()}
            context = [name for name in whole.differing if name in CIRCUMSTANCES]
            rows = [row for same in levels(list(found), tuple(context)) for row in same]
            yield _Sides(whole.keeping(rows), lines).costs(whole.label, over)


def cost_macros(found: Comparison, margin: Margin = Margin()) -> dict[str, str]:  # noqa: B008
    """What is unknown has no macro, so that LaTeX stops."""
    percent = found.contrast.percent
    known = {
        name: text
        for name, text, x in zip(PERCENT_COLUMNS, rounded(percent), percent, strict=True)
        if x is not None
    }
    known |= {} if percent.value is None else {"cost": more_or_less(percent)}
    return known | {
        "verdict": found.verdict(margin),
        "interval": found.contrast.method.value,
        "measure": found.measure.name,
    }


def _measure(recipe: Recipe) -> Measure | None:
    name, *others = recipe.measures
    if others or name not in (TIME, *MEASURES):
        raise UsageError("A comparison has one y, which is a measure.", "Give each a [[show]] of its own.")
    return MEASURES.get(name)


@dataclass(frozen=True)
class _Sides:
    """The rows of B in one campaign, each with its line."""

    part: Slice[Measured]
    lines: Mapping[Measured, Line]

    def figures(self, named: list[str]) -> Iterator[Item]:
        part, title = self.part, titled(self._measures)[0]
        panels = ("link",) if "link" in part.differing and len(part.differing) > 1 else ()
        axis = Axis(
            f"{title}: % over {self._side(self._found[0].a, named)}",
            includes=(-Margin().amount, Margin().amount),
            origin=0,
        )
        for page in pages(part, Layout((*part.differing, "against"), panels=panels, marks=Marks.DOTS)):
            points = [
                Point(
                    self.lines[row].comparison.contrast.percent,
                    label,
                    panel=part.label(row, panels),
                    name=label,
                    note=self._note(row),
                )
                for rows in levels(page.rows, panels)
                for row in rows
                if (label := self._label(row, named, panels))
            ]
            macros = {(part.name, key): self._macros(row) for row in page.rows for key in self._keys(row)}
            lines = records((row, self._data(row)) for row in page.rows)
            yield Item(page, self._summary(named), lines, Chart(Marks.DOTS, points, [Facet(axis)]), macros)

    def table(self, named: list[str], margin: str) -> Item:
        unit = " or ".join(dict.fromkeys(each.unit for each in self._measures))
        columns = [
            self._column(unit, lambda each: number(each.contrast.difference.value), "B less A"),
            self._column("95 % interval", lambda each: interval(each.contrast.difference), "B less A"),
        ]
        stub = [Column[Measured]("Configuration", lambda row: self._label(row, named), numeric=False)]
        table = self.part.keeping(self.part.rows, "table")
        return self._table(
            table,
            f"{self._summary(named)} The margin is {margin}.",
            stub,
            ("A", "B", "B over A", "B is"),
            columns,
        )

    def costs(self, label: Callable[[Result], str], over: Mapping[Measured, str]) -> Item:
        first, *others = dict.fromkeys(over.values())
        stub = [Column[Measured]("Configuration", label, numeric=False)]
        stub += [Column("Baseline", over.__getitem__, numeric=False)] * bool(others)
        summary = (
            f"What each configuration costs over {'its baseline' if others else first}, with all else equal."
        )
        return self._table(
            self.part,
            " ".join([summary, *self._method()]),
            stub,
            ("Baseline's", "Own", "Cost", "Verdict"),
            [],
        )

    def _table(
        self,
        part: Slice[Measured],
        summary: str,
        stub: list[Column[Measured]],
        headings: Sequence[str],
        middle: list[Column[Measured]],
    ) -> Item:
        measure, *others = self._measures
        title = " or ".join(dict.fromkeys(each.unit for each in self._measures)) if others else measure.label
        columns = [
            *stub,
            self._column("Measure", lambda each: each.measure.noun if others else MISSING),
            self._column(headings[0], lambda each: number(each.contrast.a.estimate.value), title),
            self._column(headings[1], lambda each: number(each.contrast.b.estimate.value), title),
            *middle,
            self._column("%", lambda each: number(each.contrast.percent.value), headings[2]),
            self._column("95 % interval", lambda each: interval(each.contrast.percent), headings[2]),
            Column(headings[3], lambda row: self.lines[row].verdict, numeric=False),
        ]
        return Item.table(part, summary, [(row, row) for row in part.rows], columns)

    @cached_property
    def _found(self) -> list[Comparison]:
        return [line.comparison for line in self.lines.values()]

    @cached_property
    def _measures(self) -> list[Measure]:
        return list(dict.fromkeys(each.measure for each in self._found))

    def _column(self, heading: str, cell: Callable[[Comparison], str], group: str = "") -> Column[Measured]:
        return Column(
            heading, lambda row: cell(self.lines[row].comparison), self._data, group, numeric=bool(group)
        )

    def _data(self, row: Measured) -> Record:
        line, found = self.lines[row], self.lines[row].comparison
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
        }

    def _side(self, row: Measured, named: list[str]) -> str:
        return self.part.names.words(row, named)

    def _label(self, row: Measured, named: list[str], without: Sequence[str] = ()) -> str:
        others = [name for name in self.part.subject if name not in without and self.part.differing]
        text, line = self.part.label(row, others) if others else self._side(row, named), self.lines[row]
        return text + (f", against {line.conditions_of(line.comparison.a)}" if self._is_repeated(row) else "")

    def _is_repeated(self, row: Measured) -> bool:
        """A pool can meet several of the other side."""
        return sum(other.pool == row.pool for other in self.part.rows) > 1

    def _keys(self, row: Measured) -> set[tuple[str, ...]]:
        """By its factors, and by its scenario."""
        against = [f"against-{row.text('against')}"] * self._is_repeated(row)
        return {(*key_words(row, names), *against) for names in (self._factors, self.part.differing)}

    @cached_property
    def _factors(self) -> list[str]:
        return replace(self.part, varying=ANY_FACTOR).differing

    def _macros(self, row: Measured) -> dict[str, str]:
        line = self.lines[row]
        return {name: number(x) for name, x in line.numbers().items() if x is not None} | cost_macros(
            line.comparison, line.margin
        )

    def _note(self, row: Measured) -> str:
        line, percent = self.lines[row], self.lines[row].comparison.contrast.percent
        return (
            line.verdict if percent.value is None else bracketed(percent)
        ) + f", {line.comparison.measure.name}" * bool(self._measures[1:])

    def _summary(self, named: list[str]) -> str:
        first, second = (
            dict.fromkeys(self._side(getattr(each, side), named) for each in self._found) for side in "ab"
        )
        subject = next(iter(second)) if len(second) == 1 else "each row"
        sentences = [
            f"{titled(self._measures)[0]} of B ({subject}) against A ({' or '.join(first)}).",
            *self._method(),
        ]
        # A label stands for its factors, and pqtap chooses the overlap and what follows from a factor.
        known = {
            "label",
            "overlap",
            *(KEY[3:] if "label" in named else ()),
            *(n for name in named for n in FOLLOWERS.get(name, ())),
        }
        differences = (
            each for line in self.lines.values() for each in line.differences.items() if each[0] not in known
        )
        spell = self.part.names.of
        others = dict.fromkeys(
            " against ".join(spell(name, x) if name in KEY else f"{name} {x or 'unknown'}" for x in both)
            for name, both in differences
        )
        sentences += [f"A and B also differ in this: {'; '.join(others)}."] * bool(others)
        sentences += dict.fromkeys(
            text for each in self._found for text in blind_spots([each.a, each.b], each.measure)
        )
        both = [*dict.fromkeys(row for each in self._found for row in (each.a, each.b))]
        return " ".join(
            filter(None, [*sentences, lacking(both, self._measures[0]) * (not self._measures[1:])])
        )

    def _method(self) -> Iterator[str]:
        yield from filter(None, [titled(self._measures)[1]])
        yield from (
            text
            for method, text in _METHODS.items()
            if any(each.contrast.method is method for each in self._found)
        )
        if any(each.contrast.a.fails or each.contrast.b.fails for each in self._found):
            yield "Where a side fails, there is no value."
