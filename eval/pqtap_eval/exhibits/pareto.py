"""Latency against bytes, with the pairs that no other beats in both."""

from collections.abc import Iterator
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pqtap_eval.canvas import Size, new_figure
from pqtap_eval.data import Dataset, Row, is_finite
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.marks import drawable, log_scale, series_key, series_style
from pqtap_eval.slices import BROKEN, Slice, pairs
from pqtap_eval.stats import interval_columns
from pqtap_eval.sweeps import featured

_MOST_NAMED = 14
_GREY = "#999999"
_OTHERS: dict[str, dict[str, Any]] = {
    "Other pairs": {"marker": "o", "markerfacecolor": "none"},
    "Classical": {"marker": "+", "markersize": 4.5},
    f"Broken{BROKEN}": {"marker": "x"},
}
_SUMMARY = (
    "Median latency, with its 95 % interval, against the IP bytes of both sides. Among the pairs with a "
    "post-quantum algorithm and no broken one, the Pareto front of the medians is {}."
)


def make(data: Dataset) -> Iterator[Plot]:
    """A figure for each slice."""
    finite = [row for row in featured(data) if is_finite(row["total_ms"]) and row["server_bytes"]]
    for part in pairs(finite):
        rows: list[Row] = [row | {"on_front": False} for row in part.rows]
        best = float("inf")
        for row in sorted(rows, key=lambda row: (row["total_bytes"], row["total_ms"])):
            if _is_candidate(row) and row["total_ms"] < best:
                row["on_front"], best = True, row["total_ms"]
        front = [part.label(row) for row in rows if row["on_front"]]
        summary = _SUMMARY.format("the line" if len(front) > 1 else f"{front[0]} alone" if front else "empty")
        summary += " Only the pairs on it are named." * (len(rows) > _MOST_NAMED)
        yield Plot(
            part.keeping(rows), summary, ["total_bytes", *interval_columns("total"), "on_front"], _draw
        )


def _is_candidate(row: Row) -> bool:
    return not row["broken"] and bool({row["kem_standing"], row["sig_standing"]} - {"classical", None})


def _group(row: Row) -> str:
    if row["broken"]:
        return f"Broken{BROKEN}"
    return "Classical" if row["kem_standing"] == row["sig_standing"] == "classical" else "Other pairs"


def _draw(part: Slice, size: Size) -> Figure:
    def points(rows: list[Row]) -> tuple[list[float], list[float]]:
        return [row["total_bytes"] / 1000 for row in rows], [row["total_ms"] for row in rows]

    front = sorted((row for row in part.rows if row["on_front"]), key=lambda row: row["total_bytes"])
    named = part.rows if len(part.rows) <= _MOST_NAMED else front
    rest = [] if named is part.rows else [row for row in part.rows if not row["on_front"]]
    others = {name: [row for row in rest if _group(row) == name] for name in _OTHERS}
    key = series_key(part.label(row) for row in named)
    key += [
        Line2D([], [], label=name, ls="none", color=_GREY, **_OTHERS[name]) for name in others if others[name]
    ]
    figure = new_figure(size, size.width or size.column, 2.3, key)
    axes = figure.subplots()
    low, high = (drawable(row[name] for row in part.rows) for name in interval_columns("total")[1:])
    axes.vlines(points(part.rows)[0], low, high, color=_GREY, linewidth=0.5)
    for name, rows in others.items():
        axes.plot(*points(rows), linestyle="none", color=_GREY, **_OTHERS[name])
    axes.step(*points(front), where="post", color="#555555", linewidth=0.7)
    for index, row in enumerate(named):
        axes.plot(*points([row]), markersize=4.5, **series_style(index))
    log_scale(axes, "x")
    log_scale(axes, "y")
    axes.grid()
    axes.set(xlabel="Kilobytes sent (log scale)", ylabel="Median latency (ms, log scale)")
    return figure


EXHIBIT = Exhibit("Latency against bytes", "", "two pairs of algorithms", "pqtap run standards", make)
