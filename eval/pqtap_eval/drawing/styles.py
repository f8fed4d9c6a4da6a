"""A colour and a marker for each name, the same throughout a report. Markers tell them apart in grey."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import cycle, product
from typing import NamedTuple

from pqtap_eval.drawing.sheet import XY


def _polygon(corners: int, turn: float, *radii: float) -> list[XY]:
    angles = (math.tau * (index + turn) / corners for index in range(corners))
    return [(r * math.sin(angle), -r * math.cos(angle)) for angle, r in zip(angles, cycle(radii))]


# Okabe and Ito's palette for colour-blind readers without its yellow, and one of Tol's.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288")
_HUES = dict(zip(COLOURS, ("blue", "orange", "green", "purple", "blue", "orange", "blue"), strict=True))
MARKERS = {
    "circle": _polygon(10, 0, 1.8),
    "square": _polygon(4, 0.5, 2.2),
    "up": _polygon(3, 0, 2.5),
    "diamond": _polygon(4, 0, 2.5, 1.8),
    "down": _polygon(3, 0.5, 2.5),
    "star": _polygon(10, 0, 2.9, 1.2),
    "cross": _polygon(8, 1, 2.9, 1),
}
ARROW = [(0, 0), (2.2, 3.5), (0.7, 3.5), (0.7, 8), (-0.7, 8), (-0.7, 3.5), (-2.2, 3.5)]
"""It points up, from its tip. No series has this marker."""
PARTS = (
    *("#BFD7EA", "#4F6D85", "#F0E442", "#882255", "#E69F00", "#332288"),
    *("#E3E3E3", "#009E73", "#F4B6D2", "#444444", "#999999"),
)
"""For the parts of a stacked bar. Light and dark alternate."""
MOST_SERIES = len(COLOURS)


class Style(NamedTuple):
    """Of one name."""

    colour: str
    marker: str


NEUTRAL = Style("#6B7B8C", "circle")
Styles = Mapping[str, Style]


def assign(figures: Iterable[Collection[str]]) -> dict[str, Style]:
    """Names that share a figure get different colours and markers, as far as there are enough."""
    company: dict[str, set[str]] = {}
    for names in figures:
        for name in names:
            company.setdefault(name, set()).update(names)
    styles: dict[str, Style] = {}
    for name, others in company.items():
        near = Counter(trait for other in others & styles.keys() for trait in _traits(styles[other]))
        used = Counter(trait for style in styles.values() for trait in _traits(style))
        every = map(Style._make, product(COLOURS, MARKERS))
        costs = {style: [seen[each] for seen in (near, used) for each in _traits(style)] for style in every}
        styles[name] = min(costs, key=costs.__getitem__)
    return styles


def _traits(style: Style) -> tuple[object, ...]:
    """What it can have in common with another, the worst first."""
    return style, style.marker, style.colour, _HUES[style.colour]
