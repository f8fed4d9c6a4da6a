"""`pqtap capacity`."""

import inspect
from typing import Annotated, Any

import typer

from pqtap.commands import run

_CHOICES = ("experiments", "kem", "sig", "stack", "client", "server")


def command(
    max_p99: Annotated[
        str | None,
        typer.Option(metavar="TIME", help="Keep the 99th percentile within this too, such as 20ms."),
    ] = None,
    **options: Any,
) -> None:
    """Search for the highest rate of handshakes that a server keeps up with.

    Each round is one search. Unless you name an experiment, algorithms or peers, it runs the experiment
    `capacity`. The view `capacity` keeps the results.

    Example: pqtap capacity --server nginx --sig rsa:2048,mldsa65 --max-p99 20ms
    """
    if not any(options[name] for name in _CHOICES):
        options["experiments"] = ["capacity"]
    settings = ["capacity=true", *([f"max_p99={max_p99}"] if max_p99 is not None else [])]
    options["assignments"] = [*(options["assignments"] or []), *settings]
    run.command(**options)


# It has the options of `run` besides its own.
_OWN, _RUN = inspect.signature(command), inspect.signature(run.command)
command.__signature__ = _RUN.replace(  # type: ignore[attr-defined]
    parameters=[
        *(each for each in _RUN.parameters.values() if each.name != "profile"),
        _OWN.parameters["max_p99"],
    ]
)
