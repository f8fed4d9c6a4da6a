"""Latency against load: of the factor `load`, and of the steps that searches for the capacity took."""

import math
from collections.abc import Iterator
from functools import partial

from matplotlib.figure import Figure

from pqtap_eval.canvas import ROUND_STEPS, Size, new_figure
from pqtap_eval.curves import LOG_NOTE
from pqtap_eval.data import Dataset, Row, is_finite
from pqtap_eval.exhibit import (
    Column,
    Exhibit,
    Plot,
    Table,
    interval_column,
    label_column,
    text_column,
    value_column,
)
from pqtap_eval.marks import MOST_SERIES, line, log_scale, series_key, series_style
from pqtap_eval.slices import ANY_FACTOR, Slice, group, split, values
from pqtap_eval.stats import Estimate, interval_columns
from pqtap_eval.sweeps import in_order, results

_PANELS = {"Median (ms)": interval_columns("since_due"), "99th percentile (ms)": ("since_due_p99_ms",)}
_SINCE_DUE = "Time from a connection's intended start to the end of its handshake"
_SWEEP = f"{_SINCE_DUE}, against the offered load, with the median's 95 % interval."
_STEPS = f"{_SINCE_DUE}, at each step of the searches at which the server kept up."
_TABLE = f"Rates under load. {_SINCE_DUE}; a failure ranks as infinite."
_LINES = [name for name in ANY_FACTOR if name != "load"]


def make(data: Dataset) -> Iterator[Plot | Table]:
    """For each campaign and testbed."""
    for whole in split(results(data, "load"), ANY_FACTOR):
        rows = [row for same in group(whole.rows, _line).values() for row in in_order(same, ["load"])]
        if "load" in whole.differing:
            yield from _plots(whole.keeping(rows), _SWEEP, joined=True)
        yield Table(whole.keeping(rows, "table"), _TABLE, _columns(whole))
    for whole in split([row for row in results(data, "capacity_steps") if not row["limited_by"]], ANY_FACTOR):
        yield from _plots(whole.keeping(whole.rows, "steps"), _STEPS, joined=False)


def _line(row: Row) -> tuple[object, ...]:
    return values(row, _LINES)


def _plots(whole: Slice, summary: str, *, joined: bool) -> Iterator[Plot]:
    lines = list(group(whole.rows, _line).values())
    pages = [
        [row for rows in lines[at : at + MOST_SERIES] for row in rows]
        for at in range(0, len(lines), MOST_SERIES)
    ]
    for part in whole.continued(pages):
        fields = [
            "offered_per_s",
            *(name for names in _PANELS.values() for name in names if name in part.rows[0]),
        ]
        has_failures = joined and any(row[name] == math.inf for row in part.rows for name in fields)
        text = summary + LOG_NOTE + " Arrowheads at the top are failures." * has_failures
        yield Plot(part, text, [*fields, *["round", "step"] * (not joined)], partial(_draw, joined=joined))


def _draw(part: Slice, size: Size, *, joined: bool) -> Figure:
    lines = list(group(part.rows, _line).values())
    panels = {label: names for label, names in _PANELS.items() if any(row[names[0]] for row in part.rows)}
    key = series_key([part.label(rows[0], without=["load"]) for rows in lines], "-" if joined else "none")
    figure = new_figure(size, size.width or size.column, 1.25 * len(panels) + 0.4, key)
    grid = figure.subplots(len(panels), squeeze=False, sharex=True)[:, 0]
    for axes, (label, names) in zip(grid, panels.items(), strict=True):
        for index, rows in enumerate(lines):
            points = [(row["offered_per_s"], Estimate(*map(row.get, names))) for row in rows if row[names[0]]]
            if joined and points:
                line(axes, points, index)
            elif finite := [(x, cell.value) for x, cell in points if is_finite(cell.value)]:
                axes.plot(*zip(*finite, strict=True), **series_style(index) | {"linestyle": "none"})
        log_scale(axes, "y")
        axes.locator_params(axis="x", nbins=5, steps=ROUND_STEPS)
        axes.set_ylabel(label)
        axes.grid()
    grid[-1].set_xlim(left=0)
    grid[-1].set_xlabel("Offered load (connections/s)")
    return figure


def _columns(part: Slice) -> list[Column]:
    rates, times = "Connections a second", "From the intended start (ms)"
    memory = [value_column("Most open", "most_open"), value_column("Bytes each", "bytes_per_connection")]
    return [
        label_column(part),
        value_column("Offered", "offered_per_s", rates),
        value_column("Achieved", "achieved_per_s", rates),
        value_column("Median", "since_due_ms", times),
        interval_column("since_due", times),
        value_column("99th", "since_due_p99_ms", times),
        value_column("Failed", "failures"),
        value_column("Server busy (%)", "server_busy", scale=100),
        text_column("Limit", "limited_by"),
        *(memory if any(row["hold"] for row in part.rows) else []),
    ]


EXHIBIT = Exhibit(
    "Latency under load",
    "",
    "the factor load, or a search for the capacity",
    "pqtap run --set load=100,400,800",
    make,
)
