"""Round trips against TCP's initial window."""

from collections.abc import Iterator, Mapping
from functools import partial

from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from pqtap_eval.canvas import Size, row_panels
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.marks import heatmap, margin_notes
from pqtap_eval.results import views
from pqtap_eval.results.measured import Latency
from pqtap_eval.results.measures import ROUND_TRIPS
from pqtap_eval.results.result import PAIR, group
from pqtap_eval.slices import MOST_ROWS, Slice
from pqtap_eval.source import SWEEPS, Source
from pqtap_eval.tables import Record, values
from pqtap_eval.wording import counted
from pqtap_model.factors import DEFAULTS

_VARYING = (*PAIR, "chain", "auth", "initcwnd")
_SUMMARY = (
    "How often the median handshake waited for the peer. On the right, the smallest measured window from "
    "which on it is known to take one round trip."
)


def make(data: Source) -> Iterator[Plot]:
    """A figure for each link."""
    for whole in data.featured(views.LATENCY, varying=SWEEPS).where(_window).split(_VARYING):
        known = [row for row in whole.rows if row.has(ROUND_TRIPS)]
        if "initcwnd" not in whole.differing or not known:
            continue
        lines = list(_lines(whole).values())
        smallest = {row: _smallest(line) for line in lines for row in line}
        usual = [row for row in known if _window(row) == DEFAULTS["initcwnd"]]
        slow = sum(row.value(ROUND_TRIPS) > 1 for row in usual)
        lacking = len(whole.rows) - len(known)
        gaps = f" There is no count for {counted(lacking, 'configuration')}." if lacking else ""
        finding = (
            f"With the usual initial window of {DEFAULTS['initcwnd']}, {slow} of {len(usual)} "
            f"configurations take more than one round trip.{gaps}"
        )
        for start in range(0, len(lines), MOST_ROWS):
            rows = [row for line in lines[start:][:MOST_ROWS] for row in line]
            part = whole.keeping(rows, *([f"part{start // MOST_ROWS + 1}"] if start else []))
            yield Plot.of(part, _SUMMARY + gaps, partial(_data, smallest), _draw).telling(
                finding if usual else ""
            )


def _window(row: Latency) -> int:
    return int(row.number("initcwnd") or 0)


def _lines(part: Slice[Latency]) -> dict[str, list[Latency]]:
    return group(part.rows, lambda row: part.label(row, without=["initcwnd"]))


def _smallest(line: list[Latency]) -> int | None:
    too_small = max((_window(row) for row in line if row[ROUND_TRIPS].value not in (0, 1)), default=0)
    return min((window for window in map(_window, line) if window > too_small), default=None)


def _data(smallest: Mapping[Latency, int | None], row: Latency) -> Record:
    return values(row, ROUND_TRIPS) | {"smallest_initcwnd": smallest[row]}


def _draw(part: Slice[Latency], size: Size) -> Figure:
    lines = _lines(part)
    windows = sorted(set(map(_window, part.rows)))
    figure, (axes,) = row_panels(
        size, [("Round trips", list(lines))], room=max(0.22 * len(windows) + 0.6, 1.9)
    )
    trips = [{_window(row): row[ROUND_TRIPS].value for row in line} for line in lines.values()]
    most = max(4, *(row[ROUND_TRIPS].value or 0 for row in part.rows))
    heatmap(axes, [[line.get(window) for window in windows] for line in trips], Normalize(1, most))
    axes.set_xticks(range(len(windows)), map(str, windows))
    margin_notes(axes, [str(_smallest(line) or "none") for line in lines.values()])
    axes.annotate("Smallest", (1.02, 1), xycoords="axes fraction", xytext=(0, 3), textcoords="offset points")
    axes.set_xlabel("Initial window (segments)")
    return figure


EXHIBIT = Exhibit(
    "Round trips against the initial window",
    "",
    "two values of initcwnd, in runs that have a count of round trips",
    "pqtap run initcwnd",
    make,
)
