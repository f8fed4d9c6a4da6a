"""Rows as CSV, and a table's cells for the LaTeX and HTML templates."""

import csv
import io
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from pqtap_eval.data import KEY, Row
from pqtap_eval.exhibit import Bar, Column, Table
from pqtap_eval.wording import MISSING
from pqtap_model.runfolder import csv_cell
from pqtap_model.spreadsheet import as_text

_ORIGIN = ("configuration", "stamps", "emulator", "scope", "user_only", "broken")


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
    names, origin = ([name for name in part if any(name in row for row in rows)] for part in (KEY, _ORIGIN))
    return plain_csv(rows, list(dict.fromkeys([*names, *fields, *origin])))


def plain_csv(rows: Sequence[Row], fields: Sequence[str]) -> str:
    """Exactly these fields, at full precision."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_cell, fields))
    writer.writerows([_cell(row.get(name)) for name in fields] for row in rows)
    return text.getvalue()


def _cell(value: object) -> object:
    if isinstance(value, str):
        return as_text(value)
    if isinstance(value, float) and math.isinf(value):
        return "Infinity" if value > 0 else "-Infinity"
    return csv_cell(value)
