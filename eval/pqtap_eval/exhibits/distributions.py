"""How single handshakes scatter."""

import math
from collections.abc import Iterator, Mapping
from functools import partial
from typing import NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pqtap_eval.canvas import COLOURS, INK, Size, row_panels, wrap
from pqtap_eval.exhibit import (
    Exhibit,
    Plot,
)
from pqtap_eval.exhibits.phases import by_link
from pqtap_eval.marks import (
    drawable,
    log_scale,
)
from pqtap_eval.results import views
from pqtap_eval.results.measured import Latency
from pqtap_eval.results.measures import (
    Measure,
)
from pqtap_eval.slices import (
    ANY_FACTOR,
    Slice,
)
from pqtap_eval.source import Source
from pqtap_eval.statistics.contrasts import fitting
from pqtap_eval.tables import (
    Record,
)
from pqtap_eval.wording import (
    needs,
)

_PERCENTS = (1, 5, 25, 50, 75, 95, 99)
_RANGES = {(1, 99): (0.6, COLOURS[0]), (5, 95): (2.6, COLOURS[4]), (25, 75): (5.5, COLOURS[0])}


class _Spread(NamedTuple):
    measure: Measure
    ms: Mapping[int, float | None]
    """By percent."""


def make(data: Source) -> Iterator[Plot]:
    """A figure for each campaign and testbed."""
    rows = data.featured(views.LATENCY, side_by_side=True).where(lambda row: row.handshakes)
    for part in (part for whole in rows.split(ANY_FACTOR) for part in whole.condensed()):
        spreads = {row: _spread(data, row, fitting(same)) for same in by_link(part)[0] for row in same}
        short = [p for p in _PERCENTS[4:] if any(each.ms[p] is None for each in spreads.values())]
        summary = "Percentiles over the handshakes of all runs, and the median of the runs' medians."
        summary += "".join(f" {needs(percent)}, and so does its range." for percent in short)
        yield Plot.of(part, summary, partial(_data, spreads), partial(_draw, spreads))


def _spread(data: Source, row: Latency, measure: Measure) -> _Spread:
    found = dict(zip(_PERCENTS, data.percentiles(row, measure, _PERCENTS), strict=True)) | {50: row[measure]}
    return _Spread(measure, {percent: estimate.value for percent, estimate in found.items()})


def _data(spreads: Mapping[Latency, _Spread], row: Latency) -> Record:
    return {"measure": spreads[row].measure.name, **{f"p{p}_ms": ms for p, ms in spreads[row].ms.items()}}


def _draw(spreads: Mapping[Latency, _Spread], part: Slice[Latency], size: Size) -> Figure:
    key = [
        Line2D([], [], linewidth=width, color=colour, solid_capstyle="butt", label=f"{low} to {high} %")
        for (low, high), (width, colour) in _RANGES.items()
        if any(each.ms[high] is not None for each in spreads.values())
    ]
    key.append(Line2D([], [], marker="|", markersize=7, color=INK, linestyle="none", label="Median"))
    panels, labels = by_link(part)
    figure, grid = row_panels(size, labels, key, shared=False)
    measures = [spreads[rows[0]].measure for rows in panels]
    for axes, rows, measure, following in zip(grid, panels, measures, [*measures[1:], None], strict=True):
        _ranges(axes, [spreads[row].ms for row in rows])
        if measure is not following:
            axes.set_xlabel(wrap(f"{measure.noun} (ms)", 1.3))
            figure.set_figheight(size.height or figure.get_figheight() + 0.15 * bool(following))
    return figure


def _ranges(axes: Axes, rows: list[Mapping[int, float | None]]) -> None:
    places = range(len(rows))
    # A range that reaches a timeout runs on past all finite ones, to an arrowhead.
    end = 1.3 * max((ms for row in rows for ms in row.values() if ms and math.isfinite(ms)), default=1)
    for percents, (width, colour) in _RANGES.items():
        low, high = (drawable((ms := row[p]) and min(ms, end) for row in rows) for p in percents)
        axes.hlines(places, low, high, linewidth=width, color=colour)
    endless = [place for place, row in enumerate(rows) if math.inf in row.values()]
    axes.plot([end] * len(endless), endless, linestyle="none", marker=">", color=INK)
    axes.plot(drawable(row[50] for row in rows), places, "|", markersize=7, color=INK)
    log_scale(axes, "x")
    axes.grid(axis="y")


EXHIBIT = Exhibit("Distributions", "", "a valid run", "pqtap run quick", make)
