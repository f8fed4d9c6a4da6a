"""What the client's and the server's lists of groups lead to."""

from collections.abc import Iterator
from functools import partial

from pqtap_eval.exhibit import Exhibit, Table
from pqtap_eval.results import views
from pqtap_eval.results.measured import Latency
from pqtap_eval.results.measures import CLIENT_TLS_BYTES, SERVER_TLS_BYTES
from pqtap_eval.slices import Slice
from pqtap_eval.source import SWEEPS, Source
from pqtap_eval.statistics.contrasts import fitting
from pqtap_eval.tables import Column, measure_columns, text_column, value_column

_LISTS = ("client_groups", "server_groups")
_OUTCOMES = ("regular", "retry", "failure")
_SUMMARY = "Negotiation of the group. The client sends a key share for its first group only."


def make(data: Source) -> Iterator[Table]:
    """A table for each slice in which a side lists its own groups, or a retry is planned."""
    known = data.featured(views.LATENCY, varying=SWEEPS).where(lambda row: row.negotiation in _OUTCOMES)
    for part in known.split(["label", "kem", "mode", *_LISTS]):
        if all(row.negotiation == "regular" and row.key(_LISTS) == ("kem", "kem") for row in part.rows):
            continue
        rows = sorted(part.rows, key=lambda row: _OUTCOMES.index(row.negotiation))
        fallbacks = sum(bool(row.classical_fallback) for row in rows)
        finding = (
            f"In {fallbacks} of {len(rows)} negotiations, a side that prefers a post-quantum group silently "
            "gets a classical one."
        )
        yield Table.of(part.keeping(rows), _SUMMARY, _columns(data, part)).telling(
            finding if fallbacks else ""
        )


def _columns(data: Source, part: Slice[Latency]) -> list[Column[Latency]]:
    def groups(dimension: str, row: Latency) -> str:
        names = (row.kem if name == "kem" else name for name in (row.text(dimension) or "unknown").split(":"))
        return ", ".join(data.names.of("kem", name) for name in names)

    def outcome(row: Latency) -> str:
        name = data.names.of("kem", row.group_name) if row.group_name else "none"
        return f"{name} (fallback)" if row.classical_fallback else name

    sizes = {
        row: data.tls_bytes(row)
        if row.negotiation == "failure"
        else (row[CLIENT_TLS_BYTES].value, row[SERVER_TLS_BYTES].value)
        for row in part.rows
    }
    mode: Column[Latency] = text_column("Mode", "mode", lambda row: row.text("mode"))
    return [
        text_column("Handshake", "negotiation", lambda row: row.negotiation),
        *[mode] * ("mode" in part.differing),
        Column("Client", partial(groups, "client_groups"), group="Groups", numeric=False),
        Column("Server", partial(groups, "server_groups"), group="Groups", numeric=False),
        Column("Negotiated", outcome, group="Groups", numeric=False),
        value_column("Client", "client_tls_bytes", lambda row: sizes[row][0], "TLS bytes"),
        value_column("Server", "server_tls_bytes", lambda row: sizes[row][1], "TLS bytes"),
        *measure_columns("Median", measure := fitting(part.rows), f"{measure.noun} (ms)"),
    ]


EXHIBIT = Exhibit(
    "Negotiation",
    "Montenegro et al., Table 6",
    "runs with client_groups, server_groups or mode=hrr",
    "pqtap run montenegro-negotiation",
    make,
)
