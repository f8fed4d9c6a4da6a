"""The control's two labels, round by round."""

from collections.abc import Iterator

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pqtap_eval.canvas import Size, new_figure
from pqtap_eval.data import Dataset
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.marks import series_key, series_style
from pqtap_eval.noise import floors
from pqtap_eval.slices import Slice
from pqtap_eval.sources import CONTROLS
from pqtap_eval.wording import number


def make(data: Dataset) -> Iterator[Plot]:
    """A figure for each control."""
    for floor in floors(data):
        macros = {"floor_ms": number(floor.floor_ms), "drift_percent": number(floor.drift.value)}
        summary = f"One configuration, measured twice in each round. {floor}"
        yield Plot(
            floor.runs, summary, ["run", "round", "total_ms"], _draw, finding=str(floor), macros=macros
        )


def _draw(part: Slice, size: Size) -> Figure:
    figure = new_figure(size, size.width or size.column, 1.7, series_key(CONTROLS, "-"))
    axes = figure.subplots()
    for index, label in enumerate(CONTROLS):
        runs = sorted((run["round"], run["total_ms"]) for run in part.rows if run["label"] == label)
        axes.plot(*zip(*runs, strict=True), **series_style(index))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.grid(axis="y")
    axes.set(xlabel="Round", ylabel="The run's median (ms)")
    return figure


EXHIBIT = Exhibit(
    "Noise floor and drift", "", "a control", "pqtap run FILE.toml, with control = true in it", make
)
