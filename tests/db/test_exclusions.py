from datetime import UTC, datetime

import pytest

import pqtap_db
from pqtap_db import excluding
from pqtap_model.errors import UsageError
from pqtap_model.exclusions import Exclusion
from tests.db.folders import run_id, uploaded, write_run


def at(hour):
    return datetime(2030, 1, 31, hour, tzinfo=UTC)


def test_an_excluded_run_leaves_latency_until_that_is_taken_back(cli, db, new_dsn):
    write_run(db.results, [1] * 60)
    bad = run_id(write_run(db.results, [9] * 60))
    sql = "select total_ms, total_p95_ms from latency"

    undo = cli("exclude", "--run", bad[:8], "--reason", "a backup ran").stderr.split()[-1]
    assert db.query(sql) == [{"total_ms": 1, "total_p95_ms": 1}]
    assert db.column("select invalid_reason from runs where excluded") == ["excluded: a backup ran"]
    assert db.column("select count(*) from handshakes where not valid") == [60]

    cli("exclude", "--undo", undo)
    with uploaded(db.results, new_dsn()) as rebuilt:
        assert rebuilt.query(sql) == db.query(sql) == [{"total_ms": 5, "total_p95_ms": 9}]
    assert cli("exclude", "--format", "csv").stdout.endswith("false,0\n")
    assert len(list(db.results.glob("exclusions/*"))) == 2


def test_a_night_is_in_local_time_and_spares_testbeds_that_come_later(cli, db, ask):
    for hour in (19, 20, 21, 22):
        write_run(db.results, [hour], started_at=at(hour))
    cli.env["TZ"] = "EET-2"
    cli("exclude", "--since", "2030-01-31T22:00", "--until", "2030-02-01", "--reason", "heat")
    write_run(db.results, [1], started_at=at(21), testbed="other")
    assert ask("select array_agg(total_ms order by total_ms) as ms from run_latency") == [{"ms": [1, 19, 22]}]


def test_an_exclusion_covers_a_campaign_and_follows_a_run_to_its_successor(db, ask):
    write_run(db.results, [1], campaign="<i>50%_o'x")
    write_run(db.results, [2], campaign="<i>50%_o'xy")
    first = run_id(write_run(db.results, [3]))
    pqtap_db.catch_up(db)
    assert excluding.exclude(db, Exclusion(reason="r", campaign="<i>50%_o'x")) == 1
    assert excluding.exclude(db, Exclusion(reason="r", run=first)) == 1
    write_run(db.results, [4], supersedes=run_id(write_run(db.results, [5], supersedes=first)))
    assert ask("select total_ms from latency") == [{"total_ms": 2}]
    assert len(ask("table runs")) == 3


def test_a_mistaken_exclusion_is_refused_and_not_kept(db):
    write_run(db.results, [1], campaign="nightly", started_at=at(1))
    pqtap_db.catch_up(db)
    mistakes = {
        "Did you mean nightly": lambda: excluding.exclude(db, Exclusion(reason="r", campaign="nightli")),
        "No run began": lambda: excluding.exclude(db, Exclusion(reason="r", since=at(3), until=at(0))),
        "0 runs have an id": lambda: excluding.find_run(db, "%"),
        "no active exclusion": lambda: excluding.undo(db, "abc", None),
        "is not a time": lambda: excluding.parse_time("yesterday"),
    }
    for message, mistake in mistakes.items():
        with pytest.raises(UsageError, match=message):
            mistake()
    assert not (db.results / "exclusions").exists()


def test_an_exclusion_needs_a_reason(cli):
    assert "--reason" in cli("exclude", "--campaign", "c", status=2).stderr
