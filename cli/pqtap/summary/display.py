"""How the user wants a campaign's results shown."""

from typing import NamedTuple

from pqtap.options import Format


class Display(NamedTuple):
    """`primitives` chooses the second table of `pqtap embedded`."""

    format: Format = Format.TABLE
    primitives: bool = False
    brief: bool = False
    """Only the medians."""
