"""`pqtap history`."""

import logging
import sys
from contextlib import redirect_stdout
from enum import StrEnum
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pqtap.options import DEFAULT_RESULTS, DbOption, Format, ResultsOption
from pqtap_model.errors import UsageError, utf8

if TYPE_CHECKING:
    from pqtap.series import Morning

log = logging.getLogger(__name__)

HistoryFormat = StrEnum("HistoryFormat", ["table", "csv", "json", "prometheus"])


def command(
    series: Annotated[str, typer.Argument(metavar="SERIES", help="As it was given to --series.")],
    check: Annotated[
        bool,
        typer.Option("--check", help="End with status 1 if a regression stands, or the last night failed."),
    ] = False,
    max_age: Annotated[
        str | None,
        typer.Option(
            metavar="AGE", help="Do --check, and fail too if the last night began longer ago, as in 26h."
        ),
    ] = None,
    only: Annotated[
        str | None, typer.Option(metavar="FACTOR=VALUE,...", help="Only the configurations that have these.")
    ] = None,
    measure: Annotated[
        str | None,
        typer.Option(
            "--measure", metavar="MEASURE", help="Only this measure, such as total; by default all."
        ),
    ] = None,
    accept: Annotated[
        str | None,
        typer.Option(
            metavar="CAMPAIGN", help="Accept the regressions that began on this night. Needs --reason."
        ),
    ] = None,
    reason: Annotated[str | None, typer.Option(metavar="TEXT", help="Why they are accepted.")] = None,
    undo: Annotated[
        str | None, typer.Option(metavar="CAMPAIGN", help="Take back what --accept did for this night.")
    ] = None,
    format: Annotated[
        HistoryFormat, typer.Option("--format", case_sensitive=False, help="How to print it.")
    ] = HistoryFormat.table,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            dir_okay=False,
            help="Write to this file, all at once, in place of standard output.",
        ),
    ] = None,
    results: ResultsOption = DEFAULT_RESULTS,
    dsn: DbOption = None,
) -> None:
    """Show what changed in a series of nights.

    It says by how much, since which night, and what else changed then. Times are judged against the
    references that each night measures beside them.

    Example: pqtap history nightly --check --max-age 26h
    """
    from dataclasses import replace

    import pqtap_db
    from pqtap.series import Morning
    from pqtap_eval.results.dataset import declared_names
    from pqtap_eval.statistics.matching import parse_side
    from pqtap_model import acceptances
    from pqtap_model.durable import write_atomically
    from pqtap_model.factors import key_name
    from pqtap_model.units import parse_age

    if bool(accept) != bool(reason and reason.strip()) or (accept and undo):
        raise UsageError("Give --accept and --reason together, or --undo alone.")
    age = None if max_age is None else parse_age(max_age)

    def read() -> Morning:
        with declared_names(db):
            where = {name: [value] for name, value in parse_side(only).items()} if only else {}
        if "campaign" in where:
            raise UsageError(f"--only takes factors, as in kem=X25519,sig=mldsa44; '{only}' names none.")
        found = Morning.of(db, series, age)
        narrowed = found.history.narrowed(where, measure and key_name(measure))
        if found.history.stretches and not narrowed.stretches:
            raise UsageError(f"No configuration of the series has {only}.")
        return replace(found, history=narrowed)

    with pqtap_db.connect_current(results, dsn, quick=True) as db:
        if night := accept or undo:
            db.require_writable()
            acceptances.write(db.results, read().history.acceptance(night, reason and utf8(reason.strip())))
            pqtap_db.catch_up(db, quick=True)
        morning = read()
    with redirect_stdout(text := StringIO()):
        _print(morning, format)
    if out:
        write_atomically(out, text.getvalue())
    else:
        sys.stdout.write(text.getvalue())
    is_checked = check or age is not None
    if is_checked and morning.history.series.nights and not morning.last_night:
        log.warning("%s has no night of it that is over, so a failed or killed one would not show.", results)
    for alarm in morning.alarms if is_checked else filter(None, [morning.trouble]):
        log.log(logging.ERROR if is_checked else logging.WARNING, "%s", alarm)
    raise typer.Exit(int(is_checked and bool(morning.alarms)))


def _print(morning: "Morning", format: HistoryFormat) -> None:
    from pqtap import metrics, series
    from pqtap.output import print_rows
    from pqtap_eval.history import COLUMNS

    if format is HistoryFormat.table:
        series.print_history(morning.history)
    elif format is HistoryFormat.prometheus:
        print(metrics.text(morning), end="")
    else:
        print_rows(COLUMNS, [list(row.values()) for row in morning.history.records()], Format(format))
        log.info("%s", "\n".join(morning.history.notes()))
