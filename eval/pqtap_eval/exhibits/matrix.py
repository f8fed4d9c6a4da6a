"""Connections a second for each key agreement with each signature, by level."""

import statistics
from collections.abc import Iterator
from typing import Any

from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from pqtap_eval.canvas import Size, row_panels, widest
from pqtap_eval.exhibit import (
    Exhibit,
    Item,
    Plot,
    Table,
    algorithm_column,
)
from pqtap_eval.marks import heatmap
from pqtap_eval.results import views
from pqtap_eval.results.measured import Latency
from pqtap_eval.results.measures import IN_10_S, RATE
from pqtap_eval.results.result import PAIR, group
from pqtap_eval.slices import Slice, by_level
from pqtap_eval.source import Source
from pqtap_eval.tables import Column, Record, value_column
from pqtap_eval.wording import AS_S_TIME

_CELL_INCHES = 0.38
_MOST_COLUMNS = 12


def make(data: Source) -> Iterator[Item]:
    """A figure, and a table of the spread, for each level with more than one row and one column of pairs."""
    for whole in data.featured(views.LATENCY).pairs(lambda row: row.has(RATE)):
        is_full = len(whole.rows) == len({row.kem_name for row in whole.rows}) * len(
            {row.sig for row in whole.rows}
        )
        for level, rows in ({"": list(whole.rows)} if is_full else by_level(whole.rows)).items():
            kems = list(group(rows, lambda row: row.kem_name))
            if len(rows) < len(kems) + len({row.sig for row in rows}):
                continue
            scope = f"{level and f'{level}, by the stronger algorithm. '}{AS_S_TIME}"
            summary = f"Complete sequential handshakes a second: the mean of the runs. {scope}"
            for start in range(0, len(kems), _MOST_COLUMNS):
                name = [*level.lower().split()[:2], *([f"part{start // _MOST_COLUMNS + 1}"] if start else [])]
                part = whole.keeping(
                    (row for row in rows if row.kem_name in kems[start:][:_MOST_COLUMNS]), *name
                )
                yield Plot.of(part, summary, _data, _draw)
            columns: list[Column[Latency]] = [
                *(algorithm_column(whole, kind) for kind in PAIR),
                value_column("Mean", "mean_per_s", _mean, "Handshakes a second"),
                value_column("Standard deviation", "stdev_per_s", _deviation, "Handshakes a second"),
                value_column("Runs", "runs", lambda row: row.runs),
            ]
            spread = whole.keeping(rows, *level.lower().split()[:2], "spread")
            yield Table.of(spread, f"The spread of the runs' rates. {scope}", columns)


def _mean(row: Latency) -> float:
    return statistics.fmean(row.of_runs(IN_10_S)) / 10


def _deviation(row: Latency) -> float | None:
    return statistics.stdev(counts) / 10 if len(counts := row.of_runs(IN_10_S)) > 1 else None


def _data(row: Latency) -> Record:
    return {"handshakes_per_s": row.handshakes_per_s, "mean_per_s": _mean(row)}


def _draw(part: Slice[Latency], size: Size) -> Figure:
    rates = {tuple(part.names.algorithm(row, kind) for kind in PAIR): _mean(row) for row in part.rows}
    kems, sigs = (list(dict.fromkeys(names)) for names in zip(*rates, strict=True))
    figure, (axes,) = row_panels(size, [("Handshakes/s", sigs)], room=_CELL_INCHES * len(kems) + 0.2)
    positive = [rate for rate in rates.values() if rate] or [1]
    norm = LogNorm(min(positive), max(positive) * 1.001)
    heatmap(axes, [[rates.get((kem, sig)) for kem in kems] for sig in sigs], norm)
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
