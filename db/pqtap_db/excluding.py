"""Takes runs out of the results, and puts them back."""

from contextlib import AbstractContextManager
from datetime import UTC, datetime
from itertools import compress
from uuid import UUID

from pqtap_db import campaigns, queries
from pqtap_db.database import Database
from pqtap_db.sync import catch_up
from pqtap_model import exclusions
from pqtap_model.errors import UsageError, nearest
from pqtap_model.exclusions import CampaignId, Exclusion

_MATCHING = """
select run, testbed, imported_from is not null as imported,
    run in (select run from store.verdicts) as current
from store.runs join store.configurations using (configuration)
where run = coalesce(%(run)s, run)
    and campaign = coalesce(%(campaign)s, campaign) and testbed = coalesce(%(testbed)s, testbed)
    and started_at >= coalesce(%(since)s::timestamptz, '-infinity')
    and started_at < coalesce(%(until)s::timestamptz, 'infinity')
order by testbed, run
"""
_IDENTITY = """
select first_name, campaign_created_at, campaign <> name as has_namesake
from store.campaigns where campaign = %s order by own desc, campaign_created_at, identity limit 1
"""
_TESTBEDS = "select distinct testbed from runs order by 1"
_LISTED = """
select exclusion, created_at, reason, run, campaign, testbed, since, until, active, runs
from exclusions order by created_at
"""


def exclude(db: Database, exclusion: Exclusion) -> int:
    """Keep and apply an exclusion, and return how many runs it covers. One that covers none is a mistake."""
    if exclusion.campaign:
        exclusion = exclusion.model_copy(update={"campaign": campaigns.view_name(db, exclusion.campaign)})
    if (testbed := exclusion.testbed) and testbed not in (known := db.column(_TESTBEDS)):
        raise UsageError(f"There is no testbed '{testbed}'. {nearest(testbed, known) if known else ''}")
    runs = db.query(_MATCHING, exclusion.model_dump(mode="json"))
    if not runs:
        raise UsageError("No run began in that time. Times are local; the view `runs` has them in UTC.")
    meant: dict[str, object] = {}
    if (exclusion.since or exclusion.until) and len({run["testbed"] for run in runs}) == 1:
        # A bad night here says nothing about another testbed whose runs are loaded later.
        meant["testbed"] = runs[0]["testbed"]
    if exclusion.campaign and not exclusion.run:
        # Nor does a bad campaign about others of its name. Where no time tells them apart, its runs do.
        name, created_at, has_namesake = db.query(_IDENTITY, [exclusion.campaign])[0].values()
        by_run = [run["imported"] or (has_namesake and not created_at) for run in runs]
        testbeds = dict.fromkeys(run["testbed"] for run, named in zip(runs, by_run, strict=True) if not named)
        meant["campaign"] = name
        meant["campaigns"] = tuple(CampaignId(testbed=each, created_at=created_at) for each in testbeds)
        meant["only_runs"] = tuple(UUID(run["run"]) for run in compress(runs, by_run)) or None
    _keep(db, exclusion.model_copy(update=meant))
    return sum(run["current"] for run in runs)


def listed(db: Database) -> AbstractContextManager[queries.Result]:
    """The exclusions, oldest first."""
    return queries.execute(db, _LISTED)


def undo(db: Database, exclusion: str, reason: str | None) -> None:
    """Take an exclusion back. Its file stays."""
    if not db.query("select 1 from exclusions where exclusion = %s and active", [exclusion]):
        raise UsageError(f"There is no active exclusion '{exclusion}'. `pqtap exclude` lists them.")
    _keep(db, Exclusion(undoes=exclusion, reason=reason or "taken back"))


def find_run(db: Database, prefix: str) -> str:
    """The id of the run whose id begins so."""
    runs: list[str] = db.column(
        "select run from runs where starts_with(run::text, %s)", [prefix.strip().lower()]
    )
    if len(runs) != 1:
        raise UsageError(
            f"{len(runs)} runs have an id that begins with '{prefix}'. The view `runs` has the ids."
        )
    return runs[0]


def parse_time(text: str | None) -> datetime | None:
    """A date, or a date and a time; local unless it has an offset."""
    try:
        return None if text is None else datetime.fromisoformat(text.strip()).astimezone(UTC)
    except (ValueError, OverflowError):
        raise UsageError(f"'{text}' is not a time such as 2030-01-31 or 2030-01-31T22:00.") from None


def _keep(db: Database, exclusion: Exclusion) -> None:
    db.require_writable()
    exclusions.write(db.results, exclusion)
    catch_up(db)
