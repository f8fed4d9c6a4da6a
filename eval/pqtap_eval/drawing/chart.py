"""The one chart: estimates, each with its place, its series and its panel."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from pqtap_eval.drawing.scales import Axis, Span
from pqtap_eval.drawing.styles import MOST_SERIES
from pqtap_eval.drawing.wording import number
from pqtap_eval.results.result import group
from pqtap_model.errors import UsageError
from pqtap_model.intervals import Estimate

_ALIKE = 8
"""Panels share a scale unless their largest values differ by more than this factor."""


class Marks(StrEnum):
    """As report files call them."""

    BARS = "bars"
    ROWS = "rows"
    STACKED = "stacked"
    DOTS = "dots"
    BOXES = "boxes"
    HEAT = "heat"
    LINES = "lines"
    POINTS = "points"
    CDF = "cdf"
    CCDF = "ccdf"

    @property
    def lie(self) -> bool:
        """Whether each place is a named row, in which the measure runs from left to right."""
        return self in (Marks.ROWS, Marks.STACKED, Marks.DOTS, Marks.BOXES, Marks.HEAT)

    @property
    def are_cumulative(self) -> bool:
        """Whether each result is a curve of its own."""
        return self in (Marks.CDF, Marks.CCDF)


class Point(NamedTuple):
    """One mark. In a heat map, its series is its column."""

    value: Estimate
    place: str | float
    series: str = ""
    panel: str = ""
    facet: int = 0
    name: str = ""
    """The algorithm or scenario whose colour it has if it is in no series. A scatter plot prints it."""
    note: str = ""
    """For the margin."""
    parts: Sequence[float] = ()
    """Those of a stacked bar; or a box's ranges, each as its two ends."""
    is_echo: bool = False
    """It is someone else's value for the same series, and is drawn dotted."""
    is_joined: bool = False
    """It lies on the scatter plot's line of steps."""
    guide: float | None = None
    """Where it puts a dotted, upright line."""


class Facet(NamedTuple):
    """A column of panels."""

    values: Axis
    places: Axis = Axis()


@dataclass(frozen=True)
class Chart:
    """One figure."""

    marks: Marks
    points: Sequence[Point]
    facets: Sequence[Facet]
    parts: Sequence[str] = ()
    """The names of the points' parts or ranges."""
    note_title: str = ""
    numbers: Mapping[str, str] = field(default_factory=dict)
    """What stands for the points' names, where those have no room."""

    @property
    def title(self) -> str:
        """What it measures."""
        return "; ".join((x if self.marks.are_cumulative else y).title for y, x in self.facets)

    @cached_property
    def series(self) -> list[str]:
        """For the legend."""
        named = dict.fromkeys(point.series for point in self.points if point.series)
        return [] if self.marks is Marks.HEAT else list(named)

    @cached_property
    def styled(self) -> list[str]:
        """The names that have a colour in it."""
        if self.series or self.marks in (Marks.STACKED, Marks.HEAT):
            return self.series
        names = list(dict.fromkeys(point.name for point in self.points if point.name))
        return names if len(names) <= MOST_SERIES * (1 + (self.marks is Marks.POINTS)) else []

    @cached_property
    def cells(self) -> dict[str, dict[int, list[Point]]]:
        """The points by panel and facet."""
        panels = group(self.points, lambda point: point.panel)
        return {panel: group(own, lambda point: point.facet) for panel, own in panels.items()}

    @property
    def is_numeric(self) -> bool:
        """Whether its places are numbers."""
        return not isinstance(self.points[0].place, str)

    def shares_scale(self, facet: int) -> bool:
        """Whether the panels' values are near enough for one scale."""
        panels = (own[facet] for own in self.cells.values() if facet in own)
        tops = [top for points in panels if (top := max(map(abs, self._extent(points)), default=0))] or [0]
        return bool(self.facets[facet].values.limits) or max(tops) <= _ALIKE * min(tops)

    def value_span(self, facet: int, panel: str) -> Span:
        """What a panel's axis of values shows."""
        panels = self.cells.values() if self.shares_scale(facet) else [self.cells[panel]]
        points = [point for own in panels for point in own.get(facet, [])]
        return self.facets[facet].values.spanning(
            [*self._extent(points), *(x for each in points for x in each.value)]
        )

    def place_span(self, facet: int, panel: str) -> Span:
        """The same for places that are numbers. Only a distribution's differ between panels."""
        own = (each for each in self.points if each.facet == facet)
        own = (each for each in own if each.panel == panel or not self.marks.are_cumulative)
        return self.facets[facet].places.spanning(
            [x for each in own for x in (float(each.place), each.guide)]
        )

    def amended(self, places: Axis, values: Axis) -> "Chart":
        """With what a report file asks of its axes. Their defaults ask for nothing."""
        for axis, is_named in ((places, not self.is_numeric), (values, self.marks is Marks.HEAT)):
            if is_named and (axis.limits or axis.log):
                raise UsageError(
                    f"Its {axis.key} axis has names, not numbers.", f"Remove {axis.key}lim and {axis.key}log."
                )

        def merged(own: Axis, asked: Axis) -> Axis:
            log = own.log if asked.log is None else asked.log
            return replace(own, title=asked.title or own.title, log=log, limits=asked.limits, key=asked.key)

        return replace(self, facets=[Facet(merged(a, values), merged(b, places)) for a, b in self.facets])

    def in_kilobytes(self, title: str) -> "Chart":
        """Its stacked bars, or else its places."""

        def bar(point: Point) -> Point:
            value, parts = point.value.times(0.001), [x / 1000 for x in point.parts]
            return point._replace(value=value, parts=parts, note=number(value.value))

        def place(point: Point) -> Point:
            return point._replace(place=float(point.place) / 1000, guide=point.guide and point.guide / 1000)

        if self.marks is Marks.STACKED:
            facets = [Facet(replace(values, title=title), places) for values, places in self.facets]
            return replace(self, points=[*map(bar, self.points)], facets=facets)
        facets = [Facet(values, replace(places, title=title, whole=False)) for values, places in self.facets]
        return replace(self, points=[*map(place, self.points)], facets=facets)

    def remarks(self) -> Iterator[str]:
        """What its caption must say of how it is drawn."""
        values = [point.value for point in self.points]
        cells = [(facet, panel) for panel, own in self.cells.items() for facet in own]
        spans = [self.value_span(*cell) for cell in cells]
        spans += [self.place_span(*cell) for cell in cells if self.is_numeric]
        is_shared = all(map(self.shares_scale, range(len(self.facets))))
        is_shared &= not self.marks.are_cumulative or len(self.cells) == 1
        endless = {
            each.value.value == math.inf for each in self.points if math.inf in (*each.value, *each.parts)
        }
        is_lacking = not self.marks.lie and any(each.value is None for each in values)
        intervals = "Bands" if self.marks is Marks.LINES else "Whiskers"
        said = {
            f"{intervals} are 95 % intervals.": any(each.limits and each.low != each.high for each in values),
            "Each panel has a scale of its own.": not is_shared,
            "Note the logarithmic scale.": any(each.is_log for each in spans),
            "A full arrow at the edge is a timeout.": True in endless,
            "A hollow arrow at the edge is an interval without end.": False in endless,
            "A cross at the edge marks a configuration without a value.": is_lacking,
        }
        yield from (text for text, holds in said.items() if holds and self.marks is not Marks.HEAT)

    def _extent(self, points: Sequence[Point]) -> Iterator[float]:
        for point in points:
            parts = [sum(point.parts)] if self.marks is Marks.STACKED else point.parts
            every = (*point.value, *parts, point.guide if self.marks.lie else None)
            yield from (each for each in every if each is not None and math.isfinite(each))
