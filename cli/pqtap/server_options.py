"""The options with which `analyze`, `explain` and `load` find a capture's servers and tell them apart."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pqtap.options import split
from pqtap_model.errors import UsageError, nearest

if TYPE_CHECKING:
    from pqtap_importing.grouping import ServerColumn
    from pqtap_wire.selection import Selection

ServerOption = Annotated[
    list[str] | None,
    typer.Option(
        "--server", metavar="ADDRESS", help="Only these servers, as in 192.0.2.1:443, 192.0.2.0/24 or :443."
    ),
]
ServerNameOption = Annotated[
    list[str] | None,
    typer.Option("--server-name", metavar="NAME", help="Only these names, as in '*.example.org'."),
]
ByOption = Annotated[
    list[str] | None,
    typer.Option(
        "--by",
        metavar="server,server-name",
        help="Keep servers, their names or both apart; by default they are pooled.",
    ),
]
DecodeAsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--decode-as", metavar="PORT=TUNNEL", help="A tunnel on another UDP port, as in 14789=vxlan."
    ),
]


def refuse_terminal(captures: Sequence[Path]) -> None:
    """Reading it would wait in silence."""
    if Path("-") in captures and sys.stdin.isatty():
        raise UsageError("Standard input is a terminal. Pipe a capture into it, or name a file.")


def selection(servers: list[str] | None, names: list[str] | None, decode_as: list[str] | None) -> "Selection":
    """What --server, --server-name and --decode-as say. An empty value is refused, not taken for all."""
    from pqtap_wire.selection import Selection

    servers, names = (split(values) or values or [] for values in (servers, names))
    return Selection.parse(servers, names, decode_as or [])


def grouping(words: list[str] | None) -> tuple["ServerColumn", ...]:
    """The columns that --by names."""
    columns: dict[str, ServerColumn] = {"server": "server", "server-name": "server_name"}
    wanted = {word.lower().replace("_", "-") for word in split(words)}
    if unknown := wanted - columns.keys():
        raise UsageError(
            f"Cannot keep connections apart by '{min(unknown)}'. {nearest(min(unknown), columns)}"
        )
    return tuple(column for word, column in columns.items() if word in wanted)
