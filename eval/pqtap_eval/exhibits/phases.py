"""Both phases stacked, and the total with its interval: a bar for each configuration."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from pqtap_eval.canvas import INK, Size, row_panels
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.layout import levels
from pqtap_eval.marks import dots, margin_notes, patch_key, stacked_bars
from pqtap_eval.results import views
from pqtap_eval.results.measured import Latency
from pqtap_eval.results.measures import CH_TO_SH, CLIENT, SH_TO_FIN, TOTAL, TTLB, Measure
from pqtap_eval.results.result import R
from pqtap_eval.slices import ANY_FACTOR, Slice
from pqtap_eval.source import Source
from pqtap_eval.statistics.contrasts import fitting
from pqtap_eval.tables import Record, estimates, values
from pqtap_eval.wording import number

PHASES = {each: each.noun for each in (CH_TO_SH, SH_TO_FIN)}
CAUTION = "The phases' medians need not add up to the total's."

_MARKERS = {TOTAL: "d", CLIENT: "o", TTLB: "s"}


def make(data: Source) -> Iterator[Plot]:
    """A figure for each campaign and testbed."""
    summary = f"Median handshake latency on the wire, by phase, and the time that a user waits for. {CAUTION}"
    rows = data.featured(views.LATENCY, side_by_side=True).where(lambda row: row.has(TOTAL))
    for part in (part for whole in rows.split(ANY_FACTOR) for part in whole.condensed()):
        yield Plot.of(part, summary, partial(_data, [*map(fitting, by_link(part)[0])]), draw)


def by_link(part: Slice[R]) -> tuple[list[list[R]], list[tuple[str, list[str]]]]:
    """The rows, title and labels of a panel for each link, since links differ by orders of magnitude."""
    apart = tuple(name for name in ("testbed", "link") if name in part.differing)
    panels = levels(part.rows, apart)
    return panels, [
        (part.names.words(rows[0], apart), [part.label(row, apart) for row in rows]) for rows in panels
    ]


def draw(part: Slice[Latency], size: Size) -> Figure:
    """Each panel marks the measure that fits its rows."""
    panels, labels = by_link(part)
    measures = [*map(fitting, panels)]
    has_interval = any(row[TOTAL].limits for row in part.rows)
    marks = [
        Line2D(
            [],
            [],
            ls="-" if has_interval else "none",
            **_style(each),
            label=_name(each) + ", with 95 % interval" * has_interval,
        )
        for each in dict.fromkeys(measures)
    ]
    figure, grid = row_panels(size, labels, [*patch_key(PHASES.values()), *marks], shared=False)
    for axes, rows, measure in zip(grid, panels, measures, strict=True):
        stacked_bars(axes, [[row[phase].value for row in rows] for phase in PHASES])
        dots(axes, [row[measure] for row in rows], **_style(measure))
        margin_notes(axes, [number(row[measure].value) for row in rows])
        axes.set_xlim(left=0)
    grid[-1].set_xlabel("Median latency (ms)")
    return figure


def _name(measure: Measure) -> str:
    return "Total" if measure is TOTAL else measure.noun


def _style(measure: Measure) -> dict[str, Any]:
    return {"color": INK, "marker": _MARKERS.get(measure, "v"), "markersize": 2.5}


def _data(measures: list[Measure], row: Latency) -> Record:
    return values(row, *PHASES) | estimates(row, TOTAL, *measures)


EXHIBIT = Exhibit("Latency by phase", "", "a valid run", "pqtap run quick", make)
