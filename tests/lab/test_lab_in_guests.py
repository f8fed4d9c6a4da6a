"""The lab on real netem and real drivers. Emulated CPUs are slow, so no time has an upper bound here."""

import json
import os
import platform
import signal
from pathlib import Path

import pytest

from pqtap_model import runfolder
from pqtap_model.errors import UsageError
from pqtap_model.factors import Configuration
from pqtap_model.paths import wire_binary
from pqtap_testbed.lab import open_testbed
from tests.lab.guests import GuestRack
from tests.support.processes import wait_for

pytestmark = [pytest.mark.heavy, pytest.mark.alone]

LINK = "up delay 100ms down delay 200ms loss 10%"
ONE_RUN = ["--kem", "X25519MLKEM768", "--sig", "mldsa65", "--rounds", "1", "--seconds", "0.01"]
ALL_FRAMES, NO_FRAMES = ({"flags": 0, "tx_type": 0, "rx_filter": number} for number in (1, 0))
TUNE_FOR_THROUGHPUT = """
echo fq > /proc/sys/net/core/default_qdisc
ip link set wire0 up; tc qdisc add dev wire0 root pfifo; tc qdisc del dev wire0 root
tc qdisc show dev wire0 | grep 'qdisc fq 0:'
"""
CAPTURE_WITH_MODULE = """
rmmod e1000e; insmod "$1"; ip link set eth0 name tap0 up; ip link set eth1 name tap1
"$2" capture --direction in --stamps hardware --port tap0=/run/tap0.pcap </dev/null 2>&1 || :
"$2" stamping tap0
"""
BIND_TO_DPDK = """
modprobe -d "$1" uio_pci_generic
echo 192 > /proc/sys/vm/nr_hugepages; mkdir /run/huge; mount -t hugetlbfs none /run/huge
for port in tap0 tap1; do
    device=$(readlink -f /sys/class/net/$port/device)
    echo uio_pci_generic > $device/driver_override
    echo ${device##*/} > $device/driver/unbind; echo ${device##*/} > /sys/bus/pci/drivers_probe
done
"""


@pytest.fixture(scope="module")
def rack(tmp_path_factory):
    if os.geteuid() or platform.machine() != "x86_64":
        pytest.skip("the guests need root, and run this machine's programs on x86-64")
    with GuestRack(tmp_path_factory.mktemp("guests")) as rack, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", rack.path)
        rack.hosts["server"].sh(TUNE_FOR_THROUGHPUT)
        yield rack


def measure(pqtap, *options):
    """A run that passed every check. The campaign replaces one in which the guests froze."""
    pqtap("run", *ONE_RUN, *options)
    run = pqtap.manifests()[-1]
    assert {check["result"] for check in run["checks"].values()} == {"pass"}
    return run


def is_free(host):
    return host.sh("flock -n /run/pqtap/lock echo free || :")


def test_a_campaign_has_the_delay_and_the_loss_of_its_link(rack, lab_pqtap):
    before = rack.settings()
    options = ["--link", LINK, "--set", "page_bytes=30000", "--set", "min_handshakes=10"]
    run = measure(lab_pqtap, *options, "--testbed", rack.file(client={"coalescing_us": 0}))
    emulation, rows = run["emulation"], list(runfolder.read_table(lab_pqtap.run_folders()[-1], "handshakes"))
    assert emulation["emulator"] == "netem"
    assert [emulation["details"][way]["delay"]["delay"] for way in ("up", "down")] == [0.1, 0.2]
    assert min(int(row["total_ns"]) for row in rows if row["total_ns"]) >= 300e6
    assert emulation["up"]["lost"] == 0
    # Over 230 packets: chance leaves these bounds less than once in 100,000 times.
    assert emulation["down"]["packets"] > 230
    assert 0.02 < emulation["down"]["lost"] / emulation["down"]["packets"] < 0.21
    passed = [emulation[way]["packets"] - emulation[way]["lost"] for way in ("up", "down")]
    assert [port["packets"] for port in run["capture"]["details"]["ports"]] == pytest.approx(passed, abs=12)

    client, server = run["hosts"]["client"], run["hosts"]["server"]
    assert (client["driver"], client["coalescing_us"], server["coalescing_us"]) == ("e1000e", 0, "adaptive")
    assert (client["qdiscs_without_link"], server["qdiscs_without_link"]) == (["fq_codel"], ["pfifo_fast"])
    assert "rx-usecs: 3" in rack.hosts["client"].sh("ethtool -c wire0").replace("\t", " ")
    assert rack.settings() == before


def test_netem_is_removed_after_a_lost_connection(rack):
    before, server = rack.settings(), rack.hosts["server"]
    with open_testbed(rack.file(), "test") as lab, lab.network(Configuration(link=LINK), 1, 600):
        assert "netem" in server.settings()
        os.kill(lab.server.node.connection.keeper.pid, signal.SIGKILL)
        wait_for(lambda: is_free(server))
        assert server.settings() == before["server"]
        assert "netem" in rack.hosts["client"].settings()
    assert rack.settings() == before


def test_e1000e_takes_the_stamping_calls_but_is_refused_before_any_run(rack):
    timestamper = rack.hosts["timestamper"]

    def stamping(*options):
        return json.loads(timestamper.sh('"$@"', wire_binary(), "stamping", "tap0", *options))

    with open_testbed(rack.file(timestamper={"stamps": "hardware"}), "test") as lab:
        with pytest.raises(UsageError, match=r"e1000e cards hold one stamp at a time.*i225"):
            lab.check([Configuration()])
        # As a killed capture would leave it.
        assert stamping("--set", json.dumps(ALL_FRAMES))["setting"] == ALL_FRAMES
    assert stamping()["setting"] == NO_FRAMES


def test_a_clock_that_stands_still_is_named_and_the_setting_put_back(rack):
    """Under another name, the driver gets all the calls of a capture. QEMU's clock never moves."""
    [module] = rack.kernel.glob("lib/modules/*/e1000e.ko")
    unsigned = module.read_bytes().removesuffix(b"~Module signature appended~\n")
    (renamed := rack.folder / "other.ko").write_bytes(unsigned.replace(b"e1000e\0", b"e1000x\0"))
    said = rack.hosts["timestamper"].sh(CAPTURE_WITH_MODULE, renamed, wire_binary()).splitlines()
    assert json.loads(said[0])["event"] == "ready"
    assert "tap0: its clock stands still" in said[1]
    assert json.loads(said[2]).items() >= {"hardware": True, "setting": NO_FRAMES}.items()


@pytest.mark.skipif("PQTAP_TEST_MOONGEN" not in os.environ, reason="PQTAP_TEST_MOONGEN names no MoonGen")
def test_moongen_captures_on_a_real_dpdk_driver(rack, lab_pqtap):
    """Last, because it takes the tap's ports from the kernel."""
    program = str(Path(os.environ["PQTAP_TEST_MOONGEN"]).resolve())
    file = rack.file(timestamper={"capture": "moongen", "moongen": program, "ports": [0, 1]})
    rack.hosts["timestamper"].sh(BIND_TO_DPDK, rack.kernel)
    findings = json.loads(lab_pqtap("doctor", "--testbed", file, "--format", "json").stdout)
    [binding] = [row["finding"] for row in findings if row["check"] == "binding"]
    assert binding == "port 0 is 0000:00:03.0, port 1 is 0000:00:04.0"
    # A guest can lose its processor between polling the two ports, so answers must come well after that.
    run = measure(lab_pqtap, "--testbed", file, "--link", "delay 200ms")
    assert run["capture"]["dropped"] == 0
    assert [port["driver"] for port in run["capture"]["details"]["ports"]] == ["net_e1000_em"] * 2
    assert run["capture"]["senders"] == [["10.0.0.1"], ["10.0.0.2"]]
    assert rack.hosts["timestamper"].sh("grep HugePages_Free /proc/meminfo").split()[1] == "192"
