"""A colour and a marker for each name, the same throughout a report. Markers tell them apart in grey."""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from itertools import product
from typing import NamedTuple

from pqtap_eval.drawing.sheet import XY


def _polygon(corners: int, turn: float, *radii: float) -> list[XY]:
    angles = (math.tau * (index + turn) / corners for index in range(corners))
    return [
        (radii[n % len(radii)] * math.sin(a), -radii[n % len(radii)] * math.cos(a))
        for n, a in enumerate(angles)
    ]


# Okabe and Ito's palette for colour-blind readers without its yellow, and one of Tol's.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#332288")
MARKERS = {
    "circle": _polygon(10, 0, 1.8),
    "square": _polygon(4, 0.5, 2.2),
    "up": _polygon(3, 0, 2.5),
    "diamond": _polygon(4, 0, 2.5, 1.8),
    "down": _polygon(3, 0.5, 2.5),
    "star": _polygon(10, 0, 2.9, 1.2),
    "cross": _polygon(8, 1, 2.9, 1),
}
RIGHT = _polygon(3, 0.75, 2.5)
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
        near = [styles[other] for other in others if other in styles]
        met, used = (
            Counter(part for style in some for part in (style, *style)) for some in (near, styles.values())
        )
        costs = {
            style: (
                met[style],
                met[style.marker],
                met[style.colour],
                used[style],
                used[style.colour],
                used[style.marker],
            )
            for style in map(Style._make, product(COLOURS, MARKERS))
        }
        styles[name] = min(costs, key=costs.__getitem__)
    return styles
