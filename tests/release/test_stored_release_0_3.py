"""What release 0.3 added to the stored formats opens, whole, in this one."""

import csv
import json
from pathlib import Path

import pytest

from pqtap_campaign.store import Campaign
from pqtap_model import runfolder
from pqtap_testbed import lab
from pqtap_testbed.planning.request import make_plan

SAMPLE = Path(__file__).parents[1] / "stored/release-0.3"
ANSWERS = json.loads((SAMPLE / "answers.json").read_text())


@pytest.fixture
def sample():
    return SAMPLE


def rows(pqtap, *arguments):
    return json.loads(pqtap(*arguments, "--format", "json").stdout)


def is_within(stored, now):
    """Whether every field of a stored file is still there, with its value."""
    if isinstance(stored, dict):
        return all(key in now and is_within(value, now[key]) for key, value in stored.items())
    if isinstance(stored, list):
        return len(stored) == len(now) and all(map(is_within, stored, now))
    return stored == now


@pytest.mark.parametrize("form", ["stored", "stored_database"])
def test_the_views_give_the_answers_that_they_gave(request, form):
    opened = request.getfixturevalue(form)
    for name, answer in ANSWERS.items():
        assert answer["rows"], name
        assert opened.sql(answer["query"]) == [pytest.approx(row) for row in answer["rows"]], name


def test_no_field_of_a_manifest_or_a_plan_is_lost():
    folders = list(runfolder.run_folders(SAMPLE / "results"))
    assert len(folders) == len(ANSWERS["runs"]["rows"])
    for folder in folders:
        runfolder.check_files(folder, manifest := runfolder.read_manifest(folder))
        written = json.loads((folder / runfolder.MANIFEST).read_text())
        assert is_within(written, manifest.model_dump(mode="json")), folder
    for campaign in Campaign.all(SAMPLE / "results"):
        written = json.loads((campaign.folder / runfolder.PLAN).read_text())
        assert is_within(written | {"name": campaign.plan.name}, campaign.plan.model_dump(mode="json"))


def test_the_status_has_every_campaign_and_the_false_start(stored):
    assert {row["campaign"]: (row["state"], row["runs_done"]) for row in rows(stored, "status")} == {
        "factors": ("finished", 5),
        "mix": ("finished", 8),
        "night-1": ("finished", 2),
        "night-2": ("failed", 0),
        "night-3": ("finished", 2),
        "models": ("queued", 2),
        "provider": ("finished", 1),
        "m4": ("finished", 3),
        "appliance": ("finished", 2),
        "uncaptured": ("finished", 1),
    }


def test_a_series_keeps_its_accepted_change(stored):
    changes = {row["measure"]: (row["since"], row["verdict"]) for row in rows(stored, "history", "nightly")}
    assert changes["server_tls_bytes"] == ("night-3", "accepted")
    stored("history", "nightly", "--check")


def test_a_renamed_campaign_of_models_goes_on(stored):
    stored("resume", "models", "--allow-changes")
    query = "select campaign, sig, valid from runs where round = 2 and campaign <> 'mix' order by sig"
    assert stored.sql(query) == [
        {"campaign": "models", "sig": f"mysig-sig{size}", "valid": True} for size in (200, 700)
    ]


@pytest.mark.parametrize(
    "file", ["mix.toml", "results/campaigns/mix/experiment.toml", "nightly.toml", "models.toml"]
)
def test_an_experiment_file_means_what_it_meant(file):
    def meaning(plan):
        subjects = [(each.configuration, each.mix, each.additions) for each in plan.subjects]
        return plan.series, subjects, [each.reference_of for each in plan.entries]

    name = {"nightly.toml": "night-1", "models.toml": "models"}.get(file, "mix")
    then = Campaign.open(SAMPLE / "results", name).plan
    assert meaning(make_plan([str(SAMPLE / file)], {})) == meaning(then)


def test_the_other_typed_files_are_read():
    then, now = (
        Campaign.open(SAMPLE / "results", "factors").plan,
        make_plan([str(SAMPLE / "factors.toml")], {}),
    )
    assert [entry.configuration for entry in now.entries] == [entry.configuration for entry in then.entries]
    assert now.entries[-1].peer_files[0].times == then.entries[-1].peer_files[0].times
    assert make_plan([str(SAMPLE / "tail.toml")], {}).entries[0].settings.percentile == 99
    (visit,) = make_plan([], {"server_peer": str(SAMPLE / "appliance.toml"), "kem": "X25519"}).entries
    assert (str(visit.running.socket), visit.running.roots.host) == ("192.0.2.2:443", "shop.example")
    assert list(lab.read_testbed(SAMPLE / "testbed.toml").hosts) == ["client", "timestamper"]


def test_a_report_file_draws_a_mix_and_the_timeline_of_a_quic_run(stored):
    stored("report", "--file", SAMPLE / "report.toml")

    def table(pattern):
        (file,) = stored.results.glob(f"report/campaigns/{pattern}.csv")
        return list(csv.DictReader(file.read_text().splitlines()))

    assert {row["label"] for row in table("mix/spread")} == {"today", "hybrid"}
    assert len(table("mix/by-rtt")) == 4
    assert table("factors/timeline*")
    causes = {row["cause"]: row["ms"] for row in rows(stored, "explain", "factors", "label=quic")}
    assert causes["travel"] == pytest.approx(20, rel=0.1)
