"""Whatever happens at night, nothing is lost and the campaign can be finished."""

import json
import os
import random
import shlex
import shutil
import signal
import subprocess
import time
from contextlib import suppress

import pytest

from pqtap_db.server import Server
from pqtap_testbed import stacks
from tests.support.cli import PROGRAM
from tests.support.marks import sampled
from tests.support.processes import endpoint, started_by, wait_for

TWO_RUNS = ("--kem", "X25519", "--rounds", 2, "--name", "night")


def measuring_server(pqtap):
    """The server of the first run, once the trial handshake is over."""
    plan = pqtap.results / "campaigns/night/campaign.json"
    wait_for(lambda: plan.exists() and json.loads(plan.read_text())["conditions"])
    return wait_for(lambda: endpoint(pqtap, "client") and endpoint(pqtap, "server"))


@pytest.mark.parametrize("kills", [sampled(3), pytest.param(20, marks=pytest.mark.heavy)])
def test_killed_at_random_moments_it_ends_with_exactly_its_planned_runs(pqtap, kills):
    generator, rounds, seen = random.Random(kills), kills + 2, {}
    arguments = (
        "run",
        "--kem",
        "X25519,MLKEM768,P-256",
        "--rounds",
        rounds,
        "--seconds",
        0.1,
        "--name",
        "night",
    )
    for number in range(kills):
        program = pqtap.start(*arguments, stderr=subprocess.DEVNULL)
        wait_for((pqtap.results / "campaigns/night/campaign.json").exists)
        # Every other kill comes amid the runs, however slow the machine is; the rest come during the start.
        if number % 2:
            wait_for(lambda before=seen: len(pqtap.run_folders()) > len(before))
        time.sleep(generator.uniform(0, 0.6))
        program.kill()
        program.communicate()
        seen = {run["id"]: run for run in pqtap.manifests()} | seen
        arguments = ("resume",)
    assert pqtap.status()["state"] == "interrupted"
    assert 0 < len(seen) < 3 * rounds
    pqtap("resume")

    stored = pqtap.manifests()
    planned = sorted((n + 1, kem) for n in range(rounds) for kem in ("X25519", "MLKEM768", "P-256"))
    assert sorted((run["round"], run["factors"]["kem"]) for run in stored) == planned
    assert all(run in stored for run in seen.values())
    assert sorted(row["run"] for row in pqtap.sql("select run from runs where valid")) == sorted(
        r["id"] for r in stored
    )
    assert len(list(pqtap.run_folders()[0].parent.iterdir())) == len(planned)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [(signal.SIGKILL, "server"), pytest.param(signal.SIGSTOP, "hung", marks=pytest.mark.heavy)],
    ids=["crash", "hang"],
)
def test_a_run_is_tried_again_after_its_server_fails(pqtap, fault, cause):
    program = pqtap.start("run", *TWO_RUNS, "--seconds", 1.5)
    os.kill(server := measuring_server(pqtap), fault)
    _, said = program.communicate()
    assert program.returncode == 0, said
    first, second = pqtap.manifests()
    assert (first["invalid_reason"], second["invalid_reason"], second["failed_attempts"]) == (None, None, [])
    assert cause in first["failed_attempts"][0]
    assert server not in started_by(pqtap)


@pytest.mark.heavy
def test_a_run_that_keeps_failing_is_recorded_and_the_campaign_goes_on(pqtap):
    program = pqtap.start("run", *TWO_RUNS, "--seconds", 1, "--set", "retries=1")
    os.kill(first := measuring_server(pqtap), signal.SIGKILL)
    os.kill(wait_for(lambda: (pid := endpoint(pqtap, "server")) != first and pid), signal.SIGKILL)
    program.communicate()
    assert program.returncode == 1
    assert [(row["round"], row["valid"]) for row in pqtap.sql("select * from runs order by round")] == [
        (1, False),
        (2, True),
    ]
    assert len(pqtap.manifests()[0]["failed_attempts"]) == 1
    assert "invalid: round 1" in pqtap("status", "night").stderr


@pytest.mark.heavy
@pytest.mark.sample
def test_runs_load_when_a_stopped_database_is_back(pqtap, tmp_path):
    with Server(tmp_path / "shared").running() as url:
        pqtap.env["PQTAP_DB"] = url
        assert pqtap.sql("select * from runs") == []
    pqtap("db", "stop", "--results", tmp_path / "shared", env=os.environ)
    said = pqtap("run", *TWO_RUNS, "--seconds", 0.05, status=1).stderr
    assert "The runs are safe" in said
    assert (pqtap.status()["state"], len(pqtap.run_folders())) == ("finished", 2)
    with Server(tmp_path / "shared").running() as url:
        pqtap.env["PQTAP_DB"] = url
        pqtap("load")
        assert pqtap.sql("select runs from latency") == [{"runs": 2}]
        assert "The database has" in pqtap("run", *TWO_RUNS, "--results", tmp_path / "other", status=2).stderr
    pqtap("db", "stop", "--results", tmp_path / "shared", env=os.environ)


@pytest.mark.heavy
def test_a_nearly_full_disk_stops_the_campaign_and_it_resumes(pqtap, tmp_path):
    disk, program = shlex.quote(str(tmp_path / "disk")), shlex.quote(str(PROGRAM))
    script = f"""
        mkdir {disk}; mount -t tmpfs -o size=400m tmpfs {disk}; cd {disk}
        export PQTAP_RESULTS=results PQTAP_DB=host=/nowhere
        {program} run --kem X25519 --rounds 8 --seconds 0.3 --name night & run=$!
        until ls results/campaigns/night/runs/0001* >/dev/null 2>&1; do kill -0 $run || exit; sleep 0.02; done
        fallocate -l 320m ballast
        wait $run; echo $?
        cp -a results "$0"
    """
    unshare = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, pqtap.results]
    result = subprocess.run(unshare, capture_output=True, text=True, check=True)
    stopped = pqtap.status()
    assert (result.stdout.strip(), stopped["state"]) == ("1", "stopped"), result.stderr
    assert "disk is nearly full" in stopped["note"]
    assert 0 < stopped["runs_done"] < 8
    pqtap("resume")
    assert pqtap.sql("select runs from latency") == [{"runs": 8}]


@pytest.mark.heavy
def test_resume_refuses_a_changed_stack_unless_told(pqtap):
    built = stacks.ensure("openssl-3.5").prefix
    for part in ("include", "lib"):
        shutil.copytree(built / part, pqtap.results.parent / "own" / part, symlinks=True)
    program = pqtap.start("run", *TWO_RUNS, "--seconds", 1, "--stack", pqtap.results.parent / "own")
    wait_for(pqtap.run_folders)
    program.send_signal(signal.SIGINT)
    program.communicate()
    with (pqtap.results.parent / "own/lib/libssl.so.3").open("ab") as library:
        library.write(b"patched")
    assert "--allow-changes" in pqtap("resume", status=2).stderr
    assert len(pqtap.run_folders()) == 1
    pqtap("resume", "--allow-changes")
    assert any("changed from" in warning for warning in pqtap.manifests()[1]["warnings"])


@pytest.fixture(autouse=True)
def no_strays(pqtap):
    yield
    for pid, words in started_by(pqtap).items():
        if str(PROGRAM) in words:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
