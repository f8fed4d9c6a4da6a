"""Configurations that take turns: real endpoints, one capture, and a run folder for each."""

import itertools
import json
import os
import re
import signal
import time

import pytest

from pqtap_model import runfolder
from tests.support.processes import started_by, suspend, wait_for

pytestmark = pytest.mark.heavy

KEMS = ("X25519", "X25519MLKEM768", "P-256")
THREE = ("run", "--kem", ",".join(KEMS), "--sig", "ed25519", "--name", "n")


def spans(pqtap):
    """Each handshake's start and end on the wire, and its run's key agreement."""
    return sorted(
        (int(row["t_start_ns"]), int(row["t_fin_ns"]), run["factors"]["kem"])
        for folder, run in zip(pqtap.run_folders(), pqtap.manifests(), strict=True)
        for row in runfolder.read_table(folder, "handshakes")
    )


def measuring(pqtap, side, kem):
    """One endpoint of a group, once all of them run."""

    def endpoints():
        found = [(pid, words) for pid, words in started_by(pqtap).items() if words[0].endswith("-endpoint")]
        return len(found) == 2 * len(KEMS) and found

    found = wait_for(endpoints)
    time.sleep(0.3)
    return next(pid for pid, words in found if words[1] == side and kem in words)


@pytest.fixture(scope="module")
def made(module_pqtap):
    module_pqtap.said = module_pqtap(*THREE, "--rounds", 1, "--seconds", 0.3).stdout
    return module_pqtap


@pytest.mark.sample
def test_the_wire_shows_short_turns_and_one_handshake_at_a_time(made):
    found = spans(made)
    assert all(before[1] < after[0] for before, after in itertools.pairwise(found))
    order = [kem for kem, _ in itertools.groupby(kem for *_, kem in found)]
    assert min(map(order.count, KEMS)) >= 8
    assert len(set(itertools.pairwise(order))) == 6  # Each follows each other one.


@pytest.mark.sample
def test_each_run_has_its_own_capture_and_verdict(made):
    runs = made.manifests()
    assert len({run["turns"]["group"] for run in runs}) == 1
    for folder, run in zip(made.run_folders(), runs, strict=True):
        seen = json.loads(made("analyze", folder / "capture.pcap.zst", "--format", "json").stdout)
        assert {row["group_name"] for row in seen} == {run["factors"]["kem"]}
        assert len(seen) == run["usage"]["client"]["handshakes"]
        assert {check["result"] for check in run["checks"].values()} == {"pass"}
    assert "0 changed" in made("load", "--redissect").stderr


@pytest.mark.sample
def test_rates_and_cpu_times_count_a_runs_own_turns_only(made):
    found = spans(made)
    assert found[-1][1] - found[0][0] > 0.85e9
    for run in made.manifests():
        assert 0.12e9 < run["measured_ns"] < 0.4e9
        assert all(side["cpu_user_ns"] + side["cpu_system_ns"] < 0.4e9 for side in run["usage"].values())


@pytest.mark.sample
def test_the_cold_first_handshake_of_a_turn_is_warm_up(made):
    rows = made.sql("select kem, warmup from handshakes order by t_start_ns")
    turns = [[row["warmup"] for row in turn] for _, turn in itertools.groupby(rows, lambda row: row["kem"])]
    assert all(turn[0] for turn in turns)
    assert sum(row["warmup"] for row in rows) < 0.6 * len(rows)


@pytest.mark.sample
def test_the_summary_has_each_cost_over_the_baseline(made):
    totals = {row["kem"]: row["total_ms"] for row in made.sql("select kem, total_ms from latency")}
    for kem in KEMS[1:]:
        percent = 100 * (totals[kem] / totals["X25519"] - 1)
        assert re.search(
            rf"^{kem} .* {re.escape(f'{percent:+.1f} %')} +total +X25519 ", made.said, re.MULTILINE
        )


def test_the_method_is_recorded_and_keeps_pools_apart(pqtap):
    pqtap(*THREE, "--rounds", 1, "--seconds", 0.05, "--set", "interleave=false")
    assert [kem for kem, _ in itertools.groupby(kem for *_, kem in spans(pqtap))].count("X25519") == 1
    plan = json.loads((file := pqtap.results / "campaigns/n/campaign.json").read_text())
    for entry in plan["entries"]:
        entry["settings"] |= {"rounds": 2, "interleave": True}
    file.write_text(json.dumps(plan))
    assert "method turns" in pqtap("resume").stdout
    assert pqtap.sql(
        "select conditions ->> 'method' as method, count(distinct pool) as pools,"
        " count(turn_group) as grouped from runs group by 1 order by 1"
    ) == [{"method": "turns", "pools": 3, "grouped": 3}, {"method": None, "pools": 3, "grouped": 0}]


def test_a_slow_handshake_is_spread_over_the_whole_group(pqtap):
    options = ("--sig", "ed25519", "--set", "gap=0,40", "--set", "min_handshakes=12")
    pqtap("run", *options, "--set", "interleave=true", "--rounds", 1, "--seconds", 0.1)
    fast, slow = (
        [int(row["t_ch_ns"]) for row in runfolder.read_table(folder, "handshakes")]
        for folder in pqtap.run_folders()
    )
    assert len(slow) == 12
    assert fast[0] < slow[2]
    assert fast[-1] > slow[-4]


@pytest.mark.parametrize(
    ("side", "fault", "cause"),
    [
        ("server", signal.SIGKILL, "server ended"),
        ("client", signal.SIGKILL, "client ended"),
        ("server", signal.SIGSTOP, "hung"),
        ("client", signal.SIGSTOP, "hung"),
    ],
    ids=["server crashes", "client crashes", "server hangs", "client hangs"],
)
def test_one_bad_configuration_spoils_no_other(pqtap, side, fault, cause):
    program = pqtap.start(*THREE, "--rounds", 1, "--seconds", 1)
    os.kill(measuring(pqtap, side, "X25519MLKEM768"), fault)
    _, said = program.communicate()
    assert program.returncode == 0, said
    failures = {run["factors"]["kem"]: run["failed_attempts"] for run in pqtap.manifests()}
    assert cause in failures.pop("X25519MLKEM768")[0]
    assert failures == {"X25519": [], "P-256": []}


@pytest.mark.sample
def test_a_stopped_scheduler_is_noticed_as_fast_as_a_stopped_endpoint(pqtap):
    program = pqtap.start(*THREE, "--rounds", 1, "--seconds", 1, "--set", "timeout=2")
    measuring(pqtap, "client", "X25519")
    (scheduler,) = (pid for pid, words in started_by(pqtap).items() if words[1:2] == ["turns"])
    os.kill(scheduler, signal.SIGSTOP)
    _, said = program.communicate(timeout=120)
    assert program.returncode == 0, said
    assert [(run["invalid_reason"], run["failed_attempts"]) for run in pqtap.manifests()] == [
        (None, ["The scheduler of turns hung: it said nothing for 10 s."])
    ] * len(KEMS)


def test_a_freeze_repeats_only_the_run_whose_turn_it_was(pqtap):
    program = pqtap.start(*THREE, "--rounds", 1, "--seconds", 1)
    measuring(pqtap, "client", "X25519MLKEM768")
    suspend(pqtap, 1)
    _, said = program.communicate()
    assert program.returncode == 0, said
    assert sum(bool(run["replaces"]) for run in pqtap.manifests()) <= 1
    assert pqtap.sql("select count(*) from handshakes where valid and client_ns > 0.5e9") == [{"count": 0}]


def test_resumption_pages_and_planned_failures_take_turns_too(pqtap, tmp_path):
    (file := tmp_path / "mixed.toml").write_text(
        'rounds = 1\nseconds = 0.05\n[[matrix]]\nmode = ["resume", "hrr"]\n[[matrix]]\npage_bytes = 20000\n'
        '[[matrix]]\nauth = "mutual"\n[[matrix]]\nserver_groups = "P-256"\n'
    )
    pqtap("run", file)
    assert [run["turns"]["runs"] for run in pqtap.manifests()] == [5] * 5


def test_cores_that_are_kept_awake_are_recorded_and_add_no_cpu_time(pqtap):
    program = pqtap.start(*THREE, "--rounds", 1, "--seconds", 0.5, "--set", "keep_awake=true")

    def spinners():
        found = [pid for pid, words in started_by(pqtap).items() if words[0] == "sh" and "while" in words[2]]
        return len(found) == 2 and found

    assert {os.sched_getscheduler(pid) for pid in wait_for(spinners)} == {os.SCHED_IDLE}
    assert (program.communicate(), program.returncode, spinners())[1:] == (0, False)
    assert pqtap.sql("select distinct conditions ->> 'keep_awake' as on from latency") == [{"on": "true"}]
    for run in pqtap.manifests():
        assert all(side["cpu_user_ns"] + side["cpu_system_ns"] < 0.6e9 for side in run["usage"].values())
