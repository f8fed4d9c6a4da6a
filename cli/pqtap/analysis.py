"""The views of `pqtap analyze` that are for people to read: a table of connections, and one as a ladder."""

import json
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from itertools import islice, starmap
from pathlib import Path
from typing import IO

import pqtap_wire as wire
from pqtap.options import Format
from pqtap.output import print_rows
from pqtap_model.errors import UsageError
from pqtap_model.observation import group_label
from pqtap_model.spreadsheet import spell
from pqtap_wire.columns import EXTENDED_COLUMNS, Row, rows
from pqtap_wire.medians import SIZES, TIMES, mode
from pqtap_wire.servers import Selection

# A table is laid out in memory, so a long one goes out in parts.
_TABLE_ROWS = 1000
_BRIEF = ("row", "client", "server", "tls", "group", "mode", "status", "total_ms", *SIZES, "over")
_NARROWEST_ARROW = 40


def print_table(captures: Sequence[Path], selection: Selection) -> wire.Summary:
    """A line for each connection, with as many columns as a terminal has room for."""
    with _spooled(captures, ["--extended", *selection.options()]) as (output, summary):
        lines = starmap(_brief, enumerate(rows(output), 1))
        while part := list(islice(lines, _TABLE_ROWS)):
            print_rows(_BRIEF, part)
    return summary


def print_records(captures: Sequence[Path], selection: Selection) -> wire.Summary:
    """A paragraph for each connection, with a line for every column."""
    width = max(map(len, EXTENDED_COLUMNS))
    with _spooled(captures, ["--extended", *selection.options()]) as (output, summary):
        for number, row in enumerate(rows(output), 1):
            cells = {"row": number} | row
            print(*(f"{name:{width}}  {spell(cell)}".rstrip() for name, cell in cells.items()), "", sep="\n")
    return summary


def print_ladder(
    captures: Sequence[Path], selection: Selection, number: int, format: Format | None
) -> wire.Summary:
    """The packets of one connection: drawn, or as rows if a format is given."""
    with _spooled(captures, ["--ladder", str(min(number, 2**63)), *selection.options()]) as (output, summary):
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


def _brief(number: int, row: Row) -> list[object]:
    total = None if row["total_ns"] is None else Decimal(f"{row['total_ns'] / 1e6:.3f}")
    group = group_label(row["group_name"], row["group_id"])
    kind = mode(row["hello_retry"], row["resumed"], row["quic_retry"])
    ends, sizes = (row["client"], row["server"]), (row["client_bytes"], row["server_bytes"])
    return [number, *ends, row["tls_version"], group, kind, row["status"], total, *sizes, row["transport"]]


def _draw(row: Row) -> Iterable[str]:
    """Time runs down, in milliseconds from the ClientHello."""
    labels = [f" {_label(step)} " for step in row["ladder"]]
    width = max(_NARROWEST_ARROW, len(row["client"] + row["server"]), *(len(label) + 4 for label in labels))
    facts = (
        row["transport"] == "quic" and "QUIC",
        row["tls_version"] and f"TLS {row['tls_version']}",
        group_label(row["group_name"], row["group_id"]),
        row["status"],
    )
    yield ", ".join(filter(None, facts)) + (", Finished inferred" if row["fin_inferred"] else "")
    yield f"{'ms':>10}  {row['client']}{row['server']:>{width + 3 - len(row['client'])}}"
    for step, label in zip(row["ladder"], labels, strict=True):
        line = label.center(width, "-")
        arrow = f"{line}>" if step["from_client"] else f"<{line}"
        yield f"{(step['time_ns'] - row['t_ch_ns']) / 1e6:>10.3f}  |{arrow}|"
    if times := [
        f"{time} {row[f'{time}_ns'] / 1e6:.3f} ms" for time in TIMES if row[f"{time}_ns"] is not None
    ]:
        yield ", ".join(times)


def _label(step: Row) -> str:
    label = ", ".join(step["carries"])
    if step["payload_bytes"]:
        return f"{label or 'data'} ({step['payload_bytes']:,} B{', repeated' if step['repeats'] else ''})"
    return label or "ACK"
