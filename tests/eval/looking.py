"""Reads a drawn figure as a person does: by its frames, ticks, titles and legend."""

import math
import re
from typing import NamedTuple

import numpy as np
import pytest

from pqtap_eval.drawing.font import LINE
from pqtap_eval.drawing.sheet import GREY, INK, Box, Pen
from pqtap_eval.drawing.styles import COLOURS, NEUTRAL
from pqtap_eval.drawing.wording import MINUS


def amount(text):
    plain = text.replace(",", "").replace(MINUS, "-")
    return float(plain) if re.fullmatch(r"-?[\d.]+", plain) else None


def bounds(points):
    xs, ys = zip(*points, strict=True)
    return Box(min(xs), min(ys), max(xs), max(ys))


def scale(ticks):
    """From places on the sheet to values. It is logarithmic if the ticks are not on a straight line."""
    places, values = zip(*ticks, strict=True)
    line = np.polynomial.Polynomial.fit(places, values, 1)
    if np.allclose(line(np.array(places)), values, atol=1e-3 * max(values)):
        return lambda place: float(line(place))
    line = np.polynomial.Polynomial.fit(places, np.log(values), 1)
    return lambda place: math.exp(line(place))


def whole(sheet, line):
    """All lines of the text that it is one of."""
    first = last = sheet.texts.index(line)

    def go_on(upper, lower):
        return upper.x == lower.x and lower.y - upper.y == pytest.approx(LINE)

    while first and go_on(*sheet.texts[first - 1 : first + 1]):
        first -= 1
    while sheet.texts[last + 1 :] and go_on(*sheet.texts[last : last + 2]):
        last += 1
    return " ".join(each.text for each in sheet.texts[first : last + 1])


class Panel(NamedTuple):
    sheet: object
    box: Box

    @property
    def title(self):
        above = (t for t in self.sheet.texts if 0 < self.box.top - t.y < 10 and abs(t.x - self.box.left) < 1)
        return " ".join(whole(self.sheet, each) for each in above)

    @property
    def left(self):
        near = (t for t in self.sheet.texts if 2 < self.box.left - t.x < 4 and t.anchor == 1)
        return [each for each in near if self.box.top - 1 < each.y < self.box.bottom + 1]

    @property
    def below(self):
        """Panels that share an axis have its ticks under the last of them."""
        under = [t for t in self.sheet.texts if t.y > self.box.bottom and t.anchor == 0.5 and not t.upright]
        under = [each for each in under if self.box.left - 1 < each.x < self.box.right + 1]
        first = min(each.y for each in under)
        return [each for each in under if each.y < first + 1]

    def x(self, place):
        return scale([(t.x, amount(t.text)) for t in self.below if amount(t.text) is not None])(place)

    def y(self, place):
        return scale([(each.y, amount(each.text)) for each in self.left])(place)

    def shapes(self, wanted):
        inside = (each for each in self.sheet.shapes if self.box.padded(0.1).holds(bounds(each[1])))
        return [(pen, points) for pen, points in inside if wanted(pen)]


def panels(entry):
    return [Panel(entry.sheet, bounds(points)) for pen, points in entry.sheet.shapes if pen == Pen(GREY)]


def legend(entry):
    """Each colour's name."""
    top = min(panel.box.top for panel in panels(entry))
    swatches = ((pen.fill, bounds(points)) for pen, points in entry.sheet.shapes if pen.fill in COLOURS)
    return {
        colour: text.text
        for colour, box in swatches
        for text in entry.sheet.texts
        if box.bottom < top and 0 < text.x - box.right < 8 and box.top < text.y < box.bottom
    }


def bars(entry):
    """Each bar's end, by its panel's title, the nearest label, and its colour's name."""
    found, names, lie = {}, legend(entry), entry.item.body.marks.lie
    for panel in panels(entry):
        for pen, points in panel.shapes(lambda pen: pen.fill in (*COLOURS, NEUTRAL.colour)):
            x, y = np.mean(points, axis=0)
            labels = panel.left if lie else panel.below
            nearest = min(labels, key=lambda t: abs(t.y - y if lie else t.x - x))
            end = panel.x(points[2][0]) if lie else panel.y(points[2][1])
            found[panel.title, whole(entry.sheet, nearest), names.get(pen.fill, "")] = end
    return found


def whiskers(panel):
    return [[panel.y(y) for _, y in points] for _, points in panel.shapes(Pen(INK, width=0.7).__eq__)]


def lines(entry, panel):
    """Each line's points, by its colour's name."""
    return {
        legend(entry).get(pen.stroke, ""): np.array([(panel.x(x), panel.y(y)) for x, y in points])
        for pen, points in panel.shapes(lambda pen: pen.width == 1)
    }
