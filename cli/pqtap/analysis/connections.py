"""A capture's connections as a table, as paragraphs, or one of them as a ladder."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from itertools import islice, starmap
from pathlib import Path

from pqtap.analysis.medians import SIZES, TIMES
from pqtap.options import Format
from pqtap.output import print_rows
from pqtap_importing.grouping import mode
from pqtap_model.capture_summary import CaptureSummary
from pqtap_model.observation import WIRE_COLUMNS, WireRecord
from pqtap_model.spreadsheet import spell
from pqtap_wire.records import Ladder, Step, dissect, ladder
from pqtap_wire.selection import Selection

# A table is laid out in memory, so a long one goes out in parts.
_TABLE_ROWS = 1000
_BRIEF = ("row", "client", "server", "tls", "group", "mode", "status", "total_ms", *SIZES, "over")
_STEP = ("time_ns", "from_client", "payload_bytes", "repeats")
_NARROWEST_ARROW = 40


def print_table(captures: Sequence[Path], selection: Selection) -> CaptureSummary:
    """A line for each connection, with as many columns as a terminal has room for."""
    with dissect(captures, selection=selection, known_tap=False) as (records, summary):
        lines = starmap(_brief, enumerate(records, 1))
        while part := list(islice(lines, _TABLE_ROWS)):
            print_rows(_BRIEF, part)
    return summary


def print_records(captures: Sequence[Path], selection: Selection) -> CaptureSummary:
    """A paragraph for each connection, with a line for every column."""
    width = max(map(len, WIRE_COLUMNS))
    with dissect(captures, selection=selection, known_tap=False) as (records, summary):
        for number, one in enumerate(records, 1):
            cells = {"row": number} | {name: getattr(one, name) for name in WIRE_COLUMNS}
            print(*(f"{name:{width}}  {spell(cell)}".rstrip() for name, cell in cells.items()), "", sep="\n")
    return summary


def print_ladder(
    captures: Sequence[Path], selection: Selection, number: int, format: Format | None
) -> CaptureSummary:
    """The packets of one connection: drawn, or as rows if a format is given."""
    one, summary = ladder(captures, selection, number)
    if format is None:
        print("\n".join(_draw(one)))
    else:
        rows = [(*(getattr(step, name) for name in _STEP), ", ".join(step.carries)) for step in one.ladder]
        print_rows([*_STEP, "carries"], rows, format)
    return summary


def _brief(number: int, one: WireRecord) -> list[object]:
    total = None if one.total_ns is None else Decimal(f"{one.total_ns / 1e6:.3f}")
    ends, sizes = (one.client, one.server), (one.client_bytes, one.server_bytes)
    return [number, *ends, one.tls_version, one.group, mode(one), one.status, total, *sizes, one.transport]


def _draw(one: Ladder) -> Iterator[str]:
    """Time runs down, in milliseconds from the ClientHello."""
    assert one.client and one.server and one.t_ch_ns is not None
    labels = [f" {_label(step)} " for step in one.ladder]
    width = max(_NARROWEST_ARROW, len(one.client + one.server), *(len(label) + 4 for label in labels))
    version = one.tls_version and f"TLS {one.tls_version}"
    facts = ("QUIC" * (one.transport == "quic"), version, one.group, one.status)
    yield ", ".join(filter(None, facts)) + (", Finished inferred" if one.fin_inferred else "")
    yield f"{'ms':>10}  {one.client}{one.server:>{width + 3 - len(one.client)}}"
    for step, label in zip(one.ladder, labels, strict=True):
        line = label.center(width, "-")
        arrow = f"{line}>" if step.from_client else f"<{line}"
        yield f"{(step.time_ns - one.t_ch_ns) / 1e6:>10.3f}  |{arrow}|"
    times = {time: getattr(one, f"{time}_ns") for time in TIMES}
    if known := [f"{time} {ns / 1e6:.3f} ms" for time, ns in times.items() if ns is not None]:
        yield ", ".join(known)


def _label(step: Step) -> str:
    label = ", ".join(step.carries)
    if step.payload_bytes:
        return f"{label or 'data'} ({step.payload_bytes:,} B{', repeated' if step.repeats else ''})"
    return label or "ACK"
