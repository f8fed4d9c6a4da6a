"""Draws one estimate of each row against any factors: as upright or lying bars, as dots, or as lines."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pqtap_eval.canvas import INK, ROUND_STEPS, Size, new_figure, row_panels, widest, wrap
from pqtap_eval.layout import Dimensions, Layout, levels
from pqtap_eval.marks import (
    bars,
    dots,
    from_zero,
    line,
    log_scale,
    margin_notes,
    patch_key,
    series_key,
    series_style,
)
from pqtap_eval.results.measured import Measured
from pqtap_eval.slices import Slice
from pqtap_eval.wording import number
from pqtap_model.intervals import Estimate

_PANEL_INCHES = 2.1
_MOST_IN_A_COLUMN = 3
_ALIKE = 3
"""Panels share a scale unless their largest values differ by more than this factor."""
_WIDE_RANGE = 50


@dataclass(frozen=True)
class Chart:
    """One figure."""

    part: Slice[Measured]
    layout: Layout
    estimate: Callable[[Measured], Estimate]
    label: str
    origin: float | None = None
    """Where no difference from the baseline lies."""
    ranked: bool = False
    """The rows' own order is that of the axis."""

    @property
    def is_turned(self) -> bool:
        """Whether the measure runs from left to right."""
        return self.layout.marks in ("rows", "dots")

    @property
    def shares_scale(self) -> bool:
        """Whether the panels' values are near enough for one scale."""
        tops = [
            max(abs(self.estimate(row).finite or 0) for row in rows)
            for rows in levels(self.part.rows, self.layout.panels)
        ]
        return bool(max(tops) <= _ALIKE * min(tops))

    def draw(self, size: Size) -> Figure:
        """At this size."""
        return (self._turned if self.is_turned else self._upright)(size)

    def _turned(self, size: Size) -> Figure:
        series = self._heads(self.part.rows, self.layout.series)
        panels = levels(self.part.rows, self.layout.panels)
        heads = [self._heads(rows, self.layout.x) for rows in panels]
        labels = [
            (self._title(rows[0]), [self.part.names.words(row, self.layout.x or ()) for row in own])
            for rows, own in zip(panels, heads, strict=True)
        ]
        lines = len(series) + 0.3 * (len(series) > 1)
        figure, grid = row_panels(size, labels, self._key(series), shared=self.shares_scale, lines=lines)
        for axes, rows, own in zip(grid, panels, heads, strict=True):
            for index, head in enumerate(series):
                shift = (index - (len(series) - 1) / 2) / lines
                cells = self._cells(rows, head, own)
                if self.layout.marks == "dots":
                    dots(axes, [cell or Estimate() for cell in cells], shift, **series_style(index))
                else:
                    bars(axes, cells, shift, 0.85 / lines, index, self.origin or 0, upright=False)
                margin_notes(axes, [number(cell.value) if cell else "" for cell in cells], shift)
            if self.origin is not None:
                axes.axvline(self.origin, color=INK, linewidth=0.5)
        grid[-1].set_xlabel(self.label)
        return figure

    def _upright(self, size: Size) -> Figure:
        series, heads = (self._heads(self.part.rows, names) for names in (self.layout.series, self.layout.x))
        panels = levels(self.part.rows, self.layout.panels)
        width = size.width or (size.column if len(panels) <= _MOST_IN_A_COLUMN else size.text)
        down = math.ceil(len(panels) / max(1, int(width / _PANEL_INCHES)))
        across = math.ceil(len(panels) / down)
        room = width / across - 0.55
        titles = [wrap(self._title(rows[0]), room) for rows in panels]
        labels, slant = self._ticks(heads, room)
        height = (1.15 if down > 1 else 1.6) * down + 0.35 + (0.64 * widest(labels) if slant else 0)
        figure = new_figure(size, width, height, self._key(series))
        first = None
        for place, (rows, title) in enumerate(zip(panels, titles, strict=True)):
            shared = first if self.shares_scale else None
            axes = figure.add_subplot(down, across, place + 1, title=title, sharex=first, sharey=shared)
            first = first or axes
            self._fill(axes, rows, series, heads)
            if labels:
                axes.set_xticks(range(len(labels)), labels, **(_SLANTED if slant else {}))
                axes.set_xlim(-0.6, len(labels) - 0.4)
            axes.tick_params(labelbottom=place + across >= len(panels))
        for axes in figure.axes:
            if self.layout.marks == "lines" and self.origin is None:
                from_zero(axes)
        if not labels:
            figure.supxlabel(self.part.names.axis(self.layout.placed[0]), fontsize="medium")
        figure.supylabel(wrap(self.label, figure.get_figheight() - 0.3), fontsize="medium")
        return figure

    def _fill(self, axes: Axes, rows: list[Measured], series: list[Measured], heads: list[Measured]) -> None:
        is_scaled = self._is_scaled(heads)
        places = [row.number(self.layout.placed[0]) or 0 if is_scaled else at for at, row in enumerate(heads)]
        for index, head in enumerate(series):
            cells = self._cells(rows, head, heads)
            if self.layout.marks == "lines":
                line(axes, [(x, cell) for x, cell in zip(places, cells, strict=True) if cell], index)
            else:
                thickness = 0.8 / len(series)
                shift = (index - (len(series) - 1) / 2) * thickness
                bars(axes, cells, shift, 0.92 * thickness, index, self.origin or 0, upright=True)
        if self.origin is not None:
            axes.axhline(self.origin, color=INK, linewidth=0.5)
        axes.locator_params(axis="y", nbins=4, steps=ROUND_STEPS)
        axes.grid(axis="y")
        if is_scaled and min(places) > 0 and max(places) > _WIDE_RANGE * min(places):
            log_scale(axes, "x")
        elif is_scaled:
            axes.locator_params(axis="x", nbins=5, steps=ROUND_STEPS)

    def _is_scaled(self, heads: list[Measured]) -> bool:
        is_line = self.layout.marks == "lines" and self.layout.is_numeric
        return is_line and all(row.number(self.layout.placed[0]) is not None for row in heads)

    def _ticks(self, heads: list[Measured], room: float) -> tuple[list[str], bool]:
        """The labels along the axis, unless it has numbers, and whether they must slant."""
        if self._is_scaled(heads):
            return [], False
        labels = [self.part.names.words(row, self.layout.x or ()) for row in heads]
        wrapped = [wrap(label, room / len(labels) - 0.04, whole_words=True) for label in labels]
        return (wrapped, False) if widest(wrapped) < room / len(labels) - 0.02 else (labels, True)

    def _heads(self, rows: Sequence[Measured], names: Dimensions | None) -> list[Measured]:
        ranked = self.ranked and names == self.layout.x and self.layout.marks != "lines"
        return [same[0] for same in levels(rows, names, ranked=ranked)]

    def _cells(self, rows: list[Measured], series: Measured, heads: list[Measured]) -> list[Estimate | None]:
        """One series along the axis, with None where it was not measured."""
        x, legend = self.layout.x or (), self.layout.series or ()
        own = [row for row in rows if row.key(legend) == series.key(legend)]
        found = {row.key(x): self.estimate(row) for row in own}
        assert len(found) == len(own), "two rows in one place"
        return [found.get(head.key(x)) for head in heads]

    def _title(self, row: Measured) -> str:
        return self.part.names.words(row, self.layout.panels or ())

    def _key(self, series: list[Measured]) -> Sequence[Artist]:
        labels = (
            [self.part.names.words(row, self.layout.series) for row in series] if self.layout.series else []
        )
        if self.layout.marks in ("bars", "rows"):
            return patch_key(labels)
        return series_key(labels, "-" if self.layout.marks == "lines" else "none")


_SLANTED: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
