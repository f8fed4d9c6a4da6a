"""Latency against bytes, with the pairs that no other beats in both."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pqtap_eval.canvas import Size, new_figure, wrap
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.marks import drawable, log_scale, series_key, series_style
from pqtap_eval.names import BROKEN
from pqtap_eval.results import views
from pqtap_eval.results.measured import Latency
from pqtap_eval.results.measures import TOTAL, TOTAL_BYTES, Measure
from pqtap_eval.results.result import PAIR
from pqtap_eval.slices import Slice
from pqtap_eval.source import Source
from pqtap_eval.statistics.contrasts import fails, fitting
from pqtap_eval.tables import Record, estimates, values

_MOST_NAMED = 14
_GREY = "#999999"
_SUMMARY = (
    "{}, with its 95 % interval, against the IP bytes of both sides. Among the pairs with a "
    "post-quantum algorithm and no broken one, the Pareto front of the medians is {}."
)


class _Kind(NamedTuple):
    label: str
    style: Mapping[str, Any]


_OTHER = _Kind("Other pairs", {"marker": "o", "markerfacecolor": "none"})
_CLASSICAL = _Kind("Classical", {"marker": "+", "markersize": 4.5})
_BROKEN = _Kind(f"Broken{BROKEN}", {"marker": "x"})


def make(data: Source) -> Iterator[Plot]:
    """A figure for each slice."""
    for part in data.featured(views.LATENCY).pairs(
        lambda row: row.has(TOTAL_BYTES) and not fails(row, fitting([row]))
    ):
        measure = fitting(part.rows)
        front = _front(part.rows, measure)
        named = "the line" if len(front) > 1 else f"{part.label(front[0])} alone" if front else "empty"
        summary = _SUMMARY.format(measure.title, named) + " Only the pairs on it are named." * (
            len(part.rows) > _MOST_NAMED
        )
        yield Plot.of(part, summary, partial(_data, measure, front), partial(_draw, measure, front))


def _front(rows: Sequence[Latency], measure: Measure) -> list[Latency]:
    front: list[Latency] = []
    for row in sorted(rows, key=lambda row: (row.value(TOTAL_BYTES), row.value(measure))):
        is_candidate = not row.broken and any(map(row.is_post_quantum, PAIR))
        if is_candidate and (not front or row.value(measure) < front[-1].value(measure)):
            front.append(row)
    return front


def _kind(row: Latency) -> _Kind:
    return _BROKEN if row.broken else _CLASSICAL if all(map(row.is_classical, PAIR)) else _OTHER


def _data(measure: Measure, front: list[Latency], row: Latency) -> Record:
    return values(row, TOTAL_BYTES) | estimates(row, TOTAL, measure) | {"on_front": row in front}


def _draw(measure: Measure, front: list[Latency], part: Slice[Latency], size: Size) -> Figure:
    def points(rows: Sequence[Latency]) -> tuple[list[float], list[float]]:
        return [row.value(TOTAL_BYTES) / 1000 for row in rows], [row.value(measure) for row in rows]

    named = part.rows if len(part.rows) <= _MOST_NAMED else front
    rest = [row for row in part.rows if row not in named]
    others = [
        (kind, rows)
        for kind in (_OTHER, _CLASSICAL, _BROKEN)
        if (rows := [row for row in rest if _kind(row) is kind])
    ]
    key = series_key(part.label(row) for row in named)
    key += [Line2D([], [], label=kind.label, ls="none", color=_GREY, **kind.style) for kind, _ in others]
    figure = new_figure(size, size.width or size.column, 2.3, key)
    axes = figure.subplots()
    low, high = (
        drawable(row[measure].low for row in part.rows),
        drawable(row[measure].high for row in part.rows),
    )
    axes.vlines(points(part.rows)[0], low, high, color=_GREY, linewidth=0.5)
    for kind, rows in others:
        axes.plot(*points(rows), linestyle="none", color=_GREY, **kind.style)
    axes.step(*points(front), where="post", color="#555555", linewidth=0.7)
    for index, row in enumerate(named):
        axes.plot(*points([row]), markersize=4.5, **series_style(index))
    log_scale(axes, "x")
    log_scale(axes, "y")
    axes.grid()
    axes.set(xlabel="Kilobytes sent", ylabel=wrap(measure.label, 1.5))
    return figure


EXHIBIT = Exhibit("Latency against bytes", "", "two pairs of algorithms", "pqtap run standards", make)
