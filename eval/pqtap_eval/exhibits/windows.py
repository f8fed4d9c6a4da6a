"""Round trips against TCP's initial window."""

from collections.abc import Iterator

from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from pqtap_eval.canvas import Size, row_panels
from pqtap_eval.data import Dataset, Row
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.marks import heatmap, margin_notes
from pqtap_eval.slices import MOST_ROWS, PAIR, Slice, group, split
from pqtap_eval.sweeps import SWEEPS, featured
from pqtap_eval.wording import counted
from pqtap_model.factors import DEFAULTS

_VARYING = (*PAIR, "chain", "auth", "initcwnd")
_SUMMARY = (
    "How often the median handshake waited for the peer. On the right, the smallest measured window from "
    "which on it is known to take one round trip."
)


def make(data: Dataset) -> Iterator[Plot]:
    """A figure for each link."""
    for whole in split([row for row in featured(data, varying=SWEEPS) if row["initcwnd"]], _VARYING):
        known = [row for row in whole.rows if row["round_trips"] is not None]
        if "initcwnd" not in whole.differing or not known:
            continue
        lines = list(_lines(whole).values())
        usual = [row for row in known if row["initcwnd"] == DEFAULTS["initcwnd"]]
        slow = sum(row["round_trips"] > 1 for row in usual)
        lacking = len(whole.rows) - len(known)
        gaps = f" There is no count for {counted(lacking, 'configuration')}." if lacking else ""
        finding = (
            f"With the usual initial window of {DEFAULTS['initcwnd']}, {slow} of {len(usual)} "
            f"configurations take more than one round trip.{gaps}"
        )
        for start in range(0, len(lines), MOST_ROWS):
            rows = [
                row | {"smallest_initcwnd": _smallest(line)}
                for line in lines[start:][:MOST_ROWS]
                for row in line
            ]
            part = whole.keeping(rows, *([f"part{start // MOST_ROWS + 1}"] if start else []))
            yield Plot(
                part,
                _SUMMARY + gaps,
                ["round_trips", "smallest_initcwnd"],
                _draw,
                finding=finding if usual else "",
            )


def _lines(part: Slice) -> dict[str, list[Row]]:
    return group(part.rows, lambda row: part.label(row, without=["initcwnd"]))


def _smallest(line: list[Row]) -> int | None:
    too_small = max((row["initcwnd"] for row in line if row["round_trips"] not in (0, 1)), default=0)
    return min((row["initcwnd"] for row in line if row["initcwnd"] > too_small), default=None)


def _draw(part: Slice, size: Size) -> Figure:
    lines = _lines(part)
    windows = sorted({row["initcwnd"] for row in part.rows})
    figure, (axes,) = row_panels(
        size, [("Round trips", list(lines))], room=max(0.22 * len(windows) + 0.6, 1.9)
    )
    trips = [{row["initcwnd"]: row["round_trips"] for row in line} for line in lines.values()]
    most = max(4, *(row["round_trips"] or 0 for row in part.rows))
    heatmap(axes, [[line.get(window) for window in windows] for line in trips], Normalize(1, most))
    axes.set_xticks(range(len(windows)), map(str, windows))
    margin_notes(axes, [str(line[0]["smallest_initcwnd"] or "none") for line in lines.values()])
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
