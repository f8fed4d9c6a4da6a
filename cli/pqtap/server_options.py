"""The options with which `analyze` and `load` tell a capture's servers apart."""

from typing import TYPE_CHECKING, Annotated

import typer

from pqtap.options import split
from pqtap_model.errors import UsageError, nearest

if TYPE_CHECKING:
    from pqtap_wire.servers import By, Selection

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
    typer.Option("--by", metavar="server,server-name", help="Keep servers, their names or both apart."),
]


def selection(servers: list[str] | None, names: list[str] | None) -> "Selection":
    """What --server and --server-name choose. An empty value is refused, not taken for all."""
    from pqtap_wire.servers import Selection

    return Selection.parse(*(split(values) or values or [] for values in (servers, names)))


def grouping(words: list[str] | None) -> tuple["By", ...]:
    """The columns that --by names."""
    columns: dict[str, By] = {"server": "server", "server-name": "server_name"}
    wanted = {word.lower().replace("_", "-") for word in split(words)}
    if unknown := wanted - columns.keys():
        raise UsageError(
            f"Cannot keep connections apart by '{min(unknown)}'. {nearest(min(unknown), columns)}"
        )
    return tuple(column for word, column in columns.items() if word in wanted)
