"""Latency against the size of the server's flight, with the steps of TCP's slow start."""

from collections.abc import Iterator
from functools import partial

from matplotlib.figure import Figure

from pqtap_eval.canvas import Size, new_figure, wrap
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.marks import MOST_SERIES, drawable, from_zero, series_key, series_style
from pqtap_eval.results import views
from pqtap_eval.results.measured import Latency
from pqtap_eval.results.measures import ROUND_TRIPS, SERVER_TLS_BYTES, TOTAL, Measure
from pqtap_eval.results.result import group
from pqtap_eval.slices import Slice
from pqtap_eval.source import Source, in_order
from pqtap_eval.statistics.contrasts import fitting
from pqtap_eval.tables import Record, estimates, values
from pqtap_eval.wording import number

_VARYING = ("label", "sig", "chain", "certificates", "extra_bytes", "compression", "initcwnd")
_LEAST_SIZES = 3
_SUMMARY = (
    "{} against what the server sends, with 95 % intervals. "
    "A dotted line marks the size above which a handshake takes one more round trip."
)


def make(data: Source) -> Iterator[Plot]:
    """A figure for each link with a delay, where the certificates are not just the minimal ones."""
    known = data.results(views.LATENCY).where(
        lambda row: row.number("link_rtt_ms") and row[SERVER_TLS_BYTES].value and row.number("initcwnd")
    )
    for whole in known.split(_VARYING):
        realistic = any(
            row.number("extra_bytes") or row.text("certificates") != "minimal" for row in whole.rows
        )
        if realistic and len({row.value(SERVER_TLS_BYTES) for row in whole.rows}) >= _LEAST_SIZES:
            series, measure = list(_series(whole).values()), fitting(whole.rows)
            pages = [series[start : start + MOST_SERIES] for start in range(0, len(series), MOST_SERIES)]
            for part in whole.continued([[row for own in page for row in own] for page in pages]):
                shown = partial(_data, data, measure), partial(_draw, data, measure)
                yield Plot.of(part, _SUMMARY.format(measure.title), *shown).telling(_finding(data, part))


def _step(data: Source, row: Latency) -> float | None:
    left = data.headroom(row).headroom_bytes
    return None if left is None else row.value(SERVER_TLS_BYTES) + left


def _series(part: Slice[Latency]) -> dict[str, list[Latency]]:
    return group(in_order(part.rows, ["initcwnd"]), lambda row: part.names.spell(row, "initcwnd"))


def _steps(data: Source, rows: list[Latency]) -> dict[int | None, tuple[float, float]]:
    """By the windows before it: a step's range, since short segments differ between configurations."""
    steps = {row: step for row in rows if (step := _step(data, row))}
    known = group(steps, lambda row: data.headroom(row).windows)
    return {
        windows: (min(steps[row] for row in own), max(steps[row] for row in own))
        for windows, own in known.items()
    }


def _finding(data: Source, part: Slice[Latency]) -> str:
    rows = next(iter(_series(part).values()))
    if not (first := _steps(data, rows).get(1)):
        return ""
    size = " to ".join(dict.fromkeys(f"{bound / 1000:.1f}" for bound in first))
    window = number(rows[0].number("initcwnd"))
    return f"With an initial window of {window}, a second round trip begins at {size} kB from the server."


def _data(data: Source, measure: Measure, row: Latency) -> Record:
    room = {"headroom_bytes": data.headroom(row).headroom_bytes, "step_bytes": _step(data, row)}
    return values(row, SERVER_TLS_BYTES) | estimates(row, TOTAL, measure) | values(row, ROUND_TRIPS) | room


def _draw(data: Source, measure: Measure, part: Slice[Latency], size: Size) -> Figure:
    series = _series(part)
    figure = new_figure(size, size.width or size.column, 1.9, series_key(series))
    axes, largest = figure.subplots(), max(row.value(SERVER_TLS_BYTES) for row in part.rows)
    for index, rows in enumerate(series.values()):
        style, sizes = series_style(index), [row.value(SERVER_TLS_BYTES) / 1000 for row in rows]
        middle, low, high = map(drawable, zip(*(row[measure] for row in rows), strict=True))
        axes.plot(sizes, middle, ls="none", **style)
        axes.vlines(sizes, low, high, color=style["color"])
        for windows, (first, last) in _steps(data, rows).items():
            if first <= largest or windows == 1:
                axes.axvline(first / 1000, color=style["color"], ls=":")
                axes.axvspan(first / 1000, last / 1000, color=style["color"], alpha=0.15, linewidth=0)
    from_zero(axes)
    axes.set(xlabel="Server's TLS bytes (kB)", ylabel=wrap(measure.label, 1.7), xlim=(0, None))
    axes.grid(axis="y")
    return figure


EXHIBIT = Exhibit(
    "Latency against size",
    "",
    "three sizes of certificates, from extra_bytes or certificates, on a link with delay",
    "pqtap run size-sweep",
    make,
)
