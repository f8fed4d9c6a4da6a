"""Figures of a measure against a swept quantity, with a line for each pair of algorithms."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pqtap_eval.canvas import ROUND_STEPS, Size, new_figure, wrap
from pqtap_eval.data import Dataset, Row
from pqtap_eval.exhibit import Plot
from pqtap_eval.marks import MOST_SERIES, from_zero, line, log_scale, series_key, series_style
from pqtap_eval.names import link_name
from pqtap_eval.slices import PAIR, Slice, by_level, group, pair, split
from pqtap_eval.stats import Estimate, with_rate
from pqtap_eval.sweeps import SWEEPS, featured
from pqtap_model.link import Link

LOG_NOTE = " Note the logarithmic scales."

_MOST_PANELS = 4
_LEAST_POINTS = 3


@dataclass(frozen=True)
class Curve:
    """What one column of panels shows."""

    label: str
    fields: Sequence[str]
    """The value, then the limits of its interval if it has one."""
    log: bool = True
    published: str = ""
    """A field with a paper's values, to draw beside ours."""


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
        rows = [row for own in lines if len(own) >= _LEAST_POINTS for row in own]
        curves = [c for c in self.curves if any(row[c.fields[0]] is not None for row in rows)]
        fields = [self.x, *(name for curve in curves for name in curve.fields)]
        fields += [curve.published for curve in curves if curve.published]
        if any(curve.log for curve in curves):
            summary += LOG_NOTE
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
                for name, own in group(rows, pair).items():
                    self._line(axes, curve, sorted(own, key=lambda row: row[self.x]), list(names).index(name))
                self._scale(axes, curve)
        for axes in grid[-1]:
            axes.set_xlabel(self.x_label)
        return figure

    def _line(self, axes: Axes, curve: Curve, rows: list[Row], series: int) -> None:
        line(axes, [(row[self.x], Estimate(*(row[name] for name in curve.fields))) for row in rows], series)
        if curve.published:
            places, theirs = ([row[name] for row in rows] for name in (self.x, curve.published))
            axes.plot(places, theirs, ls=":", linewidth=0.8, markerfacecolor="none", **series_style(series))

    def _scale(self, axes: Axes, curve: Curve) -> None:
        if self.log_x:
            log_scale(axes, "x")
        else:
            axes.locator_params(axis="x", nbins=4, steps=ROUND_STEPS)
        if curve.log:
            log_scale(axes, "y")
        else:
            from_zero(axes)
        axes.set_ylabel(curve.label)
        axes.grid()


def link_sweeps(data: Dataset, **cleared: object) -> list[Slice]:
    """Slices whose links are the same but for the `cleared` fields, which both directions share."""
    known = (row for row in featured(data, varying=SWEEPS) if row["kem"] and row["sig"])
    rows = [with_rate(row, data.runs_of(row)) for row in with_besides(known, **cleared)]
    return [replace(part, note=_besides(part.rows[0])) for part in split(rows, [*PAIR, "link"], ["besides"])]


def with_besides(rows: Iterable[Row], **cleared: object) -> Iterator[Row]:
    """The rows whose directions share the `cleared` fields, with the rest of the link as `besides`."""
    for row in rows:
        link = row["link"] and Link.parse(row["link"])
        if link and all(getattr(link.up, name) == getattr(link.down, name) for name in cleared):
            rest = Link(*(replace(way, **cleared) for way in (link.up, link.down)))  # type: ignore[arg-type]
            # netem's words have no jitter without a delay.
            exact = str(rest) if rest == Link.parse(str(rest)) else link_name(rest)
            yield row | {
                "besides": exact,
                "besides_name": link_name(rest) if rest.emulated else "no other impairment",
            }


def _besides(row: Row) -> str:
    return "" if row["besides"] == "none" else f"Every link also has {row['besides_name']}."


def _readable_parts(rows: list[Row]) -> Iterator[list[Row]]:
    levels = by_level(rows).values() if len(group(rows, pair)) > MOST_SERIES else [rows]
    for level in levels:
        for some in _batches(list(group(level, pair).values()), MOST_SERIES):
            yield from _batches(list(group(some, lambda row: row.get("panel")).values()), _MOST_PANELS)


def _batches(groups: list[list[Row]], size: int) -> Iterator[list[Row]]:
    for start in range(0, len(groups), size):
        yield [row for rows in groups[start : start + size] for row in rows]
