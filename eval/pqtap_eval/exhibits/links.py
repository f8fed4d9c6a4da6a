"""Median latency with a column for each link."""

from collections.abc import Iterator
from dataclasses import replace

from pqtap_eval.exhibit import Exhibit, Table, label_column
from pqtap_eval.pivots import pivot
from pqtap_eval.results import views
from pqtap_eval.results.measured import Latency, Measured
from pqtap_eval.results.measures import CLIENT, TOTAL
from pqtap_eval.results.result import group
from pqtap_eval.slices import ANY_FACTOR
from pqtap_eval.source import Source
from pqtap_eval.statistics.contrasts import fitting
from pqtap_eval.tables import Column, measure_columns
from pqtap_model.link import NAMED_LINKS

_MOST_LINKS = len(NAMED_LINKS) + 2
_HEADINGS = {TOTAL: "Wire", CLIENT: "Client"}
_SUMMARY = (
    "Median latency in milliseconds, from ClientHello to Finished on the wire. The tap cannot see a packet "
    "that is lost before it, so lossy links also show the client's own time, from connect to done."
)


def make(data: Source) -> Iterator[Table]:
    """A table for each campaign with a few links; longer sweeps have figures."""
    for part in data.results(views.LATENCY).where(lambda row: row.link).split(ANY_FACTOR):
        links = group(sorted(part.rows, key=_place), lambda row: row.text("link")).values()
        if 1 < len(links) <= _MOST_LINKS:
            lines = replace(part, varying=tuple(name for name in part.varying if name != "link"))
            heads = [(rows[0], _columns(rows)) for rows in links]
            yield pivot(part, _SUMMARY, [label_column(lines)], ["link"], heads)


def _place(row: Latency) -> tuple[float, ...]:
    named = [*NAMED_LINKS, row.text("link")].index(row.text("link"))
    return named, row.number("link_rtt_ms") or 0, row.number("link_loss_percent") or 0


def _columns(rows: list[Latency]) -> list[Column[Measured]]:
    measures = dict.fromkeys([TOTAL, *(fitting([row]) for row in rows)])
    return [column for each in measures for column in measure_columns(_HEADINGS.get(each, each.noun), each)]


EXHIBIT = Exhibit(
    "Latency on constrained links",
    "Sosnowski et al., Table 4",
    f"2 to {_MOST_LINKS} links in one campaign",
    "pqtap run all-kem-scenarios all-sig-scenarios",
    make,
)
