"""A campaign's runs, where they lie and what counts of them, for copying it."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple
from uuid import UUID

from pqtap_db.database import Database
from pqtap_db.nights import all_acceptances, all_nights
from pqtap_model.acceptances import Acceptance
from pqtap_model.exclusions import Exclusion

_RUNS = """
select r.run, configuration, r.pool, coalesce(judged.valid, false),
    array(select distinct folder collate "C" from store.folders f where f.run_key = r.run_key order by 1)
from (select run_key, run, pool, configuration, started_at from store.runs) as r
join store.configurations using (configuration)
left join (select run, valid from store.verdicts) as judged using (run)
where campaign = %s order by r.started_at, r.run
"""
_IDENTITY = "select min(name) as name, min(campaign_created_at) from store.campaigns where campaign = %s"
_EXCLUSIONS = """
select
    exclusion, e.created_at, e.reason, array_agg(x.run::text order by x.run) as only_runs,
    coalesce(since, min(r.started_at)) as since, until  -- An exclusion must have a condition.
from store.excluded x join store.exclusions e using (exclusion) join store.runs r on r.run = x.run
where x.run = any (%s::uuid[]) group by exclusion, e.created_at, e.reason, since, until order by exclusion
"""
_SUBJECTS = """
select testbed, label, factors from store.night_configurations join store.nights using (campaign)
where series = %s and started_at = %s
"""


class Stored(NamedTuple):
    """A run, be it invalid, excluded or superseded."""

    run: str
    configuration: str
    pool: str
    counts: bool
    folders: list[str]
    """Within the results folders that it was loaded from."""


def runs(db: Database, campaign: str) -> list[Stored]:
    """Oldest first."""
    with db.cursor() as cursor:
        cursor.execute(_RUNS, [campaign])
        return list(map(Stored._make, cursor))


def identity(db: Database, campaign: str) -> tuple[str, datetime | None]:
    """Its name, without a namesake's suffix, and when it was created."""
    name, created_at = db.query(_IDENTITY, [campaign])[0].values()
    return name, created_at


def exclusions(db: Database, of: Sequence[UUID]) -> list[Exclusion]:
    """Those in force, each with just the runs that it covers, so that it depends on no name."""
    return [Exclusion(**row) for row in db.query(_EXCLUSIONS, [[str(run) for run in of]])]


def nights(db: Database) -> dict[str, list[str]]:
    """Each series' campaigns, the oldest first. Those that are wholly excluded too."""
    found: dict[str, list[str]] = {}
    for night in all_nights(db):
        found.setdefault(night.series, []).append(night.campaign)
    return found


def acceptances(db: Database, campaigns: Sequence[str]) -> list[Acceptance]:
    """Of the changes that began with these."""
    began = {(night.series, night.started_at) for night in all_nights(db) if night.campaign in campaigns}
    return [each for each in all_acceptances(db) if (each.series, each.night) in began]


def subjects(db: Database, of: Acceptance) -> list[dict[str, Any]]:
    """The `testbed`, `label` and `factors` of each configuration of its night."""
    return list(map(dict, db.query(_SUBJECTS, [of.series, of.night])))
