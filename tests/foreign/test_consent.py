"""A plan's own programs run only where it was made, or once the user has agreed."""

import os
import pty
import shutil
import subprocess
import time
from pathlib import Path

import msgspec
import pytest

from pqtap_campaign import background, consent
from pqtap_campaign.ledger import Record
from pqtap_campaign.status import status_of
from pqtap_campaign.store import Campaign
from pqtap_model.errors import PqtapError
from pqtap_testbed.planning.experiment import built_in
from pqtap_testbed.planning.request import make_plan
from tests.foreign.hostile import edit_plan
from tests.support.cli import Pqtap

STORED = Path(__file__).parents[1] / "stored"
SHORT = ("--sig", "ed25519", "--rounds", 1, "--seconds", 0.02, "--name", "night")


@pytest.fixture(scope="module")
def author(module_pqtap):
    module_pqtap("run", *SHORT, "--notify", 'touch "$PQTAP_RESULTS/notified"')
    (module_pqtap.results / "notified").unlink()
    return module_pqtap


def copy_of(author, results, flags="-a"):
    results.mkdir()
    subprocess.run(["cp", flags, author.results / "campaigns", results], check=True)
    return results


def is_given(results):
    return consent.is_given(Campaign.open(results, "night"))


@pytest.fixture
def without_records(monkeypatch, tmp_path):
    """As after a release that kept none."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "empty"))


def test_a_plan_that_was_made_here_needs_no_answer_even_without_a_record(author, without_records):
    assert is_given(author.results)


@pytest.mark.parametrize("flags", ["-r", "-a"])
def test_any_copy_needs_one(author, tmp_path, flags):
    assert not is_given(copy_of(author, tmp_path / "copy", flags))


def test_a_plan_without_runs_is_known_by_its_own_time(tmp_path, monkeypatch):
    Campaign.create(tmp_path / "own", make_plan(["quick"], {}, name="night", notify="true"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "empty"))
    time.sleep(2.1)
    shutil.copytree(tmp_path / "own", tmp_path / "copy", copy_function=shutil.copy)
    assert (is_given(tmp_path / "own"), is_given(tmp_path / "copy")) == (True, False)
    edit_plan(tmp_path / "own", "night", lambda plan: plan.update(notify="false"))  # as by `cp theirs ours`
    assert not is_given(tmp_path / "own")


@pytest.mark.heavy
@pytest.mark.sample
def test_a_terminal_is_asked_once(author, tmp_path):
    def answer(word):
        ours, theirs = pty.openpty()
        with reader.start("resume", "--rounds", 2, stdin=theirs, stderr=theirs) as program:
            os.close(theirs)
            os.write(ours, word)
            said = subprocess.run(["cat"], stdin=ours, capture_output=True, check=False).stdout.decode()
        os.close(ours)
        return program.returncode, said

    with Pqtap(copy_of(author, tmp_path / "copy")) as reader:
        status, said = answer(b"\n")
        assert (status, len(reader.run_folders()), (reader.results / "notified").exists()) == (2, 1, False)
        assert 'the shell command: touch "$PQTAP_RESULTS/notified"' in said
        assert answer(b"y\n")[0] == 0
        assert (reader.results / "notified").exists()
        assert "would run" not in reader("resume", "--rounds", 3).stderr
        assert not is_given(copy_of(reader, tmp_path / "passed on"))
        edit_plan(reader.results, "night", lambda plan: plan.update(notify="id"))
        assert "the shell command: id" in reader("resume", status=2).stderr


def test_a_job_inherits_the_answer_for_those_programs_alone(author, tmp_path, monkeypatch):
    results = copy_of(author, tmp_path / "node")
    monkeypatch.setattr(os, "environ", background.environment(Campaign.open(author.results, "night"), None))
    assert is_given(results)
    edit_plan(results, "night", lambda plan: plan.update(notify="id"))
    assert not is_given(results)


def test_status_does_not_take_the_senders_word_for_the_runs(author, tmp_path):
    campaign = Campaign.open(copy_of(author, tmp_path / "copy"), "night")
    file = campaign.folder / ".ledger-2"
    for forged in ({}, {"files": (), "stamp": 0}):
        (record,) = msgspec.msgpack.decode(file.read_bytes(), type=list[Record])
        file.write_bytes(
            msgspec.msgpack.encode([msgspec.structs.replace(record, invalid_reason="x", **forged)])
        )
        assert status_of(campaign).invalid == 0


def test_no_built_in_experiment_runs_anything_of_its_own(tmp_path):
    for name in built_in():
        assert consent.would_run(Campaign(tmp_path / name, make_plan([name], {}))) == []


def test_of_the_stored_plans_only_those_with_a_program_a_library_or_a_server_do():
    campaigns = [each for results in STORED.glob("**/results") for each in Campaign.all(results)]
    assert len(campaigns) >= 5
    asking = sorted(each.plan.name for each in campaigns if consent.would_run(each))
    assert asking == ["appliance", "deployments", "factors", "night-1", "night-3", "provider", "uncaptured"]


@pytest.mark.parametrize(
    ("factors", "line"),
    [
        ({"cipher": "x;\nload_module /tmp/x.so"}, r"cipher=x;\nload_module /tmp/x.so"),
        ({"client_peer": "nginx"}, "the libraries in nginx"),  # A folder, since nginx is no client.
        ({"server_peer": "caddy", "stack": "./lib"}, "the libraries in ./lib"),
    ],
)
def test_a_value_that_planning_would_not_have_written_needs_an_answer(author, tmp_path, factors, line):
    def change(plan):
        plan["notify"] = None
        plan["entries"][0]["configuration"] |= factors

    edit_plan(results := copy_of(author, tmp_path / "copy"), "night", change)
    (shown,) = consent.would_run(Campaign.open(results, "night"))
    assert shown.endswith(line)


def test_a_firmwares_plan_gives_make_no_words_of_its_own(tmp_path):
    shutil.copytree(STORED / "format-2/results", results := tmp_path / "results")
    edit_plan(results, "m4", lambda plan: plan["tasks"][0].update(build="; >X"))
    with pytest.raises(PqtapError, match="is damaged"):
        Campaign.open(results, "m4")
