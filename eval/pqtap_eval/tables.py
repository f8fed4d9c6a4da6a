"""Rows as CSV, and a table's cells for the LaTeX and HTML templates."""

import io
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from pqtap_eval.data import KEY, LAST, Row
from pqtap_eval.exhibit import Bar, Column, Table
from pqtap_eval.wording import MISSING
from pqtap_model.spreadsheet import write_csv

_ORIGIN = ("configuration", "stamps", "emulator", "scope", "user_only", "broken")
_APPENDED = ("group_name", "classical_fallback", "variant", "pool", *LAST)


@dataclass(frozen=True)
class Grid:
    """A table as it is printed."""

    columns: list[Column]
    groups: list[tuple[str, int]]
    """The upper headings, each with the number of columns under it."""
    lines: list[list[str | Bar]]
    legend: Sequence[str]


def grid(table: Table) -> Grid:
    """A table's cells, without the columns in which nothing was measured."""
    rows = table.part.rows
    columns = [column for column in table.columns if any(column.cell(row) != MISSING for row in rows)]
    groups = [
        (name, len(list(under))) for name, under in itertools.groupby(column.group for column in columns)
    ]
    return Grid(columns, groups, [[column.cell(row) for column in columns] for row in rows], table.legend)


def data_csv(rows: Sequence[Row], fields: Sequence[str]) -> str:
    """The fields, after what names each row and before where it comes from."""
    first = [name for name in KEY if name not in LAST]
    names, origin = (
        [name for name in part if any(name in row for row in rows)] for part in (first, _ORIGIN + _APPENDED)
    )
    return plain_csv(rows, list(dict.fromkeys([*names, *fields, *origin])))


def plain_csv(rows: Sequence[Row], fields: Sequence[str]) -> str:
    """Exactly these fields, at full precision."""
    text = io.StringIO()
    write_csv(fields, ([row.get(name) for name in fields] for row in rows), text)
    return text.getvalue()
