"""Every configuration, including those that no figure shows."""

from collections.abc import Iterator

from pqtap_eval.exhibit import Exhibit, Table, label_column
from pqtap_eval.results import views
from pqtap_eval.results.measured import Latency
from pqtap_eval.results.measures import CLIENT, CLIENT_BYTES, ROUND_TRIPS, SERVER_BYTES, TOTAL, TTLB
from pqtap_eval.slices import ANY_FACTOR
from pqtap_eval.source import Source
from pqtap_eval.tables import Column, measure_column, measure_columns, value_column
from pqtap_eval.wording import lacking


def make(data: Source) -> Iterator[Table]:
    """A table for each campaign and testbed."""
    for part in data.every(views.LATENCY).split(ANY_FACTOR):
        wire, client = "On the wire (ms)", "At the client (ms)"
        columns: list[Column[Latency]] = [
            label_column(part),
            value_column("Runs", "runs", lambda row: row.runs),
            value_column("Complete", "handshakes", lambda row: row.handshakes, "Handshakes"),
            value_column("Failed", "failures", lambda row: row.failures, "Handshakes"),
            *measure_columns("Median", TOTAL, wire),
            measure_column("95th", TOTAL.at(95), wire),
            measure_column("Median", CLIENT, client),
            measure_column("95th", CLIENT.at(95), client),
            measure_column("Median", TTLB, TTLB.label),
            measure_column("95th", TTLB.at(95), TTLB.label),
            measure_column("Round trips", ROUND_TRIPS),
            measure_column("Client", CLIENT_BYTES, "Bytes sent"),
            measure_column("Server", SERVER_BYTES, "Bytes sent"),
        ]
        summary = "All configurations with a valid run: medians and 95th percentiles."
        yield Table.of(part.noting(lacking(part.rows, TOTAL.at(95))), summary, columns)


EXHIBIT = Exhibit("All configurations", "", "a valid run", "pqtap run quick", make)
