"""Lays out a chart whose values rise, in a grid of panels."""

import math
from collections.abc import Mapping, Sequence

from pqtap_eval.drawing import font
from pqtap_eval.drawing.chart import Chart, Marks, Point
from pqtap_eval.drawing.legend import name_points
from pqtap_eval.drawing.marks import Panel, Placed, side_by_side
from pqtap_eval.drawing.sheet import FAINT, Box, Pen, Sheet
from pqtap_eval.drawing.styles import Styles

UNNAMED = "some points have no room for their names"
_COLUMN, _LEAST_ROOM, _PAD = 150, 36, 4
_MOST_IN_A_COLUMN = 3


def needed_width(chart: Chart) -> float:
    """Several facets stand side by side. Other panels do so if they are many."""
    names = [str(point.place) for point in chart.points if not chart.is_numeric]
    bars = len(set(names)) * max(font.LINE, 4 * len(chart.series)) + 40
    across = len(chart.facets) if len(chart.facets) > 1 or len(chart.cells) <= _MOST_IN_A_COLUMN else 3
    return across * max(bars, 110)


def lay_out(sheet: Sheet, chart: Chart, styles: Styles, top: float, height: float | None) -> None:
    """Below `top`, and give the sheet its height."""
    cells = [(facet, panel) for panel in chart.cells for facet in range(len(chart.facets))]
    is_faceted = len(chart.facets) > 1
    down = len(chart.cells) if is_faceted else math.ceil(len(cells) / max(1, int(sheet.width / _COLUMN)))
    across = math.ceil(len(cells) / down)
    width = sheet.width / across
    titles = {panel: font.wrap(panel, (sheet.width if is_faceted else width) - 40) for panel in chart.cells}
    head = max(map(font.height, titles.values())) + 4
    names = [str(point.place) for point in chart.points]
    labels, upright, ticks = (
        ({}, False, font.LINE + 4) if chart.is_numeric else side_by_side(names, width - 48)
    )
    feet = [font.wrap(each.places.title, (width if is_faceted else sheet.width) - 8) for each in chart.facets]
    foot = max(map(font.height, feet)) + 1
    tall: float = 140 if chart.marks is Marks.POINTS and down == 1 else 72 if down > 1 else 100
    sheet.height = height or top + down * (head + tall + ticks) + foot
    tall = max((sheet.height - top - foot) / down - head - ticks, 10)

    sides = [font.wrap(facet.values.title, down * (head + tall + ticks) - 4) for facet in chart.facets]
    spans = {cell: chart.value_span(*cell) for cell in cells}
    gutter = _PAD + max(font.widest(span.ticks(tall, across=False).values()) for span in spans.values())
    side = max(map(font.height, sides)) + 2
    width = width if is_faceted else (sheet.width - side) / across
    for index, (facet, panel) in enumerate(cells):
        row, column = divmod(index, across)
        left, y = side + column * width + gutter, top + row * (head + tall + ticks) + head
        box = Box(left, y, left + width - gutter - side * is_faceted - 2 * _PAD, y + tall)
        sheet.faults += ["the labels leave no room for the marks"] * (box.width < _LEAST_ROOM)
        if not facet:
            sheet.write(left, y - 3 - font.height(titles[panel]) / 2, titles[panel])
        if points := chart.cells[panel].get(facet):
            is_cut = spans[facet, panel].cuts or (chart.is_numeric and chart.place_span(facet, panel).cuts)
            _fill(Panel(sheet, chart, styles, box, spans[facet, panel], is_cut), points, labels, upright)
        if not row and (is_faceted or not column):
            middle = max(top + font.width(sides[facet]) / 2, (y + sheet.height - foot - ticks) / 2)
            sheet.write(left - gutter - side / 2, middle, sides[facet], 0.5, upright=True)
            half, right = font.width(feet[facet]) / 2, box.right if is_faceted else sheet.width - 2 * _PAD
            middle = min((left + right) / 2, right + 2 * _PAD - half - 1)
            sheet.write(middle, sheet.height - 1 - font.height(feet[facet]) / 2, feet[facet], 0.5)


def _fill(panel: Panel, points: Sequence[Point], labels: Mapping[str, str], upright: bool) -> None:
    sheet, chart, box, axis = panel.sheet, panel.chart, panel.box, panel.chart.facets[points[0].facet].values
    sheet.faults += [f"the limits of {axis.key} cut off marks"] * panel.span.cuts
    ticks = panel.span.ticks(box.height, across=False)
    for tick, label in ticks.items():
        sheet.write(box.left - 2.5, panel.along(tick), label, 1)
    placed, girth = _by_name(panel, points, labels, upright) if labels else (_by_number(panel, points), 0)
    panel.frame(list(ticks), axis.origin)
    panel.fill(placed, girth, axis.origin)
    if chart.marks is Marks.POINTS:
        spots = [(panel.at(x, each.value.value or 0), each.name) for x, each in placed if each.value.finite]
        whiskers = [[panel.at(x, end) for end in each.value.limits or ()] for x, each in placed]
        lines = [panel.front(placed), *([] if chart.numbers else whiskers)]
        sheet.faults += [UNNAMED] * (not name_points(sheet, box, spots, chart.numbers, lines))


def _by_number(panel: Panel, points: Sequence[Point]) -> Placed:
    """With the axis of places, and the guides."""
    sheet, box, first = panel.sheet, panel.box, points[0]
    span, axis = panel.chart.place_span(first.facet, first.panel), panel.chart.facets[first.facet].places
    sheet.faults += [f"the limits of {axis.key} cut off marks"] * span.cuts
    for tick, label in span.ticks(box.width, across=True).items():
        x = box.left + box.width * span.share(tick)
        sheet.draw(Pen(FAINT), (x, box.top), (x, box.bottom))
        sheet.write(min(x, box.right + 2 * _PAD - font.width(label) / 2), box.bottom + 6.5, label, 0.5)
    for point in points:
        if point.guide is not None and 0 <= (share := span.share(point.guide)) <= 1:
            x, colour = box.left + box.width * share, panel.style(point._replace(name="")).colour
            sheet.draw(Pen(colour, width=0.7, dotted=True), (x, box.top), (x, box.bottom))
    return [(box.left + box.width * span.share(float(point.place)), point) for point in points]


def _by_name(
    panel: Panel, points: Sequence[Point], labels: Mapping[str, str], upright: bool
) -> tuple[Placed, float]:
    """With the places' labels. The second is a bar's thickness."""
    pitch = panel.box.width / len(labels)
    middles = {place: panel.box.left + pitch * (index + 0.5) for index, place in enumerate(labels)}
    for place, label in labels.items():
        panel.write_below(middles[place], label, upright=upright)
    lanes = panel.chart.series if panel.chart.marks is Marks.BARS and panel.chart.series else [""]
    lane = min(0.8 * pitch / len(lanes), 24)
    shifts = {name: lane * (index - (len(lanes) - 1) / 2) for index, name in enumerate(lanes)}
    return [(middles[str(each.place)] + shifts.get(each.series, 0), each) for each in points], 0.92 * lane
