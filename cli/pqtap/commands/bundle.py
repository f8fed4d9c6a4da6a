"""`pqtap bundle`."""

from pathlib import Path
from typing import Annotated

import typer

from pqtap.options import DEFAULT_RESULTS, DbOption, ResultsOption


def command(
    *,
    campaigns: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CAMPAIGN]...",
            help="Campaigns, or series with all their nights; by default those of --file, or else all.",
        ),
    ] = None,
    out: Annotated[Path, typer.Option("--out", metavar="FOLDER", help="A new folder for the bundle.")],
    file: Annotated[
        Path | None,
        typer.Option(
            "--file",
            metavar="FILE",
            help="The report file, which chooses the figures; by default all are drawn.",
        ),
    ] = None,
    captures: Annotated[
        bool,
        typer.Option(
            "--captures", help="Include all captures, and not only those that a timeline is drawn from."
        ),
    ] = False,
    anonymous: Annotated[
        bool,
        typer.Option("--anonymous", help="Replace addresses, and the names of testbeds, hosts and users."),
    ] = False,
    hide: Annotated[
        list[str] | None,
        typer.Option(
            "--hide",
            metavar="WORD",
            help="With --anonymous, replace this word too, such as your algorithm's name. Repeatable.",
        ),
    ] = None,
    author: Annotated[
        list[str] | None,
        typer.Option("--author", metavar='"FAMILY, GIVEN"', help="An author to cite. Repeatable."),
    ] = None,
    license: Annotated[
        str | None, typer.Option("--license", metavar="SPDX", help="The data's licence, such as CC-BY-4.0.")
    ] = None,
    results: ResultsOption = DEFAULT_RESULTS,
    db: DbOption = None,
) -> None:
    """Pack campaigns and their figures for reviewers.

    The bundle has the runs, experiments, exclusions and figures, with checksums and a README. It holds no
    key, no database and no path of this machine. `pqtap verify` checks it.

    Example: pqtap bundle --file paper.toml --anonymous --out artifact
    """
    import pqtap_db
    from pqtap.artifact.citation import Credits
    from pqtap.artifact.making import Order, make

    order = Order(campaigns or [], file, Credits(author or [], license), captures, anonymous, hide or [])
    with pqtap_db.connect_current(results, db) as database:
        make(database, order, out)
    print(out / "README.md")
