"""`pqtap experiments`."""

from typing import Annotated

import typer

from pqtap import options


def command(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[EXPERIMENT]", help="Print this one's file, to start your own from."),
    ] = None,
    format: options.FormatOption = options.Format.TABLE,
) -> None:
    """List the built-in experiments.

    Example: pqtap experiments quick > mine.toml
    """
    from pqtap.output import print_rows
    from pqtap_model.errors import UsageError, nearest
    from pqtap_model.tomlfile import read_toml
    from pqtap_testbed.planning.experiment import built_in

    files = built_in()
    if name is None:
        rows = [(key, read_toml(file)["description"]) for key, file in files.items()]
        print_rows(("experiment", "description"), rows, format)
    elif name.lower() in files:
        print(files[name.lower()].read_text(encoding="utf-8"), end="")
    else:
        raise UsageError(f"There is no built-in experiment '{name}'. {nearest(name, files)}")
