"""How single handshakes scatter."""

from collections.abc import Iterator

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pqtap_eval.canvas import COLOURS, INK, Size, row_panels
from pqtap_eval.data import Dataset, Row, is_finite, is_lossy, times_sql
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.exhibits.phases import by_link
from pqtap_eval.marks import drawable, log_scale
from pqtap_eval.slices import ANY_FACTOR, Slice, split
from pqtap_eval.sweeps import featured

_PERCENTS = (1, 5, 25, 50, 75, 95, 99)
_RANGES = {(1, 99): (0.6, COLOURS[0]), (5, 95): (2.6, COLOURS[4]), (25, 75): (5.5, COLOURS[0])}
_CLOCKS = {
    "total": "the time from ClientHello to Finished",
    "client": "the client's time from connect to done",
}


def make(data: Dataset) -> Iterator[Plot]:
    """A figure for each campaign and testbed. Lossy links are timed by the client."""
    rows = [row for row in featured(data, side_by_side=True) if row["handshakes"]]
    for whole in split(rows, ANY_FACTOR):
        for part in whole.condensed():
            lossy = all(is_lossy(row) and row["client_ms"] for row in part.rows)
            measure = "client" if lossy else "total"
            summary = f"Percentiles of {_CLOCKS[measure]}, over the handshakes of all runs."
            measured = (row | _percentiles(data, row, measure) | {"measure": measure} for row in part.rows)
            yield Plot(part.keeping(measured), summary, ["measure", *(f"p{p}_ms" for p in _PERCENTS)], _draw)


def _percentiles(data: Dataset, row: Row, measure: str) -> Row:
    shares = [percent / 100 for percent in _PERCENTS]
    select = f"percentile_disc(array{shares}::float8[]) within group (order by {times_sql(measure)}) as ms"
    values = data.handshakes(select, row)[0]["ms"]
    return {f"p{percent}_ms": value for percent, value in zip(_PERCENTS, values, strict=True)}


def _draw(part: Slice, size: Size) -> Figure:
    key = [
        Line2D([], [], linewidth=width, color=colour, solid_capstyle="butt", label=f"{low} to {high} %")
        for (low, high), (width, colour) in _RANGES.items()
    ]
    key.append(Line2D([], [], marker="|", markersize=7, color=INK, linestyle="none", label="Median"))
    panels, labels = by_link(part)
    figure, grid = row_panels(size, labels, key, shared=False)
    for axes, rows in zip(grid, panels, strict=True):
        _ranges(axes, rows)
    grid[-1].set_xlabel("Latency (ms, log scale)")
    return figure


def _ranges(axes: Axes, rows: list[Row]) -> None:
    places = range(len(rows))
    # A range that reaches a timeout runs on past all finite ones, to an arrowhead.
    end = 1.3 * max(
        (row[f"p{p}_ms"] for row in rows for p in _PERCENTS if is_finite(row[f"p{p}_ms"])), default=1
    )
    for percents, (width, colour) in _RANGES.items():
        low, high = ([min(row[f"p{percent}_ms"], end) for row in rows] for percent in percents)
        axes.hlines(places, low, high, linewidth=width, color=colour)
    endless = [place for place, row in enumerate(rows) if row["p99_ms"] > end]
    axes.plot([end] * len(endless), endless, linestyle="none", marker=">", color=INK)
    axes.plot(drawable(row["p50_ms"] for row in rows), places, "|", markersize=7, color=INK)
    log_scale(axes, "x")
    axes.grid(axis="y")


EXHIBIT = Exhibit("Distributions", "", "a valid run", "pqtap run quick", make)
