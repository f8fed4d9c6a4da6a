"""How much more B costs than A: a forest plot, a table, and macros for running text."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from matplotlib.figure import Figure

from pqtap_eval.canvas import INK, Size, row_panels, widest, wrap
from pqtap_eval.compare import PERCENT_COLUMNS, Line, matched
from pqtap_eval.exhibit import General, Item, Plot, Table
from pqtap_eval.layout import levels
from pqtap_eval.marks import dots, margin_notes, series_style
from pqtap_eval.quantities import blind_spots, titled
from pqtap_eval.request import Request
from pqtap_eval.results.measured import Measured
from pqtap_eval.results.measures import Measure
from pqtap_eval.slices import ANY_FACTOR, MOST_ROWS, Slice, key_words
from pqtap_eval.source import Source
from pqtap_eval.statistics import matching
from pqtap_eval.statistics.contrasts import Comparison, bears
from pqtap_eval.tables import Column, Record, under
from pqtap_eval.wording import MISSING, bracketed, counted, interval, lacking, more_or_less, number, rounded
from pqtap_model.contrast import Margin, Method
from pqtap_model.errors import UsageError
from pqtap_model.intervals import Estimate

_CLASSICAL = {"kem": "X25519"}
_METHODS = {
    Method.PAIRED: "Each value is the median over paired rounds, so it need not follow from the two medians.",
    Method.UNPAIRED: "Sides with too few common rounds are compared by their medians, drift included.",
}


def make(data: Source, request: Request) -> Iterator[Item]:
    """Without `b`, all else against `a`; without `a` too, each key agreement against X25519."""
    measure, a = request.one_y("comparison"), data.side(request.a or _CLASSICAL)
    everything, pairs = _pairs(data, request, a, measure)
    # A pool can meet several of the other side, so each meeting gets a row of its own.
    meetings = {replace(two): (one, two) for one, two in pairs}
    for whole in everything.keeping(meetings).split(ANY_FACTOR):
        part = whole if request.a else _shortened(whole)
        lines = {row: Line.of(data, meetings[row], a, measure, request.margin) for row in part.rows}
        yield from _Sides(part, lines, list(a)).items(request.margin)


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


def _pairs(
    data: Source, request: Request, a: matching.Side, measure: Measure | None
) -> tuple[Slice[Measured], list[tuple[Measured, Measured]]]:
    """What they are taken from, and the pairs."""
    rows = data.measured() if request.a or measure else data.sequential()
    everything = data.without_control(row for row in rows if not measure or bears(row, measure))
    if request.b is None:
        everything = everything if request.a else data.holding(everything.rows, side_by_side=True)
        return everything, [
            pair for pair in matching.with_baselines(everything.rows, a) if pair[0] is not pair[1]
        ]
    matching.check_sides(a, b := data.side(request.b))
    rows = rows if "label" in a else [*data.without_control(rows).rows]
    for side in (a, b):
        if not matching.rows_of(rows, side):
            raise UsageError(
                f"The report has no valid run of {matching.spell_side(side)} to compare.",
                "Check its spelling, and that `campaigns` and `where` let it pass.",
            )
    found = matched(rows, a, b, measure)
    alone = f"Left out: {counted(len(found.alone), 'configuration')} that only one side has." * bool(
        found.alone
    )
    return everything.noting(alone), found.pairs


def _shortened(whole: Slice[Measured]) -> Slice[Measured]:
    if len(whole.rows) <= MOST_ROWS or not (part := whole.sweep("kem")):
        return whole
    rest = len(whole.rows) - len(part.rows)
    return part.noting(f"Left out: {counted(rest, 'more configuration')}." * bool(rest))


@dataclass(frozen=True)
class _Sides:
    """The rows of B in one campaign, each with its line."""

    part: Slice[Measured]
    lines: Mapping[Measured, Line]
    named: list[str]
    """The dimensions that the sides name."""

    def items(self, margin: str) -> Iterator[Item]:
        summary = self._summary()
        for page in self.part.pages():
            macros = {(self.part.name, self._key(row)): self._macros(row) for row in page.rows}
            yield replace(Plot.of(page, summary, self._data, self._draw, turned=True), row_macros=macros)
        yield Table.of(
            self.part.keeping(self.part.rows, "table"), f"{summary} The margin is {margin}.", self._columns()
        )

    @property
    def _measures(self) -> list[Measure]:
        return list(dict.fromkeys(line.comparison.measure for line in self.lines.values()))

    def _columns(self) -> list[Column[Measured]]:
        found = {row: line.comparison for row, line in self.lines.items()}
        measure, *others = self._measures
        unit = " or ".join(dict.fromkeys(each.unit for each in self._measures))
        title = unit if others else measure.label

        def column(heading: str, cell: Callable[[Comparison], str], group: str = "") -> Column[Measured]:
            return Column(heading, lambda row: cell(found[row]), self._data, group, numeric=bool(group))

        return [
            Column("Configuration", self._label, numeric=False),
            column("Measure", lambda each: each.measure.name if others else MISSING),
            column("A", lambda each: number(each.contrast.a.estimate.value), title),
            column("B", lambda each: number(each.contrast.b.estimate.value), title),
            column(unit, lambda each: number(each.contrast.difference.value), "B less A"),
            column("95 % interval", lambda each: interval(each.contrast.difference), "B less A"),
            column("%", lambda each: number(each.contrast.percent.value), "B over A"),
            column("95 % interval", lambda each: interval(each.contrast.percent), "B over A"),
            Column("B is", lambda row: self.lines[row].verdict, numeric=False),
        ]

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

    def _percent(self, row: Measured) -> Estimate:
        return self.lines[row].comparison.contrast.percent

    def _side(self, row: Measured) -> str:
        return self.part.names.words(row, self.named)

    def _label(self, row: Measured, without: Sequence[str] = ()) -> str:
        others = [name for name in self.part.differing if name not in without]
        text, line = self.part.label(row, without) if others else self._side(row), self.lines[row]
        return text + (f", against {line.conditions_of(line.comparison.a)}" if self._is_repeated(row) else "")

    def _is_repeated(self, row: Measured) -> bool:
        return sum(other.pool == row.pool for other in self.part.rows) > 1

    def _key(self, row: Measured) -> tuple[str, ...]:
        against = [f"against-{self.lines[row].comparison.a.pool}"] * self._is_repeated(row)
        return (*key_words(row, self.part.differing), *against)

    def _macros(self, row: Measured) -> dict[str, str]:
        line = self.lines[row]
        numbers = {name: number(x) for name, x in line.numbers().items() if x is not None}
        return numbers | cost_macros(line.comparison, line.margin)

    def _summary(self) -> str:
        found = [line.comparison for line in self.lines.values()]
        first, second = (
            dict.fromkeys(map(self._side, rows)) for rows in ([each.a for each in found], self.part.rows)
        )
        subject = next(iter(second)) if len(second) == 1 else "each row"
        title, note = titled(self._measures)
        sentences = [f"{title} of B ({subject}) against A ({' or '.join(first)}), with 95 % intervals.", note]
        sentences += [
            text for method, text in _METHODS.items() if any(each.contrast.method is method for each in found)
        ]
        if others := dict.fromkeys(filter(None, (line.also_differs for line in self.lines.values()))):
            sentences.append(f"A and B also differ in this: {'; '.join(others)}.")
        sentences += dict.fromkeys(
            text for each in found for text in blind_spots([each.a, each.b], each.measure)
        )
        both = [*dict.fromkeys(row for each in found for row in (each.a, each.b))]
        sentences += [lacking(both, measure) for measure in self._measures if len(self._measures) == 1]
        if any(each.contrast.a.fails or each.contrast.b.fails for each in found):
            sentences.append("Where a side fails, there is no value.")
        return " ".join(filter(None, sentences))

    def _draw(self, page: Slice[Measured], size: Size) -> Figure:
        differing = self.part.differing
        apart = ("link",) if "link" in differing and len(differing) > 1 else ()
        panels = levels(page.rows, apart)
        labels = [
            (page.names.words(rows[0], apart), [self._label(row, apart) for row in rows]) for rows in panels
        ]
        notes = [[self._note(row) for row in rows] for rows in panels]
        figure, grid = row_panels(size, labels, room=1 + max(map(widest, notes)))
        for axes, rows, own in zip(grid, panels, notes, strict=True):
            axes.axvline(0, color=INK, linewidth=0.5)
            dots(axes, [*map(self._percent, rows)], **series_style(0))
            margin_notes(axes, own)
        title = f"{titled(self._measures)[0]}: % over {self._side(self.lines[page.rows[0]].comparison.a)}"
        figure.supxlabel(wrap(title, figure.get_figwidth() - 0.2), fontsize="medium")
        return figure

    def _note(self, row: Measured) -> str:
        line = self.lines[row]
        text = line.verdict if self._percent(row).value is None else bracketed(self._percent(row))
        return text + f", {line.comparison.measure.name}" * (len(self._measures) > 1)


EXHIBIT = General(
    "Comparison",
    "",
    "X25519 and another key agreement, or the sides that a report file names",
    "pqtap run quick",
    make,
    keys=("a", "b", "y", "margin"),
)
