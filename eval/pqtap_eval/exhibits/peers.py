"""Libraries and servers side by side."""

from collections.abc import Iterator

from pqtap_eval.data import Dataset
from pqtap_eval.exhibit import Column, Exhibit, Table, estimate_columns
from pqtap_eval.measures import TOTAL, measure_named
from pqtap_eval.slices import PAIR, PEERS, Slice, pair, split, words
from pqtap_eval.sweeps import featured
from pqtap_eval.wording import unsupported

_WHO = ("stack", *PEERS)
_MEASURES = {"Latency (ms)": TOTAL} | {
    f"{side.title()}'s CPU time (ms)": measure_named(f"{side}_cpu") for side in ("client", "server")
}


def make(data: Dataset) -> Iterator[Table]:
    """A table for each slice with several peers, the fastest first for each pair of algorithms."""
    for part in split(featured(data), (*PAIR, *_WHO, "flush", "cipher")):
        if not set(part.differing) & set(_WHO):
            continue
        rows = [dict(row) for row in part.rows if row["total_ms"] is not None]
        for row in rows:
            for measure in _MEASURES.values():
                row.update(measure.of(data, row).under(measure.columns))
        pairs = list(dict.fromkeys(map(pair, rows)))
        if len(pairs) < len(rows):
            rows.sort(key=lambda row: (pairs.index(pair(row)), row["total_ms"]))
            left_out = [row["reason"] for row in data.unsupported() if row["campaign"] == part.campaign]
            yield _table(part.keeping(rows), left_out)


def _table(part: Slice, left_out: list[str]) -> Table:
    who = [name for name in part.differing if name not in PAIR]
    columns = [
        Column("Algorithms", pair, [], numeric=False),
        Column("Peers", lambda row: words(row, who), [], numeric=False),
        *(
            column
            for heading, measure in _MEASURES.items()
            for column in estimate_columns("Median", measure.columns, heading)
        ),
    ]
    summary = (
        f"Peers side by side, with the fastest first for each pair of algorithms. {unsupported(left_out)}"
    )
    return Table(part, summary.strip(), columns)


EXHIBIT = Exhibit(
    "Libraries and servers",
    "",
    "a pair of algorithms on several stacks or peers",
    "pqtap run libraries",
    make,
)
