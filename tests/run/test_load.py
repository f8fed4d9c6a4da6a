"""Real runs under load. The loads are low, so that a busy machine keeps up too."""

import json
import os
import signal
import statistics
import threading
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path

import pytest

from pqtap_model.errors import PqtapError
from pqtap_testbed.local.machine import spread_over_cores
from pqtap_testbed.measure.monitor import LoadMonitor
from pqtap_testbed.peers import Endpoint
from pqtap_testbed.peers.protocol import ProtocolPeer
from tests.support.marks import sampled

pytestmark = pytest.mark.alone

MS = 10**6
CHEAP = {"sig": "ecdsa_p256", "seconds": 0.5}
SERVERS = ["stack", sampled("nginx")]
needs_two_cores = pytest.mark.skipif(len(set(spread_over_cores()[:2])) < 2, reason="there is one core")


@pytest.fixture
def meanwhile(monkeypatch):
    """Calls a function with an end's process ids, some seconds after the client has begun."""
    timers = []

    def plan(side, seconds, function):
        watching, go, ends = LoadMonitor.watching, ProtocolPeer.go, {}

        @contextmanager
        def watch(monitor, server):
            ends["server"] = server
            with watching(monitor, server):
                yield monitor

        def begin(client):
            ends["client"] = client
            go(client)
            timers.append(threading.Timer(seconds, function, [ends[side].pids]))
            timers[-1].start()

        monkeypatch.setattr(LoadMonitor, "watching", watch)
        monkeypatch.setattr(ProtocolPeer, "go", begin)

    yield plan
    for timer in timers:
        timer.join()


@pytest.fixture
def with_files(monkeypatch):
    """Lets one of our ends open only so many files."""

    def limit(side, count):
        planned = Endpoint.command

        def command(endpoint, node, assignment):
            prefix = ["prlimit", f"--nofile={count}"] * (assignment.side == side)
            return [*prefix, *planned(endpoint, node, assignment)]

        monkeypatch.setattr(Endpoint, "command", command)

    return limit


def stop_for(seconds):
    def stop(pids):
        os.kill(pids[0], signal.SIGSTOP)
        threading.Event().wait(seconds)
        os.kill(pids[0], signal.SIGCONT)

    return stop


def gaps(made):
    return [after - before for before, after in pairwise(sorted(int(row["due_ns"]) for row in made.rows))]


def test_connections_start_at_seeded_poisson_times_whatever_the_link_does(run):
    quick, slow = (run(load=300, link=link, **CHEAP | {"seconds": 1}) for link in ("none", "delay 50ms"))
    assert gaps(quick) == pytest.approx(gaps(slow), abs=2)
    assert statistics.mean(gaps(quick)) == pytest.approx(1e9 / 300, rel=0.15)
    assert statistics.stdev(gaps(quick)) == pytest.approx(statistics.mean(gaps(quick)), rel=0.2)
    assert slow.manifest.load.most_open > 60  # three round trips of 100 ms
    assert slow.median("since_due_ns") > 200 * MS
    for row in slow.rows:
        assert row["status"] == "complete"
        assert int(row["since_due_ns"]) == int(row["late_ns"]) + int(row["client_ns"]) > int(row["total_ns"])
    assert slow.manifest.unverified == {}


@pytest.mark.parametrize("server", SERVERS)
def test_a_server_that_stops_for_200_ms_shows_in_all_connections_that_were_due(run, meanwhile, server):
    meanwhile("server", 0.5, stop_for(0.2))
    made = run(load=300, server_peer=server, **CHEAP | {"seconds": 1.5})
    times = [(int(row["due_ns"]), int(row["since_due_ns"])) for row in made.rows]
    began, longest = max(times, key=lambda time: time[1])
    assert longest > 170 * MS
    meanwhile_due = [(due, took) for due, took in times if began <= due < began + 160 * MS]
    assert len(meanwhile_due) > 25
    assert all(due + took > began + 160 * MS for due, took in meanwhile_due)
    assert made.manifest.load.p99_ns > 150 * MS
    assert made.values("ch_to_sh_ns")[-10] > 120 * MS  # The tap sees the queue too.


def test_timeouts_at_a_stalled_server_are_results(run, meanwhile):
    meanwhile("server", 0.3, stop_for(0.8))
    made = run(load=100, timeout=0.3, **CHEAP | {"seconds": 1.5})
    load = made.manifest.load
    assert 25 < load.failures <= sum(row["status"] == "timeout" for row in made.rows)
    assert (load.p99_ns, load.limited_by) == (None, "unknown")


def test_refusals_are_results(run, tamper):
    tamper(client=["--address", "10.0.0.2:4444"])
    made = run(load=100, **CHEAP)
    assert {row["failure"] for row in made.rows} == {"client: Connection refused (connecting)"}
    assert (made.manifest.load.achieved_per_s, made.manifest.load.limited_by) == (0, "unknown")


def test_a_stalled_client_makes_the_run_invalid(run, meanwhile):
    meanwhile("client", 0.3, stop_for(0.2))
    made = run(valid=False, load=200, **CHEAP | {"seconds": 1})
    assert made.manifest.checks["generator"].result == "fail"
    assert made.values("since_due_ns")[-1] > 150 * MS


def test_more_than_the_client_can_start_is_not_blamed_on_the_server(run):
    made = run(valid=False, load=50_000, timeout=0.2, **CHEAP | {"seconds": 0.1})
    assert made.manifest.load.limited_by == "client"
    assert "too late to begin" in made.manifest.invalid_reason
    assert len(made.rows) == pytest.approx(5000, rel=0.05)


def test_a_client_without_free_files_says_so(run, with_files):
    with_files("client", 20)
    made = run(valid=False, load=200, hold=0.5, **CHEAP)
    assert "the client may open no more files" in made.manifest.invalid_reason


@pytest.mark.heavy
@pytest.mark.sample
def test_a_server_without_free_files_lets_connections_wait(run, with_files):
    with_files("server", 20)
    made = run(load=200, hold=0.2, **CHEAP)
    assert {row["status"] for row in made.rows} == {"complete"}
    assert made.values("ch_to_sh_ns")[-1] > 300 * MS
    assert made.manifest.load.server.busy < 0.5


@needs_two_cores
def test_a_full_link_is_named(run):
    load = run(load=200, link="rate 1mbit", **CHEAP).manifest.load
    assert load.limited_by == "link"
    assert 0.8 < load.link_busy < 1.15


@pytest.mark.parametrize("server", SERVERS)
@pytest.mark.parametrize(
    "keys",
    [
        {"page_bytes": 300_000},
        {"auth": "mutual"},
        {"mode": "resume"},
        {"mode": "hrr"},
        {"extra_bytes": 60_000},
    ],
    ids=str,
)
def test_other_factors_work_under_load(run, server, keys):
    made = run(load=60, server_peer=server, link="delay 5ms", **CHEAP | keys)
    assert {row["status"] for row in made.rows} == {"complete"}
    assert made.manifest.load.most_open > 2


@needs_two_cores
@pytest.mark.parametrize("server", SERVERS)
def test_a_server_works_on_each_of_its_cores(run, meanwhile, server):
    seen = {}

    def look(pids):
        for pid in pids:
            seen[frozenset(os.sched_getaffinity(pid))] = int(
                Path(f"/proc/{pid}/schedstat").read_text().split()[0]
            )

    meanwhile("server", 0.8, look)
    made = run(load=100, server_peer=server, server_cores=2, sig="rsa:4096", seconds=1.2)
    pinned = made.manifest.hosts["server"]["pinned_under_load"]
    assert len(pinned) == 2
    assert all(seen[frozenset([cpu])] > 2 * MS for cpu in pinned)
    assert made.manifest.usage["server"].cpu_ns > sum(seen[frozenset([cpu])] for cpu in pinned) * 0.8
    assert made.manifest.usage["server"].handshakes == len(made.rows)
    assert {row["status"] for row in made.rows} == {"complete"}


def test_several_client_processes_make_the_same_schedule(run, tamper):
    alone = run(load=200, **CHEAP)
    tamper(client=["--workers", "3"])
    together = run(load=200, **CHEAP)
    assert gaps(together) == pytest.approx(gaps(alone), abs=2)
    assert len({row["client_random"] for row in together.rows}) == len(alone.rows)
    assert {row["status"] for row in together.rows} == {"complete"}


@needs_two_cores
@pytest.mark.parametrize(("server", "cause"), [("stack", "a worker has died"), ("nginx", "nginx crashed")])
def test_a_server_that_loses_a_worker_is_an_error(run, meanwhile, server, cause):
    meanwhile("server", 0.2, lambda pids: os.kill(pids[1], signal.SIGKILL))
    with pytest.raises(PqtapError, match=cause):
        run(load=100, server_cores=2, server_peer=server, **CHEAP)


def test_more_cores_than_there_are_is_refused(pqtap):
    assert (
        "server_cores is 256" in pqtap("run", "--set", "load=5", "--set", "server_cores=256", status=2).stderr
    )


@pytest.mark.heavy
@needs_two_cores
def test_hqc_stays_correct_on_two_cores(run):
    made = run(load=60, server_cores=2, kem="hqc128", stack="oqs-0.7.2", link="delay 2ms", seconds=2)
    assert {row["status"] for row in made.rows} == {"complete"}


@pytest.mark.heavy
@pytest.mark.parametrize(
    "keys", [{"stack": "aws-lc"}, {"stack": "boringssl"}, {"server_peer": "caddy"}], ids=str
)
def test_other_libraries_work_under_load(run, keys):
    made = run(load=100, link="delay 10ms", page_bytes=50_000, **CHEAP | keys)
    assert {row["status"] for row in made.rows} == {"complete"}


@pytest.mark.heavy
@pytest.mark.parametrize("server", ["stack", "nginx"])
def test_connections_that_are_held_open_give_the_memory_of_each(run, server):
    load = run(load=300, hold=4.5, server_peer=server, **CHEAP | {"seconds": 4}).manifest.load
    assert load.most_open > 1100
    assert load.failures == 0
    assert 5000 < load.bytes_per_connection < 60_000


@pytest.mark.heavy
def test_a_run_under_load_is_profiled_and_dissected_anew_like_any(pqtap):
    pqtap("run", "--set", "load=200", "--rounds", 1, "--profile")
    (row,) = pqtap.sql("select * from operation_share where side = 'server' and operation = 'signing'")
    assert (row["load"], row["share"] > 0.2) == (200, True)
    assert "0 changed" in pqtap("load", "--redissect").stderr


@pytest.mark.heavy
@pytest.mark.sample
@needs_two_cores
def test_a_search_is_a_campaign_that_resumes_and_is_reported(pqtap):
    """A link of 1 Mbit/s is a limit that no machine moves, and a few late starts in 100 blame no client."""
    short = ["--seconds", 0.5, "--set", "min_handshakes=100", "--link", "rate 1mbit", "--sig", "ecdsa_p256"]
    assert "Runs: 6" in pqtap("capacity", *short, "--dry-run").stdout
    assert "capacity is unknown" in pqtap("capacity", *short, "--rounds", 1, "--name", "night").stdout
    (row,) = json.loads(pqtap("resume", "night", "--rounds", 2, "--format", "json").stdout)
    assert (row["runs"], row["capacity_per_s"], row["limited_by"]) == (2, None, "link")
    assert 20 < row["sustained_per_s"] < 125 < row["estimated_per_s"]
    assert pqtap.sql("table latency") == []
    assert [path.name for path in pqtap.results.glob("campaigns/night/runs/.*")] == []
    pqtap("report")
    assert {"capacity.pdf", "load-steps.pdf"} <= {
        path.name for path in pqtap.results.glob("report/*/night/*")
    }
