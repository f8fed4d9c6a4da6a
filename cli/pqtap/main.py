"""The `pqtap` program: each module in `commands` is one command."""

import importlib
import io
import logging
import os
import pkgutil
import signal
import sys
from typing import Annotated

import typer

from pqtap import commands
from pqtap.console import show_messages
from pqtap_model.errors import PqtapError

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"pqtap {version('pqtap')}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["-h", "--help"]})
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Measure what post-quantum cryptography costs in TLS 1.3, as seen on the wire.

    Example: pqtap run quick
    """


for _module in pkgutil.iter_modules(commands.__path__):
    _command = importlib.import_module(f"{commands.__name__}.{_module.name}").command
    if isinstance(_command, typer.Typer):
        app.add_typer(_command, name=_module.name)
    else:
        app.command(_module.name)(_command)


def main() -> None:
    """Run a command, and turn its errors into a message and an exit status."""
    show_messages()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A Latin-1 locale cannot spell a table, nor every label.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    # Asked to end, clean up as after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app()
    except BrokenPipeError:  # as in `pqtap analyze ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (PqtapError, OSError) as error:
        logging.getLogger(__name__).error("%s", error)
        sys.exit(error.status if isinstance(error, PqtapError) else 1)
