"""Lays out a chart whose values rise, in a grid of panels."""

import math
from collections.abc import Mapping, Sequence

from pqtap_eval.drawing import font
from pqtap_eval.drawing.chart import Chart, Marks, Point
from pqtap_eval.drawing.legend import name_points
from pqtap_eval.drawing.marks import Panel
from pqtap_eval.drawing.sheet import FAINT, Box, Pen, Sheet
from pqtap_eval.drawing.styles import Styles
from pqtap_eval.results.result import group

UNNAMED = "some points have no room for their names"
_COLUMN, _LEAST_ROOM, _PAD = 150, 36, 4
_MOST_IN_A_COLUMN = 3


def needed_width(chart: Chart) -> float:
    """Several facets stand side by side. Other panels do so if they are many."""
    names = [str(point.place) for point in chart.points if not chart.is_numeric]
    bars = len(set(names)) * max(font.LINE, 4 * len(chart.series)) + 40
    across = len(chart.facets) if len(chart.facets) > 1 or len(chart.cells) <= _MOST_IN_A_COLUMN else 3
    return across * max(bars, 110)


def lay_out(
    sheet: Sheet, chart: Chart, styles: Styles, top: float, height: float | None, numbers: Mapping[str, str]
) -> None:
    """Below `top`, and give the sheet its height. `numbers` stand for the points' names."""
    cells = [(facet, panel) for panel in chart.cells for facet in range(len(chart.facets))]
    is_faceted = len(chart.facets) > 1
    down = len(chart.cells) if is_faceted else math.ceil(len(cells) / max(1, int(sheet.width / _COLUMN)))
    across = math.ceil(len(cells) / down)
    width = sheet.width / across
    titles = {panel: font.wrap(panel, (sheet.width if is_faceted else width) - 40) for panel in chart.cells}
    head = max(map(font.height, titles.values())) + 4
    labels, upright = _labels(chart, width - 48)
    ticks = 4 + (
        font.widest(labels.values()) if upright else max(map(font.height, labels.values()), default=font.LINE)
    )
    feet = [
        font.wrap(facet.places.title, (width if is_faceted else sheet.width) - 8) for facet in chart.facets
    ]
    foot = max(map(font.height, feet)) + 1
    tall: float = 140 if chart.marks is Marks.POINTS and down == 1 else 72 if down > 1 else 100
    sheet.height = height or top + down * (head + tall + ticks) + foot
    tall = max((sheet.height - top - foot) / down - head - ticks, 10)

    sides = [font.wrap(facet.values.title, down * (head + tall + ticks) - 4) for facet in chart.facets]
    spans = {cell: chart.value_span(*cell) for cell in cells}
    gutter = (
        font.widest(text for span in spans.values() for text in span.ticks(tall, across=False).values())
        + _PAD
    )
    side = max(map(font.height, sides)) + 2
    width = width if is_faceted else (sheet.width - side) / across
    for index, (facet, panel) in enumerate(cells):
        row, column = divmod(index, across)
        left, y = side + column * width + gutter, top + row * (head + tall + ticks) + head
        box = Box(left, y, left + width - gutter - side * is_faceted - 2 * _PAD, y + tall)
        sheet.faults += ["the labels leave no room for the marks"] * (box.right - left < _LEAST_ROOM)
        if not facet:
            sheet.write(left, y - 3 - font.height(titles[panel]) / 2, titles[panel])
        if points := chart.cells[panel].get(facet):
            places = chart.place_span(facet, panel) if chart.is_numeric else None
            is_cut = spans[facet, panel].cuts or bool(places and places.cuts)
            drawn = Panel(sheet, chart, styles, box, spans[facet, panel], is_cut)
            _fill(drawn, points, labels, numbers, upright=upright)
        if not row and (is_faceted or not column):
            middle = (y + sheet.height - foot - ticks) / 2
            middle = max(top + font.width(sides[facet]) / 2, middle)
            sheet.write(left - gutter - side / 2, middle, sides[facet], 0.5, upright=True)
            half, right = font.width(feet[facet]) / 2, box.right if is_faceted else sheet.width - 2 * _PAD
            middle = min((left + right) / 2, right + 2 * _PAD - half - 1)
            sheet.write(middle, sheet.height - 1 - font.height(feet[facet]) / 2, feet[facet], 0.5)


def _fill(
    panel: Panel,
    points: Sequence[Point],
    labels: Mapping[str | float, str],
    numbers: Mapping[str, str],
    *,
    upright: bool,
) -> None:
    sheet, chart, box, first = panel.sheet, panel.chart, panel.box, points[0]
    values, places = chart.facets[first.facet]
    sheet.faults += [f"the limits of {values.key} cut off marks"] * panel.span.cuts
    ticks = panel.span.ticks(box.bottom - box.top, across=False)
    for tick, label in ticks.items():
        sheet.write(box.left - 2.5, panel.along(tick), label, 1)
    length, girth = box.right - box.left, 0.0
    if chart.is_numeric:
        span = chart.place_span(first.facet, first.panel)
        sheet.faults += [f"the limits of {places.key} cut off marks"] * span.cuts
        for tick, label in span.ticks(length, across=True).items():
            x = box.left + length * span.share(tick)
            sheet.draw(Pen(FAINT), (x, box.top), (x, box.bottom))
            sheet.write(min(x, box.right + 2 * _PAD - font.width(label) / 2), box.bottom + 6.5, label, 0.5)
        placed = [(box.left + length * span.share(float(point.place)), point) for point in points]
        for point in (each for each in points if each.guide is not None):
            x = box.left + length * span.share(point.guide or 0)
            colour = panel.style(point._replace(name="")).colour
            sheet.draw(
                Pen(colour, width=0.7, dotted=True, clip=box if span.cuts else None),
                (x, box.top),
                (x, box.bottom),
            )
    else:
        middles = {
            place: box.left + length * (index + 0.5) / len(labels) for index, place in enumerate(labels)
        }
        for place, label in labels.items():
            y = box.bottom + 2.5 + (0 if upright else font.height(label) / 2)
            sheet.write(middles[place], y, label, 1 if upright else 0.5, upright=upright)
        lanes = chart.series if chart.marks is Marks.BARS and chart.series else [""]
        lane = min(0.8 * length / len(labels) / len(lanes), 24)
        shifts = {name: lane * (index - (len(lanes) - 1) / 2) for index, name in enumerate(lanes)}
        placed, girth = (
            [(middles[each.place] + shifts.get(each.series, 0), each) for each in points],
            0.92 * lane,
        )
    panel.frame(list(ticks), values.origin)
    panel.fill(placed, girth, values.origin)
    if chart.marks is Marks.POINTS:
        spots = [
            (panel.at(x, point.value.value or 0), point.name) for x, point in placed if point.value.finite
        ]
        spots = [(at, name) for at, name in spots if box.holds(Box(*at, *at))]
        named = [
            (own[0][0], numbers.get(name, name)) for name, own in group(spots, lambda e: e[1]).items() if name
        ]
        sheet.faults += [UNNAMED] * (not name_points(sheet, box, named, [at for at, _ in spots]))


def _labels(chart: Chart, room: float) -> tuple[dict[str | float, str], bool]:
    """Those under a panel, unless it has numbers, and whether they stand upright."""
    places = dict.fromkeys(point.place for point in chart.points if not chart.is_numeric)
    wrapped = {place: font.wrap(str(place), room / len(places) - 3) for place in places}
    if not places or font.widest(wrapped.values()) <= room / len(places) - 2:
        return wrapped, False
    return {
        place: font.wrap(str(place), 90) if room / len(places) > 20 else str(place) for place in places
    }, True
