"""Spoiled, excluded and damaged runs are made up for, and nothing is deleted."""

import json
from datetime import timedelta
from pathlib import Path

import pytest

from pqtap_campaign import clock
from pqtap_campaign.runner import Execution, execute
from pqtap_campaign.status import status_of
from pqtap_campaign.store import Campaign
from pqtap_testbed.planning.request import make_plan
from pqtap_testbed.seams.capture import CaptureBackend
from tests.support.cli import Pqtap

pytestmark = pytest.mark.heavy

PLAN = {"kem": ["X25519", "MLKEM768"], "sig": "ed25519", "rounds": 2, "seconds": 0.02}
RUNS = "select kem, runs from latency order by kem"
WHOLE = [{"kem": "MLKEM768", "runs": 2}, {"kem": "X25519", "runs": 2}]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    campaign = Campaign.create(tmp_path_factory.mktemp("finished"), make_plan([], PLAN, name="n"))
    execute(campaign, Execution())
    return campaign.results


@pytest.fixture
def night(finished, tmp_path):
    with Pqtap.on_copy(finished, tmp_path / "results") as pqtap:
        yield pqtap


@pytest.mark.parametrize(("spoiled", "invalid"), [(1, 0), (99, 2)])
def test_runs_whose_capture_dropped_packets_are_replaced_twice_at_most(pqtap, monkeypatch, spoiled, invalid):
    collect, drops = CaptureBackend.collect, [0, 0, *[5] * spoiled, 0]  # The first two are the trials'.
    monkeypatch.setattr(
        CaptureBackend, "collect", lambda *given: collect(*given).model_copy(update={"dropped": drops.pop(0)})
    )
    execute(campaign := Campaign.create(pqtap.results, make_plan([], PLAN | {"rounds": 1})), Execution())
    found, runs = status_of(campaign), pqtap.manifests()
    assert (found.done, found.planned, found.invalid, len(runs)) == (2, 2, invalid, 6 if invalid else 4)
    assert sum("replaced: round 1" in remark for remark in found.remarks) == len(runs) - 2
    assert len({run["turns"]["group"] for run in runs if run["replaces"]}) == len(runs) / 2 - 1


def test_a_run_is_not_replaced_for_its_result(night):
    file = night.run_folders()[0] / "manifest.json"
    failed = {"outcome": {"result": "fail", "reason": "slow"}}
    file.write_text(json.dumps(json.loads(file.read_text()) | {"invalid_reason": "slow", "checks": failed}))
    night("resume", status=1)
    assert len(night.run_folders()) == 4


@pytest.mark.sample
def test_resume_makes_up_for_an_excluded_run_and_does_not_pair_it_with_strangers(night):
    excluded = night.manifests()[1]
    night("exclude", "--run", excluded["id"], "--reason", "a backup ran")
    assert (night.status()["state"], night.status()["runs_excluded"]) == ("stopped", 1)
    assert "excluded: 1 run: a backup ran" in night("status", "n").stderr
    assert "Several campaigns" not in night("resume").stderr
    assert (night.sql(RUNS), night.status()["state"]) == (WHOLE, "finished")
    (replacement,) = night.sql("select kem, round, turn_group from run_latency where replaces is not null")
    assert (replacement["kem"], replacement["round"]) == (excluded["factors"]["kem"], excluded["round"])
    assert replacement["turn_group"] != excluded["turns"]["group"]


@pytest.mark.parametrize("condition", [("--campaign", "n"), ("--since", "2020-01-01")])
def test_nothing_is_measured_that_the_exclusion_would_cover_too(night, condition):
    night("exclude", *condition, "--reason", "the cooling failed")
    night("resume", status=1)
    assert (len(night.run_folders()), night.status()["runs_excluded"]) == (4, 4)


def cut(name):
    return lambda folder: (folder / name).write_bytes((folder / name).read_bytes()[:100])


DAMAGE = {
    "no manifest": lambda folder: (folder / "manifest.json").unlink(),
    "cut manifest": cut("manifest.json"),
    "cut table": cut("handshakes.csv.gz"),
    "no table": lambda folder: (folder / "handshakes.csv.gz").unlink(),
    "cut capture": cut("capture.pcap.zst"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_a_damaged_run_is_named_set_aside_and_measured_again(night, kind):
    assert night.status()["runs_damaged"] == 0
    DAMAGE[kind](folder := night.run_folders()[0])
    kept = {file.name: file.read_bytes() for file in folder.iterdir()}
    assert (night.status()["runs_done"], night.status()["runs_damaged"]) == (3, 1)
    assert f"damaged: {folder.name}" in night("status", "n").stderr
    said = night("load", status=1).stderr
    assert f"{folder} was not loaded" in said
    assert "3 new" in said
    night("resume")
    assert night.sql(RUNS) == WHOLE
    aside = folder.parents[1] / "damaged" / folder.name
    assert {file.name: file.read_bytes() for file in aside.iterdir()} == kept
    assert [run["replaces"] for run in night.manifests()].count(folder.name) == 1


@pytest.mark.parametrize("name", ["state.json", ".ledger-2"])
def test_an_empty_file_of_a_campaign_costs_nothing(night, name):
    (night.results / "campaigns/n" / name).write_bytes(b"")
    assert night.status()["runs_done"] == 4
    night("resume")
    assert (night.status()["state"], len(night.run_folders())) == ("finished", 4)


def test_a_campaign_without_its_plan_is_named_and_the_others_are_shown(night):
    (night.results / "campaigns/other/runs").mkdir(parents=True)
    result = night("status")
    assert "other/campaign.json is damaged or missing" in result.stderr
    assert "finished" in result.stdout


def test_resume_brings_a_finished_campaign_to_more_rounds(night):
    before = night.manifests()
    night("resume", "n", "--rounds", 3)
    assert [row["runs"] for row in night.sql(RUNS)] == [3, 3]
    assert night.manifests()[:4] == before
    assert "give 3 or more" in night("resume", "n", "--rounds", 2, status=2).stderr


def test_speed_is_extended_too(pqtap):
    pqtap("speed", "--kem", "X25519", "--rounds", 1, "--seconds", 0.01)
    assert {
        row["rounds"] for row in json.loads(pqtap("resume", "--rounds", 2, "--format", "json").stdout)
    } == {2}


@pytest.mark.sample
def test_prune_keeps_the_captures_that_are_evidence_and_the_rest_still_loads(night):
    night("exclude", "--run", night.manifests()[0]["id"], "--reason", "odd")
    assert "Captures deleted: 3" in night("campaign", "prune", "n").stderr
    assert [(folder / "capture.pcap.zst").exists() for folder in night.run_folders()] == [
        True,
        False,
        False,
        False,
    ]
    assert "4 loaded, 0 failed" in night("db", "rebuild").stderr
    night("db", "check")
    assert night.status()["runs_damaged"] == 0


@pytest.mark.sample
def test_delete_asks_first_and_frees_the_name(night):
    assert night.sql(RUNS) == WHOLE
    assert "shared database keeps them" in night("campaign", "delete", "n", input="n\n", status=1).stderr
    night("campaign", "delete", "n", input="", status=1)
    assert len(night.run_folders()) == 4
    night("campaign", "delete", "n", input="y\n")
    assert (night.sql(RUNS), list(night.results.glob("campaigns/*")), list(night.results.glob(".del*"))) == (
        [],
        [],
        [],
    )


def test_a_renamed_folder_keeps_its_campaigns_name_for_every_command(night):
    (night.results / "campaigns/n").rename(night.results / "campaigns/old")
    assert night.status()["campaign"] == "n"
    for command in (["status"], ["resume"], ["campaign", "prune"]):
        assert "holds the campaign 'n'" in night(*command, "old", status=2).stderr
        night(*command, "n")
    assert "exists" in night("run", "--kem", "X25519", "--name", "n", status=2).stderr
    assert night.sql("select distinct campaign from runs") == [{"campaign": "n"}]


def test_stop_interrupts_a_detached_campaign_which_remembers_when_to_be_done(pqtap):
    window = ("--start-at", "2090-01-01T22:00", "--stop-by", "2090-01-02T07:00")
    options = ("run", "--kem", "X25519", "--rounds", 1, "--seconds", 0.02, "--name", "n", *window)
    assert "all planned rounds fit" in pqtap(*options, "--dry-run").stdout
    pqtap(*options, "--detach")
    try:
        assert pqtap.status()["stop_by"].startswith("2090-01-02T07:00")
        assert "running already" in pqtap("campaign", "delete", "n", "--yes", status=2).stderr
    finally:
        assert "It has stopped" in pqtap("campaign", "stop", "n").stderr
    assert pqtap.status()["state"] == "interrupted"
    assert "was not running" in pqtap("campaign", "stop", "n").stderr
    assert "It stops by 2090-01-02 07:00" in pqtap("resume").stderr


def test_resume_keeps_to_the_stop_by_and_says_so_when_that_is_past(night):
    def remember(time, seconds):
        plan = json.loads((file := night.results / "campaigns/n/campaign.json").read_text())
        for entry in plan["entries"]:
            entry["settings"] |= {"rounds": 3, "seconds": seconds}
        file.write_text(json.dumps(plan | {"stop_by": time.isoformat()}))

    remember(clock.now() + timedelta(minutes=10), 3000)
    assert "--stop-by none" in night("resume").stderr
    assert len(night.run_folders()) == 4
    remember(clock.now(), 0.02)
    assert "is past, so it now goes on" in night("resume").stderr
    assert len(night.run_folders()) == 6


@pytest.mark.parametrize(
    "command",
    [
        ("run", "--set", "label=caf\udce9", "--dry-run"),
        ("exclude", "--campaign", "n", "--reason", "caf\udce9"),
    ],
)
def test_text_that_is_not_utf8_is_refused_by_name(night, command):
    assert "has bytes that are not UTF-8" in night(*command, status=2).stderr


def test_the_report_names_a_run_that_it_lacks(night):
    cut("handshakes.csv.gz")(folder := night.run_folders()[0])
    page = Path(night("report").stdout.strip()).read_text()
    assert f"campaigns/n/runs/{folder.name} was not loaded" in page


@pytest.mark.sample
def test_a_namesake_loads_under_another_name_with_its_exclusions_and_its_damage_named(night, tmp_path):
    with Pqtap(tmp_path / "mine") as mine:
        night("exclude", "--run", night.manifests()[0]["id"], "--reason", "odd")
        (night.run_folders()[1] / "manifest.json").unlink()
        said = mine("load", night.results, "--name", "theirs", status=1).stderr
        assert "manifest.json is not a readable manifest" in said
        assert mine.sql("select campaign, count(*), sum(excluded::int) from runs group by 1") == [
            {"campaign": "theirs", "count": 3, "sum": 1}
        ]
        assert "loaded under another name" in mine("load", night.results, "--name", "other", status=1).stderr
