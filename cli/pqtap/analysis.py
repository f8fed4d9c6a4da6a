"""The three views of `pqtap analyze`: connections, groups, and one handshake as a ladder."""

import json
import logging
import statistics
import tempfile
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from itertools import islice
from pathlib import Path
from typing import IO

from pqtap.options import Format
from pqtap.output import print_rows
from pqtap_model import catalogue, wire
from pqtap_model.errors import UsageError

# A table is laid out in memory, so a long one goes out in parts.
_TABLE_ROWS = 1000
_TIMES = ("ch_to_sh", "sh_to_fin", "total")
_SIZES = ("client_bytes", "server_bytes")
_NARROWEST_ARROW = 40


def print_connections(captures: Sequence[Path], format: Format, *, extended: bool) -> wire.Summary:
    """A row for each connection."""
    options = ["--extended"] if extended else []
    if format is not Format.TABLE:
        return wire.analyze(captures, ["--format", format, *options], None)

    with _spooled(captures, options) as (output, summary):
        rows = wire.rows(output)
        while part := list(islice(rows, _TABLE_ROWS)):
            print_rows(list(part[0]), [list(row.values()) for row in part])
    return summary


def print_groups(captures: Sequence[Path], format: Format) -> wire.Summary:
    """A row for each version, group and kind of handshake, with medians over the complete ones."""
    groups: defaultdict[tuple[str | None, ...], _Group] = defaultdict(_Group)
    with _spooled(captures, []) as (output, summary):
        for row in wire.rows(output):
            groups[row["tls_version"], _group_name(row), _mode(row)].add(row)
    columns = ["tls", "group", "mode", "complete", *(f"{time}_ms" for time in _TIMES), *_SIZES, "others"]
    commonest = sorted(groups.items(), key=lambda item: -item[1].statuses.total())
    if groups or format is not Format.TABLE:
        print_rows(columns, [[*key, *group.cells(format)] for key, group in commonest], format)
    for algorithm in catalogue.algorithms("kem"):
        if algorithm.broken and any(name == algorithm.name for _, name, _ in groups):
            logging.getLogger(__name__).warning("%s is a broken scheme.", algorithm.name)
    return summary


def print_ladder(captures: Sequence[Path], number: int, format: Format | None) -> wire.Summary:
    """The packets of one connection: drawn, or as rows if a format is given."""
    with _spooled(captures, ["--ladder", str(min(number, 2**63))]) as (output, summary):
        chosen = json.load(output)
    if not chosen:
        raise UsageError(f"There is no TLS connection number {number}: the input has {summary.handshakes}.")
    [row] = chosen
    if format is None:
        print("\n".join(_draw(row)))
    else:
        steps = [step | {"carries": ", ".join(step["carries"])} for step in row["ladder"]]
        print_rows(list(steps[0]), [list(step.values()) for step in steps], format)
    return summary


@contextmanager
def _spooled(captures: Sequence[Path], options: Sequence[str]) -> Iterator[tuple[IO[str], wire.Summary]]:
    with tempfile.TemporaryFile("w+", newline="") as output:
        summary = wire.analyze(captures, options, output)
        output.seek(0)
        yield output, summary


class _Group:
    def __init__(self) -> None:
        self.statuses: Counter[str] = Counter()
        self.values = {column: array("q") for column in (*(f"{time}_ns" for time in _TIMES), *_SIZES)}

    def add(self, row: wire.Row) -> None:
        self.statuses[row["status"]] += 1
        if row["status"] == "complete":
            for column, values in self.values.items():
                if row[column] is not None:
                    values.append(row[column])

    def cells(self, format: Format) -> Iterator[object]:
        yield self.statuses["complete"]
        for column, values in self.values.items():
            if not values:
                yield None
            elif column in _SIZES:
                yield statistics.median_low(values)
            else:
                milliseconds = statistics.median(values) / 1e6
                # A Decimal keeps its trailing zeros, so the column lines up.
                yield Decimal(f"{milliseconds:.3f}") if format is Format.TABLE else milliseconds
        others = [f"{count} {status}" for status, count in self.statuses.items() if status != "complete"]
        yield ", ".join(others) or None


def _group_name(row: wire.Row) -> str | None:
    return row["group_name"] or (None if row["group_id"] is None else f"{row['group_id']:#06x}")


def _mode(row: wire.Row) -> str | None:
    modes = [mode for mode, column in (("hrr", "hello_retry"), ("resume", "resumed")) if row[column]]
    return "+".join(modes) or (None if row["resumed"] is None else "full")


def _draw(row: wire.Row) -> Iterable[str]:
    """Time runs down, in milliseconds from the ClientHello."""
    labels = [f" {_label(step)} " for step in row["ladder"]]
    width = max(_NARROWEST_ARROW, len(row["client"] + row["server"]), *(len(label) + 4 for label in labels))
    facts = (row["tls_version"] and f"TLS {row['tls_version']}", _group_name(row), row["status"])
    yield ", ".join(filter(None, facts)) + (", Finished inferred" if row["fin_inferred"] else "")
    yield f"{'ms':>10}  {row['client']}{row['server']:>{width + 3 - len(row['client'])}}"
    for step, label in zip(row["ladder"], labels, strict=True):
        line = label.center(width, "-")
        arrow = f"{line}>" if step["from_client"] else f"<{line}"
        yield f"{(step['time_ns'] - row['t_ch_ns']) / 1e6:>10.3f}  |{arrow}|"
    if times := [
        f"{time} {row[f'{time}_ns'] / 1e6:.3f} ms" for time in _TIMES if row[f"{time}_ns"] is not None
    ]:
        yield ", ".join(times)


def _label(step: wire.Row) -> str:
    label = ", ".join(step["carries"])
    if step["payload_bytes"]:
        return f"{label or 'data'} ({step['payload_bytes']:,} B{', repeated' if step['repeats'] else ''})"
    return label or "ACK"
