"""`pqtap verify`."""

from pathlib import Path
from typing import Annotated

import typer

from pqtap.campaign_options import ShareCores, Trust
from pqtap.options import Format, FormatOption, TestbedOption
from pqtap_model.errors import UsageError


def command(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER", help="What `pqtap bundle` wrote.")],
    rerun: Annotated[
        bool, typer.Option("--rerun", help="Measure again, and set each claim beside the new result.")
    ] = False,
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="DIR", help="The new runs' results folder; by default FOLDER-rerun."),
    ] = None,
    rounds: Annotated[
        str | None,
        typer.Option(metavar="N", help="Rounds to measure; by default the plans'. Intervals need 6."),
    ] = None,
    testbed: TestbedOption = None,
    share_cores: ShareCores = False,
    trust: Trust = False,
    format: FormatOption = Format.TABLE,
) -> None:
    """Check a bundle's sums, and that its data gives its figures.

    Nothing is written into it. With --rerun, bytes and round trips must agree. Times and costs are compared
    by their intervals, and never fail. A program that a plan names is shown first, and runs only if you
    agree.

    Example: pqtap verify artifact --rerun
    """
    from pqtap.artifact.rerunning import Options
    from pqtap.artifact.verifying import verify

    if not rerun and any((out, rounds, testbed, share_cores, trust)):
        raise UsageError("These options are for measuring again.", "Add --rerun.")
    options = Options(out, testbed, rounds, share_cores, trust) if rerun else None
    raise typer.Exit(int(not verify(folder, format, options)))
