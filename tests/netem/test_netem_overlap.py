"""Many connections at once on the kernel's netem, beside the same on the relay."""

import math
import sys
from pathlib import Path

import pytest

from pqtap_model import runfolder
from pqtap_model.intervals import median, percentile
from tests.netem.kernel import run_with_netem

pytestmark = pytest.mark.heavy

LOSSY = """
sig = "ecdsa_p256"
seconds = 0.01
timeout = 8
link = ["lte-m", "5g"]
min_handshakes = 80
"""
SLOW = """
sig = "ecdsa_p256"
seconds = 0.01
link = "1mbit"
page_bytes = "200kB"  # so long that the guest's slow computing is well below 1 %
min_handshakes = 11
"""
OTHERS = """
sig = "ecdsa_p256"
seconds = 0.01
rounds = 1
link = "delay 100ms rate 50kbit"
min_handshakes = 6

[[matrix]]
kem = ["X25519", "MLKEM768"]
ip = [4, 6]
transport = ["tcp", "quic"]

[[matrix]]
link = "delay 100ms up loss gemodel 0.01% 0.01%"
timeout = 0.9
min_handshakes = 60
"""
# `pqtap run --emulator` up to the run folders: its database and figure would take the guest minutes.
SCRIPT = """
import sys
from pathlib import Path
from pqtap_campaign.runner import Execution, execute
from pqtap_campaign.store import Campaign
from pqtap_model.judge import checks
from pqtap_testbed.planning import pace
from pqtap_testbed.planning.request import make_plan

# The guest computes some fifteen times as long as its host, so its connections must bear more waiting.
pace._WAIT_SHARE_UNDER_LOSS, pace._WAIT_SHARE = 0.03, float(sys.argv[2])
checks.MOST_WAIT = 0.5
folder = Path(sys.argv[1])
for emulator in sys.argv[3:]:
    plan = make_plan([str(folder / "links.toml")], {}, name=emulator, emulator=emulator, seed=1)
    execute(Campaign.create(folder, plan), Execution())
"""


def measured(experiment, wait_share, folder, pqtap, emulators=("netem", "relay")):
    """By emulator, each run's manifest and its rows."""
    (folder / "links.toml").write_text(experiment)
    # The guest is slow and cannot write to the cache, so what it needs is built here.
    pqtap("run", "--sig=ecdsa_p256", "--seconds=0.001")
    writable = [Path("/tmp"), folder]  # QUIC's secrets pass through the first.
    command = [sys.executable, "-c", SCRIPT, folder, wait_share, *emulators]
    result = run_with_netem(command, writable, timeout=1500)
    assert result.returncode == 0, result.stderr
    found = {"netem": [], "relay": []}
    for path in runfolder.find(folder):
        manifest = runfolder.read_manifest(path)
        assert manifest.valid, manifest.invalid_reason
        rows = [row for row in runfolder.read_table(path, "handshakes") if row["warmup"] == "false"]
        found[manifest.emulation.emulator].append((manifest, rows))
    return found


@pytest.fixture(scope="module")
def named(tmp_path_factory, module_pqtap):
    return measured(LOSSY, "0.005", tmp_path_factory.mktemp("named"), module_pqtap)


@pytest.fixture(scope="module")
def others(tmp_path_factory, module_pqtap):
    return measured(OTHERS, "0.03", tmp_path_factory.mktemp("others"), module_pqtap)


def times_ms(rows, column):
    return [int(row[column]) / 1e6 if row["status"] == "complete" else math.inf for row in rows]


def estimates(runs, link, column):
    """The median and the 95th percentile, as the views have them."""
    own = [(run, times_ms(rows, column)) for run, rows in runs if run.factors["link"] == link]
    assert len(own) == 6
    return median([median(times).value for _, times in own]), percentile([times for _, times in own], 95)


@pytest.mark.alone
@pytest.mark.parametrize("link", ["lte-m", "5g"])
def test_under_loss_the_median_and_the_tail_agree_within_their_intervals(named, link):
    for runs in named.values():
        assert max(run.overlap for run, _ in runs if run.factors["link"] == link) > 1
    # In a guest, the relay shares one slow processor with the endpoints, and can double their time.
    usages = [side for run, _ in named["relay"] if run.factors["link"] == link for side in run.usage.values()]
    computing_ms = 2 * median([each.cpu_ns / each.handshakes / 1e6 for each in usages]).value
    for netem, relay in zip(*(estimates(runs, link, "client_ns") for runs in named.values()), strict=True):
        print(link, netem, relay)
        assert max(netem.low, relay.low - computing_ms) <= min(netem.high, relay.high) < math.inf


@pytest.mark.alone
def test_without_loss_they_agree_within_one_percent(module_pqtap, tmp_path):
    """The relay runs outside the guest, whose one slow processor would make it late."""
    runs = measured(SLOW, "0.005", tmp_path, module_pqtap, ["netem"])["netem"]
    module_pqtap("run", tmp_path / "links.toml", "--emulator", "relay")
    (relay,) = module_pqtap.sql("select ttlb_ms, ttlb_p95_ms from latency where link = '1mbit'")
    netem = [each.value for each in estimates(runs, "1mbit", "ttlb_ns")]
    print(netem, relay)
    assert netem == pytest.approx(list(relay.values()), rel=0.01)


@pytest.mark.sample
def test_each_connection_has_its_own_rate_and_each_run_its_own_counts(others):
    def by_factors(runs):
        return {
            (run.factors["kem"], run.factors["ip"], run.factors["transport"]): (run, rows)
            for run, rows in runs
            if "rate" in run.factors["link"]
        }

    netem, relay = map(by_factors, others.values())
    assert len(netem) == 8
    assert max(run.queueing.runs for run, _ in netem.values() if run.queueing and run.overlap > 1) > 1
    for key, (run, rows) in netem.items():
        twin, its = relay[key]
        medians = [median(times_ms(each, "total_ns")).value for each in (rows, its)]
        assert medians[0] == pytest.approx(medians[1], rel=0.1), key
        assert run.emulation.down.packets / len(rows) == pytest.approx(
            twin.emulation.down.packets / len(its), rel=0.2
        )


@pytest.mark.sample
def test_half_of_the_connections_begin_in_a_burst_that_takes_half_of_the_time(others):
    for runs in others.values():
        (rows,) = (rows for run, rows in runs if "gemodel" in run.factors["link"])
        assert 0.25 < sum(row["status"] == "timeout" for row in rows) / len(rows) < 0.75
