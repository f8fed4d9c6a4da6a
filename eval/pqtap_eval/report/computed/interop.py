"""Peers side by side, and which client works with which server."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from pqtap_eval.drawing.grid import Column, text_column
from pqtap_eval.drawing.item import Item
from pqtap_eval.drawing.slices import PEERS, Slice, by_pair
from pqtap_eval.drawing.wording import counted, unsupported
from pqtap_eval.report.computed import Given
from pqtap_eval.report.presets import Recipe
from pqtap_eval.report.selection import Source
from pqtap_eval.results import views
from pqtap_eval.results.measured import Latency
from pqtap_eval.results.others import RunGroup
from pqtap_eval.results.result import KEY, PAIR, Result, group
from pqtap_eval.statistics.contrasts import fails, fitting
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


def fastest_first(given: Given) -> Iterator[Slice[Result]]:
    """Where a pair of algorithms ran on several stacks or peers."""
    for part in given.of(Latency):
        who, measure = [name for name in part.differing if name not in PAIR], fitting(part.rows)
        if {"stack", *PEERS} & set(who) and len(by_pair(part.rows)) < len(part.rows):
            pairs = group(part.rows, lambda row: row.key(PAIR)).values()
            rows = (
                row
                for same in pairs
                for row in sorted(same, key=lambda row: (fails(row, measure), row.value(measure)))
            )
            named = (
                row.having(pair_name=part.names.pair(row), peers_name=part.label(row, who)) for row in rows
            )
            reasons = (row.reason for row in given.data.unsupported() if row.campaign == part.campaign)
            yield part.keeping(named).noting(unsupported(reasons))


def planned(data: Source, _: Recipe) -> list[RunGroup]:
    """The runs, by what was planned, since a pair that fails may have negotiated anything."""
    runs = [row for row in data.rows(views.RUN_GROUPS) if row.kind == "handshakes" and not row.excluded]
    is_plain = all(row.text(name) in (ON_STACK, None) for row in runs for name in PEERS)
    return [] if is_plain else [replace(row, group_name=None, classical_fallback=False) for row in runs]


def interoperation(given: Given) -> Iterator[Item]:
    """A table for each configuration that was planned with several pairs of peers."""
    left_out = group(given.data.unsupported(), lambda row: row.key(_SHARED))
    for part in given.of(RunGroup):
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


def _table(part: Slice[RunGroup], summary: str, results: Mapping[tuple[str, str], str]) -> Item:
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
    return Item.table(part.keeping([shown]), summary, lines, columns, without=_OF_ONE_CELL)
