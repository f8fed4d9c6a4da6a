"""`pqtap exclude`."""

import logging
from typing import Annotated

import typer

from pqtap.options import DEFAULT_RESULTS, DbOption, Format, FormatOption, ResultsOption
from pqtap.output import print_rows
from pqtap_model.errors import UsageError, utf8

log = logging.getLogger(__name__)


def command(
    run: Annotated[
        str | None, typer.Option(metavar="ID", help="One run: its id, or how that begins.")
    ] = None,
    campaign: Annotated[str | None, typer.Option(metavar="NAME", help="The runs of a campaign.")] = None,
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="Runs that began then or later (local time).")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="TIME", help="Runs that began before then.")] = None,
    measured_on: Annotated[str | None, typer.Option(metavar="TESTBED", help="The runs of a testbed.")] = None,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Why they are excluded. Reports show it.")
    ] = None,
    undo: Annotated[
        str | None, typer.Option(metavar="EXCLUSION", help="Take back the exclusion with this id.")
    ] = None,
    format: FormatOption = Format.TABLE,
    results: ResultsOption = DEFAULT_RESULTS,
    dsn: DbOption = None,
) -> None:
    """Take runs out of the results, or put them back.

    Nothing is deleted. A run is excluded if it meets all of the conditions. Without options, it lists the
    exclusions.

    Example: pqtap exclude --since 2030-01-31T22:00 --until 2030-02-01T07:00 --reason "a backup ran"
    """
    from pqtap_db import catch_up, connect, connect_current, excluding
    from pqtap_model.exclusions import Exclusion

    narrowed = any((campaign, since, until, measured_on))
    if bool(run) + narrowed + bool(undo) > 1:
        raise UsageError("--run and --undo each stand alone, with no other condition.")
    if not undo and bool(run or narrowed) != bool(reason and reason.strip()):
        raise UsageError("Give both: what to exclude (--run, --campaign, --since, --until), and a --reason.")
    times = {"since": excluding.parse_time(since), "until": excluding.parse_time(until)}
    if not (undo or reason):
        with connect_current(results, dsn) as db, excluding.listed(db) as listed:
            print_rows(listed.columns, listed.rows, format)
        return
    with connect(results, dsn) as db:
        catch_up(db)  # What it covers is decided among all of this folder's runs.
        if undo:
            excluding.undo(db, undo, reason and utf8(reason))
            log.info("The exclusion %s no longer holds.", undo)
        elif reason:
            chosen = {
                "run": run and excluding.find_run(db, run),
                "campaign": campaign,
                "testbed": measured_on,
            }
            given = {name: value for name, value in (chosen | times).items() if value}
            exclusion = Exclusion.model_validate({"reason": utf8(reason), **given})
            count = excluding.exclude(db, exclusion)
            log.info(
                "Runs excluded: %d. To take it back: pqtap exclude --undo %s", count, exclusion.exclusion
            )
