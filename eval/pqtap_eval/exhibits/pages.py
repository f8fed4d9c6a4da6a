"""Time to the last byte against the size of the page."""

from collections.abc import Iterator

from pqtap_eval.curves import Curve, Sweep
from pqtap_eval.data import Dataset
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.slices import PAIR, spell, split
from pqtap_eval.stats import interval_columns
from pqtap_eval.sweeps import SWEEPS, featured

_CURVES = [
    Curve("Median (ms)", interval_columns("last_byte")),
    Curve("95th percentile (ms)", ["last_byte_p95_ms"]),
]
_SUMMARY = "Time on the wire from ClientHello to the page's last byte. Bands are 95 % intervals."


def make(data: Dataset) -> Iterator[Plot]:
    """Figures with a row of panels for each link."""
    rows = [
        row | {"page_kb": row["page_bytes"] / 1000, "panel": spell(row, "link")}
        for row in featured(data, varying=SWEEPS)
        if row["page_bytes"] and row["link"]
    ]
    for part in split(rows, [*PAIR, "link", "page_bytes"]):
        yield from Sweep("page_kb", "Page (kB)", _CURVES, log_x=True).plots(part, _SUMMARY)


EXHIBIT = Exhibit(
    "Time to last byte", "Paquin et al.", "three values of page_bytes", "pqtap run paquin", make
)
