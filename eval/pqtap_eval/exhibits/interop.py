"""Which client works with which server."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from pqtap_eval.exhibit import Exhibit, Table
from pqtap_eval.results import views
from pqtap_eval.results.others import RunGroup
from pqtap_eval.results.result import KEY, Result, group
from pqtap_eval.slices import PEERS, Slice
from pqtap_eval.source import Source
from pqtap_eval.tables import Column, text_column
from pqtap_eval.wording import counted, unsupported
from pqtap_model.factors import ON_STACK

_FOLLOWING = ("flush", "cipher", "stamps", "emulated_by", "variant")
"""These follow from the peers, or a failed run lacks them."""
_SHARED = [name for name in KEY if name not in (*PEERS, *_FOLLOWING)]
_OF_ONE_CELL = (
    "server_peer",
    "configuration",
    "emulator",
    "pool",
    "group_name",
    "classical_fallback",
    *_FOLLOWING,
)


def make(data: Source) -> Iterator[Table]:
    """A table for each configuration that was planned with several pairs of peers."""
    runs = data.every(views.RUN_GROUPS).where(lambda row: row.kind == "handshakes" and not row.excluded)
    if all(row.text(name) in (ON_STACK, None) for row in runs.rows for name in PEERS):
        return
    # By what was planned, since a pair that fails may have negotiated anything.
    planned = runs.keeping(replace(row, group_name=None, classical_fallback=False) for row in runs.rows)
    left_out = group(data.unsupported(), lambda row: row.key(_SHARED))
    for part in planned.split((*PEERS, *_FOLLOWING)):
        lacking = left_out.get(part.rows[0].key(_SHARED), [])
        results = {_peers(row): "unsupported" for row in lacking}
        pairs = group(part.rows, _peers)
        results |= {pair: _result(rows) for pair, rows in pairs.items()}
        if len(results) > 1:
            failing = sum(_tried(rows) > 0 and not any(row.valid for row in rows) for rows in pairs.values())
            summary = f"Each client with each server. {counted(failing, 'pair')} had no valid run."
            yield _table(part, f"{summary} {unsupported(row.reason for row in lacking)}".strip(), results)


def _peers(row: Result) -> tuple[str, str]:
    return str(row.text("client_peer")), str(row.text("server_peer"))


def _tried(rows: list[RunGroup]) -> int:
    """A run that the apparatus spoiled says nothing about its peers."""
    return sum(row.runs - row.spoiled for row in rows)


def _result(rows: list[RunGroup]) -> str:
    valid, total = sum(row.runs for row in rows if row.valid), _tried(rows)
    if not valid:
        return "fails" if total else "not measured"
    result = "refuses, as planned" if any(row.is_refusal for row in rows) else "works"
    return result if valid == total else f"{result} in {valid} of {total}"


def _table(part: Slice[RunGroup], summary: str, results: Mapping[tuple[str, str], str]) -> Table:
    first = part.rows[0]
    clients, servers = (sorted(set(peers)) for peers in zip(*results, strict=True))

    def name(peer: str) -> str:
        return part.names.of("stack", first.text("stack") if peer == ON_STACK else peer)

    def column(server: str) -> Column[str]:
        return text_column(
            name(server), f"server {server}", lambda client: results.get((client, server)), "Server"
        )

    lines = [(first.having(client_peer=client), client) for client in clients]
    columns = [Column("Client", name, numeric=False), *map(column, servers)]
    shown = Result(
        dimensions={name: first.dimensions[name] for name in _SHARED}, pool="", conditions=first.conditions
    )
    return Table.of_lines(part.keeping([shown]), summary, lines, columns, without=_OF_ONE_CELL)


EXHIBIT = Exhibit("Interoperation", "", "several clients or servers", "pqtap run interop", make)
