"""An author's changes to a finished figure, and a check that it can still be read."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import FixedLocator
from matplotlib.transforms import Bbox

from pqtap_eval.canvas import FONT_POINTS, Size
from pqtap_eval.exhibit import Plot
from pqtap_eval.marks import log_scale
from pqtap_model.errors import UsageError

_LEAST_PANEL_INCHES = 0.6


@dataclass(frozen=True)
class Scale:
    """What an author asks of an axis. None leaves it as the figure has it."""

    key: str
    """`x` or `y`, as the report file calls it."""
    label: str | None = None
    limits: tuple[float, float] | None = None
    log: bool | None = None


@dataclass(frozen=True)
class Look:
    """How an item is to appear."""

    size: Size = Size()  # noqa: RUF009
    font_size: float = FONT_POINTS
    x: Scale = Scale("x")
    y: Scale = Scale("y")
    caption: str | None = None


def drawn(plot: Plot, look: Look) -> tuple[Figure, list[str]]:
    """The figure with its layout fixed, and what is wrong with it. Call it within `styled`."""
    # Figures measure their room for the usual font, so a larger one is drawn small, then enlarged.
    zoom = look.font_size / FONT_POINTS
    inches = {name: value and value / zoom for name, value in vars(look.size).items()}
    figure = plot.draw(replace(look.size, **inches))
    figure.set_size_inches(figure.get_figwidth() * zoom, figure.get_figheight() * zoom)
    scales = dict(zip("yx" if plot.turned else "xy", (look.x, look.y), strict=True))
    faults = [fault for which, scale in scales.items() for fault in _apply(figure, which, scale)]
    for which, scale in scales.items() if not plot.is_logarithmic else ():
        for axis in (getattr(axes, f"{which}axis") for axes in figure.axes if scale.label is None):
            if axis.get_scale() == "log" and (text := axis.label.get_text()):
                axis.label.set_text(f"{text}, log scale")
    canvas = FigureCanvasAgg(figure)
    figure.draw_without_rendering()
    figure.set_layout_engine(None)  # once, not for each format
    return figure, [*faults, *_illegible(figure, canvas)]


def _apply(figure: Figure, which: str, scale: Scale) -> list[str]:
    every: list[Axis] = [getattr(axes, f"{which}axis") for axes in figure.axes]
    if scale.label is not None:
        _label(figure, which, every, scale.label)
    if (scale.limits or scale.log) and any(isinstance(a.get_major_locator(), FixedLocator) for a in every):
        raise UsageError(
            f"Its {scale.key} axis has names, not numbers.", f"Remove {scale.key}lim and {scale.key}log."
        )
    hidden = False
    for axes, axis in zip(figure.axes, every, strict=True):
        low, high = axis.get_data_interval()
        if scale.log and (low < 0 or high <= 0 or _has_zero(axes, which)):
            raise UsageError(
                "A logarithmic axis cannot show its values of zero or less.", f"Remove {scale.key}log."
            )
        if scale.log and axis.get_scale() != "log":
            log_scale(axes, which)
            axes.autoscale(axis="x" if which == "x" else "y")
        elif scale.log is False and axis.get_scale() == "log":
            axes.set(**{f"{which}scale": "linear"})
        if scale.limits:
            if axis.get_scale() == "log" and scale.limits[0] <= 0:
                raise UsageError(
                    "A logarithmic axis cannot reach zero.",
                    f"Raise {scale.key}lim, or set {scale.key}log = false.",
                )
            axes.set(**{f"{which}lim": scale.limits})
        if scale.limits or scale.log is not None:
            low = axis.get_minpos() if axis.get_scale() == "log" else low
            first, last = sorted(getattr(axes, f"get_{which}lim")())
            hidden |= bool(low < first or high > last)
    return [f"the limits of {scale.key} cut off marks"] * hidden


def _label(figure: Figure, which: str, every: list[Axis], text: str) -> None:
    if own := [axis for axis in every if axis.label.get_text()]:
        for axis in own:
            axis.label.set_text(text)
    else:
        (figure.supxlabel if which == "x" else figure.supylabel)(text, fontsize="medium")


def _has_zero(axes: Axes, which: str) -> bool:
    lines = (line for line in axes.lines if line.get_transform() is axes.transData)
    return any((np.asarray(line.get_xydata())[:, "xy".index(which)] == 0).any() for line in lines)


def _illegible(figure: Figure, canvas: FigureCanvasAgg) -> Iterator[str]:
    renderer, unused = canvas.get_renderer(), set(map(id, _unused_ticks(figure)))  # type: ignore[no-untyped-call]
    texts = [text for text in figure.findobj(Text) if text.get_visible() and text.get_text()]
    boxes = [(text, text.get_window_extent(renderer)) for text in texts if id(text) not in unused]
    page = figure.bbox.padded(0.5)
    for text, box in boxes:
        if not (page.contains(*box.min) and page.contains(*box.max)):
            yield f"{text.get_text()!r} is cut off"
    low, high = (np.array([box.padded(-0.3).get_points()[end] for _, box in boxes]) for end in (0, 1))
    before = (low[:, None] <= high[None, :]).all(axis=2)
    for first, second in np.argwhere(np.triu(before & before.T, 1)):
        if not _clear_by_slant(boxes[first], boxes[second], figure.dpi):
            yield f"{boxes[first][0].get_text()!r} overprints {boxes[second][0].get_text()!r}"
    if any(axes.bbox.width < _LEAST_PANEL_INCHES * figure.dpi for axes in figure.axes):
        yield "the labels leave no room for the marks"


def _clear_by_slant(left: tuple[Text, Bbox], right: tuple[Text, Bbox], dpi: float) -> bool:
    """Slanted labels lie side by side, in boxes that overlap."""
    (one, first), (other, second) = left, right
    if not (one.get_rotation() % 90 and other.get_rotation() % 90):
        return False
    apart = abs(first.x1 - second.x1) * math.sin(math.radians(one.get_rotation()))
    return bool(apart > 0.85 * float(one.get_fontsize()) * dpi / 72)


def _unused_ticks(figure: Figure) -> Iterator[Text]:
    for axis in (axis for axes in figure.axes for axis in (axes.xaxis, axes.yaxis)):
        low, high = sorted(axis.get_view_interval())
        shown = [tick for tick in axis.get_major_ticks() if low <= tick.get_loc() <= high]
        yield from (tick.label1 for tick in [*axis.majorTicks, *axis.minorTicks] if tick not in shown)
