"""A campaign is known by its identity: namesakes never mix, readers upload nothing, and names can change."""

import json
import shutil
from datetime import UTC, datetime, timedelta

import pytest

import pqtap
import pqtap_db
from pqtap import loading, renaming
from pqtap_db import excluding
from pqtap_db.campaigns import name_of, view_name
from pqtap_importing import inputs
from pqtap_model import exclusions
from pqtap_model.errors import UsageError
from pqtap_model.exclusions import CampaignId, Exclusion
from pqtap_model.identity import Identity
from tests.analyze import handmade
from tests.db.folders import all_views, uploaded, write_everything, write_run
from tests.eval.reading import entries

MONDAY = datetime(2020, 1, 6, tzinfo=UTC)
TUESDAY = MONDAY + timedelta(days=1, microseconds=7)


def night(results, ms, created_at, kind="dated", rounds=(1, 2)):
    """As this release stores a campaign; as the first did, with or without its plan; or as an import."""
    facts = {"dated": {"campaign_created_at": created_at}, "import": {"imported_from": "x.pcap"}}.get(
        kind, {}
    )
    for number in rounds:
        started_at = created_at + timedelta(hours=number)
        write_run(results, [ms], campaign="night", round=number, started_at=started_at, **facts)
    if kind in ("dated", "first release"):
        plan = {"format": 1, "name": "night", "created_at": created_at.isoformat(), "seed": 1, "entries": []}
        (results / "campaigns/night/campaign.json").write_text(json.dumps(plan))
    return results


every_kind = pytest.mark.parametrize("kind", ["dated", "first release", "no plan", "import"])


@pytest.fixture
def both(tmp_path, kind):
    return night(tmp_path / "ann", 4.08, MONDAY, kind), night(tmp_path / "bob", 0.98, TUESDAY, kind)


def load(db, path=None, name=None):
    found = inputs.find([path] if path else [])
    return loading.load_inputs(db, found, inputs.Labels(name), lambda *_: None, merge=False)


def medians(db):
    rows = db.query("select campaign, total_ms from latency")
    assert len({row["campaign"] for row in rows}) == len(rows)
    return {row["campaign"]: row["total_ms"] for row in rows}


def assert_a_rebuild_is_the_same(db, new_dsn):
    with uploaded(db.results, new_dsn()) as rebuilt:
        assert all_views(rebuilt) == all_views(db)


@pytest.fixture
def private(db):
    """Behaves as a results folder's own database does."""
    return pqtap_db.Database(db.connection, db.results, db.dsn, private=True)


@every_kind
def test_namesakes_stay_apart_in_either_order_and_each_operator_gets_their_own(both, db, new_dsn):
    ann, bob = both
    other = new_dsn()
    with uploaded(ann, db.dsn) as hers, uploaded(bob, db.dsn) as his:
        assert medians(db) == {view_name(hers, "night"): 4.08, view_name(his, "night"): 0.98}
        assert [view_name(hers, name) for name in medians(db)] == list(medians(db))
    assert db.column("select count(distinct pool) + count(distinct configuration) from runs") == [4]
    with uploaded(bob, other), uploaded(ann, other) as reversed_order:
        assert all_views(reversed_order) == all_views(db)
    with pytest.raises(UsageError, match=r"Choose from: night~\w{6} \(t, 2020-01-06 01:00 UTC\), night~"):
        view_name(db, "night")


@every_kind
def test_a_loaded_namesake_stays_apart_with_the_rounds_that_follow(both, kind, new_dsn, tmp_path):
    ann, bob = both
    with uploaded(ann, new_dsn()) as db:
        load(db, bob)
        night(bob, 0.98, TUESDAY, kind, rounds=range(3, 9))
        load(db, bob)
        load(db, night(tmp_path / "cy", 7, TUESDAY + timedelta(days=1), kind))
        assert db.column("select array[total_ms, runs] from latency order by 1") == [
            [0.98, 8],
            [4.08, 2],
            [7, 2],
        ]
        assert medians(db)[view_name(db, "night")] == 4.08


def test_of_two_namesakes_in_one_folder_neither_passes_for_the_other(db, ask, tmp_path):
    night(db.results, 4.08, MONDAY)
    night(tmp_path / "bob", 0.98, TUESDAY, rounds=range(1, 102))
    shutil.copytree(tmp_path / "bob/campaigns/night", db.results / "campaigns/a copy")
    assert len(ask("table latency")) == 2
    assert medians(db)[name_of(db, Identity("night", MONDAY))] == 4.08
    with pytest.raises(UsageError, match="Several campaigns are named 'night'"):
        view_name(db, "night")


@pytest.mark.parametrize("kind", ["dated"])
def test_a_report_file_means_its_authors_own_campaign(both, db):
    write_run(both[0], [8.16], campaign="day")
    with uploaded(both[0], db.dsn) as hers, uploaded(both[1], db.dsn):
        (phases,) = entries(hers, "phases", where={"campaign": "night"})
        compared, _ = entries(hers, "compare", a="night", b="day")
        assert [row["total_ms"] for row in phases.item.records] == [4.08]
        assert [row["percent"] for row in compared.item.records] == pytest.approx([100])


def test_no_view_mixes_namesakes(db, tmp_path):
    write_everything(db.results, campaign_created_at=MONDAY)
    pqtap_db.catch_up(db)
    alone = all_views(db)
    write_everything(tmp_path / "bob", campaign_created_at=TUESDAY)
    with uploaded(tmp_path / "bob", db.dsn):
        doubled = {view for view, rows in all_views(db).items() if len(rows) == 2 * len(alone[view])}
    assert doubled == alone.keys() - {"algorithms"}


def test_two_operators_imports_of_one_name_stay_apart_and_their_own_captures_pool(db, tmp_path):
    def capture(number):
        packets = [(time + number, packet) for time, packet in handmade.handshake()]
        return handmade.write(tmp_path / f"{number}.pcap", packets)

    for number in range(3):
        load(db, capture(number), "office")
    with uploaded(tmp_path / "bob", db.dsn) as his:
        load(his, capture(3), "office")
        runs = {row["campaign"]: row["runs"] for row in db.query("table latency")}
        assert runs == {view_name(db, "office"): 3, view_name(his, "office"): 1}
    renaming.rename(db, "office", "lobby")
    assert load(db, capture(0), "lobby").new == 0
    assert load(db, capture(4), "lobby").new == 1
    assert db.column("select campaign || runs from latency order by 1") == ["lobby4", "office1"]
    with pytest.raises(UsageError, match="is now called 'lobby'"):
        load(db, capture(5), "office")


@every_kind
def test_excluding_a_name_takes_only_ones_own_campaign(both, db):
    ann, bob = both
    with uploaded(ann, db.dsn), uploaded(bob, db.dsn) as his:
        assert excluding.exclude(his, Exclusion(reason="noisy", campaign="night")) == 2
        assert db.column("select campaign from exclusions") == [view_name(his, "night")]
    assert list(medians(db).values()) == [4.08]
    with pytest.raises(UsageError, match="Several campaigns"):
        excluding.exclude(db, Exclusion(reason="noisy", campaign="night"))


@every_kind
def test_excluding_anothers_campaign_by_its_full_name_spares_ones_own(both, db):
    ann, bob = both
    with uploaded(ann, db.dsn) as hers, uploaded(bob, db.dsn) as his:
        excluding.exclude(his, Exclusion(reason="noisy", campaign=view_name(hers, "night")))
    assert list(medians(db).values()) == [0.98]


@pytest.mark.parametrize("kind", ["dated", "first release"])
@pytest.mark.parametrize("meant", [None, [None], [MONDAY, TUESDAY]], ids=["name", "testbed", "both"])
def test_an_exclusion_of_an_earlier_release_takes_only_its_own_folders_campaign(both, db, meant):
    ann, bob = both
    ids = meant and [CampaignId(testbed="t", created_at=at) for at in meant]
    exclusions.write(bob, Exclusion(reason="noisy", campaign="night", campaigns=ids))
    with uploaded(bob, db.dsn), uploaded(ann, db.dsn):
        assert list(medians(db).values()) == [4.08]


@every_kind
def test_their_exclusion_comes_along_with_their_campaign(both, db, new_dsn):
    ann, bob = both
    with uploaded(bob, db.dsn) as his:
        excluding.exclude(his, Exclusion(reason="noisy", campaign="night"))
    with uploaded(ann, new_dsn()) as hers:
        load(hers, bob)
        assert list(medians(hers).values()) == [4.08]


def test_ones_own_name_never_selects_anothers_campaign(db, tmp_path):
    night(db.results, 1, MONDAY)
    bob = night(tmp_path / "bob", 2, TUESDAY)
    with uploaded(bob, db.dsn), pytest.raises(UsageError, match="Another campaign has that name there"):
        view_name(db, "night")
    with pytest.raises(UsageError, match="Did you mean night"):
        view_name(db, "nigth")


@pytest.mark.heavy
@pytest.mark.sample
def test_commands_that_read_upload_nothing(cli, db, tmp_path):
    for name in "ab":
        write_run(tmp_path / "theirs", [1], campaign=name)
    night(db.results, 4, MONDAY)
    exclusions.write(db.results, Exclusion(reason="noisy", testbed="t"))
    with uploaded(tmp_path / "theirs", db.dsn):
        before = all_views(db)
    for command in (["sql", "select 1"], ["report"], ["compare", "a", "b"], ["exclude"], ["db", "check"]):
        said = cli(*command, status=int(command[0] == "db")).stderr
        assert said.count("The database lacks 2 runs and 1 exclusion of") == 1
    cli("campaign", "rename", "typo", "refused", status=2)
    assert pqtap.query("select count(*) from runs", results=db.results, db=db.dsn) == [{"count": 2}]
    assert all_views(db) == before
    cli("load")
    assert cli("sql", "select 1").stderr == ""


@pytest.mark.parametrize("kind", ["dated"])
def test_a_query_for_a_shared_name_is_told_the_choices(both, cli, db):
    with uploaded(both[0], db.dsn), uploaded(both[1], db.dsn):
        said = cli("sql", "select * from latency where campaign = 'night'").stderr
    assert f"Write one of: {', '.join(sorted(medians(db)))}." in said


@every_kind
@pytest.mark.heavy
@pytest.mark.sample
def test_a_renamed_campaign_keeps_its_runs_and_exclusions_everywhere(both, db, new_dsn):
    ann, bob = both
    with uploaded(ann, db.dsn), uploaded(bob, db.dsn) as his:
        excluding.exclude(
            his, Exclusion(reason="noisy", campaign="night", until=TUESDAY + timedelta(hours=2))
        )
        stored = sorted(file.read_bytes() for file in bob.rglob("manifest.json"))
        renaming.rename(his, "night", "day")
        assert sorted(file.read_bytes() for file in bob.rglob("manifest.json")) == stored
    assert medians(db) == {"night": 4.08, "day": 0.98}
    assert db.query("select campaign, runs from exclusions") == [{"campaign": "day", "runs": 1}]
    with uploaded(bob, other := new_dsn()), uploaded(ann, other) as rebuilt:
        assert all_views(rebuilt) == all_views(db)
    with uploaded(bob, db.dsn) as his, pytest.raises(UsageError, match="A campaign named 'night' exists"):
        renaming.rename(his, "day", "night")
    with uploaded(ann, new_dsn()) as hers:
        load(hers, bob)
        assert medians(hers) == {"night": 4.08, "day": 0.98}


def test_a_name_can_be_taken_back_or_used_again(private, new_dsn):
    night(private.results, 1, MONDAY)
    pqtap_db.catch_up(private)
    before = all_views(private)
    renaming.rename(private, "night", "<i>50%_o'x")
    assert medians(private) == {"<i>50%_o'x": 1}
    renaming.rename(private, "<i>50%_o'x", "night")
    assert all_views(private) == before
    renaming.rename(private, "night", "day")
    night(private.results, 2, TUESDAY)
    pqtap_db.catch_up(private)
    assert medians(private) == {"day": 1, "night": 2}
    assert_a_rebuild_is_the_same(private, new_dsn)


@pytest.mark.parametrize(
    ("step", "then"),
    [("pqtap_model.identity.write_atomically", "night"), ("pqtap_db.naming.settle", "day")],
)
def test_a_crash_while_renaming_leaves_one_whole_campaign(db, monkeypatch, step, then):
    night(db.results, 1, MONDAY)
    pqtap_db.catch_up(db)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(step, lambda *_: 1 / 0)
        renaming.rename(db, "night", "day")
    pqtap_db.catch_up(db)
    assert db.query("select campaign, runs from latency") == [{"campaign": then, "runs": 2}]
    if then == "night":
        renaming.rename(db, "night", "day")
    assert medians(db) == {"day": 1}


@every_kind
@pytest.mark.heavy
@pytest.mark.sample
def test_a_copy_renames_nothing(private, new_dsn, tmp_path, kind):
    night(private.results, 1, MONDAY, kind)
    pqtap_db.catch_up(private)
    before = all_views(private)
    loaded = load(private, shutil.copytree(private.results, tmp_path / "copy"), "other")
    assert ["campaign rename" in message for message in loaded.failed] == [True, True]
    assert load(private, tmp_path / "copy") == pqtap_db.Loaded(known=2)
    assert all_views(private) == before
    assert_a_rebuild_is_the_same(private, new_dsn)


@every_kind
def test_ones_name_for_a_copy_holds_at_home_and_not_against_its_owner(both, db, new_dsn):
    ann, bob = both
    with uploaded(ann, new_dsn()) as hers:
        load(hers, bob, "his")
        assert medians(hers) == {"night": 4.08, "his": 0.98}
        assert_a_rebuild_is_the_same(hers, new_dsn)
        renaming.rename(hers, "his", "bobs")
        load(hers, bob)
        assert medians(hers) == {"night": 4.08, "bobs": 0.98}
    with uploaded(ann, db.dsn), uploaded(bob, db.dsn) as his:
        assert medians(db)[view_name(his, "night")] == 0.98
        assert all(name.startswith("night~") for name in medians(db))


def test_a_damaged_file_of_names_is_an_error_and_not_the_old_name(db):
    night(db.results, 1, MONDAY)
    (db.results / "campaigns/night/names.json").write_text("{")
    with pytest.raises(pqtap.PqtapError, match=r"names\.json is damaged"):
        pqtap_db.catch_up(db)
