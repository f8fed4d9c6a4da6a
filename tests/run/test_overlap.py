"""Many connections at once, each on a link of its own."""

import json

import pytest

from pqtap_campaign.runner import Execution, execute
from pqtap_campaign.store import Campaign
from pqtap_model import runfolder
from pqtap_testbed.planning import pace
from pqtap_testbed.planning.plan import Footprint
from pqtap_testbed.planning.request import make_plan
from tests.support.marks import sampled

pytestmark = pytest.mark.alone

SLOW = {"link": "delay 20ms rate 400kbit", "sig": "ecdsa_p256"}


@pytest.mark.parametrize(
    "keys",
    [
        {},
        sampled({"ip": 6, "mode": "resume", "page_bytes": 2000}),
        sampled({"transport": "quic"}),
        *(
            pytest.param({"stack": stack, "transport": transport}, marks=pytest.mark.heavy)
            for stack in ("rustls", "go")
            for transport in ("tcp", "quic")
        ),
        pytest.param({"server_peer": "nginx"}, marks=pytest.mark.heavy),
    ],
    ids=str,
)
def test_connections_do_not_share_the_rate(run, pqtap, keys):
    alone, many = run(**SLOW, **keys, overlap=1), run(**SLOW, **keys, min_handshakes=60)
    assert many.manifest.overlap >= 4
    assert many.manifest.checks["queueing"].result == "pass"
    assert many.median("total_ns") == pytest.approx(alone.median("total_ns"), rel=0.03)
    ports = sorted(int(row["client"].rpartition(":")[2]) for row in many.rows)
    assert ports == list(range(ports[0], ports[0] + len(ports)))
    rows = {row["conditions"]["overlap"]: row for row in pqtap.sql("table latency")}
    # On one link for all, a connection's first packet waits for the close of the one before.
    for rate in ("handshakes_per_s", "connections_per_s"):
        assert rows["auto"][rate] == pytest.approx(rows["1"][rate], rel=0.07)


@pytest.mark.heavy
@pytest.mark.sample
def test_a_default_campaign_has_its_99th_percentile_and_makes_its_runs_at_once(pqtap):
    pqtap("run", "--kem=X25519,MLKEM768", "--sig=ecdsa_p256", "--link=4g")
    rows = pqtap.sql("select conditions ->> 'overlap' as overlap, total_p99_ms, total_ms from latency")
    assert [row["overlap"] for row in rows] == ["auto"] * 2
    assert all(170 < row["total_ms"] < row["total_p99_ms"] for row in rows)
    assert pqtap.sql("select interval, paired_rounds from cost") == [
        {"interval": "paired", "paired_rounds": 6}
    ]
    assert max(runfolder.read_manifest(folder).queueing.runs for folder in pqtap.run_folders()) == 2


@pytest.mark.heavy
@pytest.mark.sample
def test_the_same_connection_of_two_configurations_loses_the_same_packets(pqtap):
    keys = ("--set=min_handshakes=100", "--set=timeout=0.5", "--seconds=0.001", "--rounds=2")
    pqtap("run", "--kem=X25519,MLKEM768", "--set=initcwnd=10,20", "--link=delay 30ms up loss 20%", *keys)
    lost = {1: set(), 2: set()}
    for folder in pqtap.run_folders():
        manifest, rows = runfolder.read_manifest(folder), list(runfolder.read_table(folder, "handshakes"))
        assert 0 == manifest.emulation.down.lost < manifest.emulation.up.lost < 200
        ports = {int(row["client"].rpartition(":")[2]) for row in rows if row["client"]}
        lost[manifest.round].add(sum("connecting" in row["failure"] for row in rows))
        assert max(ports) - min(ports) < 100
    assert [len(counts) for counts in lost.values()] == [1, 1]
    assert all(8 <= count <= 35 for counts in lost.values() for count in counts)


def test_connections_that_waited_for_each_other_are_made_again_more_slowly(pqtap):
    keys = {"link": "delay 5ms", "sig": "rsa:3072", "rounds": 2, "seconds": 0.001, "min_handshakes": 30}
    plan = make_plan([], keys)
    too_good = Footprint(cpu_seconds=1e-5, typical_seconds=1)
    plan.entries[0] = plan.entries[0].model_copy(update={"footprint": too_good})
    execute(campaign := Campaign.create(pqtap.results, plan), Execution())
    first, second = (run for _, run in campaign.finished())
    assert first.valid and second.valid
    assert [("start more slowly" in text) for text in first.failed_attempts] == [True]
    assert second.failed_attempts == []
    (stored,) = json.loads((campaign.folder / runfolder.PLAN).read_text())["entries"]
    assert stored["footprint"]["cpu_seconds"] > 0.0005


def test_a_run_whose_connections_waited_does_not_count(run, monkeypatch):
    monkeypatch.setattr(pace, "intervals", lambda runs: [0.0001])
    made = run(valid=False, link="delay 50ms", sig="rsa:3072", min_handshakes=50)
    assert made.manifest.checks["queueing"].result == "fail"
    assert made.median("total_ns") > 1.02 * 100e6
