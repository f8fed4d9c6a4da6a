"""Time to the last byte against the size of the page."""

from collections.abc import Iterator

from pqtap_eval.curves import Curve, Sweep
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.results import views
from pqtap_eval.results.measures import LAST_BYTE, TTLB
from pqtap_eval.results.result import PAIR
from pqtap_eval.source import SWEEPS, Source
from pqtap_eval.statistics.contrasts import fitting


def make(data: Source) -> Iterator[Plot]:
    """Figures with a row of panels for each link."""
    known = data.featured(views.LATENCY, varying=SWEEPS).where(lambda row: row.link)
    rows = (row.having(page_kb=size / 1000) for row in known.rows if (size := row.number("page_bytes")))
    for part in known.keeping(rows).split([*PAIR, "link", "page_bytes"]):
        measure = TTLB if fitting(part.rows) is TTLB else LAST_BYTE
        curves = [Curve("Median (ms)", measure), Curve("95th percentile (ms)", measure.at(95))]
        sweep = Sweep("page_kb", "Page (kB)", curves, panels=("link",), log_x=True)
        yield from sweep.plots(part, f"{measure.title}, against the page's size. Bands are 95 % intervals.")


EXHIBIT = Exhibit(
    "Time to last byte", "Paquin et al.", "three values of page_bytes", "pqtap run paquin", make
)
