"""Reaching, holding and restoring hosts, over real SSH."""

import logging
import shutil
import subprocess
import sys

import pytest

from pqtap_model.errors import UsageError
from pqtap_model.factors import Configuration
from pqtap_testbed.lab import connection, open_testbed
from pqtap_testbed.lab.changes import Change, apply
from pqtap_testbed.seams.process import NodeError
from pqtap_testbed.seams.testbed import TestbedBusy
from tests.lab.rack import CPUS
from tests.support.processes import wait_for

UNUSUAL = Configuration(mtu=4000, initcwnd=40, congestion="reno")
HOLD_LAB = """
import pathlib, sys
from pqtap_model.factors import Configuration
from pqtap_testbed.lab import open_testbed
with open_testbed(pathlib.Path(sys.argv[1]), "doomed") as lab, lab.network(Configuration(mtu=1400), 1, 600):
    with lab.server.node.start("sleeper", ["sleep", "600"], timeout=600):
        ends = (lab.client, lab.server, lab.capture)
        print(*(end.node.connection.socket.parent for end in ends), flush=True)
        sys.stdin.read()
"""


def test_settings_are_applied_read_back_and_restored(rack):
    client = rack.hosts["client"]
    client.sh(
        "ethtool -K wire0 tx-tcp-mangleid-segmentation off gro on; ip route add 10.0.0.2 dev mgmt mtu 999"
    )
    rack.hosts["server"].sh("ip link set wire0 down")
    rack.hosts["timestamper"].sh("ethtool -K tap0 gro on")
    before = rack.settings()
    with open_testbed(rack.file(), "test") as lab:
        with lab.network(UNUSUAL, 1, 60):
            facts = lab.facts()
            assert "generic-receive-offload: off" in rack.hosts["timestamper"].sh("ethtool -k tap0")
            assert "mtu 4000" in rack.hosts["timestamper"].sh("ip link show tap1")
        with lab.network(Configuration(offload="on"), 1, 60):
            assert set(lab.facts()["server"]["offloads"].values()) == {"on"}
    for side in ("client", "server"):
        assert (
            facts[side].items()
            >= {"hostname": side, "mtu": 4000, "initcwnd": 40, "congestion": "reno"}.items()
        )
        assert set(facts[side]["offloads"].values()) == {"off"}
    assert rack.settings() == before
    wait_for(lambda: not rack.processes())
    assert client.sh('ls "$1"', rack.store) == "pqtap-files\n"


@pytest.mark.heavy
def test_a_setting_that_someone_changes_between_runs_is_noticed(rack):
    with open_testbed(rack.file(), "test") as lab:
        with lab.network(UNUSUAL, 1, 60):
            rack.hosts["server"].sh("ip link set wire0 mtu 1400")
        with pytest.raises(NodeError, match=r"server .* mtu"), lab.network(UNUSUAL, 1, 60):
            pass


def test_a_second_campaign_is_told_whose_the_lab_is(rack):
    with open_testbed(rack.file(), 'the "first"') as lab:
        with pytest.raises(TestbedBusy, match="""in use by 'the "first"' of root on"""):
            open_testbed(rack.file(), 'the "first"').__enter__()
        assert lab.client.node.run(["hostname"]) == "client\n"


def test_hosts_restore_themselves_when_pqtap_is_killed(rack):
    before = rack.settings()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD_LAB, rack.file()], **pipes) as program:
        folders = program.stdout.readline().split()
        wait_for(lambda: "sleep 600" in rack.processes())
        assert rack.settings() != before
        program.kill()
    wait_for(lambda: not rack.processes())
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)
    assert rack.settings() == before


@pytest.mark.heavy
@pytest.mark.sample
def test_what_a_crash_left_is_restored_by_the_next_command(rack):
    before, server = rack.settings(), rack.hosts["server"]
    with open_testbed(rack.file(), "first") as lab, lab.network(UNUSUAL, 1, 60):
        lab.server.node.run(["sh", "-c", "setsid sleep 600 </dev/null >/dev/null 2>&1 &"])
        server.kill("pqtap-keeper")
    assert "mtu 4000" in server.settings()
    with open_testbed(rack.file(), "second"):
        assert "sleep 600" not in rack.processes()
    assert rack.settings() == before


@pytest.mark.heavy
def test_a_host_that_hears_nothing_restores_itself(rack, monkeypatch):
    monkeypatch.setattr(connection, "PATIENCE_SECONDS", 1)
    monkeypatch.setattr(connection, "BEAT_SECONDS", 600)
    server, config = rack.hosts["server"], str(rack.folder / "ssh_config")
    with connection.connect("root@server", config, connection.Claim("silent")) as held:
        wait_for(lambda: not server.processes())
        with pytest.raises(NodeError, match="connection to root@server ended"):
            wait_for(lambda: not held.argv(["true"]))


@pytest.mark.heavy
def test_a_campaign_takes_its_host_back_after_the_network_broke(rack):
    before = rack.settings()
    with open_testbed(rack.file(), "test") as lab:
        with lab.network(UNUSUAL, 1, 600), lab.server.node.start("sleeper", ["sleep", "600"], timeout=600):
            wait_for(lambda: "sleep 600" in rack.processes())
            # The server never learns that this connection has ended.
            rack.control.sh("ip address del 192.168.1.1/24 dev to1")
            with pytest.raises(NodeError):
                lab.server.node.run(["true"])
        rack.control.sh("ip address add 192.168.1.3/24 dev to1")
        assert "sleep 600" in rack.processes()
        lab.recover()
        assert "sleep 600" not in rack.processes()
    assert rack.settings() == before


@pytest.mark.heavy
def test_a_setting_that_cannot_be_restored_is_reported(rack, caplog):
    before = rack.settings()
    with caplog.at_level(logging.WARNING), open_testbed(rack.file(), "test") as lab:
        apply(lab.client.node, [Change(None, ["ip", "link", "set", 'no "such"', "up"])])
    assert """failed there: ip link set 'no "such"' up""" in caplog.text
    assert rack.settings() == before


@pytest.mark.heavy
@pytest.mark.sample
def test_files_travel_intact_and_a_damaged_copy_is_replaced(rack, tmp_path):
    (folder := tmp_path / "a 'stack'").mkdir()
    (folder / "lib.so.1").write_bytes(content := bytes(range(256)) * 4000)
    (folder / "lib.so").symlink_to("lib.so.1")
    with open_testbed(rack.file(), "test") as lab:
        remote = lab.client.node.provide(folder)
        assert rack.hosts["server"].sh('[ -e "$1" ] || echo absent', remote) == "absent\n"
        lab.client.node.run(["truncate", "--size=0", remote / "lib.so"])
        lab.recover()
        assert lab.client.node.provide(folder) == remote
        lab.client.node.fetch(remote / "lib.so", tmp_path / "back")
        with pytest.raises(NodeError, match=r"Cannot fetch lib\.so from the client"):
            lab.client.node.fetch(remote / "lib.so", tmp_path / "again")
    assert (tmp_path / "back").read_bytes() == content


def test_a_program_that_crashes_without_a_word_has_its_signal_named(rack):
    crash = ["sh", "-c", "ulimit -c 0; kill -ILL $$"]
    with (
        open_testbed(rack.file(), "test") as lab,
        lab.capture.node.start("capture", crash, timeout=60) as program,
        pytest.raises(NodeError, match=r"ended with status 132 \(Illegal instruction\)"),
    ):
        program.expect("ready")


def test_a_host_name_is_never_a_command(rack):
    marker = rack.folder / "ran"
    with pytest.raises(NodeError, match="Check that `ssh` reaches it"):
        open_testbed(rack.file(client={"ssh": f"client'; touch {marker}; '"}), "test").__enter__()
    assert not marker.exists()


@pytest.mark.heavy
@pytest.mark.alone
def test_the_timestamper_may_be_one_of_the_other_hosts(rack):
    server = rack.hosts["server"]
    server.sh("ip link add tap0 type veth peer name tap1")
    before = rack.settings()
    with open_testbed(rack.file(timestamper={"ssh": "root@server", "cpu": CPUS[0]}), "test") as lab:
        lab.check([Configuration()])
        assert lab.facts()["timestamper"]["hostname"] == "server"
        assert lab.facts()["server"]["shares_core_with"] == ([] if len(CPUS) > 1 else ["capture"])
    assert rack.settings() == before


@pytest.mark.parametrize(
    ("changes", "configuration", "refusal"),
    [
        ({"timestamper": {"stamps": "hardware"}}, {}, "hardware stamps on tap0: it has no hardware"),
        (
            {"server": {"interface": "a b; reboot"}},
            {},
            "server has no Ethernet interface 'a b; reboot'. It has",
        ),
        ({"client": {"interface": "mgmt"}}, {}, "SSH reaches the client through 'mgmt'"),
        ({"client": {"cpu": 9999}}, {}, "client.cpu is 9999, which is not online"),
        ({"server": {"coalescing_us": 0}}, {}, "server.coalescing_us is 0, but the host has no such setting"),
        ({"timestamper": {"capture": "moongen", "moongen": "/none"}}, {"mtu": 9000}, "an mtu up to 1500"),
    ],
)
@pytest.mark.heavy
@pytest.mark.sample
def test_what_the_lab_cannot_do_is_refused_and_changes_nothing(rack, changes, configuration, refusal):
    before = rack.settings()
    with pytest.raises(UsageError, match=refusal), open_testbed(rack.file(**changes), "test") as lab:
        lab.check([Configuration(**configuration)])
    assert rack.settings() == before


@pytest.mark.heavy
def test_a_link_is_refused_on_a_host_without_netem(rack):
    tc = rack.folder / "tc"
    tc.write_text('#!/bin/sh\ncase "$*" in *netem*) exit 2;; esac\nexec /run/tc "$@"\n')
    tc.chmod(0o755)
    for side in ("client", "server"):
        rack.hosts[side].sh(
            'cp "$1" /run/tc; mount -o remount,exec /run; mount --bind "$2" "$1"', shutil.which("tc"), tc
        )
    with open_testbed(rack.file(), "test") as lab, pytest.raises(UsageError, match="modprobe -a sch_netem"):
        lab.check([Configuration(), Configuration(link="5g")])


@pytest.mark.heavy
def test_a_host_that_cannot_run_pqtaps_programs_is_refused(rack):
    rack.hosts["server"].sh('mount -o remount,noexec "$1"', rack.store)
    with pytest.raises(UsageError, match="pqtap-wire does not run on root@server"):
        open_testbed(rack.file(), "test").__enter__()


@pytest.mark.heavy
def test_a_shaper_that_someone_left_on_the_link_is_refused(rack):
    rack.hosts["client"].sh("tc qdisc add dev wire0 root tbf rate 1mbit burst 5000 limit 5000")
    with pytest.raises(UsageError, match="client's 'wire0' has a tbf qdisc"):
        open_testbed(rack.file(), "test").__enter__()
