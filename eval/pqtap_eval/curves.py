"""Figures of a measure against a swept quantity, with a line for each pair of algorithms."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pqtap_eval.canvas import ROUND_STEPS, Size, new_figure, wrap
from pqtap_eval.data import Dataset, Row
from pqtap_eval.exhibit import Plot
from pqtap_eval.marks import MOST_SERIES, drawable, log_scale, series_key, series_style
from pqtap_eval.slices import PAIR, Slice, by_level, group, pair, split
from pqtap_eval.stats import with_rate
from pqtap_model.link import Link

_MOST_PANELS = 4
_LEAST_POINTS = 3


@dataclass(frozen=True)
class Curve:
    """What one column of panels shows."""

    label: str
    fields: Sequence[str]
    """The value, then the limits of its interval if it has one."""
    log: bool = True


@dataclass(frozen=True)
class Sweep:
    """A row of panels for each value of the rows' `panel`, and a column for each curve."""

    x: str
    x_label: str
    curves: Sequence[Curve]
    log_x: bool = False

    def plots(self, whole: Slice, summary: str) -> Iterator[Plot]:
        """As many figures as keep the lines apart, of those that have enough points."""
        measured = [
            row for row in whole.rows if any(row[curve.fields[0]] is not None for curve in self.curves)
        ]
        lines = group(measured, lambda row: (pair(row), row.get("panel"))).values()
        rows = [row for line in lines if len(line) >= _LEAST_POINTS for row in line]
        curves = [c for c in self.curves if any(row[c.fields[0]] is not None for row in rows)]
        fields = [self.x, *(name for curve in curves for name in curve.fields)]
        if any(curve.log for curve in curves):
            summary += " Note the logarithmic scales."
        if any(row[name] == math.inf for row in rows for name in fields):
            summary += " Arrowheads at the top are timeouts."
        for index, part in enumerate(_readable_parts(rows)):
            name = [f"part{index + 1}"] if index else []
            yield Plot(whole.keeping(part, *name), summary, fields, replace(self, curves=curves).draw)

    def draw(self, part: Slice, size: Size) -> Figure:
        """One figure."""
        names = {pair(row): part.label(row, without=["link", "page_bytes", self.x]) for row in part.rows}
        panels = group(
            sorted(part.rows, key=lambda row: row["link_rtt_ms"] or 0), lambda row: row.get("panel", "")
        )
        width = size.width or size.column
        height = (1.25 if len(panels) > 1 else 1.6) * len(panels) + 0.3
        figure = new_figure(size, width, height, series_key(names.values(), "-"))
        grid = figure.subplots(len(panels), len(self.curves), squeeze=False, sharex=True)
        for line_of_axes, (title, rows) in zip(grid, panels.items(), strict=True):
            line_of_axes[0].set_title(wrap(title, width - 0.8))
            for axes, curve in zip(line_of_axes, self.curves, strict=True):
                for name, line in group(rows, pair).items():
                    self._line(
                        axes, sorted(line, key=lambda row: row[self.x]), curve, list(names).index(name)
                    )
                self._scale(axes, curve)
        for axes in grid[-1]:
            axes.set_xlabel(self.x_label)
        return figure

    def _line(self, axes: Axes, rows: list[Row], curve: Curve, index: int) -> None:
        style = series_style(index)
        x = [row[self.x] for row in rows]
        value, *limits = ([row[name] for row in rows] for name in curve.fields)
        axes.plot(x, drawable(value), **style)
        if limits:
            axes.fill_between(x, drawable(limits[0]), drawable(limits[1]), color=style["color"], alpha=0.18)
        if endless := [at for at, y in zip(x, value, strict=True) if y == math.inf]:
            top = {"transform": axes.get_xaxis_transform(), "clip_on": False, "color": style["color"]}
            axes.plot(endless, [0.97 - 0.03 * index] * len(endless), linestyle="none", marker=6, **top)

    def _scale(self, axes: Axes, curve: Curve) -> None:
        if self.log_x:
            log_scale(axes, "x")
        else:
            axes.locator_params(axis="x", nbins=4, steps=ROUND_STEPS)
        if curve.log:
            log_scale(axes, "y")
        else:
            axes.set_ylim(bottom=0)
        axes.set_ylabel(curve.label)
        axes.grid()


def link_sweeps(data: Dataset, **cleared: object) -> list[Slice]:
    """Slices whose links are the same but for the `cleared` fields, which both directions share."""
    rows = []
    for row in data.view("latency"):
        if row["link"] and row["kem"] and row["sig"]:
            link = Link.parse(row["link"])
            if all(getattr(link.up, name) == getattr(link.down, name) for name in cleared):
                rest = (replace(way, **cleared) for way in (link.up, link.down))  # type: ignore[arg-type]
                rows.append(with_rate(row, data.runs_of(row)) | {"besides": str(Link(*rest))})
    parts = split(rows, [*PAIR, "link"], ["besides"])
    return [replace(part, note=_besides(part.rows[0]["besides"])) for part in parts]


def _besides(link: str) -> str:
    return "" if link == "none" else f"Every link also has {link}."


def _readable_parts(rows: list[Row]) -> Iterator[list[Row]]:
    levels = by_level(rows).values() if len(group(rows, pair)) > MOST_SERIES else [rows]
    for level in levels:
        for some in _batches(list(group(level, pair).values()), MOST_SERIES):
            yield from _batches(list(group(some, lambda row: row.get("panel")).values()), _MOST_PANELS)


def _batches(groups: list[list[Row]], size: int) -> Iterator[list[Row]]:
    for start in range(0, len(groups), size):
        yield [row for rows in groups[start : start + size] for row in rows]
