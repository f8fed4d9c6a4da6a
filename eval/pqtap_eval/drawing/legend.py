"""A chart's legend, and the names beside a scatter plot's points."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import pairwise, product

from pqtap_eval.drawing import font
from pqtap_eval.drawing.chart import Chart, Marks
from pqtap_eval.drawing.marks import stamp, thickness
from pqtap_eval.drawing.sheet import GREY, INK, PAPER, XY, Box, Pen, Sheet, Text
from pqtap_eval.drawing.styles import MARKERS, NEUTRAL, PARTS, Style, Styles
from pqtap_eval.results.result import group

_SYMBOL, _GAP = 13, 8
_REACHES, _HOURS = (4, 10, 16, 23, 31, 40, 52), (0, 6, 9, 3, 11, 7, 1, 5, 10, 8, 2, 4)
"""How far from its point a name is tried, and in which directions."""

Entry = tuple[str, Callable[[Sheet, XY], None]]
"""A text, and what draws its symbol around a point."""


def draw_legend(sheet: Sheet, chart: Chart, styles: Styles) -> float:
    """At the top, in as many columns as fit. Returns where it ends."""
    entries = [(font.wrap(text, sheet.width - _SYMBOL - 4), draw) for text, draw in _entries(chart, styles)]
    for length in range(1, len(entries) + 1):
        columns = [entries[start : start + length] for start in range(0, len(entries), length)]
        widths = [_SYMBOL + font.widest(text for text, _ in column) + _GAP for column in columns]
        if sum(widths) - _GAP <= sheet.width - 2 or len(columns) == 1:
            break
    else:
        return 1
    left, bottom = (sheet.width - sum(widths) + _GAP) / 2, 0.0
    for column, width in zip(columns, widths, strict=True):
        top = 1.0
        for text, symbol in column:
            symbol(sheet, (left + 5, top + font.LINE / 2))
            sheet.write(left + _SYMBOL, top + font.height(text) / 2, text)
            top += font.height(text)
        left, bottom = left + width, max(bottom, top)
    return bottom + 3


def name_points(
    sheet: Sheet,
    box: Box,
    spots: Sequence[tuple[XY, str]],
    numbers: Mapping[str, str],
    lines: Sequence[Sequence[XY]],
) -> bool:
    """Each name once, in the nearest free place, with a line to its point if that is far.

    `lines` are upright or level, and take up room too. False if a name finds no place.
    """
    spots = [(at, numbers.get(name, name)) for at, name in spots if box.holds(Box(*at, *at))]
    taken = [Box(*at, *at).padded(2.2) for at, _ in spots]
    taken += [Box(*map(min, *ends), *map(max, *ends)) for line in lines for ends in pairwise(line)]
    for name, (((x, y), _), *_) in group(spots, lambda spot: spot[1]).items():
        for reach, hour in product(_REACHES if numbers else _REACHES[:3], _HOURS):
            across, down = math.cos(hour * math.tau / 12), math.sin(hour * math.tau / 12)
            text = Text(x + reach * across, y + (reach + 3) * down, name, max(0, min(1, 0.5 - 1.5 * across)))
            if not name or (
                box.padded(1).holds(text.box) and not any(map(text.box.padded(1.2).meets, taken))
            ):
                break
        else:
            return False
        if reach > _REACHES[0]:
            sheet.draw(Pen(GREY, width=0.3), *((x + far * across, y + far * down) for far in (2, reach)))
        if name:
            sheet.texts.append(text)
            taken.append(text.box)
    return True


def _entries(chart: Chart, styles: Styles) -> Iterator[Entry]:
    for index, name in filter(lambda each: each[1], enumerate(chart.parts)):
        if chart.marks is Marks.BOXES:
            yield name, partial(_swatch, NEUTRAL.colour, thickness(index, len(chart.parts)))
        else:
            yield name, partial(_swatch, PARTS[index], 5)
    yield from ((name, partial(_symbol, chart.marks, styles[name])) for name in chart.series)
    yield from ((name, partial(_number, number)) for name, number in chart.numbers.items())


def _swatch(colour: str, girth: float, sheet: Sheet, at: XY) -> None:
    sheet.draw(Pen(None, colour), *Box(at[0] - 5, at[1] - girth / 2, at[0] + 5, at[1] + girth / 2).corners)


def _symbol(marks: Marks, style: Style, sheet: Sheet, at: XY) -> None:
    is_bar = marks in (Marks.BARS, Marks.ROWS, Marks.BOXES)
    if is_bar or marks is Marks.LINES or marks.are_cumulative:
        _swatch(style.colour, 6.5 if is_bar else 1, sheet, at)
    is_hollow = is_bar or marks is Marks.STACKED
    stamp(sheet, Pen(INK, PAPER) if is_hollow else Pen(None, style.colour), at, MARKERS[style.marker])


def _number(number: str, sheet: Sheet, at: XY) -> None:
    sheet.write(at[0] + 5, at[1], number, 1)
