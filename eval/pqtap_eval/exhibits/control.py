"""The control's two labels, round by round."""

from collections.abc import Iterator
from functools import partial

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pqtap_eval.canvas import Size, new_figure
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.marks import series_key, series_style
from pqtap_eval.noise import by_round, floors
from pqtap_eval.results.measured import Latency
from pqtap_eval.results.measures import TOTAL
from pqtap_eval.slices import Slice
from pqtap_eval.source import Source
from pqtap_eval.tables import records
from pqtap_eval.wording import number


def make(data: Source) -> Iterator[Plot]:
    """A figure for each control."""
    for floor in floors(data):
        macros = {"floor_ms": number(floor.floor_ms), "drift_percent": number(floor.drift.value)}
        summary = f"One configuration, measured twice in each round. {floor}"
        runs = records(
            (row, {"run": run.id, "round": run.round, "total_ms": run.values.get(TOTAL)})
            for row in floor.part.rows
            for run in row.replicates
            if not run.later_turn
        )
        yield Plot(floor.part, summary, runs, partial(_draw, floor.part), macros=macros).telling(str(floor))


def _draw(part: Slice[Latency], size: Size) -> Figure:
    figure = new_figure(
        size, size.width or size.column, 1.7, series_key((row.label for row in part.rows), "-")
    )
    axes = figure.subplots()
    for index, medians in enumerate(map(by_round, part.rows)):
        axes.plot(list(medians), list(medians.values()), **series_style(index))
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    axes.grid(axis="y")
    axes.set(xlabel="Round", ylabel="The run's median (ms)")
    return figure


EXHIBIT = Exhibit(
    "Noise floor and drift", "", "a control", "pqtap run FILE.toml, with control = true in it", make
)
