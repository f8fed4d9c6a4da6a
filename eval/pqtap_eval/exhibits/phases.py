"""Both phases stacked, and the total with its interval: a bar for each configuration."""

from collections.abc import Iterator

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pqtap_eval.canvas import INK, Size, row_panels
from pqtap_eval.data import Dataset, Row, is_lossy
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.layout import levels
from pqtap_eval.marks import dots, margin_notes, patch_key, stacked_bars
from pqtap_eval.slices import ANY_FACTOR, Slice, split, words
from pqtap_eval.stats import Estimate, interval_columns
from pqtap_eval.sweeps import featured
from pqtap_eval.wording import number

PHASES = {"ch_to_sh_ms": "ClientHello to ServerHello", "sh_to_fin_ms": "ServerHello to Finished"}


def make(data: Dataset) -> Iterator[Plot]:
    """A figure for each campaign and testbed."""
    rows = [row for row in featured(data, side_by_side=True) if row["total_ms"] is not None]
    for whole in split(rows, ANY_FACTOR):
        for part in whole.condensed():
            summary = f"Median handshake latency on the wire, by phase and in total. {cautions(part)}"
            yield Plot(part, summary, [*PHASES, *interval_columns("total")], draw)


def cautions(part: Slice) -> str:
    """What a reader of the phases must know."""
    text = "The phases' medians need not add up to the total's."
    if any(map(is_lossy, part.rows)):
        text += " The tap misses what is lost before it, so the client's time shows more of the cost of loss."
    return text


def by_link(part: Slice) -> tuple[list[list[Row]], list[tuple[str, list[str]]]]:
    """The rows, title and labels of a panel for each link, since links differ by orders of magnitude."""
    apart = tuple(name for name in ("testbed", "link") if name in part.differing)
    panels = levels(part.rows, apart)
    return panels, [(words(rows[0], apart), [part.label(row, apart) for row in rows]) for rows in panels]


def draw(part: Slice, size: Size) -> Figure:
    """One figure."""
    panels, labels = by_link(part)
    has_interval = any(row["total_ci_low_ms"] is not None for row in part.rows)
    mark = Line2D([], [], color=INK, marker="d", markersize=2.5, ls="-" if has_interval else "none")
    mark.set_label("Total, with 95 % interval" if has_interval else "Total")
    figure, grid = row_panels(size, labels, [*patch_key(PHASES.values()), mark], shared=False)
    for axes, rows in zip(grid, panels, strict=True):
        stacked_bars(axes, [[row[phase] for row in rows] for phase in PHASES])
        dots(axes, [Estimate.of(row, "total") for row in rows], color=INK, marker="d", markersize=2.5)
        margin_notes(axes, [number(row["total_ms"]) for row in rows])
        axes.set_xlim(left=0)
    grid[-1].set_xlabel("Median latency (ms)")
    return figure


EXHIBIT = Exhibit("Latency by phase", "", "a valid run", "pqtap run quick", make)
