import json

import pytest

from pqtap_testbed.doctor.proof import cabling
from tests.lab.rack import fake_cpus
from tests.support.processes import wait_for


def doctor(program, *arguments, status):
    rows = json.loads(program("doctor", *arguments, "--format", "json", status=status).stdout)
    assert all(row["remedy"] for row in rows if row["status"] != "ok"), rows
    return {
        (row["host"], row["check"]): f"{row['status']}: {row['finding']} | {row['remedy']}" for row in rows
    }


def test_this_machine_is_checked_without_a_testbed_file(pqtap):
    findings = doctor(pqtap, status=0)
    assert findings["local", "handshakes"].startswith("ok")
    assert {"netem", "perf", "governor", "turbo", "isolation", "interrupts", "disk"} < {
        c for _, c in findings
    }
    assert not pqtap.results.exists()


def test_a_wrong_testbed_file_is_bad_input(pqtap, tmp_path):
    (file := tmp_path / "rack.toml").write_text('name = "rack"')
    assert "the table [client] is missing" in pqtap("doctor", "--testbed", file, status=2).stderr


@pytest.mark.heavy
@pytest.mark.sample
def test_a_sound_lab_passes_with_advice_and_is_left_as_it_was(rack, lab_pqtap):
    fake_cpus(rack.hosts["server"])
    before = rack.settings()
    findings = doctor(lab_pqtap, "--testbed", rack.file(server={"turbo": False}), status=0)
    assert findings["lab", "tap"].startswith("ok: port tap0 sees client to server")
    assert findings["lab", "handshakes"].startswith("ok")
    assert findings["server", "governor"].endswith('Add `governor = "performance"` to [server].')
    assert findings["server", "turbo"].startswith("ok: true now, false during a campaign")
    assert rack.settings() == before
    wait_for(lambda: not rack.processes())


@pytest.mark.heavy
def test_swapped_ports_are_named(rack, lab_pqtap):
    findings = doctor(lab_pqtap, "--testbed", rack.file(timestamper={"ports": ["tap1", "tap0"]}), status=1)
    assert "port tap1 sees the server's packets and port tap0 the client's: swapped" in findings["lab", "tap"]


@pytest.mark.heavy
def test_a_dark_port_is_named(rack, lab_pqtap):
    rack.hosts["timestamper"].sh("ip link add spare up type veth peer name far; ip link set far up")
    findings = doctor(lab_pqtap, "--testbed", rack.file(timestamper={"ports": ["tap0", "spare"]}), status=1)
    assert "port spare saw neither host's packets: dark" in findings["lab", "tap"]


@pytest.mark.heavy
def test_each_hosts_faults_are_found_in_one_go(rack, lab_pqtap):
    rack.hosts["client"].sh("rm /run/authorized_keys")
    file = rack.file(server={"interface": "eth9"}, timestamper={"stamps": "hardware"})
    findings = doctor(lab_pqtap, "--testbed", file, status=1)
    assert "use a key, or an agent" in findings["client", "access"]
    assert "no Ethernet interface 'eth9'" in findings["server", "interface"]
    assert "error: tap0: it has no hardware receive timestamps" in findings["timestamper", "stamping"]
    assert "not tried" in findings["lab", "handshakes"]


@pytest.mark.heavy
def test_what_dpdk_needs_is_checked(rack, lab_pqtap):
    rack.hosts["timestamper"].sh(
        "mount -t tmpfs tmpfs /sys; mkdir -p /sys/bus/pci/drivers/vfio-pci/0000:05:00.0;"
        'mkdir -p "$1"; echo 16 > "$1/nr_hugepages"',
        "/sys/kernel/mm/hugepages/hugepages-2048kB",
    )
    fake_cpus(rack.hosts["timestamper"])
    moongen = {"capture": "moongen", "moongen": "/no/MoonGen", "stamps": "hardware", "ports": [0, 1]}
    findings = doctor(lab_pqtap, "--testbed", rack.file(timestamper=moongen), status=1)
    assert findings["timestamper", "moongen"].startswith("error: /no/MoonGen is not a program")
    assert findings["timestamper", "hugepages"].startswith("error: 32 MiB reserved")
    assert "port 1 is missing" in findings["timestamper", "binding"]


@pytest.mark.parametrize(
    ("seen", "words"),
    [
        ([{"client"}, {"server"}], "port A sees client to server, port B server to client"),
        ([{"server"}, {"client"}], "swapped"),
        ([set(), {"server"}], "port A saw neither"),
        ([set(), set()], "port A and port B saw neither"),
        ([{"client"}, {"client"}], "both ports see the client's packets"),
        ([{"client"}, {"client", "server"}], "port B sees both directions"),
    ],
)
def test_the_cabling_is_judged_by_what_each_port_saw(seen, words):
    assert words in cabling(["A", "B"], seen).finding
