"""Libraries and servers side by side."""

from collections.abc import Iterator

from pqtap_eval.exhibit import Exhibit, Table
from pqtap_eval.results import views
from pqtap_eval.results.measured import Latency
from pqtap_eval.results.measures import CLIENT_CPU, SERVER_CPU, TOTAL
from pqtap_eval.results.result import PAIR, group
from pqtap_eval.slices import PEERS, Slice, by_pair
from pqtap_eval.source import Source
from pqtap_eval.statistics.contrasts import fails, fitting
from pqtap_eval.tables import Column, measure_columns
from pqtap_eval.wording import unsupported

_WHO = ("stack", *PEERS)


def make(data: Source) -> Iterator[Table]:
    """A table for each slice with several peers, the fastest first for each pair of algorithms."""
    for part in (
        data.featured(views.LATENCY)
        .where(lambda row: row.has(TOTAL))
        .split((*PAIR, *_WHO, "flush", "cipher"))
    ):
        if set(part.differing) & set(_WHO) and len(by_pair(part.rows)) < len(part.rows):
            yield _table(part, [row.reason for row in data.unsupported() if row.campaign == part.campaign])


def _table(part: Slice[Latency], left_out: list[str]) -> Table:
    who, measure = [name for name in part.differing if name not in PAIR], fitting(part.rows)
    pairs = group(part.rows, lambda row: row.key(PAIR)).values()
    rows = [
        row
        for same in pairs
        for row in sorted(same, key=lambda row: (fails(row, measure), row.value(measure)))
    ]
    headings = {
        measure: f"{measure.noun} (ms)",
        CLIENT_CPU: "Client's CPU time (ms)",
        SERVER_CPU: "Server's CPU time (ms)",
    }
    columns: list[Column[Latency]] = [
        Column("Algorithms", part.names.pair, numeric=False),
        Column("Peers", lambda row: part.names.words(row, who), numeric=False),
        *(
            column
            for each, heading in headings.items()
            for column in measure_columns("Median", each, heading)
        ),
    ]
    summary = (
        f"Peers side by side, with the fastest first for each pair of algorithms. {unsupported(left_out)}"
    )
    return Table.of(part.keeping(rows), summary.strip(), columns)


EXHIBIT = Exhibit(
    "Libraries and servers",
    "",
    "a pair of algorithms on several stacks or peers",
    "pqtap run libraries",
    make,
)
