"""Keeps text in a CSV file from running as a formula."""

import re

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


def as_text(cell: str) -> str:
    """A spreadsheet reads what follows an apostrophe as text."""
    return "'" + cell if _FORMULA.match(cell) else cell
