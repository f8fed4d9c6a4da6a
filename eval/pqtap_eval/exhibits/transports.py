"""TCP beside QUIC."""

from collections.abc import Iterator

from pqtap_eval.chart import Chart
from pqtap_eval.data import Dataset, Row
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.layout import Layout, arranged, pages
from pqtap_eval.measures import MEASURES
from pqtap_eval.slices import PAIR, split
from pqtap_eval.sweeps import featured

_CONNECT = MEASURES["connect"]
_WITH_TRANSPORT = ("transport", "address_validation", "flush", "congestion")
"""QUIC's libraries decide the last two."""
_WAITS = ("round_trips", "amplification_waits", "window_waits")
_SUMMARY = (
    "Median time from a connection's first packet to the client's Finished, with 95 % intervals. "
    "Over TCP it includes TCP's own round trip."
)


def make(data: Dataset) -> Iterator[Plot]:
    """A figure for each link that has both transports."""
    rows = [row for row in featured(data, side_by_side=True) if row["connect_ms"] is not None]
    for whole in split(rows, (*PAIR, "certificates", "chain", *_WITH_TRANSPORT)):
        if "transport" not in whole.differing:
            continue
        series = tuple(name for name in _WITH_TRANSPORT if name in whole.differing)
        for part, layout in arranged(whole, Layout(series=series)):
            chart = Chart(layout, _CONNECT.columns, _CONNECT.label)
            for page in part.continued(pages(part, layout)):
                fields = [*_CONNECT.columns, *_WAITS]
                yield Plot(
                    page, _SUMMARY, fields, chart.draw, turned=chart.is_turned, finding=_finding(page.rows)
                )


def _finding(rows: list[Row]) -> str:
    counted = [row for row in rows if row["amplification_waits"] is not None]
    limited, waiting = (sum(row[name] > 0 for row in counted) for name in _WAITS[1:])
    text = (
        f"Over QUIC, the amplification limit costs {limited} of {len(counted)} configurations a round trip, "
        f"and the congestion window {waiting}."
    )
    return text if counted else ""


EXHIBIT = Exhibit(
    "TCP and QUIC", "", "the same algorithms with transport=tcp and transport=quic", "pqtap run quic", make
)
