"""Marks and scales that several figures share."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import Normalize
from matplotlib.lines import Line2D
from matplotlib.patches import Patch, Rectangle
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator, NullLocator

from pqtap_eval.canvas import COLOURS, INK, ROUND_STEPS
from pqtap_eval.wording import number
from pqtap_model.intervals import Estimate

GENERATIONS = {"classical": COLOURS[1], "hybrid": COLOURS[2], "post-quantum": COLOURS[0]}
MOST_SERIES = 7
_MOST_MARKERS = 12
_MARKERS = "osD^vPX"
_LINE_COLOURS = (*COLOURS[:6], INK)  # yellow is too pale for a line


def series_style(index: int) -> dict[str, Any]:
    """A colour and a marker, so that series also differ in grey. 49 are different."""
    turn, place = divmod(index, MOST_SERIES)
    return {"color": _LINE_COLOURS[place], "marker": _MARKERS[(place + turn) % MOST_SERIES]}


def series_key(labels: Iterable[str], linestyle: str = "none") -> list[Line2D]:
    """Legend entries for series."""
    return [Line2D([], [], label=label, ls=linestyle, **series_style(i)) for i, label in enumerate(labels)]


def patch_key(labels: Iterable[str], colours: Iterable[str] = COLOURS) -> list[Patch]:
    """Legend entries for bars."""
    return [Patch(color=colour, label=label) for label, colour in zip(labels, colours, strict=False)]


def drawable(values: Iterable[float | None]) -> list[float]:
    """Values for Matplotlib, which leaves a gap for NaN."""
    return [value if value is not None and math.isfinite(value) else math.nan for value in values]


def stacked_bars(axes: Axes, parts: Sequence[Sequence[float | None]]) -> None:
    """A bar in each row, from each part's values."""
    left = [0.0] * len(parts[0])
    for values, colour in zip(parts, COLOURS, strict=False):
        widths = [0 if math.isnan(value) else value for value in drawable(values)]
        axes.barh(range(len(widths)), widths, 0.72, left, color=colour)
        left = [start + width for start, width in zip(left, widths, strict=True)]


def dots(axes: Axes, estimates: Sequence[Estimate], shift: float = 0, **style: Any) -> None:
    """An estimate with its interval in each row. An arrowhead shows an interval without end."""
    places = [row + shift for row in range(len(estimates))]
    values = drawable(estimate.value for estimate in estimates)
    for limits, head in (([e.low for e in estimates], 4), ([e.high for e in estimates], 5)):
        axes.hlines(places, values, drawable(limits), color=style["color"], linewidth=0.8)
        if endless := [i for i, limit in enumerate(limits) if limit is not None and math.isinf(limit)]:
            ends = [values[i] for i in endless], [places[i] for i in endless]
            axes.plot(*ends, linestyle="none", marker=head, markersize=6, color=style["color"])
    axes.plot(values, places, linestyle="none", **style)


def bars(
    axes: Axes,
    cells: Sequence[Estimate | None],
    shift: float,
    thickness: float,
    series: int,
    origin: float,
    *,
    upright: bool,
) -> None:
    """A bar with its interval in each place that was measured."""
    points = [(place + shift, cell) for place, cell in enumerate(cells) if cell]
    places = [place for place, _ in points]
    known = {place: cell.value for place, cell in points if cell.value is not None}
    lengths = {place: value - origin for place, value in known.items() if math.isfinite(value)}
    draw = axes.bar if upright else axes.barh
    draw(list(lengths), list(lengths.values()), thickness, origin, color=COLOURS[series])
    low, high = drawable(cell.low for _, cell in points), drawable(cell.high for _, cell in points)
    (axes.vlines if upright else axes.hlines)(places, low, high, color=INK, linewidth=0.8)
    _beyond(axes, points, COLOURS[series], upright=upright)


def line(axes: Axes, points: Sequence[tuple[float, Estimate]], series: int) -> None:
    """A line, with its intervals as a band."""
    style = series_style(series)
    places = [place for place, _ in points]
    every = max(1, len(points) // _MOST_MARKERS)
    axes.plot(places, drawable(cell.value for _, cell in points), markevery=every, **style)
    low, high = drawable(cell.low for _, cell in points), drawable(cell.high for _, cell in points)
    axes.fill_between(places, low, high, color=style["color"], alpha=0.18, linewidth=0)
    _beyond(axes, points, style["color"], upright=True, edge=0.97 - 0.03 * series)


def _beyond(
    axes: Axes, points: Sequence[tuple[float, Estimate]], colour: str, *, upright: bool, edge: float = 0.97
) -> None:
    """At the edge: an arrowhead for a timeout, hollow if only the interval has one; a cross for no value."""
    head = "^" if upright else ">"
    kinds: list[tuple[str, str, list[float]]] = [
        (head, colour, [place for place, cell in points if cell.value == math.inf]),
        (head, "none", [place for place, cell in points if cell.value != math.inf and cell.high == math.inf]),
        ("x", colour, [place for place, cell in points if cell.value is None]),
    ]
    transform = axes.get_xaxis_transform() if upright else axes.get_yaxis_transform()
    for marker, face, places in kinds:
        if places:
            ends = [edge] * len(places)
            style = {"marker": marker, "color": colour, "markerfacecolor": face, "transform": transform}
            axes.plot(*((places, ends) if upright else (ends, places)), ls="none", clip_on=False, **style)  # type: ignore[arg-type]


def margin_notes(axes: Axes, notes: Sequence[str], shift: float = 0) -> None:
    """A text to the right of each row, where it can cover nothing."""
    for row, note in enumerate(notes):
        axes.text(1.02, row + shift, note, transform=axes.get_yaxis_transform(), va="center_baseline")


def heatmap(axes: Axes, cells: Sequence[Sequence[float | None]], norm: Normalize) -> None:
    """A shaded and numbered cell for each value, by row."""
    shades = colormaps["Blues"]
    for y, values in enumerate(cells):
        for x, value in enumerate(values):
            depth = 0.08 + 0.8 * float(norm(value)) if value else 0
            axes.add_artist(Rectangle((x - 0.5, y - 0.5), 1, 1, fc=shades(depth), ec="white", lw=0.8))
            ink = "white" if depth > 0.68 else INK
            axes.text(x, y, number(value), ha="center", va="center_baseline", color=ink, in_layout=False)
    axes.set_xlim(-0.5, len(cells[0]) - 0.5)
    axes.grid(visible=False)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def from_zero(axes: Axes) -> None:
    """A y axis from zero, with room above lines that are nearly level."""
    axes.set_ylim(0, max(axes.get_ylim()[1], 1.06 * axes.dataLim.y1))


def log_scale(axes: Axes, which: str) -> None:
    """A logarithmic axis with a few plain numbers."""
    (axes.set_xscale if which == "x" else axes.set_yscale)("log")
    axis: Axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_major_locator(_FewRoundNumbers())
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))


class _FewRoundNumbers(Locator):
    def __call__(self) -> Sequence[float]:
        assert self.axis is not None
        low, high = sorted(self.axis.get_view_interval())
        most = max(3, int(self.axis.get_tick_space() * 0.7))
        powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
        for steps, stride in (((1, 2, 5), 1), ((1, 3), 1), ((1,), 1), ((1,), 2), ((1,), 3)):
            ticks = [step * 10.0**power for power in powers[::stride] for step in steps]
            if len(ticks := [tick for tick in ticks if low <= tick <= high]) <= most:
                break
        if len(ticks) < (3 if high / low < 10 else 2) or high / low < 4:
            return [
                tick
                for tick in MaxNLocator(4, steps=ROUND_STEPS).tick_values(low, high)
                if low <= tick <= high
            ]
        return ticks

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        assert isinstance(self.axis, Axis)
        if v0 <= 0:  # as where bars begin
            v0 = self.axis.get_minpos() / 2
        if not 0 < v0 <= v1 < math.inf:  # nothing is drawn yet, or only timeouts
            return 1, 10
        return (v0 / 1.1, v1 * 1.1) if v1 / v0 < 1.05 else (v0, v1)
