"""The dissector's columns with their types, and its CSV as rows."""

import csv
from collections.abc import Callable, Iterable, Iterator
from itertools import takewhile
from typing import Any, get_args, get_type_hints

from pqtap_model.observation import WIRE_COLUMNS, Sighting


def _column_type(hint: object) -> type:
    """Of `int | None`, int; of a choice of words, str."""
    first = get_args(hint)[0]
    return first if isinstance(first, type) else str


_HINTS = get_type_hints(Sighting)
EXTENDED_COLUMNS = {name: _column_type(_HINTS[name]) for name in WIRE_COLUMNS}
COLUMNS = dict(takewhile(lambda column: column[0] != "client_random", EXTENDED_COLUMNS.items()))
COLUMNS["transport"] = str

Row = dict[str, Any]
"""Values have their column's type, or are None."""


def rows(lines: Iterable[str]) -> Iterator[Row]:
    """The typed rows of the CSV that `analyze` wrote."""
    reader = csv.reader(lines)
    names = next(reader, [])
    parsers: list[Callable[[str], object]] = [
        "true".__eq__ if EXTENDED_COLUMNS[name] is bool else EXTENDED_COLUMNS[name] for name in names
    ]
    for cells in reader:
        yield {
            name: parse(cell) if cell else None
            for name, parse, cell in zip(names, parsers, cells, strict=True)
        }
