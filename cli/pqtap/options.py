"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import typer

from pqtap import completion

DEFAULT_RESULTS = Path("results")


class Format(StrEnum):
    """How rows are printed."""

    TABLE = "table"
    CSV = "csv"
    JSON = "json"


FormatOption = Annotated[Format, typer.Option("--format", case_sensitive=False, help="How to print rows.")]
ResultsOption = Annotated[
    Path, typer.Option("--results", envvar="PQTAP_RESULTS", metavar="DIR", help="The results folder.")
]
DbOption = Annotated[
    str | None,
    typer.Option(
        "--db",
        envvar="PQTAP_DB",
        metavar="DSN",
        help="A PostgreSQL database, in place of the private one in the results folder.",
    ),
]
TestbedOption = Annotated[
    Path | None,
    typer.Option("--testbed", metavar="FILE", help="A lab's testbed file; by default this machine is used."),
]
NameOption = Annotated[
    str | None,
    typer.Option(
        "--name", metavar="CAMPAIGN", help="The campaign's name; by default one with the date and time."
    ),
]
ProviderOption = Annotated[
    Path | None,
    typer.Option(
        "--provider", metavar="FILE.so", help="Load your own OpenSSL 3 provider, with its algorithms."
    ),
]


def algorithms(kind: Literal["kem", "sig"], default: str) -> Any:
    """The option --kem or --sig."""
    noun = "Key agreements" if kind == "kem" else "Signature algorithms"
    text = f"{noun} (see `pqtap algorithms`); by default {default}."
    return typer.Option(f"--{kind}", metavar="A,B", help=text, autocompletion=completion.algorithms(kind))


class Output(NamedTuple):
    """Where a campaign's results go, and how they are printed."""

    format: FormatOption = Format.TABLE
    results: ResultsOption = DEFAULT_RESULTS
    db: DbOption = None


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a parameter that is a NamedTuple as an option of its own."""
    own = inspect.signature(command).parameters.values()
    groups = {each.name: each.annotation for each in own if hasattr(each.annotation, "_fields")}

    @functools.wraps(command)
    def flat(**given: Any) -> None:
        filled = {name: group(*map(given.pop, group._fields)) for name, group in groups.items()}
        command(**filled, **given)

    flat.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            option.replace(kind=option.KEYWORD_ONLY)
            for each in own
            for option in (
                inspect.signature(each.annotation).parameters.values() if each.name in groups else [each]
            )
        ]
    )
    return flat


def split(values: list[str] | None) -> list[str]:
    """The items of an option that is repeated, comma-separated or both."""
    return [item.strip() for value in values or [] for item in value.split(",") if item.strip()]
