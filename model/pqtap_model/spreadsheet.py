"""Rows as CSV for people and their programs. Text in it never runs as a formula."""

import csv
import json
import math
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TextIO

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def write_csv(columns: Sequence[str], rows: Iterable[Sequence[object]], file: TextIO) -> None:
    """A header, and the rows at full precision."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(map(_cell, columns))
    writer.writerows(map(_cell, row) for row in rows)


def plain(value: object) -> object:
    """A value that JSON can hold. It has no number for the Infinity of a timeout."""
    if isinstance(value, float) and not math.isfinite(value):
        return json.dumps(value)
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if value is None or isinstance(value, str | int | float | dict):
        return value
    if isinstance(value, memoryview):
        return "\\x" + value.hex()
    return value.isoformat() if isinstance(value, datetime) else str(value)


def spell(value: object) -> str:
    """A value as text: `true` and `false`, JSON for collections, and nothing for None."""
    if isinstance(value := plain(value), bool | list | dict):
        return json.dumps(value, ensure_ascii=False)
    return "" if value is None else str(value)


def _cell(value: object) -> str:
    # A spreadsheet reads what follows an apostrophe as text.
    return "'" + value if isinstance(value, str) and _FORMULA.match(value) else spell(value)
