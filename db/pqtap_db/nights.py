"""Keeps a few numbers for each night of a series, so that a year's history reads no run."""

import json
from collections.abc import Iterable
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

from psycopg2.extras import Json, execute_values

from pqtap_db import night_values
from pqtap_db.database import Database
from pqtap_model import acceptances
from pqtap_model.hashing import digest
from pqtap_model.identity import Home
from pqtap_model.lines import Subject, continuations

_MEMBERS = """
select campaign, min(series) as series from store.series join store.campaigns using (identity) group by 1
"""
_NIGHTS = f"""
select campaign, series, min(started_at) as started_at,
    md5(string_agg(run::text || (excluded_for is null), '' order by run)) as digest
from ({_MEMBERS}) as members
join store.configurations using (campaign) join store.verdicts using (configuration)
where kind = 'handshakes' group by campaign, series
"""
_UNLIKE = f"select 1 from ({_MEMBERS} except select campaign, series from store.nights) as unlike limit 1"
_JOIN = """
insert into store.series values %s
on conflict (identity) do update set series = excluded.series
"""
_STORED = """
select campaign, started_at, series, campaign in (select campaign from store.night_configurations) as counts
from store.nights order by started_at, campaign collate "C"
"""
_IN_ORDER = """
select night_key, campaign, testbed, label, factors, line
from store.nights join store.night_configurations using (campaign)
where series = %s order by started_at, campaign collate "C", position
"""
_LINK = """
update store.night_configurations c set line = new.line
from (values %s) as new (night_key, line) where c.night_key = new.night_key
"""


class Night(NamedTuple):
    """A campaign of a series."""

    campaign: str
    started_at: datetime
    series: str
    counts: bool
    """False if all its runs are excluded."""


def all_nights(db: Database) -> list[Night]:
    """Of all series, the oldest first."""
    return [Night(**row) for row in db.query(_STORED)]


def all_acceptances(db: Database) -> list[acceptances.Acceptance]:
    """Of all series, the oldest first."""
    stored = map(acceptances.Acceptance.model_validate, db.column("select content from store.acceptances"))
    return sorted(stored, key=lambda each: (each.created_at, each.acceptance))


def subject_hash(testbed: str, label: str, factors: object) -> str:
    """Names a configuration apart from its campaign."""
    return digest(testbed, label, json.dumps(factors, sort_keys=True))


def follow_folder(db: Database, homes: Iterable[Home]) -> bool:
    """Take over which series the plans name, and what was accepted. True if the nights need a `refresh`."""
    known = {row["identity"]: row["series"] for row in db.query("table store.series")}
    planned = {home.planned.key: home.series for home in homes if home.planned and home.series}
    stored = set(db.column("select acceptance from store.acceptances"))
    kept = {each.acceptance: each for each in acceptances.read_all(db.results)}
    new = [(key, each.series, each.model_dump_json()) for key, each in kept.items() if key not in stored]
    with db.cursor() as cursor:
        execute_values(cursor, _JOIN, planned.items() - known.items())
        execute_values(cursor, "insert into store.acceptances values %s on conflict do nothing", new)
        if db.private and (gone := stored - kept.keys()):
            cursor.execute("delete from store.acceptances where acceptance = any (%s)", [list(gone)])
    return bool(db.query(_UNLIKE))


def refresh(db: Database) -> None:
    """Sum up the nights whose runs have changed. Needs a transaction, and other loaders kept out."""
    wanted, stored = (
        {tuple(row.values()) for row in db.query(sql)} for sql in (_NIGHTS, "table store.nights")
    )
    db.query("delete from store.nights where campaign = any (%s)", [[night[0] for night in stored - wanted]])
    for night in sorted(wanted - stored):
        db.query("insert into store.nights values %s", [night])
        for position, summary in enumerate(night_values.of_campaign(db, night[0])):
            _insert(db, night[0], position, summary)
    for series in {night[1] for night in wanted ^ stored}:
        _link(db, series)


def _insert(db: Database, campaign: str, position: int, summary: night_values.Summary) -> None:
    row = summary._asdict() | {"campaign": campaign, "position": position}
    row |= {"factors": Json(summary.factors), "facts": Json(summary.facts)}
    del row["values"]
    sql = f"insert into store.night_configurations ({', '.join(row)}) values %s returning night_key"
    [key] = db.column(sql, [tuple(row.values())])
    with db.cursor() as cursor:
        execute_values(
            cursor, "insert into store.night_values values %s", [(key, *each) for each in summary.values]
        )


def _link(db: Database, series: str) -> None:
    """A line is named after its first configuration."""
    latest: list[Subject] = []
    names: list[str] = []
    moved = []
    for campaign, found in groupby(db.query(_IN_ORDER, [series]), lambda row: row["campaign"]):
        rows = list(found)
        night = [Subject((row["testbed"], row["label"]), row["factors"]) for row in rows]
        lines = continuations(latest, night)
        for own, (row, subject) in enumerate(zip(rows, night, strict=True)):
            if (line := lines.get(own, len(names))) == len(names):
                names.append(digest(campaign, subject_hash(row["testbed"], row["label"], row["factors"])))
            latest[line : line + 1] = [subject]
            if row["line"] != names[line]:
                moved.append((row["night_key"], names[line]))
    with db.cursor() as cursor:
        execute_values(cursor, _LINK, moved, page_size=1000)
