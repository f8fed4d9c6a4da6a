"""Draws a panel's points. One that lies is drawn as one that stands, with the two directions swapped."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby, pairwise

from pqtap_eval.drawing import font
from pqtap_eval.drawing.chart import Chart, Marks, Point
from pqtap_eval.drawing.scales import Span
from pqtap_eval.drawing.sheet import FAINT, GREY, INK, PAPER, XY, Box, Pen, Sheet
from pqtap_eval.drawing.styles import ARROW, MARKERS, NEUTRAL, PARTS, Style, Styles
from pqtap_eval.results.result import group

RANGES = (0.6, 2.4, 5)
"""How thick a box's ranges are, from the widest on. Fewer ranges have the first and the last."""
_MOST_MARKERS = 12

Placed = Sequence[tuple[float, Point]]
"""Points, each with where its place lies on the sheet."""


def stamp(sheet: Sheet, pen: Pen, at: XY, outline: Sequence[XY]) -> None:
    """A marker."""
    sheet.draw(pen, *((at[0] + x, at[1] + y) for x, y in outline))


def thickness(index: int, count: int) -> float:
    """Of one of a box's ranges."""
    return RANGES[-1] if index == count - 1 else RANGES[index]


def side_by_side(names: Iterable[str], room: float) -> tuple[dict[str, str], bool, float]:
    """The labels under a panel, whether they stand upright, and their height."""
    each = room / len(distinct := dict.fromkeys(names))
    labels = {name: font.wrap(name, each - 3) for name in distinct}
    if font.widest(labels.values()) <= each - 2:
        return labels, False, max(map(font.height, labels.values())) + 4
    labels = {name: font.wrap(name, 90) if each > 20 else name for name in distinct}
    return labels, True, font.widest(labels.values()) + 4


@dataclass(frozen=True)
class Panel:
    """A box on the sheet, with its axis of values."""

    sheet: Sheet
    chart: Chart
    styles: Styles
    box: Box
    span: Span
    is_cut: bool
    """Marks may lie outside it."""

    def along(self, value: float) -> float:
        """Where a value lies on the sheet."""
        first, last = self.box[::2] if self.chart.marks.lie else self.box[3::-2]
        return first + (last - first) * self.span.share(value)

    def at(self, place: float, value: float) -> XY:
        """A point of the sheet."""
        return (self.along(value), place) if self.chart.marks.lie else (place, self.along(value))

    def rule(self, value: float, pen: Pen) -> None:
        """A line across it at a value."""
        ends = self.box[1::2] if self.chart.marks.lie else self.box[::2]
        self._draw(pen, *(self.at(end, value) for end in ends))

    def frame(self, ticks: Sequence[float], origin: float | None) -> None:
        """Its grid, and the lines at its foot and its side."""
        for tick in ticks:
            self.rule(tick, Pen(FAINT))
        left, top, right, bottom = self.box
        self.sheet.draw(Pen(GREY), (left, top), (left, bottom), (right, bottom))
        if origin is not None:
            self.rule(origin, Pen(INK))

    def write_below(self, x: float, label: str, *, upright: bool) -> None:
        """One of `side_by_side`."""
        y = self.box.bottom + 2.5 + (0 if upright else font.height(label) / 2)
        self.sheet.write(x, y, label, 1 if upright else 0.5, upright=upright)

    def style(self, point: Point) -> Style:
        """That of its series, or else of what it shows."""
        name = point.series or point.name
        return self.styles[name] if name in self.chart.styled else NEUTRAL

    def fill(self, placed: Placed, girth: float, origin: float | None) -> None:
        """All its marks. `girth` is a bar's thickness."""
        marks = self.chart.marks
        if marks is Marks.LINES or marks.are_cumulative:
            lines = group(placed, lambda each: (each[1].series, each[1].is_echo)).values()
            for index, line in enumerate(lines):
                self._line(sorted(line, key=lambda each: each[0]), index / len(lines))
            return
        if front := self.front(placed):
            self._draw(Pen(GREY, width=0.7), *front)
        for place, point in placed:
            self._mark(place, point, girth, origin or 0)

    def front(self, placed: Placed) -> list[XY]:
        """The stairs through the points that are joined."""
        return _stairs(sorted(self.at(x, each.value.value or 0) for x, each in placed if each.is_joined))

    def _mark(self, place: float, point: Point, girth: float, origin: float) -> None:
        marks, style, (value, low, high) = self.chart.marks, self.style(point), point.value
        is_bar = marks in (Marks.BARS, Marks.ROWS)
        if is_bar and value is not None and math.isfinite(value):
            self._bar(place, girth, origin, value, style.colour)
        if marks is Marks.STACKED:
            for colour, ends in zip(PARTS, pairwise([0, *accumulate(point.parts)]), strict=False):
                self._bar(place, girth, *ends, colour)
        if marks is Marks.BOXES:
            for index, ends in enumerate(zip(point.parts[::2], point.parts[1::2], strict=True)):
                if not any(map(math.isnan, ends)):
                    self._bar(place, thickness(index, len(point.parts) // 2), *ends, style.colour)
        colour = style.colour if marks in (Marks.DOTS, Marks.POINTS) else INK
        if low is not None and high is not None and marks is not Marks.BOXES:
            self._draw(Pen(colour, width=0.7), self.at(place, low), self.at(place, high))
        if value is not None and math.isfinite(value) and (point.series or not is_bar):
            pen = Pen(INK, PAPER) if colour == INK else Pen(None, colour)
            self._stamp(pen, self.at(place, value), MARKERS[style.marker])
        self._beyond(place, point)

    def _line(self, line: Placed, turn: float) -> None:
        """`turn` moves its markers along a long line, so that they do not hide those of others."""
        style, is_echo = self.style(line[0][1]), line[0][1].is_echo
        for run in _runs(line, 1, 2):
            # A band through one point would have no width.
            wide = run if run[1:] else [(run[0][0] + side, run[0][1]) for side in (-2, 2)]
            lows, highs = ([self.at(place, each.value[end] or 0) for place, each in wide] for end in (1, 2))
            self._draw(Pen(None, style.colour, opacity=0.18), *lows, *reversed(highs))
        for run in _runs(line, 0):
            points = [self.at(place, point.value.value or 0) for place, point in run]
            curve = _stairs(points) if self.chart.marks.are_cumulative else points
            self._draw(Pen(style.colour, width=1, dotted=is_echo), *curve)
            for at in _evenly(points, turn) if len(points) > _MOST_MARKERS else points:
                self._stamp(Pen(style.colour, PAPER if is_echo else style.colour), at, MARKERS[style.marker])
        for place, each in line:
            self._beyond(
                place - 8 * turn if place > self.box.left + self.box.width / 2 else place + 8 * turn, each
            )

    def _beyond(self, place: float, point: Point) -> None:
        """At the edge: an arrow for a timeout, hollow if only in the interval; a cross for no value."""
        colour, lies, (x, y) = self.style(point).colour, self.chart.marks.lie, self.at(place, math.inf)
        if math.inf in (*point.value, *point.parts):
            pen = Pen(colour, colour if point.value.value == math.inf else PAPER)
            self._stamp(pen, (x, y), [(-along, across) for across, along in ARROW] if lies else ARROW)
        elif point.value.value is None and not (lies or point.is_echo):
            for side in (-1.6, 1.6):
                self._draw(Pen(colour, width=0.7), (x - 1.6, y - side), (x + 1.6, y + side))

    def _bar(self, place: float, girth: float, start: float, end: float, colour: str) -> None:
        sides = (place - girth / 2, place + girth / 2)
        corners = zip((*sides, *sides[::-1]), (start, start, end, end), strict=True)
        self._draw(Pen(None, colour), *(self.at(*each) for each in corners))

    def _stamp(self, pen: Pen, at: XY, outline: Sequence[XY]) -> None:
        if self.box.padded(1).holds(Box(*at, *at)):
            stamp(self.sheet, pen, at, outline)

    def _draw(self, pen: Pen, *points: XY) -> None:
        self.sheet.draw(pen._replace(clip=self.box) if self.is_cut else pen, *points)


def _runs(line: Placed, *ends: int) -> Iterator[Placed]:
    """Its stretches in which these of an estimate's three numbers are finite."""

    def is_finite(each: tuple[float, Point]) -> bool:
        return all((number := each[1].value[end]) is not None and math.isfinite(number) for end in ends)

    return (list(run) for finite, run in groupby(line, is_finite) if finite)


def _stairs(points: Sequence[XY]) -> list[XY]:
    return [*(each for one, two in pairwise(points) for each in (one, (two[0], one[1]))), *points[-1:]]


def _evenly(points: Sequence[XY], turn: float) -> list[XY]:
    travelled = zip([0, *accumulate(math.dist(*pair) for pair in pairwise(points))], points, strict=True)
    return [next(own)[1] for _, own in groupby(travelled, lambda each: (each[0] / 32 + turn) // 1)]
