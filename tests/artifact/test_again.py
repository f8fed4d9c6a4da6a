"""A campaign's folder keeps its experiment, and can be run again."""

import json
import os
import shutil
from pathlib import Path

import pytest

from pqtap_campaign.again import again
from pqtap_campaign.store import Campaign
from pqtap_model.errors import UsageError
from pqtap_testbed.planning.request import make_plan
from tests.foreign.hostile import contents, edit_plan
from tests.support import pki

STORED = Path(__file__).parents[1] / "stored"
TYPED = """# For section 5.
kem = ["X25519", "MLKEM768"]  # as in the draft
[[matrix]]
label = "near"
link = "delay 5ms"
[[matrix]]
label = "far"
link = "delay 50ms"
"""


def kept(tmp_path, experiments, options):
    campaign = Campaign.create(tmp_path / "results", make_plan(list(map(str, experiments)), options))
    return campaign.plan, campaign.experiment_files


def test_a_file_that_says_it_all_is_kept_as_it_is(tmp_path):
    (file := tmp_path / "mine.toml").write_text(TYPED)
    _, (copy,) = kept(tmp_path, [file], {})
    assert (copy.name, copy.read_text()) == ("experiment.toml", TYPED)


@pytest.mark.parametrize(
    ("experiments", "options"),
    [
        ([], {"kem": ["X25519", "MLKEM768"], "rounds": ["2"], "label": ["007"]}),
        ([], {"kem": {"level": 1, "family": "ML-KEM"}, "initcwnd": range(10, 12), "seconds": 0.5}),
        (["mine.toml"], {"link": ["5g"], "Page-Bytes": ["1kB"]}),
        (["quick", "mine.toml"], {"sig": ["ed25519"], "profile": ["true"]}),
        (["model-sweep"], {"seconds": ["0.05"]}),
        (["migration"], {"link": ["lte"]}),
        (["more/wider.toml"], {}),
        (["mine.toml"], {"certificates": ["more/chain"]}),
    ],
    ids=str,
)
def test_the_kept_files_alone_give_the_same_plan_from_anywhere(tmp_path, monkeypatch, experiments, options):
    monkeypatch.chdir(tmp_path)
    Path("mine.toml").write_text(TYPED)
    Path("more").mkdir()
    pki.make(tmp_path / "more/chain")
    Path("more/wider.toml").write_text('EXTENDS = "../mine.toml"\ncertificates = "chain"', encoding="utf-16")
    plan, files = kept(tmp_path, experiments, options)
    Path("mine.toml").unlink()
    monkeypatch.chdir("/")
    assert set(make_plan(list(map(str, files)), {}).entries) == set(plan.entries)


def test_comments_survive_options(tmp_path):
    (file := tmp_path / "mine.toml").write_text(TYPED)
    _, (copy,) = kept(tmp_path, [file], {"rounds": ["2"]})
    assert copy.read_text() == TYPED.replace("draft\n", "draft\nrounds = 2\n")


@pytest.mark.parametrize("folder", sorted(STORED.glob("**/campaign.json")), ids=lambda file: file.parent.name)
def test_every_stored_plan_gives_a_new_one_with_the_same_runs(tmp_path, folder):
    source = Campaign.at(folder.parent)
    new = Campaign.create(tmp_path, again(source, {}).plan)
    assert new.plan.name.startswith(f"{source.plan.name}-")
    assert (new.plan.conditions, new.plan.notify, new.plan.seed) == ({}, None, source.plan.seed)
    runs = [[(s, each.workload.subject(s)) for s in each.workload.pending({})] for each in (source, new)]
    assert sorted(run for run in runs[0] if "(reference " not in run[1]) == sorted(runs[1])


def test_a_night_of_a_series_is_run_again_without_its_references(tmp_path):
    night = Campaign.create(tmp_path, make_plan(["quick"], {}, series="nightly"))
    plan = again(night, {}).plan
    assert (plan.series, plan.entries) == (None, night.plan.subjects)


def test_what_a_bundle_lacks_is_left_out_until_it_is_supplied(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Campaign.create(tmp_path, make_plan([], {"kem": ["X25519", "MLKEM768"]}, name="two"))
    edit_plan(tmp_path, "two", lambda plan: plan["entries"][0]["configuration"].update(stack="not-bundled/x"))
    found = again(Campaign.open(tmp_path, "two"), {})
    assert (found.places, found.lacking) == ({1: 0}, ["not-bundled/x"])
    edit_plan(tmp_path, "two", lambda plan: plan["entries"].pop())
    with pytest.raises(UsageError, match="It needs not-bundled/x"):
        again(Campaign.open(tmp_path, "two"), {})
    os.makedirs("not-bundled/x")  # noqa: PTH103
    (entry,) = again(Campaign.open(tmp_path, "two"), {}).plan.entries
    assert entry.configuration.stack == str(tmp_path / "not-bundled/x")


@pytest.mark.heavy
@pytest.mark.sample
def test_other_options_and_other_folders_are_refused(pqtap, tmp_path):
    folder = Campaign.create(tmp_path / "theirs", make_plan(["quick"], {}, name="night")).folder
    assert f"pqtap run {folder}/experiment.toml" in pqtap("run", folder, "--kem", "X448", status=2).stderr
    assert "results/campaigns/NAME" in pqtap("run", tmp_path, status=2).stderr
    assert "alone" in pqtap("run", folder, "quick", status=2).stderr
    assert "Runs: 18" in pqtap("run", folder / "campaign.json", "--rounds", 2, "--dry-run").stdout
    assert not pqtap.results.exists()
    with pytest.raises(UsageError, match=r"Name .*night/experiment\.toml"):
        make_plan([str(folder)], {})


def test_a_copys_programs_are_shown_and_asked_for_even_in_a_dry_run(pqtap):
    folder = STORED / "format-2/deployments/results/campaigns/deployments"
    said = pqtap("run", folder, "--dry-run", status=2).stderr
    assert "the server s_server, command: openssl s_server" in said
    assert "s_server" in pqtap("run", folder, "--dry-run", "--trust").stdout


@pytest.mark.heavy
@pytest.mark.sample
@pytest.mark.parametrize(
    ("stored", "view"),
    [("format-1/results/campaigns/night", "latency"), ("format-2/results/campaigns/primitives", "speed")],
)
def test_a_campaign_of_an_earlier_release_is_measured_again(pqtap, tmp_path, stored, view):
    folder = shutil.copytree(STORED / stored, tmp_path / "inbox/campaigns/theirs")
    plan = json.loads((folder / "campaign.json").read_text()) | {"notify": f"touch {tmp_path}/notified"}
    for entry in plan.get("entries", ()):
        entry["settings"]["profile"] = False
    (folder / "campaign.json").write_text(json.dumps(plan))
    before = contents(folder)
    pqtap("run", folder, "--name", "again", "--rounds", 1)
    assert pqtap.sql(f"select distinct campaign from {view}") == [{"campaign": "again"}]
    assert (contents(folder), (tmp_path / "notified").exists()) == (before, False)
