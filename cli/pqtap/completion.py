"""What the shell offers for a value that is being typed. Typer keeps those that start with it."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal


def algorithms(kind: Literal["kem", "sig"]) -> Callable[[str], list[str]]:
    """Completes the last name of a list with commas."""

    def complete(incomplete: str) -> list[str]:
        from pqtap_model import catalogue

        typed = "".join(incomplete.rpartition(",")[:2])
        return [typed + algorithm.name for algorithm in catalogue.algorithms(kind)]

    return complete


def experiments() -> list[str]:
    """The built-in ones, and the files here. Where none fits, the shell goes on to paths."""
    from pqtap_testbed.planning.experiment import built_in

    return [*built_in(), *sorted(path.name for path in Path().glob("*.toml"))]
