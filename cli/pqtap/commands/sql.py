"""`pqtap sql`."""

import logging
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pqtap.options import DEFAULT_RESULTS, DbOption, Format, FormatOption, ResultsOption
from pqtap.output import print_rows
from pqtap_model.errors import UsageError

if TYPE_CHECKING:
    from pqtap_db.queries import Result

_SUFFIXES = (".csv", ".json", ".parquet")


def command(
    query: Annotated[
        str | None,
        typer.Argument(metavar="[QUERY]", help="SQL, a worked query's name, or - for standard input."),
    ] = None,
    list_queries: Annotated[bool, typer.Option("--list", help="List the worked queries.")] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the rows to a .csv, .json or .parquet file.")
    ] = None,
    format: FormatOption = Format.TABLE,
    results: ResultsOption = DEFAULT_RESULTS,
    dsn: DbOption = None,
) -> None:
    """Query the results; without a query, open psql.

    Example: pqtap sql "select kem, sig, total_ms from latency order by total_ms"
    """
    from pqtap_db import connect_current, queries, spelling

    if list_queries:
        answers = [
            (name, sql.partition("\n")[0].removeprefix("-- ")) for name, sql in queries.named().items()
        ]
        print_rows(["query", "answers"], answers, format)
        return
    if out and (query is None or out.suffix.lower() not in _SUFFIXES or not out.parent.is_dir()):
        raise UsageError(f"--out takes a query, and a file in an existing folder: {', '.join(_SUFFIXES)}.")
    sql = None if query is None else queries.resolve(sys.stdin.read() if query == "-" else query)
    with connect_current(results, dsn) as db:
        if sql is None:
            raise typer.Exit(_psql(db.dsn))
        queries.cancel_on_interrupt()
        with queries.execute(db, sql) as result:
            if out:
                _export(result, out)
            elif result.columns:
                print_rows(result.columns, result.rows, format)
        for hint in spelling.hints(db, sql):
            logging.getLogger(__name__).warning("%s", hint)


def _psql(dsn: str) -> int:
    from psycopg2.extensions import make_dsn, parse_dsn

    from pqtap_db.server import program

    settings = parse_dsn(dsn)
    # On a command line, every user of this machine could read it.
    secret = {"PGPASSWORD": settings.pop("password")} if "password" in settings else {}
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for psql's query.
    command = [str(program("psql")), "--dbname", make_dsn(**settings)]
    return subprocess.run(command, env={**os.environ, **secret}, check=False).returncode


def _export(result: "Result", out: Path) -> None:
    """A query that fails half-way leaves an older file as it was."""
    partial = out.with_name(f".{out.name}.{os.urandom(6).hex()}")
    try:
        if out.suffix.lower() == ".parquet":
            from pqtap_db.parquet import write_parquet

            write_parquet(result, partial)
        else:
            with partial.open("w", encoding="utf-8", newline="") as file:
                print_rows(result.columns, result.rows, Format(out.suffix.lower()[1:]), file)
        partial.replace(out)
    finally:
        partial.unlink(missing_ok=True)
