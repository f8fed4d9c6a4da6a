"""Bars of the bytes that each side sends, by level."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from pqtap_eval.canvas import Size, row_panels
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.marks import margin_notes, patch_key, stacked_bars
from pqtap_eval.results import views
from pqtap_eval.results.measured import Latency
from pqtap_eval.results.measures import (
    CLIENT_BYTES,
    CLIENT_TLS_BYTES,
    SERVER_BYTES,
    SERVER_TLS_BYTES,
    TOTAL_TLS_BYTES,
)
from pqtap_eval.slices import Slice, by_own_level
from pqtap_eval.source import Source
from pqtap_eval.tables import values
from pqtap_eval.wording import number

_SIDES = {CLIENT_TLS_BYTES: "Client", SERVER_TLS_BYTES: "Server"}
_SUMMARY = "TLS bytes of one handshake, through Finished and without TCP or IP; on the right, their sum."


def make(data: Source) -> Iterator[Plot]:
    """A figure for each slice."""
    for whole in data.featured(views.LATENCY).pairs(lambda row: row.has(TOTAL_TLS_BYTES)):
        for part in whole.condensed():
            yield Plot.of(part, _SUMMARY, lambda row: values(row, CLIENT_BYTES, SERVER_BYTES, *_SIDES), _draw)


def _draw(part: Slice[Latency], size: Size) -> Figure:
    panels = by_own_level(part)
    labels = [(level, [part.label(row) for row in rows]) for level, rows in panels.items()]
    figure, grid = row_panels(size, labels, patch_key(_SIDES.values()))
    for axes, rows in zip(grid, panels.values(), strict=True):
        stacked_bars(axes, [[row.value(side) / 1000 for row in rows] for side in _SIDES])
        margin_notes(axes, [number(row.value(TOTAL_TLS_BYTES) / 1000) for row in rows])
    grid[-1].set_xlabel("Kilobytes of TLS")
    return figure


EXHIBIT = Exhibit(
    "Bytes of a handshake",
    "Montenegro et al., Figures 4, 6, 10 and 12",
    "two pairs of algorithms",
    "pqtap run montenegro-kem",
    make,
)
