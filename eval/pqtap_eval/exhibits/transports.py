"""TCP beside QUIC."""

from collections.abc import Iterator, Sequence

from pqtap_eval.chart import Chart
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.layout import Layout, arranged, pages
from pqtap_eval.quantities import blind_spots
from pqtap_eval.results import views
from pqtap_eval.results.measured import Latency
from pqtap_eval.results.measures import CONNECT, ROUND_TRIPS, Measure
from pqtap_eval.results.result import PAIR
from pqtap_eval.slices import Slice
from pqtap_eval.source import Source
from pqtap_eval.statistics.contrasts import fitting
from pqtap_eval.tables import Record, estimates, records, values

_WITH_TRANSPORT = ("transport", "address_validation", "flush", "congestion")
"""QUIC's libraries decide the last two."""


def make(data: Source) -> Iterator[Plot]:
    """A figure for each link that has both transports."""
    rows = data.featured(views.LATENCY, side_by_side=True).where(lambda row: row.has(CONNECT))
    for whole in rows.split((*PAIR, "certificates", "chain", *_WITH_TRANSPORT)):
        if "transport" in whole.differing:
            yield from _plots(whole, fitting(whole.rows))


def _plots(whole: Slice[Latency], measure: Measure) -> Iterator[Plot]:
    summary = " ".join(
        [f"{measure.title} over TCP and over QUIC, with 95 % intervals.", *blind_spots(whole.rows, measure)]
    )
    series = tuple(name for name in _WITH_TRANSPORT if name in whole.differing)
    for part, layout in arranged(whole, Layout(series=series)):
        for page in part.continued(pages(part, layout)):
            chart = Chart(page, layout, lambda row: row[measure], measure.label)
            lines = records((row, _data(row, measure)) for row in page.rows)
            yield Plot(page, summary, lines, chart.draw, turned=chart.is_turned).telling(_finding(page.rows))


def _data(row: Latency, measure: Measure) -> Record:
    waits = {"amplification_waits": row.amplification_waits, "window_waits": row.window_waits}
    return estimates(row, CONNECT) | values(row, ROUND_TRIPS) | waits | estimates(row, measure)


def _finding(rows: Sequence[Latency]) -> str:
    known = [row for row in rows if row.amplification_waits is not None]
    limited, waiting = (
        sum(bool(row.amplification_waits) for row in known),
        sum(bool(row.window_waits) for row in known),
    )
    text = (
        f"Over QUIC, the amplification limit costs {limited} of {len(known)} configurations a round trip, "
        f"and the congestion window {waiting}."
    )
    return text if known else ""


EXHIBIT = Exhibit(
    "TCP and QUIC", "", "the same algorithms with transport=tcp and transport=quic", "pqtap run quic", make
)
