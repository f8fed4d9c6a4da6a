"""Box plots of handshakes in 10 s, by level."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from pqtap_eval.canvas import INK, Size, row_panels
from pqtap_eval.data import Dataset, Row
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.marks import GENERATIONS, margin_notes, patch_key
from pqtap_eval.slices import Slice, by_own_level, generation, pairs
from pqtap_eval.stats import AS_S_TIME, RATE, connection_rates, with_rate
from pqtap_eval.sweeps import featured
from pqtap_eval.wording import number

_BOX = {
    "whislo": "in_10_s_min",
    "q1": "in_10_s_q1",
    "med": RATE[0],
    "q3": "in_10_s_q3",
    "whishi": "in_10_s_max",
}
_SUMMARY = (
    "Sequential handshakes in 10 s, scaled from each run's rate: the runs' median (also on the right), "
    "quartiles and range. A pair is hybrid, or else "
    f"post-quantum, if an algorithm that varies here is. {AS_S_TIME}"
)


def make(data: Dataset) -> Iterator[Plot]:
    """A figure for each slice."""
    for whole in pairs(featured(data), "handshakes_per_s"):
        for part in whole.condensed():
            rows = [_with_box(row, data.runs_of(row)) for row in part.rows]
            yield Plot(part.keeping(rows), _SUMMARY, [*_BOX.values(), *RATE[1:]], _draw)


def _with_box(row: Row, runs: list[Row]) -> Row:
    quartiles = np.percentile([10 * rate for rate in connection_rates(runs)], [0, 25, 50, 75, 100])
    return with_rate(row | dict(zip(_BOX.values(), quartiles.tolist(), strict=True)), runs)


def _draw(part: Slice, size: Size) -> Figure:
    levels = by_own_level(part)
    labels = [(level, [part.label(row) for row in rows]) for level, rows in levels.items()]
    kinds = part.differing or part.varying
    shown = {
        name: colour
        for name, colour in GENERATIONS.items()
        if any(generation(r, kinds) == name for r in part.rows)
    }
    figure, grid = row_panels(size, labels, patch_key(shown, shown.values()), room=1.7)
    for axes, rows in zip(grid, levels.values(), strict=True):
        low, first, middle, third, high = (np.array([row[name] for row in rows]) for name in _BOX.values())
        places, colours = np.arange(len(rows)), [GENERATIONS[generation(row, kinds)] for row in rows]
        axes.hlines(places, low, high, colors=colours, linewidth=0.7)
        axes.barh(places, third - first, 0.7, first, color=colours, edgecolor=colours, linewidth=1.6)
        axes.vlines(middle, places - 0.35, places + 0.35, color=INK, linewidth=0.6, zorder=3)
        axes.grid(axis="y")
        margin_notes(axes, [number(value) for value in middle])
    grid[-1].set_xlim(0, 1.04 * max(row[_BOX["whishi"]] for row in part.rows) or 1)
    grid[-1].set_xlabel("Handshakes in 10 s")
    return figure


EXHIBIT = Exhibit(
    "Handshakes in 10 s",
    "Montenegro et al., Figures 3, 5, 9 and 11",
    "two pairs of algorithms, measured without overlap",
    "pqtap run montenegro-kem",
    make,
)
