"""What the client's and the server's lists of groups lead to."""

from collections.abc import Iterator

from pqtap_eval.data import Dataset, Row
from pqtap_eval.exhibit import Column, Exhibit, Table, interval_column, text_column, value_column
from pqtap_eval.slices import split
from pqtap_eval.sweeps import SWEEPS, featured

_LISTS = ("client_groups", "server_groups")
_OUTCOMES = ("regular", "retry", "failure")
_BYTES = ("client_tls_bytes", "server_tls_bytes")


def make(data: Dataset) -> Iterator[Table]:
    """A table for each slice in which a side lists its own groups, or a retry is planned."""
    known = [row for row in featured(data, varying=SWEEPS) if row["negotiation"] in _OUTCOMES]
    for part in split(known, ["label", "kem", "mode", *_LISTS]):
        if all(
            row["negotiation"] == "regular" and {row[name] for name in _LISTS} == {"kem"} for row in part.rows
        ):
            continue
        rows = [_with_bytes(data, row) for row in part.rows]
        rows.sort(key=lambda row: _OUTCOMES.index(row["negotiation"]))
        columns = [
            text_column("Handshake", "negotiation"),
            *([text_column("Mode", "mode")] if "mode" in part.differing else []),
            _groups("Client", "client_groups"),
            _groups("Server", "server_groups"),
            Column("Negotiated", _outcome, ["group_name", "classical_fallback"], "Groups", numeric=False),
            value_column("Client", "client_tls_bytes", "TLS bytes"),
            value_column("Server", "server_tls_bytes", "TLS bytes"),
            value_column("Median", "total_ms", "Latency (ms)"),
            interval_column("total", "Latency (ms)"),
        ]
        fallbacks = sum(bool(row["classical_fallback"]) for row in rows)
        finding = (
            f"In {fallbacks} of {len(rows)} negotiations, a side that prefers a post-quantum group silently "
            "gets a classical one."
        )
        summary = "Negotiation of the group. The client sends a key share for its first group only."
        yield Table(part.keeping(rows), summary, columns, finding=finding if fallbacks else "")


def _with_bytes(data: Dataset, row: Row) -> Row:
    if row["negotiation"] != "failure":
        return row
    # `latency` has the bytes of complete handshakes only.
    medians = ", ".join(f"percentile_disc(0.5) within group (order by {name}) as {name}" for name in _BYTES)
    return row | data.handshakes(medians, row)[0]


def _groups(heading: str, column: str) -> Column:
    def cell(row: Row) -> str:
        names = (row["kem"] if name == "kem" else name for name in (row[column] or "unknown").split(":"))
        return ", ".join(row["names"].of("kem", name) for name in names)

    return Column(heading, cell, [], "Groups", numeric=False)


def _outcome(row: Row) -> str:
    group = row["names"].of("kem", row["group_name"]) if row["group_name"] else "none"
    return f"{group} (fallback)" if row["classical_fallback"] else group


EXHIBIT = Exhibit(
    "Negotiation",
    "Montenegro et al., Table 6",
    "runs with client_groups, server_groups or mode=hrr",
    "pqtap run montenegro-negotiation",
    make,
)
