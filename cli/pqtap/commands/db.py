"""`pqtap db`."""

import logging
from pathlib import Path

import typer

from pqtap.options import DEFAULT_RESULTS, DbOption, ResultsOption
from pqtap_model.errors import PqtapError, UsageError

log = logging.getLogger(__name__)

_SHARED = "Create an empty database, and run `pqtap load --db` with it in each results folder."

command = typer.Typer(no_args_is_help=True)


@command.callback()
def _group() -> None:
    """Look after the results folder's database.

    pqtap's own commands start and stop it by themselves. `start` and `url` keep it running for others.

    Example: psql "$(pqtap db url)"
    """


@command.command()
def start(results: ResultsOption = DEFAULT_RESULTS) -> None:
    """Start the private server, until `pqtap db stop`.

    Example: pqtap db start
    """
    log.info("The database runs at %s", _start(results))


@command.command()
def stop(results: ResultsOption = DEFAULT_RESULTS) -> None:
    """Stop the private server.

    Example: pqtap db stop
    """
    from pqtap_db.server import Server

    log.info("The database %s.", "has stopped" if Server(results).stop() else "was not running")


@command.command()
def url(results: ResultsOption = DEFAULT_RESULTS, dsn: DbOption = None) -> None:
    """Print the database's URL. The private server then runs until `pqtap db stop`.

    Example: psql "$(pqtap db url)"
    """
    print(dsn or _start(results))


@command.command()
def check(results: ResultsOption = DEFAULT_RESULTS, dsn: DbOption = None) -> None:
    """Check the database and the run folders for damage.

    Example: pqtap db check
    """
    from pqtap_db import checking, connect_current

    with connect_current(results, dsn) as db:
        found = list(checking.differences(db))
    for _, text in found:
        log.warning("%s", text)
    if any(in_database for in_database, _ in found):
        raise PqtapError("The database is damaged.", _SHARED if dsn else "Run `pqtap db rebuild`.")
    if found or (db.private and db.unloaded):
        raise PqtapError("Some run folders are damaged.", "Restore them, or let `pqtap resume` replace them.")
    if db.unloaded:
        raise PqtapError("The database lacks some runs.", "Run `pqtap load` with the same --db.")
    log.info("The database agrees with the run folders.")


@command.command()
def rebuild(results: ResultsOption = DEFAULT_RESULTS, dsn: DbOption = None) -> None:
    """Make the private database anew from the run folders. Your own views and tables in it are lost.

    Example: pqtap db rebuild
    """
    from pqtap_db import catch_up, connect
    from pqtap_db.server import Server

    if dsn:
        raise UsageError("A shared database may hold runs of other results folders.", _SHARED)
    Server(results).erase()
    with connect(results) as db:
        loaded = catch_up(db)
    log.info("Runs: %d loaded, %d failed.", loaded.new, len(loaded.failed))
    raise typer.Exit(int(bool(loaded.failed)))


@command.command()
def trust(results: ResultsOption = DEFAULT_RESULTS) -> None:
    """Use a database that was copied or changed, as it is.

    A database can run any command as you. Trust only your own.

    Example: pqtap db trust --results /mnt/new-disk/results
    """
    from pqtap_db.home import vouch_for
    from pqtap_db.server import Server

    Server(results).stop()  # It may be the one that stood in.
    vouch_for(results.resolve())
    log.info("Commands now use %s.", results / "postgres")


def _start(results: Path) -> str:
    from pqtap_db import connect_current
    from pqtap_db.server import Server

    with connect_current(results), Server(results).running(stay=True) as address:
        return address
