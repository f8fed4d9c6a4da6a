"""`pqtap campaign`."""

import logging
import shlex
from typing import Annotated

import typer

from pqtap.options import DEFAULT_RESULTS, DbOption, ResultsOption

log = logging.getLogger(__name__)

command = typer.Typer(no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="CAMPAIGN", help="As `pqtap status` lists it.")]


@command.callback()
def _group() -> None:
    """Stop a campaign, rename or delete it, or free its captures.

    Example: pqtap campaign prune overnight
    """


@command.command()
def stop(name: Name, results: ResultsOption = DEFAULT_RESULTS) -> None:
    """Interrupt a campaign that runs or waits on this machine. No finished run is lost.

    Example: pqtap campaign stop overnight
    """
    from pqtap_campaign import upkeep
    from pqtap_campaign.store import Campaign

    if upkeep.stop(Campaign.open(results, name)):
        log.info("It has stopped. Go on with: pqtap resume %s", shlex.quote(name))
    else:
        log.info("It was not running.")


@command.command()
def rename(
    old: Annotated[str, typer.Argument(metavar="OLD", help="As `pqtap status` or the views have it.")],
    new: Annotated[str, typer.Argument(metavar="NEW", help="A name that is free.")],
    results: ResultsOption = DEFAULT_RESULTS,
    dsn: DbOption = None,
) -> None:
    """Give a campaign or an import another name. Its runs, exclusions and plan stay as they are.

    Example: pqtap campaign rename night night-before-upgrade
    """
    import pqtap_db
    from pqtap import renaming

    with pqtap_db.connect_current(results, dsn) as db:
        renaming.rename(db, old, new)


@command.command()
def delete(
    name: Name,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    results: ResultsOption = DEFAULT_RESULTS,
    dsn: DbOption = None,
) -> None:
    """Delete a campaign's folder with all its runs, after asking.

    Example: pqtap campaign delete overnight
    """
    from pqtap_campaign import upkeep
    from pqtap_campaign.store import Campaign

    campaign = Campaign.open(results, name)
    log.info(
        "This deletes %s, with %d runs. The private database forgets them. %s shared database keeps them, "
        "and their name stays taken there; to take them out of its results, use: "
        "pqtap exclude --campaign %s --reason ...",
        campaign.folder,
        sum(1 for _ in campaign.runs.glob("[!.]*")),
        "Your" if dsn else "A",
        shlex.quote(name),
    )
    if not yes:
        typer.confirm("Delete it?", abort=True, err=True)
    upkeep.delete(campaign)
    log.info("Deleted.")


@command.command()
def prune(name: Name, results: ResultsOption = DEFAULT_RESULTS) -> None:
    """Delete the captures of a campaign's valid runs. They keep their rows, but cannot be dissected again.

    Example: pqtap campaign prune overnight
    """
    from pqtap_campaign import upkeep
    from pqtap_campaign.store import Campaign

    runs, freed = upkeep.prune(Campaign.open(results, name))
    log.info("Captures deleted: %d, with %.1f MB.", runs, freed / 1e6)
