"""`pqtap report`."""

import logging
from pathlib import Path
from typing import Annotated

import typer

from pqtap.options import DEFAULT_RESULTS, DbOption, ResultsOption


def command(
    campaigns: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CAMPAIGN]...", help="Campaigns, or a series; by default those of --file, or else all."
        ),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "--out", metavar="DIR", help="Where to write; by default report/ in the results folder."
        ),
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option(
            "--file", metavar="FILE", help="A TOML file that chooses figures, filters, order and size."
        ),
    ] = None,
    results: ResultsOption = DEFAULT_RESULTS,
    db: DbOption = None,
) -> None:
    """Make every figure and table that the campaigns support.

    One page shows them all. Figures come as PDF, SVG and CSV, and tables as LaTeX and CSV. The page's path
    is printed.

    Example: pqtap report all-kem all-sig --out paper/pqtap
    """
    import pqtap_db
    from pqtap.console import progress
    from pqtap_eval.report.build import PAGE, write_report
    from pqtap_eval.report.settings import Settings
    from pqtap_eval.results.dataset import declared_names
    from pqtap_model.tomlfile import read_toml

    log = logging.getLogger(__name__)
    table = read_toml(file) if file else {}
    out = out or results / "report"
    with pqtap_db.connect_current(results, db) as database, progress() as show:
        with declared_names(database):
            settings = Settings.parse(table, str(file))
        sections = write_report(
            database, campaigns or [], out, settings, lambda done, total, what: show(done, total, what, None)
        )
    missing = [section for section in sections if not section.entries]
    print(out / PAGE)
    if settings.show and missing:
        for section in missing:
            preset = section.preset
            remedy = preset.supply and f" Try: {preset.supply}"
            log.error("Cannot draw %s, which needs %s.%s", section.name, preset.needs, remedy)
        raise typer.Exit(1)
    if missing:
        log.info(
            "The page lists %d more figures and tables, and the experiments that they need.", len(missing)
        )
