"""Bars of the bytes that each side sends, by level."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from pqtap_eval.canvas import Size, row_panels
from pqtap_eval.data import Dataset
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.marks import margin_notes, patch_key, stacked_bars
from pqtap_eval.slices import Slice, by_own_level, pairs
from pqtap_eval.sweeps import featured
from pqtap_eval.wording import number

_SIDES = {"client_tls_bytes": "Client", "server_tls_bytes": "Server"}
_SUMMARY = "TLS bytes of one handshake, through Finished and without TCP or IP; on the right, their sum."


def make(data: Dataset) -> Iterator[Plot]:
    """A figure for each slice."""
    for whole in pairs(featured(data), "server_tls_bytes"):
        for part in whole.condensed():
            yield Plot(part, _SUMMARY, ["client_bytes", "server_bytes", *_SIDES], _draw)


def _draw(part: Slice, size: Size) -> Figure:
    levels = by_own_level(part)
    labels = [(level, [part.label(row) for row in rows]) for level, rows in levels.items()]
    figure, grid = row_panels(size, labels, patch_key(_SIDES.values()))
    for axes, rows in zip(grid, levels.values(), strict=True):
        stacked_bars(axes, [[row[side] / 1000 for row in rows] for side in _SIDES])
        margin_notes(axes, [number(row["total_tls_bytes"] / 1000) for row in rows])
    grid[-1].set_xlabel("Kilobytes of TLS")
    return figure


EXHIBIT = Exhibit(
    "Bytes of a handshake",
    "Montenegro et al., Figures 4, 6, 10 and 12",
    "two pairs of algorithms",
    "pqtap run montenegro-kem",
    make,
)
