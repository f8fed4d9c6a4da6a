"""What moving to a higher security level costs."""

from collections.abc import Iterator

from pqtap_eval.data import Dataset, Row
from pqtap_eval.exhibit import Column, Exhibit, Table, estimate_columns, value_column
from pqtap_eval.slices import group, pair, pairs
from pqtap_eval.stats import AS_S_TIME, RATE, with_rate
from pqtap_eval.sweeps import featured

_SUMMARY = (
    "At each security level, which is the weaker algorithm's, the pair with the most handshakes and the one "
    f"with the fewest TLS bytes. Changes are from the lowest level. {AS_S_TIME}"
)
_COLUMNS = [
    value_column("Level", "level"),
    Column("Pair", pair, [], "Fastest", numeric=False),
    *estimate_columns("In 10 s", RATE, "Fastest"),
    value_column("Change (%)", "rate_change_percent", "Fastest"),
    Column("Pair", lambda row: row["smallest"], ["smallest_kem", "smallest_sig"], "Smallest", numeric=False),
    value_column("TLS bytes", "smallest_tls_bytes", "Smallest"),
    value_column("Change (%)", "bytes_change_percent", "Smallest"),
]


def make(data: Dataset) -> Iterator[Table]:
    """A table for each slice with two levels or more."""
    for part in pairs(featured(data), "handshakes_per_s"):
        rows = (with_rate(row, data.runs_of(row)) for row in part.rows if row["level"])
        levels = group((row for row in rows if row[RATE[0]] and row["total_tls_bytes"]), lambda r: r["level"])
        if len(best := [_best(levels[level]) for level in sorted(levels)]) > 1:
            yield Table(
                part.keeping([best[0], *(_changed(row, best[0]) for row in best[1:])]), _SUMMARY, _COLUMNS
            )


def _best(rows: list[Row]) -> Row:
    small = min(rows, key=lambda row: row["total_tls_bytes"])
    return max(rows, key=lambda row: row[RATE[0]]) | {
        "smallest": pair(small),
        "smallest_kem": small["kem"],
        "smallest_sig": small["sig"],
        "smallest_tls_bytes": small["total_tls_bytes"],
    }


def _changed(row: Row, lowest: Row) -> Row:
    changes = {"rate_change_percent": RATE[0], "bytes_change_percent": "smallest_tls_bytes"}
    return row | {name: 100 * (row[field] / lowest[field] - 1) for name, field in changes.items()}


EXHIBIT = Exhibit(
    "Security levels",
    "Montenegro et al., Sections 6 to 8",
    "pairs of algorithms at two security levels, measured without overlap",
    "pqtap run montenegro-kem",
    make,
)
