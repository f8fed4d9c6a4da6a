"""`pqtap campaign`."""

import logging
import shlex
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from pqtap.options import DEFAULT_RESULTS, DbOption, ResultsOption
from pqtap_model.errors import PqtapError, UsageError
from pqtap_model.units import parse_age

if TYPE_CHECKING:
    from pqtap_campaign.choosing import Chosen
    from pqtap_campaign.store import Campaign

log = logging.getLogger(__name__)

command = typer.Typer(no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="CAMPAIGN", help="As `pqtap status` lists it.")]
Names = Annotated[
    list[str] | None, typer.Argument(metavar="[CAMPAIGN]...", help="Names, or patterns such as 'night-*'.")
]
OlderThan = Annotated[
    str | None,
    typer.Option(
        "--older-than", metavar="AGE", help="Only those that ended at least so long ago, as in 30d."
    ),
]
Series = Annotated[
    str | None, typer.Option("--series", metavar="NAME", help="Only the nights of this series.")
]


@command.callback()
def _group() -> None:
    """Stop, rename, gather, delete or prune campaigns.

    Example: pqtap campaign prune overnight
    """


@command.command()
def stop(name: Name, results: ResultsOption = DEFAULT_RESULTS) -> None:
    """Interrupt a campaign that runs or waits on this machine.

    No finished run is lost.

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
def gather(
    series: Annotated[str, typer.Argument(metavar="SERIES", help="A new one, or one that exists.")],
    names: Names = None,
    results: ResultsOption = DEFAULT_RESULTS,
    dsn: DbOption = None,
) -> None:
    """Make stored campaigns the nights of a series.

    Example: pqtap campaign gather nightly 'standards-*'
    """
    import pqtap_db
    from pqtap_campaign import upkeep
    from pqtap_testbed.planning.plan import check_name

    series = check_name(series.strip(), "series")
    if not (campaigns := _chosen(results, names).campaigns):
        raise UsageError(f"No campaign in {results} has such a name.", "`pqtap status` lists them.")
    for other in (each.plan for each in campaigns if each.plan.kind != "handshakes"):
        raise UsageError(
            f"'{other.name}' is from `pqtap {other.kind}`, and a series has handshakes.", "Leave it out."
        )
    for each in list(campaigns):
        if (own := each.plan.series) not in (None, series) and each.plan.name not in (names or []):
            log.warning("'%s' stays in the series '%s', unless you give its whole name.", each.plan.name, own)
            campaigns.remove(each)
    done = _each(campaigns, lambda campaign: upkeep.set_series(campaign, series))
    if dsn:
        with pqtap_db.connect(results, dsn) as db:
            pqtap_db.catch_up(db)
    log.info("Campaigns gathered: %d. See: pqtap history %s", done, shlex.quote(series))
    raise typer.Exit(int(done < len(campaigns)))


@command.command()
def delete(
    names: Names = None,
    older_than: OlderThan = None,
    series: Series = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
    results: ResultsOption = DEFAULT_RESULTS,
    dsn: DbOption = None,
) -> None:
    """Delete campaigns' folders with all their runs, after asking.

    Example: pqtap campaign delete 'night-*' --older-than 400d
    """
    from pqtap_campaign import upkeep
    from pqtap_model.confined import refuse_links

    campaigns, traces = _chosen(results, names, older_than, series)
    if not (campaigns or traces):
        log.info("No campaign is meant, so none is deleted.")
        return
    refuse_links(results, *(file.parent for file in traces))
    for campaign in campaigns:
        log.info(
            "This deletes %s, with %d runs.", campaign.folder, sum(1 for _ in campaign.runs.glob("[!.]*"))
        )
    for file in traces:
        log.info("This deletes %s, the trace of a night that could not start.", file)
    if campaigns:
        log.info(
            "The private database forgets them. %s shared database keeps them, and their name stays taken "
            "there; to take them out of its results, use: pqtap exclude --campaign %s --reason ...",
            "Your" if dsn else "A",
            "NAME" if campaigns[1:] else shlex.quote(campaigns[0].plan.name),
        )
    if not yes:
        typer.confirm("Delete them?" if [*campaigns, *traces][1:] else "Delete it?", abort=True, err=True)
    for file in traces:
        file.unlink(missing_ok=True)
    done = _each(campaigns, upkeep.delete)
    log.info("Deleted: %d.", done + len(traces))
    raise typer.Exit(int(done < len(campaigns)))


@command.command()
def prune(
    names: Names = None,
    older_than: OlderThan = None,
    series: Series = None,
    results: ResultsOption = DEFAULT_RESULTS,
) -> None:
    """Delete the captures of campaigns' valid runs.

    It does not ask. They keep their rows, but can no longer be explained or dissected again.

    Example: pqtap campaign prune --older-than 14d
    """
    from pqtap_campaign import upkeep

    campaigns, freed = _chosen(results, names, older_than, series).campaigns, list[tuple[int, int]]()
    done = _each(campaigns, lambda campaign: freed.append(upkeep.prune(campaign)))
    runs, size = map(sum, zip((0, 0), *freed, strict=True))
    log.info("Captures deleted: %d, with %.1f MB.", runs, size / 1e6)
    raise typer.Exit(int(done < len(campaigns)))


def _chosen(
    results: Path, names: list[str] | None, older_than: str | None = None, series: str | None = None
) -> "Chosen":
    from pqtap_campaign.choosing import choose

    return choose(results, names or [], None if older_than is None else parse_age(older_than), series)


def _each(campaigns: Sequence["Campaign"], act: Callable[["Campaign"], None]) -> int:
    """Returns for how many it worked. Among several, one that fails does not hold up the others."""
    done = 0
    for campaign in campaigns:
        try:
            act(campaign)
            done += 1
        except PqtapError as error:
            if len(campaigns) == 1:
                raise
            log.error("%s", error)
    return done
