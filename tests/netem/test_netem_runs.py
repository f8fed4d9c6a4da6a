"""A campaign with the kernel's netem, beside the same campaign through the relay."""

import sys
from itertools import pairwise

import pytest

from pqtap_model import runfolder
from tests.netem.kernel import run_with_netem
from tests.support import tshark

pytestmark = [pytest.mark.heavy, pytest.mark.sample]

EXPERIMENT = """
kem = "X25519"
sig = "mldsa65"
rounds = 1
seconds = 0.1
timeout = 60
min_handshakes = 15
overlap = 1

[[matrix]]
link = ["delay 100ms", "rate 1mbit"]

[[matrix]]
link = "down loss 5%"
page_bytes = 200000
"""
# `pqtap run --emulator` up to the run folders: its database and figure would take the guest minutes.
SCRIPT = """
import sys
from pathlib import Path
from pqtap_campaign.runner import Execution, execute
from pqtap_campaign.store import Campaign
from pqtap_testbed.planning.request import make_plan

folder = Path(sys.argv[1])
for emulator in ("netem", "relay"):
    plan = make_plan([str(folder / "links.toml")], {}, name=emulator, emulator=emulator)
    execute(Campaign.create(folder, plan), Execution())
"""


@pytest.fixture(scope="module")
def runs(tmp_path_factory, module_pqtap):
    """The run folder of each emulator and link."""
    # The guest is slow and cannot write to the cache, so what it needs is built here.
    module_pqtap("run", "--kem=X25519", "--sig=mldsa65", "--rounds=1", "--seconds=0.01")
    folder = tmp_path_factory.mktemp("netem")
    (folder / "links.toml").write_text(EXPERIMENT)
    result = run_with_netem([sys.executable, "-c", SCRIPT, folder], [folder])
    assert result.returncode == 0, result.stderr
    manifests = {path: runfolder.read_manifest(path) for path in runfolder.find(folder)}
    assert all(manifest.valid for manifest in manifests.values())
    return {(run.emulation.emulator, run.factors["link"]): path for path, run in manifests.items()}


def least_ms(run, column, since=None):
    """The least of a column, since a busy machine only ever adds to a time."""
    rows = [row for row in runfolder.read_table(run, "handshakes") if row[column]]
    return min(int(row[column]) - (int(row[since]) if since else 0) for row in rows) / 1e6


def test_both_give_the_planned_round_trip(runs):
    for emulator in ("netem", "relay"):
        assert 200 <= least_ms(runs[emulator, "delay 100ms"], "tcp_rtt_ns") < 203


def test_a_handshake_takes_as_long_at_1_mbit(runs):
    netem, relay = (least_ms(runs[name, "1mbit"], "t_fin_ns", "t_ch_end_ns") for name in ("netem", "relay"))
    assert netem == pytest.approx(relay, rel=0.15)
    assert min(netem, relay) > 75  # the server's 9.5 kB


def test_netem_paces_single_segments_and_not_tcps_bundles(runs):
    times = tshark.packet_times(runs["netem", "1mbit"] / runfolder.CAPTURE, where="frame.len == 1514")
    gaps_ms = [(after - before) / 1e6 for before, after in pairwise(times)]
    # Each handshake has two pairs of full frames, which would leave together if they were one bundle.
    assert sum(abs(gap - 1514 * 8 / 1000) < 1 for gap in gaps_ms) >= 5


def test_both_lose_the_planned_share_in_the_planned_direction(runs):
    for emulator in ("netem", "relay"):
        emulation = runfolder.read_manifest(runs[emulator, "down loss 5%"]).emulation
        assert emulation.up.lost == 0
        assert emulation.down.packets > 2000
        assert emulation.down.lost / emulation.down.packets == pytest.approx(0.05, abs=0.022)
