"""Connections a second for each key agreement with each signature, by level."""

import statistics
from collections.abc import Iterator
from typing import Any

from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from pqtap_eval.canvas import Size, row_panels, widest
from pqtap_eval.data import Dataset, Row
from pqtap_eval.exhibit import Exhibit, Item, Plot, Table, algorithm_column, value_column
from pqtap_eval.marks import heatmap
from pqtap_eval.slices import Slice, algorithm, by_level, group, pair, pairs
from pqtap_eval.stats import AS_S_TIME, connection_rates
from pqtap_eval.sweeps import featured

_CELL_INCHES = 0.38
_MOST_COLUMNS = 12
_SPREAD = [
    algorithm_column("kem"),
    algorithm_column("sig"),
    value_column("Mean", "mean_per_s", "Handshakes a second"),
    value_column("Standard deviation", "stdev_per_s", "Handshakes a second"),
    value_column("Runs", "runs"),
]


def make(data: Dataset) -> Iterator[Item]:
    """A figure, and a table of the spread, for each level with more than one row and one column of pairs."""
    for whole in pairs(featured(data), "handshakes_per_s"):
        levels = by_level(whole.rows)
        is_full = len(whole.rows) == len({r["kem_name"] for r in whole.rows}) * len(
            {r["sig"] for r in whole.rows}
        )
        for level, own in ({"": whole.rows} if is_full else levels).items():
            rows = [_with_spread(row, connection_rates(data.runs_of(row))) for row in own]
            kems = list(group(rows, lambda row: row["kem_name"]))
            if len(rows) < len(kems) + len({row["sig"] for row in rows}):
                continue
            scope = f"{level and f'{level}, by the stronger algorithm. '}{AS_S_TIME}"
            summary = f"Complete sequential handshakes a second: the mean of the runs. {scope}"
            for start in range(0, len(kems), _MOST_COLUMNS):
                name = [*level.lower().split()[:2], *([f"part{start // _MOST_COLUMNS + 1}"] if start else [])]
                part = whole.keeping(
                    (row for row in rows if row["kem_name"] in kems[start:][:_MOST_COLUMNS]), *name
                )
                yield Plot(part, summary, ["handshakes_per_s", "mean_per_s"], _draw)
            spread = whole.keeping(rows, *level.lower().split()[:2], "spread")
            yield Table(spread, f"The spread of the runs' rates. {scope}", _SPREAD)


def _with_spread(row: Row, rates: list[float]) -> Row:
    deviation = statistics.stdev(rates) if len(rates) > 1 else None
    return row | {"mean_per_s": statistics.fmean(rates), "stdev_per_s": deviation}


def _draw(part: Slice, size: Size) -> Figure:
    kems = list(group(part.rows, lambda row: algorithm(row, "kem")))
    sigs = list(group(part.rows, lambda row: algorithm(row, "sig")))
    rates = {pair(row): row["mean_per_s"] for row in part.rows}
    figure, (axes,) = row_panels(size, [("Handshakes/s", sigs)], room=_CELL_INCHES * len(kems) + 0.2)
    positive = [rate for rate in rates.values() if rate] or [1]
    norm = LogNorm(min(positive), max(positive) * 1.001)
    heatmap(axes, [[rates.get(f"{kem} + {sig}") for kem in kems] for sig in sigs], norm)
    upright = (widest(kems) + 0.08) * len(kems) < figure.get_figwidth() - widest(sigs) - 0.2
    slant: dict[str, Any] = {} if upright else {"rotation": 40, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(range(len(kems)), kems, **slant)
    figure.set_figheight(size.height or 0.18 * len(sigs) + 0.45 + (0 if upright else 0.64 * widest(kems)))
    return figure


EXHIBIT = Exhibit(
    "Connections a second",
    "Döring and Geitz, Figure 1",
    "a matrix of two key agreements and two signatures, measured without overlap",
    "pqtap run doering",
    make,
)
