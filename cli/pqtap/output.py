"""Rows as a table, CSV or JSON."""

import csv
import json
import math
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from typing import TextIO

from pqtap.options import Format
from pqtap_model.spreadsheet import as_text

Rows = Iterable[Sequence[object]]

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")
_TABLE_DIGITS = 6


def print_rows(
    columns: Sequence[str], rows: Rows, format: Format = Format.TABLE, file: TextIO | None = None
) -> None:
    """Print rows as a table, as CSV, or as a JSON list of objects; by default on standard output."""
    _PRINTERS[format](columns, rows, file or sys.stdout)


def _plain(value: object) -> object:
    """A value that JSON can hold. It has no number for the Infinity of a timeout."""
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, str | int | float | dict):
        return value
    if isinstance(value, memoryview):
        return "\\x" + value.hex()
    return value.isoformat() if isinstance(value, datetime) else str(value)


def _text(value: object) -> str:
    if isinstance(plain := _plain(value), bool | list | dict):
        return json.dumps(plain, ensure_ascii=False)
    return "" if plain is None else str(plain)


def _table_cell(value: object) -> str:
    if isinstance(value, float) and math.isfinite(value):
        return f"{value:.0f}" if abs(value) >= 10 ** (_TABLE_DIGITS - 1) else f"{value:.{_TABLE_DIGITS}g}"
    return _CONTROL.sub(lambda match: repr(match[0])[1:-1], _text(value))


def _print_table(columns: Sequence[str], rows: Rows, file: TextIO) -> None:
    """As wide as it needs to be: a number that is cut off to fit would be a wrong number."""
    from rich.cells import cell_len

    padded = []
    for name, *values in zip(columns, *rows, strict=True):
        cells = [_table_cell(value) for value in (name, *values)]
        width = max(map(cell_len, cells))
        justify = str.ljust if any(isinstance(value, str | list | dict) for value in values) else str.rjust
        padded.append([justify(cell, width + len(cell) - cell_len(cell)) for cell in cells])
    lines = ["  ".join(cells) for cells in zip(*padded, strict=True)]
    for line in [*lines[:1], *("─" * cell_len(header) for header in lines[:1]), *lines[1:]]:
        print(line.rstrip(), file=file)


def _csv_cell(value: object) -> str:
    return as_text(value) if isinstance(value, str) else _text(value)


def _print_csv(columns: Sequence[str], rows: Rows, file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_csv_cell, columns))
    writer.writerows(map(_csv_cell, row) for row in rows)


def _print_json(columns: Sequence[str], rows: Rows, file: TextIO) -> None:
    file.write("[")
    for index, row in enumerate(rows):
        file.write(",\n " if index else "\n ")
        file.write(json.dumps(dict(zip(columns, map(_plain, row), strict=True))))
    file.write("\n]\n")


_PRINTERS: dict[Format, Callable[[Sequence[str], Rows, TextIO], None]] = {
    Format.TABLE: _print_table,
    Format.CSV: _print_csv,
    Format.JSON: _print_json,
}
