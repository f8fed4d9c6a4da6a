"""Box plots of handshakes in 10 s, by level."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from pqtap_eval.canvas import INK, Size, row_panels
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.marks import GENERATIONS, margin_notes, patch_key
from pqtap_eval.results import views
from pqtap_eval.results.measured import Latency
from pqtap_eval.results.measures import IN_10_S, RATE
from pqtap_eval.results.result import PAIR
from pqtap_eval.slices import Slice, by_own_level, generation
from pqtap_eval.source import Source
from pqtap_eval.tables import Record, estimates
from pqtap_eval.wording import AS_S_TIME, number

_BOX = ("in_10_s_min", "in_10_s_q1", IN_10_S.column, "in_10_s_q3", "in_10_s_max")
_SUMMARY = (
    "Sequential handshakes in 10 s, scaled from each run's rate: the runs' median (also on the right), "
    "quartiles and range. A pair is hybrid, or else "
    f"post-quantum, if an algorithm that varies here is. {AS_S_TIME}"
)


def make(data: Source) -> Iterator[Plot]:
    """A figure for each slice."""
    for whole in data.featured(views.LATENCY).pairs(lambda row: row.has(RATE)):
        for part in whole.condensed():
            yield Plot.of(part, _SUMMARY, _data, _draw)


def _box(row: Latency) -> list[float]:
    return list(np.percentile(row.of_runs(IN_10_S), [0, 25, 50, 75, 100]).tolist())


def _data(row: Latency) -> Record:
    return dict(zip(_BOX, _box(row), strict=True)) | estimates(row, IN_10_S)


def _draw(part: Slice[Latency], size: Size) -> Figure:
    panels = by_own_level(part)
    labels = [(level, [part.label(row) for row in rows]) for level, rows in panels.items()]
    kinds = [kind for kind in PAIR if kind in part.differing] or PAIR
    found = {generation(row, kinds) for row in part.rows}
    shown = {name: colour for name, colour in GENERATIONS.items() if name in found}
    figure, grid = row_panels(size, labels, patch_key(shown, shown.values()), room=1.7)
    for axes, rows in zip(grid, panels.values(), strict=True):
        low, first, middle, third, high = np.array([*map(_box, rows)]).T
        places, colours = np.arange(len(rows)), [GENERATIONS[generation(row, kinds)] for row in rows]
        axes.hlines(places, low, high, colors=colours, linewidth=0.7)
        axes.barh(places, third - first, 0.7, first, color=colours, edgecolor=colours, linewidth=1.6)
        axes.vlines(middle, places - 0.35, places + 0.35, color=INK, linewidth=0.6, zorder=3)
        axes.grid(axis="y")
        margin_notes(axes, [number(value) for value in middle])
    grid[-1].set_xlim(0, 1.04 * max(_box(row)[-1] for row in part.rows) or 1)
    grid[-1].set_xlabel("Handshakes in 10 s")
    return figure


EXHIBIT = Exhibit(
    "Handshakes in 10 s",
    "Montenegro et al., Figures 3, 5, 9 and 11",
    "two pairs of algorithms, measured without overlap",
    "pqtap run montenegro-kem",
    make,
)
