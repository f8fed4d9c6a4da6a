"""Each side's CPU time by operation."""

from collections.abc import Iterator
from functools import partial

from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from pqtap_eval.canvas import Size, row_panels
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.marks import margin_notes, patch_key, stacked_bars
from pqtap_eval.profiles import SIDES, Divided, shares
from pqtap_eval.results import views
from pqtap_eval.slices import MOST_ROWS, Slice
from pqtap_eval.source import Source
from pqtap_eval.tables import Record
from pqtap_eval.wording import number

_SUMMARY = "Each operation's share of the CPU time; on the right, that time for one handshake."


def make(data: Source) -> Iterator[Plot]:
    """A figure for each campaign and way of recording."""
    for whole, operations in shares(data, views.OPERATIONS):
        for part in whole.pages(MOST_ROWS // 2):
            yield Plot.of(part, _SUMMARY, partial(_data, operations), partial(_draw, operations))


def _data(operations: list[str], row: Divided) -> Record:
    found: dict[str, float | None] = {}
    for side in SIDES:
        found[f"{side}_cpu_us"] = row.cpu_us.get(side)
        found |= {f"{side}_{name}_share": row.share(side, name) for name in operations}
    return found


def _draw(operations: list[str], part: Slice[Divided], size: Size) -> Figure:
    labels = [part.label(row) for row in part.rows]
    key = patch_key(operation.replace("_", " ") for operation in operations)
    figure, grid = row_panels(size, [(side.title(), labels) for side in SIDES], key, room=1.8)
    for axes, side in zip(grid, SIDES, strict=True):
        stacked_bars(axes, [[row.share(side, name) for row in part.rows] for name in operations])
        times = [row.cpu_us.get(side) for row in part.rows]
        margin_notes(axes, ["" if us is None else f"{number(us / 1000)} ms" for us in times])
        axes.set(xlim=(0, 1), xticks=(0, 0.5, 1))
        axes.xaxis.set_major_formatter(PercentFormatter(1))
    grid[-1].set_xlabel("Share of CPU time")
    return figure


EXHIBIT = Exhibit("CPU time by operation", "", "profiled runs", "pqtap run quick --profile", make)
