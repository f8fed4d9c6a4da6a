"""Lays out a chart whose places are named rows, in panels one below the other."""

import math
from collections.abc import Mapping, Sequence

from matplotlib import colormaps
from matplotlib.colors import to_hex

from pqtap_eval.drawing import font
from pqtap_eval.drawing.chart import Chart, Marks, Point
from pqtap_eval.drawing.marks import Panel, side_by_side
from pqtap_eval.drawing.sheet import INK, PAPER, Box, Pen, Sheet, Text
from pqtap_eval.drawing.styles import Styles
from pqtap_eval.drawing.wording import number
from pqtap_eval.results.result import group

_ROOM, _LEAST_ROOM = 88, 36
"""For a facet's marks."""
_TICKS, _PAD = 12, 4

_Place = str | float
_Middles = Mapping[_Place, float]


def needed_width(chart: Chart) -> float:
    """With its labels in two lines at most."""
    labels = font.widest(str(point.place) for point in chart.points)
    return min(labels, max(0.6 * labels, 70)) + sum(_room(chart) + notes for notes in _notes(chart)) + _PAD


def lay_out(sheet: Sheet, chart: Chart, styles: Styles, top: float, height: float | None) -> None:
    """Below `top`, and give the sheet its height."""
    notes, side = _notes(chart), font.height(title := chart.facets[0].places.title)
    most = max(sheet.width - side - sum(_room(chart) + each for each in notes) - _PAD, 0.25 * sheet.width)
    labels = {point.place: font.wrap(str(point.place), most) for point in chart.points}
    left = side + font.widest(labels.values()) + _PAD
    room = (sheet.width - left - sum(notes)) / len(notes)
    sheet.faults += ["the labels leave no room for the marks"] * (room < _LEAST_ROOM)
    lefts = [left + facet * room + sum(notes[:facet]) for facet in range(len(notes))]

    is_heat, (lane, rows) = chart.marks is Marks.HEAT, _rows(chart, labels)
    titles = {panel: font.wrap(panel, sheet.width - 4) for panel in rows}
    between = 0 if is_heat or all(map(chart.shares_scale, range(len(notes)))) else _TICKS
    foot_room = min(room + notes[0] - 6, sheet.width) if notes[1:] else sheet.width - 4
    feet = [font.wrap(facet.values.title, foot_room) for facet in chart.facets]
    ticks = side_by_side([point.series for point in chart.points], room)[2] if is_heat else _TICKS
    foot = max(map(font.height, feet)) + 2 + ticks
    top += font.height(chart.note_title)
    fixed = top + foot + sum(font.height(each) + 3 + between for each in titles.values()) - between
    natural = sum(sum(own.values()) for own in rows.values())
    sheet.height = height or fixed + natural
    stretch = max(sheet.height - fixed, 10) / natural

    sheet.write(sheet.width - 1, top - font.LINE / 2 + 2, chart.note_title, 1)
    sheet.write(side / 2, (top + sheet.height - foot) / 2, title, 0.5, upright=True)
    for panel, heights in rows.items():
        start = min(left, sheet.width - 2 - font.width(titles[panel]))
        sheet.write(start, top + 1 + font.height(titles[panel]) / 2, titles[panel])
        first = top = top + font.height(titles[panel]) + 3
        middles = {}
        for place, pitch in heights.items():
            middles[place], top = top + stretch * pitch / 2, top + stretch * pitch
            sheet.write(left - 3, middles[place], labels[place], 1)
        for facet, points in chart.cells[panel].items():
            box, span = Box(lefts[facet], first, lefts[facet] + room, top), chart.value_span(facet, panel)
            drawn = Panel(sheet, chart, styles, box, span, span.cuts)
            fill, girth = (_heat, min(heights.values())) if is_heat else (_fill, lane)
            fill(drawn, points, middles, stretch * girth, is_ticked=bool(between) or panel == [*rows][-1])
        top += between
    for start, text in zip(lefts, feet, strict=True):
        half = font.width(text) / 2 + 1
        middle = max(half, min(start + room / 2, sheet.width - half))
        sheet.write(middle, sheet.height - 1 - font.height(text) / 2, text, 0.5)


def _rows(chart: Chart, labels: Mapping[_Place, str]) -> tuple[float, dict[str, dict[_Place, float]]]:
    """The height of one mark's lane, and of each panel's rows. Dots can lie closer than their notes."""
    crowds = group(chart.points, lambda point: (point.panel, point.facet, point.place)).values()
    count = 1 if chart.marks is Marks.HEAT else max(map(len, crowds))
    is_thin = chart.marks is Marks.DOTS and all(sum(bool(each.note) for each in own) < 2 for own in crowds)
    lane, gap = (font.LINE, 1.5) if count == 1 else (3 if is_thin else font.LINE - 1, 2.5)
    heights = {place: max(font.height(text), count * lane) + gap for place, text in labels.items()}
    panels = group(chart.points, lambda point: point.panel)
    return lane, {panel: {each.place: heights[each.place] for each in own} for panel, own in panels.items()}


def _fill(panel: Panel, points: Sequence[Point], middles: _Middles, lane: float, is_ticked: bool) -> None:
    sheet, box, axis = panel.sheet, panel.box, panel.chart.facets[points[0].facet].values
    sheet.faults += [f"the limits of {axis.key} cut off marks"] * panel.span.cuts
    ticks = panel.span.ticks(box.width, across=True)
    panel.frame(list(ticks), axis.origin)
    for tick, label in ticks.items() if is_ticked else ():
        sheet.write(min(panel.along(tick), sheet.width - font.width(label) / 2), box.bottom + 6.5, label, 0.5)
    for guide in dict.fromkeys(point.guide for point in points if point.guide is not None):
        panel.rule(guide, Pen(INK, dotted=True))
    order = [*panel.chart.series, ""]
    rows = group(sorted(points, key=lambda point: order.index(point.series)), lambda point: point.place)
    placed = [
        (middles[place] + lane * (index - (len(own) - 1) / 2), point)
        for place, own in rows.items()
        for index, point in enumerate(own)
    ]
    panel.fill(placed, 0.8 * lane, axis.origin)
    for middle, point in placed:
        sheet.write(box.right + _PAD, middle if lane > 5 else middles[point.place], point.note)


def _heat(panel: Panel, points: Sequence[Point], rows: _Middles, pitch: float, is_ticked: bool) -> None:
    sheet, chart, box = panel.sheet, panel.chart, panel.box
    columns, upright, _ = side_by_side([point.series for point in chart.points], box.width)
    width = box.width / len(columns)
    middles = {name: box.left + (index + 0.5) * width for index, name in enumerate(columns)}
    logs = [math.log(value) for point in chart.points if (value := point.value.finite)] or [0]
    for point in points:
        x, y, value = middles[point.series], rows[point.place], point.value.finite
        depth = 0.08 + 0.8 * (math.log(value) - min(logs)) / max(max(logs) - min(logs), 1.4) if value else 0
        cell = Box(x - width / 2, y - pitch / 2, x + width / 2, y + pitch / 2).padded(-0.4)
        sheet.draw(Pen(None, to_hex(colormaps["Blues"](depth))), *cell.corners)
        sheet.texts.append(Text(x, y, number(point.value.value), 0.5, colour=PAPER if depth > 0.62 else INK))
    for y, note in {rows[point.place]: point.note for point in points}.items():
        sheet.write(box.right + _PAD, y, note)
    for name, label in columns.items() if is_ticked else ():
        panel.write_below(middles[name], label, upright=upright)


def _room(chart: Chart) -> float:
    if chart.marks is not Marks.HEAT:
        return _ROOM if len(chart.facets) == 1 else 0.7 * _ROOM
    cell = font.widest(number(point.value.value) for point in chart.points) + 4
    return max(_ROOM, max(cell, 14) * len({point.series for point in chart.points}))


def _notes(chart: Chart) -> list[float]:
    """The margin after each facet. The ticks of two facets reach into it."""
    notes = ([e.note for e in chart.points if e.facet == facet] for facet in range(len(chart.facets)))
    return [max(font.widest(own), _TICKS * (len(chart.facets) > 1)) + 2 * _PAD for own in notes]
