"""`pqtap analyze --summary`: medians by group, and how far the migration to post-quantum groups has come."""

import logging
from collections.abc import Iterator, Sequence
from decimal import Decimal
from pathlib import Path

from pqtap.options import Format
from pqtap.output import print_rows
from pqtap_model import catalogue
from pqtap_wire import Summary, medians
from pqtap_wire.medians import SIZES, TIMES
from pqtap_wire.migration import COUNTS, Migration
from pqtap_wire.servers import By, Selection, pooling_warning
from pqtap_wire.sightings import dissect

log = logging.getLogger(__name__)

_MOST_SERVERS = 20


def print_groups(captures: Sequence[Path], selection: Selection, by: Sequence[By], format: Format) -> Summary:
    """A row for each transport, version, group, mode and value of `by`, with its complete ones' medians."""
    with dissect(captures, selection=selection, known_tap=False) as (sightings, summary):
        groups, migrations = medians.by_group(sightings, by)
    columns = [*by, "tls", "group", "mode", "complete", *(f"{time}_ms" for time in TIMES), *SIZES, "others"]
    # Under a table the counts come as sentences.
    counts = () if format is Format.TABLE else COUNTS
    rows = [
        [
            *server,
            *key,
            *_cells(group, format),
            *group.uptake.counts()[: len(counts)],
            transport,
        ]
        for (transport, *key, server), group in groups.items()
    ]
    if rows or format is not Format.TABLE:
        print_rows([*columns, *counts, "transport"], rows, format)
    for transport, migration in migrations.items() if format is Format.TABLE else ():
        _print_migration(migration, f"Over {str(transport).upper()}:\n" * (len(migrations) > 1))
    if warning := pooling_warning([group.pooled for group in groups.values()]):
        log.warning("%s", warning)
    for algorithm in catalogue.algorithms("kem"):
        if algorithm.broken and any(key.group == algorithm.name for key in groups):
            log.warning("%s is a broken scheme.", algorithm.name)
    return summary


def _cells(group: medians.Group, format: Format) -> Iterator[object]:
    yield group.statuses["complete"]
    for ms in map(group.median_ms, TIMES):
        # A Decimal keeps its trailing zeros, so the column lines up.
        yield Decimal(f"{ms:.3f}") if ms is not None and format is Format.TABLE else ms
    yield from map(group.median_bytes, SIZES)
    others = [f"{count} {status}" for status, count in group.statuses.items() if status != "complete"]
    yield ", ".join(others) or None


def _print_migration(migration: Migration, heading: str) -> None:
    print(f"\n{heading}{migration.overall.describe()}")
    servers = migration.laggards()
    rows = [
        (server, name, one.connections, one.fell_back.count, one.retried.count)
        for server, name, one in servers
    ]
    if rows:
        print()
        print_rows(["server", "server_name", "connections", "fell_back", "retried"], rows[:_MOST_SERVERS])
    if rest := rows[_MOST_SERVERS:]:
        print(f"and {len(rest):,} more; --summary --by server,server-name --format csv lists all.")
