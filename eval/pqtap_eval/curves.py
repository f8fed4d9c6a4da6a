"""Figures of a measure against a swept quantity, with a line for each pair of algorithms."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pqtap_eval.canvas import ROUND_STEPS, Size, new_figure, wrap
from pqtap_eval.exhibit import Plot
from pqtap_eval.marks import MOST_SERIES, drawable, from_zero, line, log_scale, series_key, series_style
from pqtap_eval.names import link_name
from pqtap_eval.papers import Paper, published_column
from pqtap_eval.results.measured import Measured
from pqtap_eval.results.measures import Measure
from pqtap_eval.results.result import PAIR, R, group
from pqtap_eval.results.views import LATENCY
from pqtap_eval.slices import Slice, by_level
from pqtap_eval.source import SWEEPS, Source
from pqtap_eval.tables import Record, estimates
from pqtap_eval.wording import lacking
from pqtap_model.link import Link

_MOST_PANELS = 4
_LEAST_POINTS = 3


@dataclass(frozen=True)
class Curve:
    """What one column of panels shows."""

    label: str
    measure: Measure
    log: bool = True


@dataclass(frozen=True)
class Sweep:
    """A row of panels for each value of the dimension `panels`, and a column for each curve."""

    x: str
    x_label: str
    curves: Sequence[Curve]
    panels: tuple[str, ...] = ()
    log_x: bool = False
    paper: Paper | None = None
    """Its values are drawn beside ours."""

    def plots(self, whole: Slice[Measured], summary: str) -> Iterator[Plot]:
        """As many figures as keep the lines apart, of those that have enough points."""
        measured = [row for row in whole.rows if any(row.has(curve.measure) for curve in self.curves)]
        lines = group(measured, lambda row: row.key((*PAIR, *self.panels))).values()
        rows = [row for own in lines if len(own) >= _LEAST_POINTS for row in own]
        shown = replace(self, curves=[c for c in self.curves if any(row.has(c.measure) for row in rows)])
        if any(math.inf in row[curve.measure] for row in rows for curve in self.curves):
            summary += " Arrowheads at the top are timeouts."
        for index, some in enumerate(self._readable_parts(rows)):
            part = whole.keeping(some, *([f"part{index + 1}"] if index else []))
            part = part.noting(*(lacking(some, curve.measure) for curve in self.curves))
            is_logarithmic = any(curve.log for curve in shown.curves)
            yield Plot.of(part, summary, shown._data, shown._draw, is_logarithmic=is_logarithmic)

    def _data(self, row: Measured) -> Record:
        measures = [curve.measure for curve in self.curves]
        theirs = (
            {published_column(each): self.paper.value(row, each) for each in measures} if self.paper else {}
        )
        return {self.x: row.number(self.x)} | estimates(row, *measures) | theirs

    def _draw(self, part: Slice[Measured], size: Size) -> Figure:
        names = {row.key(PAIR): part.label(row, without=["link", "page_bytes", self.x]) for row in part.rows}
        panels = group(
            sorted(part.rows, key=lambda row: row.number("link_rtt_ms") or 0),
            lambda row: part.names.words(row, self.panels),
        )
        width = size.width or size.column
        height = (1.25 if len(panels) > 1 else 1.6) * len(panels) + 0.3
        figure = new_figure(size, width, height, series_key(names.values(), "-"))
        grid = figure.subplots(len(panels), len(self.curves), squeeze=False, sharex=True)
        for line_of_axes, (title, rows) in zip(grid, panels.items(), strict=True):
            line_of_axes[0].set_title(wrap(title, width - 0.8))
            for axes, curve in zip(line_of_axes, self.curves, strict=True):
                for pair, own in group(rows, lambda row: row.key(PAIR)).items():
                    self._line(axes, curve.measure, sorted(own, key=self._place), list(names).index(pair))
                self._scale(axes, curve)
        for axes in grid[-1]:
            axes.set_xlabel(self.x_label)
        return figure

    def _place(self, row: Measured) -> float:
        return row.number(self.x) or 0

    def _line(self, axes: Axes, measure: Measure, rows: list[Measured], series: int) -> None:
        line(axes, [(self._place(row), row[measure]) for row in rows], series)
        if self.paper:
            theirs = drawable(self.paper.value(row, measure) for row in rows)
            places = [*map(self._place, rows)]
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

    def _readable_parts(self, rows: list[R]) -> Iterator[list[R]]:
        is_crowded = len({row.key(PAIR) for row in rows}) > MOST_SERIES
        for level in by_level(rows).values() if is_crowded else [rows]:
            for some in _batches(level, PAIR, MOST_SERIES):
                yield from _batches(some, self.panels, _MOST_PANELS)


def link_sweeps(data: Source, **cleared: object) -> list[Slice[Measured]]:
    """Slices whose links are the same but for the `cleared` fields, which both directions share."""
    known = data.featured(LATENCY, varying=SWEEPS).where(lambda row: row.kem and row.sig)
    parts = known.keeping(with_besides(known.rows, **cleared)).split([*PAIR, "link"], ["besides"])
    return [part.noting(_besides(part.rows[0])) for part in parts]


def with_besides(rows: Iterable[R], **cleared: object) -> Iterator[R]:
    """The rows whose directions share the `cleared` fields, with the rest of the link as `besides`."""
    for row in rows:
        if (link := row.link) and all(getattr(link.up, name) == getattr(link.down, name) for name in cleared):
            rest = Link(*(replace(way, **cleared) for way in (link.up, link.down)))  # type: ignore[arg-type]
            # netem's words have no jitter without a delay.
            exact = str(rest) if rest == Link.parse(str(rest)) else link_name(rest)
            name = link_name(rest) if rest.emulated else "no other impairment"
            yield row.having(besides=exact, besides_name=name)


def _besides(row: Measured) -> str:
    return "" if row.text("besides") == "none" else f"Every link also has {row.text('besides_name')}."


def _batches(rows: list[R], dimensions: Sequence[str], size: int) -> Iterator[list[R]]:
    groups = list(group(rows, lambda row: row.key(dimensions)).values())
    for start in range(0, len(groups), size):
        yield [row for same in groups[start : start + size] for row in same]
