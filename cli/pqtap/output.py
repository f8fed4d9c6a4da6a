"""Rows as a table, CSV or JSON."""

import json
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, TextIO

from pqtap.options import Format
from pqtap_model.spreadsheet import plain, spell, write_csv
from pqtap_model.text import one_line

if TYPE_CHECKING:
    from pqtap_eval.drawing.grid import Grid

Rows = Iterable[Sequence[object]]

_TABLE_DIGITS = 6


def print_rows(
    columns: Sequence[str], rows: Rows, format: Format = Format.TABLE, file: TextIO | None = None
) -> None:
    """Print rows as a table, as CSV, or as a JSON list of objects; by default on standard output."""
    _PRINTERS[format](columns, rows, file or sys.stdout)


def print_grid(grid: "Grid") -> None:
    """Print a table of results."""
    print_rows(grid.headings, grid.lines)


def print_dicts(rows: Sequence[Mapping[str, object]], format: Format) -> None:
    """The same for a query's rows, of which there must be one."""
    print_rows(list(rows[0]), [list(row.values()) for row in rows], format)


def _table_cell(value: object) -> str:
    if isinstance(value, float) and math.isfinite(value):
        return f"{value:.0f}" if abs(value) >= 10 ** (_TABLE_DIGITS - 1) else f"{value:.{_TABLE_DIGITS}g}"
    return one_line(spell(value))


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


def _print_json(columns: Sequence[str], rows: Rows, file: TextIO) -> None:
    file.write("[")
    for index, row in enumerate(rows):
        file.write(",\n " if index else "\n ")
        file.write(json.dumps(dict(zip(columns, map(plain, row), strict=True))))
    file.write("\n]\n")


_PRINTERS: dict[Format, Callable[[Sequence[str], Rows, TextIO], None]] = {
    Format.TABLE: _print_table,
    Format.CSV: write_csv,
    Format.JSON: _print_json,
}
