"""CPU cost and its division among libraries."""

from collections.abc import Iterator

from pqtap_eval.exhibit import Exhibit, Table, label_column
from pqtap_eval.profiles import SIDES, Divided, shares
from pqtap_eval.results import views
from pqtap_eval.results.others import Side
from pqtap_eval.source import Source
from pqtap_eval.tables import Bar, Column, Record, value_column
from pqtap_eval.wording import MISSING

_SUMMARY = "CPU time for one handshake, and each library's share, in profiled runs."


def make(data: Source) -> Iterator[Table]:
    """A table for each campaign and way of recording."""
    for part, libraries in shares(data, views.LIBRARIES):
        columns: list[Column[Divided]] = [
            label_column(part),
            value_column("Handshakes/s", "handshakes_per_s", lambda row: row.handshakes_per_s),
            *map(_cpu_column, SIDES),
            value_column("Server", "server_packets", lambda row: row.server_packets, "Packets"),
            value_column("Client", "client_packets", lambda row: row.client_packets, "Packets"),
            *(column for side in SIDES for column in _share_columns(side, libraries)),
        ]
        yield Table.of(part, _SUMMARY, columns, libraries)


def _cpu_column(side: Side) -> Column[Divided]:
    return value_column(side.title(), f"{side}_cpu_us", lambda row: row.cpu_us.get(side), "CPU (ms)", 1e-3)


def _share_columns(side: Side, libraries: list[str]) -> list[Column[Divided]]:
    def largest(row: Divided) -> str:
        if side not in row.shares:
            return MISSING
        share, library = max((share, library) for library, share in row.shares[side].items())
        return f"{library} {100 * share:.0f} %"

    def data(row: Divided) -> Record:
        return {f"{side}_{library}_share": row.share(side, library) for library in libraries}

    heading = f"{side.title()}'s libraries"
    return [
        Column(
            "Shares",
            lambda row: Bar([row.share(side, name) or 0 for name in libraries]),
            data,
            heading,
            False,
        ),
        Column("Largest", largest, group=heading, numeric=False),
    ]


EXHIBIT = Exhibit(
    "CPU time by library", "Sosnowski et al., Table 3", "profiled runs", "pqtap run level1-perf", make
)
