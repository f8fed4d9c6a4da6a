"""An exclusion covers the campaigns that it meant, and no other of their name."""

import itertools
import shutil
from datetime import UTC, datetime

import pytest

import pqtap_db
from pqtap import loading
from pqtap_db import excluding
from pqtap_importing import inputs
from pqtap_model import exclusions, runfolder
from pqtap_model.exclusions import CampaignId, Exclusion
from tests.db.folders import run_id, write_run

EARLIER, LATER = (datetime(year, 1, 1, tzinfo=UTC) for year in (2020, 2100))


@pytest.fixture
def theirs(tmp_path):
    return tmp_path / "theirs"


def night(results, ms, **manifest):
    """A run that is known by its time."""
    return write_run(results, [ms], campaign="night", **manifest)


def counting(db):
    pqtap_db.catch_up(db)
    return db.column("select total_ms from run_latency order by 1")


def load(db, path):
    loading.load_inputs(db, inputs.find([path]), inputs.Labels(), lambda *_: None, merge=False)
    return counting(db)


def by_name(results):
    """An exclusion as the first release wrote it."""
    exclusions.write(results, exclusion := Exclusion(reason="noisy", campaign="night"))
    return exclusion


def exclude_night(db):
    pqtap_db.catch_up(db)
    return excluding.exclude(db, Exclusion(reason="noisy", campaign="night"))


@pytest.mark.parametrize("first_created", [EARLIER, None])
def test_a_new_campaign_of_an_excluded_name_counts(db, first_created):
    night(db.results, 1, campaign_created_at=first_created)
    assert exclude_night(db) == 1
    shutil.rmtree(runfolder.campaign_dir(db.results, "night"))
    night(db.results, 2, campaign_created_at=LATER)
    night(db.results, 3, campaign_created_at=first_created, testbed="rack-4")
    assert counting(db) == [2, 3]


@pytest.mark.parametrize("first_created", [EARLIER, None])
def test_a_resumed_campaign_and_its_successors_stay_excluded(db, first_created):
    first = night(db.results, 1, campaign_created_at=first_created)
    exclude_night(db)
    night(db.results, 2, campaign_created_at=EARLIER, started_at=LATER)
    night(db.results, 3, campaign_created_at=first_created, supersedes=run_id(first))
    assert counting(db) == []
    assert db.column("select runs from exclusions") == [2]


def test_another_capture_under_an_excluded_name_counts(db):
    first = night(db.results, 1, imported_from="a.pcap")
    exclude_night(db)
    night(db.results, 2, imported_from="a.pcap", supersedes=run_id(first))
    night(db.results, 3, imported_from="b.pcap")
    assert counting(db) == [3]


def test_a_file_that_has_only_the_name_covers_all_but_campaigns_created_after_it(db):
    by_name(db.results)
    night(db.results, 1, testbed="rack-4")
    night(db.results, 2, imported_from="a.pcap")
    night(db.results, 3, campaign_created_at=EARLIER, started_at=LATER)
    night(db.results, 4, campaign_created_at=LATER)
    assert counting(db) == [4]


@pytest.mark.parametrize("testbed", ["rack-4", "t"])
def test_their_exclusion_covers_their_runs_only(db, theirs, testbed):
    night(db.results, 1)
    night(theirs, 2, testbed=testbed)
    write_run(theirs, [3])
    by_name(theirs)
    assert load(db, theirs) == [1, 3]

    night(theirs, 4, testbed=testbed)
    night(db.results, 5)
    assert load(db, theirs) == load(db, theirs) == [1, 3, 5]
    assert db.column("select runs from exclusions") == [1, 1]


def test_a_successor_that_arrives_alone_is_excluded_for_its_original(db, theirs):
    first = run_id(night(theirs, 1))
    last = night(theirs, 3, supersedes=run_id(night(theirs, 2, supersedes=first)))
    exclusions.write(theirs, Exclusion(reason="noisy", run=first))
    assert load(db, last) == []
    assert db.column("select invalid_reason from runs") == ["excluded: noisy"]


def test_what_they_take_back_counts_here_too(db, theirs):
    night(theirs, 2)
    exclusion = by_name(theirs)
    assert load(db, theirs) == []
    exclusions.write(theirs, Exclusion(reason="it was fine", undoes=exclusion.exclusion))
    assert load(db, theirs) == load(db, theirs) == [2]
    assert db.column("select active from exclusions") == [False]
    assert len(exclusions.read_all(db.results)) == 2


def test_what_was_taken_back_here_is_not_taken_over_again(db, theirs):
    night(theirs, 2)
    by_name(theirs)
    load(db, theirs)
    excluding.undo(db, db.column("select exclusion from exclusions")[0], None)
    assert load(db, theirs) == [2]


def test_their_undoing_of_my_exclusion_frees_their_runs_only(db, theirs):
    mine = night(db.results, 1)
    exclusion = by_name(db.results)
    # The first release copied both when they loaded my folder, and they took the exclusion back.
    shutil.copytree(mine, theirs / "imported/night/runs" / mine.name)
    exclusions.write(theirs, exclusion)
    exclusions.write(theirs, Exclusion(reason="not my night", undoes=exclusion.exclusion))
    other = night(theirs, 2, testbed="rack-4")
    assert load(db, theirs) == [2]
    night(db.results, 3, testbed="rack-4", supersedes=run_id(other))
    assert counting(db) == [3]
    assert db.query("select active, runs from exclusions") == [{"active": True, "runs": 1}]


def test_my_run_that_comes_back_from_them_stays_as_it_was(db, theirs):
    mine = night(db.results, 1)
    shutil.copytree(mine, theirs / "imported/night/runs" / mine.name)
    by_name(theirs)
    assert load(db, theirs) == [1]


def test_the_model_and_the_database_agree_on_what_is_covered(db):
    facts = {
        "campaign": ["night", "day"],
        "testbed": ["t", "rack-4"],
        "campaign_created_at": [None, EARLIER, LATER],
        "started_at": [EARLIER, LATER],
        "imported_from": [None, "a.pcap"],
    }
    runs = [
        runfolder.read_manifest(write_run(db.results, **dict(zip(facts, values, strict=True))))
        for values in itertools.product(*facts.values())
    ]
    conditions = [
        {"campaign": "night"},
        {"testbed": "t"},
        {"since": LATER},
        {"until": LATER, "campaign": "day"},
        *(
            {"campaign": "night", "campaigns": [CampaignId(testbed="t", created_at=at)]}
            for at in (None, LATER)
        ),
    ]
    entries = [Exclusion(reason="r", **condition) for condition in conditions]
    for entry in entries:
        exclusions.write(db.results, entry)
    pqtap_db.catch_up(db)
    for entry in entries:
        covered = db.column("select run from store.excluded where exclusion = %s", [entry.exclusion])
        assert set(covered) == {str(run.id) for run in runs if entry.describes(run)} != set()
