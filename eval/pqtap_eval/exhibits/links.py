"""Median latency with a column for each link."""

from collections.abc import Iterator

from pqtap_eval.data import Dataset, Row, is_lossy
from pqtap_eval.exhibit import Column, Exhibit, Table, label_column
from pqtap_eval.pivots import cell_columns, pivoted
from pqtap_eval.slices import ANY_FACTOR, group, split
from pqtap_eval.stats import interval_columns
from pqtap_eval.sweeps import results
from pqtap_model.link import NAMED_LINKS

_MOST_LINKS = len(NAMED_LINKS) + 2
_SUMMARY = (
    "Median latency in milliseconds, from ClientHello to Finished on the wire. The tap cannot see a packet "
    "that is lost before it, so lossy links also show the client's own time, from connect to done."
)


def make(data: Dataset) -> Iterator[Table]:
    """A table for each campaign with a few links; longer sweeps have figures."""
    for whole in split([row for row in results(data) if row["link"]], ANY_FACTOR):
        links = group(sorted(whole.rows, key=_place), lambda row: str(row["link"]))
        if 1 < len(links) <= _MOST_LINKS:
            part = pivoted(whole, ["link"], [*interval_columns("total"), *interval_columns("client")])
            columns = [column for cells in links.values() for column in _columns(cells)]
            yield Table(part, _SUMMARY, [label_column(part), *columns])


def _place(row: Row) -> tuple[float, ...]:
    named = [*NAMED_LINKS, row["link"]].index(row["link"])
    return named, row["link_rtt_ms"], row["link_loss_percent"] or 0


def _columns(rows: list[Row]) -> Iterator[Column]:
    both = is_lossy(rows[0]) and any(row["client_ms"] is not None for row in rows)
    for measure, heading in ({"total": "Wire", "client": "Client"} if both else {"total": "Wire"}).items():
        yield from cell_columns(rows[0], ["link"], heading, interval_columns(measure))


EXHIBIT = Exhibit(
    "Latency on constrained links",
    "Sosnowski et al., Table 4",
    f"2 to {_MOST_LINKS} links in one campaign",
    "pqtap run all-kem-scenarios all-sig-scenarios",
    make,
)
