"""Every kind of campaign has the same rule for names, cores, freezes, resuming and status."""

import json
import os
import shutil
import time

import pytest

from pqtap_testbed.local import machine
from tests.support.processes import endpoint, suspend, wait_for

pytestmark = pytest.mark.heavy

RUN = ("run", "--kem", "X25519")
SPEED = ("speed", "--kem", "X25519")
SHORT = ("--rounds", 1, "--seconds", 0.02)


def measuring(pqtap, name, side):
    """The endpoint of a campaign's run, once its trials are over."""
    plan = pqtap.results / f"campaigns/{name}/campaign.json"
    wait_for(lambda: plan.exists() and json.loads(plan.read_text())["conditions"])
    return wait_for(lambda: endpoint(pqtap, side))


def frozen_run(pqtap, seconds, *options):
    program = pqtap.start(*RUN, "--link", "delay 5ms", "--rounds", 1, "--seconds", 2, "--name", "n", *options)
    measuring(pqtap, "n", "server")
    time.sleep(0.7)
    suspend(pqtap, seconds)
    return program.communicate()[1], program.returncode


@pytest.mark.parametrize("seconds", [1, 8])
def test_a_run_that_was_suspended_is_made_again(pqtap, seconds):
    said, status = frozen_run(pqtap, seconds)
    assert status == 0, said
    assert "replaced: round 1, X25519 rsa:2048 link=delay 5ms: the testbed froze for" in said
    spoiled, replacement = pqtap.sql("select valid, replaces, folder from runs order by started_at")
    assert (spoiled["valid"], replacement["valid"]) == (False, True)
    assert spoiled["folder"].endswith(f"/{replacement['replaces']}")
    (row,) = pqtap.sql("select max(client_ns) / 1e9 as longest from handshakes where valid")
    assert row["longest"] < seconds / 2


def test_without_retries_a_suspended_run_is_invalid_and_keeps_its_capture(pqtap):
    _, status = frozen_run(pqtap, 1, "--set", "retries=0")
    (run,) = pqtap.manifests()
    assert (status, run["checks"]["continuity"]["result"]) == (1, "fail")
    assert run["stalled_ns"] > 0.8e9
    assert "capture.pcap.zst" in run["files"]
    assert pqtap.sql("table latency") == []


@pytest.mark.alone
def test_speed_is_pinned_and_a_suspended_round_is_timed_again(pqtap):
    program = pqtap.start(*SPEED, "--rounds", 1, "--seconds", 0.6, "--name", "n")
    cores = os.sched_getaffinity(measuring(pqtap, "n", "speed"))
    suspend(pqtap, 1)
    program.communicate()
    (run,) = pqtap.manifests()
    assert (program.returncode, cores) == (0, {run["hosts"]["host"]["pinned_to"]})
    assert "froze" in run["failed_attempts"][0]


@pytest.mark.sample
def test_speed_resumes_and_has_a_status(pqtap):
    program = pqtap.start(*SPEED, "--rounds", 4, "--seconds", 0.2, "--name", "n")
    wait_for(pqtap.run_folders)
    program.kill()
    program.communicate()
    before, state = pqtap.manifests(), pqtap.statuses()["n"]
    assert (state["state"], state["runs_done"], state["runs_planned"]) == ("interrupted", len(before), 4)
    assert {row["rounds"] for row in json.loads(pqtap("resume", "--format", "json").stdout)} == {4}
    assert pqtap.manifests()[: len(before)] == before
    assert pqtap.statuses()["n"]["state"] == "finished"


@pytest.mark.parametrize(("first", "second", "side"), [(SPEED, RUN, "speed"), (RUN, SPEED, "server")])
def test_a_refused_name_leaves_the_campaign_that_has_it_alone(pqtap, first, second, side):
    program = pqtap.start(*first, "--rounds", 1, "--seconds", 1.5, "--name", "x")
    measuring(pqtap, "x", side)
    assert "A campaign named 'x' exists" in pqtap(*second, *SHORT, "--name", "x", status=2).stderr
    program.communicate()
    (run,) = pqtap.manifests()
    assert (program.returncode, run["invalid_reason"], run["failed_attempts"]) == (0, None, [])


@pytest.mark.parametrize("command", [RUN, SPEED], ids=["run", "speed"])
def test_a_campaign_waits_for_this_machines_cores(pqtap, command):
    with machine.holding(machine.spread_over_cores()):
        program = pqtap.start(*command, *SHORT, "--name", "second")
        wait_for(lambda: pqtap.statuses().get("second", {}).get("state") == "waiting")
        assert f"(process {os.getpid()})" in pqtap.statuses()["second"]["note"]
        assert not pqtap.run_folders()
    _, said = program.communicate()
    assert (program.returncode, len(pqtap.run_folders())) == (0, 1)
    assert "--share-cores" in said


def test_a_running_campaign_holds_the_cores_and_one_that_shares_them_says_so(pqtap):
    program = pqtap.start(*RUN, "--rounds", 1, "--seconds", 60, "--name", "first")
    try:
        measuring(pqtap, "first", "server")
        with pytest.raises(machine.CoresBusy), machine.holding(machine.spread_over_cores()):
            pass
        assert (
            "another campaign may have used the same cores" in pqtap(*SPEED, *SHORT, "--share-cores").stderr
        )
    finally:
        program.terminate()
        program.communicate()


def test_a_lowered_overlap_is_named_before_during_and_after(pqtap):
    note, options = "overlap=32 runs as overlap=1 on the link 'none'", (*RUN, *SHORT, "--set", "overlap=32")
    assert note in pqtap(*options, "--dry-run").stderr
    assert note in pqtap(*options, "--name", "n").stderr
    assert note in pqtap("status", "n").stderr
    assert pqtap.sql("select overlap from runs") == [{"overlap": 1}]


def test_a_limit_that_overflows_is_in_the_table_and_the_status(pqtap):
    options = ("--sig", "mldsa87", "--link", "delay 5ms limit 4", "--set", "min_handshakes=3")
    result = pqtap(*RUN, *SHORT, *options, "--emulator", "relay", "--name", "n")
    down = pqtap.manifests()[0]["emulation"]["down"]
    percent = round(100 * down["overflowed"] / down["packets"])
    assert percent >= 10
    assert f"the link's limit dropped {percent}% of packets" in result.stdout
    assert f"dropped {percent}% of the server's packets" in pqtap("status", "n").stderr


def test_a_campaign_says_when_an_exclusion_hides_its_runs(pqtap):
    pqtap(*RUN, *SHORT, "--name", "earlier")
    pqtap("exclude", "--since", "2020-01-01T00:00", "--reason", "a loud fan")
    assert "1 of the runs are excluded (a loud fan)" in pqtap(*RUN, *SHORT, status=1).stderr


def test_a_new_campaign_counts_under_the_name_of_an_excluded_and_deleted_one(pqtap):
    pqtap(*RUN, *SHORT, "--name", "night")
    pqtap("exclude", "--campaign", "night", "--reason", "a backup ran")
    shutil.rmtree(pqtap.results / "campaigns/night")
    (row,) = json.loads(pqtap(*RUN, *SHORT, "--name", "night", "--format", "json").stdout)
    assert row["runs"] == 1
