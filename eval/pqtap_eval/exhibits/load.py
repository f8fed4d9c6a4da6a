"""Latency against load: of the factor `load`, and of the steps that searches for the capacity took."""

import math
from collections.abc import Iterator, Sequence

from matplotlib.figure import Figure

from pqtap_eval.canvas import ROUND_STEPS, Size, new_figure
from pqtap_eval.exhibit import (
    Exhibit,
    Plot,
    Table,
    label_column,
)
from pqtap_eval.marks import (
    MOST_SERIES,
    line,
    log_scale,
    series_key,
    series_style,
)
from pqtap_eval.results import views
from pqtap_eval.results.measured import Load
from pqtap_eval.results.measures import (
    ACHIEVED,
    SINCE_DUE,
    Measure,
)
from pqtap_eval.results.others import (
    Step,
)
from pqtap_eval.results.result import R, group
from pqtap_eval.slices import (
    ANY_FACTOR,
    Slice,
)
from pqtap_eval.source import Source, in_order
from pqtap_eval.tables import (
    Column,
    Record,
    estimates,
    measure_column,
    measure_columns,
    text_column,
    value_column,
)
from pqtap_eval.wording import (
    lacking,
    needs,
)
from pqtap_model.intervals import Estimate

_PANELS = {"Median (ms)": SINCE_DUE, "99th percentile (ms)": SINCE_DUE.at(99)}
_SINCE_DUE = "Time from a connection's intended start to the end of its handshake"
_SWEEP = f"{_SINCE_DUE}, against the offered load, with 95 % intervals."
_STEPS = f"{_SINCE_DUE}, at each step of the searches at which the server kept up."
_TABLE = f"Rates under load. {_SINCE_DUE}; a failure ranks as infinite."
_LINES = [name for name in ANY_FACTOR if name != "load"]


def make(data: Source) -> Iterator[Plot | Table]:
    """For each campaign and testbed."""
    for whole in data.results(views.LOAD).split(ANY_FACTOR):
        rows = [row for same in _lines(whole.rows) for row in in_order(same, ["load"])]
        if "load" in whole.differing:
            yield from _plots(whole.keeping(rows), _SWEEP)
        yield Table.of(
            whole.keeping(rows, "table").noting(lacking(rows, SINCE_DUE.at(99))), _TABLE, _columns(whole)
        )
    for steps in data.results(views.STEPS).where(lambda row: not row.limited_by).split(ANY_FACTOR):
        yield from _plots(steps.keeping(steps.rows, "steps"), _STEPS)


def _lines(rows: Sequence[R]) -> list[list[R]]:
    return list(group(rows, lambda row: row.key(_LINES)).values())


def _estimate(row: Load | Step, measure: Measure) -> Estimate:
    if isinstance(row, Load):
        return row[measure]
    return Estimate(row.since_due_p99_ms if measure.percentile else row.since_due_ms)


def _data(row: Load | Step) -> Record:
    if isinstance(row, Load):
        return {"offered_per_s": row.offered_per_s} | estimates(row, *_PANELS.values())
    times = {each.column: _estimate(row, each).value for each in _PANELS.values()}
    return {"offered_per_s": row.offered_per_s, **times, "round": row.round, "step": row.step}


def _plots(whole: Slice[Load | Step], summary: str) -> Iterator[Plot]:
    lines = _lines(whole.rows)
    pages = [
        [row for rows in lines[at : at + MOST_SERIES] for row in rows]
        for at in range(0, len(lines), MOST_SERIES)
    ]
    for part in whole.continued(pages):
        found = [(row, _estimate(row, each)) for row in part.rows for each in _PANELS.values()]
        text = summary + f" {needs(99)}." * any(cell.value is None for _, cell in found)
        has_failures = any(isinstance(row, Load) and math.inf in cell for row, cell in found)
        text += " Arrowheads at the top are failures; hollow ones, open intervals." * has_failures
        yield Plot.of(part, text, _data, _draw, is_logarithmic=True)


def _draw(part: Slice[Load | Step], size: Size) -> Figure:
    lines, joined = _lines(part.rows), isinstance(part.rows[0], Load)
    panels = {
        label: each for label, each in _PANELS.items() if any(_estimate(row, each).value for row in part.rows)
    }
    key = series_key([part.label(rows[0], without=["load"]) for rows in lines], "-" if joined else "none")
    figure = new_figure(size, size.width or size.column, 1.25 * len(panels) + 0.4, key)
    grid = figure.subplots(len(panels), squeeze=False, sharex=True)[:, 0]
    for axes, (label, measure) in zip(grid, panels.items(), strict=True):
        for index, rows in enumerate(lines):
            points = [(row.offered_per_s, cell) for row in rows if (cell := _estimate(row, measure)).value]
            if joined and points:
                line(axes, points, index)
            elif finite := [(x, cell.finite) for x, cell in points if cell.finite]:
                axes.plot(*zip(*finite, strict=True), **series_style(index) | {"linestyle": "none"})
        log_scale(axes, "y")
        axes.locator_params(axis="x", nbins=5, steps=ROUND_STEPS)
        axes.set_ylabel(label)
        axes.grid()
    grid[-1].set_xlim(left=0)
    grid[-1].set_xlabel("Offered load (connections/s)")
    return figure


def _columns(part: Slice[Load]) -> list[Column[Load]]:
    rates, times = "Connections a second", "From the intended start (ms)"
    memory: list[Column[Load]] = [
        value_column("Most open", "most_open", lambda row: row.most_open),
        value_column("Bytes each", "bytes_per_connection", lambda row: row.bytes_per_connection),
    ]
    return [
        label_column(part),
        value_column("Offered", "offered_per_s", lambda row: row.offered_per_s, rates),
        measure_column("Achieved", ACHIEVED, rates),
        *measure_columns("Median", SINCE_DUE, times),
        measure_column("99th", SINCE_DUE.at(99), times),
        value_column("Failed", "failures", lambda row: row.failures),
        value_column("Server busy (%)", "server_busy", lambda row: row.server_busy, scale=100),
        text_column("Limit", "limited_by", lambda row: row.limited_by),
        *(memory if any(row.number("hold") for row in part.rows) else []),
    ]


EXHIBIT = Exhibit(
    "Latency under load",
    "",
    "the factor load, or a search for the capacity",
    "pqtap run --set load=100,400,800",
    make,
)
