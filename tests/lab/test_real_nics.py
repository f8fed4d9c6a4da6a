"""Where real drivers differ from veths, on output in the form in which ethtool 6.1 and tc print it."""

import json
from types import SimpleNamespace

import pytest

from pqtap_model.errors import UsageError
from pqtap_model.factors import Configuration
from pqtap_testbed.doctor import Report, examine
from pqtap_testbed.lab import interfaces, open_testbed, pacing
from pqtap_testbed.lab.spec import HostSpec
from pqtap_testbed.lab.tuning import Coalescing, Tuning
from pqtap_testbed.seams import network
from pqtap_testbed.seams.process import NodeError
from tests.support.processes import wait_for

IXGBE_FEATURES = """Features for eno7:
rx-checksumming: on
tx-checksumming: on
\ttx-checksum-ipv4: off [fixed]
\ttx-checksum-ip-generic: {0}
\ttx-checksum-ipv6: off [fixed]
\ttx-checksum-fcoe-crc: on [fixed]
\ttx-checksum-sctp: {0}
scatter-gather: on
\ttx-scatter-gather: on
\ttx-scatter-gather-fraglist: off [fixed]
tcp-segmentation-offload: {0}
\ttx-tcp-segmentation: {0}
\ttx-tcp-ecn-segmentation: off [fixed]
\ttx-tcp-mangleid-segmentation: off
\ttx-tcp6-segmentation: {0}
generic-segmentation-offload: {0}
generic-receive-offload: {0}
large-receive-offload: off
tx-fcoe-segmentation: on [fixed]
"""
COALESCING = """driver: {driver}
version: 6.1.0-18-amd64
bus-info: 0000:04:00.0
Coalesce parameters for eno7:
Adaptive RX: {flag}  TX: {flag}
stats-block-usecs: n/a
sample-interval: n/a

rx-usecs: {usecs}
rx-frames: n/a
rx-usecs-irq: n/a

tx-usecs: 0
"""
PORT = """Settings for tap0:
\tSupported ports: [ {port} ]
\tSupported link modes:   {mode}/Full
\tSupports auto-negotiation: Yes
\tSpeed: Unknown!
\tAuto-negotiation: {negotiates}
\tLink detected: no
"""
TUNED = {
    "tcp_timestamps": "0",
    "tcp_sack": "0",
    "tcp_ecn": "1",
    "tcp_slow_start_after_idle": "0",
    "tcp_autocorking": "0",
}


def tuning(driver, usecs, flag="n/a"):
    return Tuning({}, {"eno7": Coalescing.parse(COALESCING.format(driver=driver, usecs=usecs, flag=flag))})


def queues(kind, root="0:"):
    """A NIC with two queues."""
    children = [{"kind": kind, "handle": "0:", "parent": f"{root.lstrip('0')}{n}"} for n in (1, 2)]
    return [{"kind": "mq", "handle": root, "root": True}, *children]


@pytest.mark.parametrize("state", ["on", "off"])
def test_ixgbes_fixed_fcoe_checksum_is_no_tcp_offload(state):
    assert network.offloads(IXGBE_FEATURES.format(state)) == dict.fromkeys(network.OFFLOADS, state)


def test_a_checksum_for_ipv4_alone_is_an_offload():
    features = IXGBE_FEATURES.format("off").replace("ipv4: off [fixed]", "ipv4: on")
    assert network.offloads(features)["tx"] == "on"


def test_an_offload_that_was_asked_for_but_not_given_is_off():
    assert set(network.offloads(IXGBE_FEATURES.format("off [requested on]")).values()) == {"off"}


@pytest.mark.parametrize(
    ("driver", "usecs", "recorded"),
    [
        ("ixgbe", 1, "adaptive"),
        ("ixgbe", 3, 3),
        ("igb", 1, "adaptive"),
        ("igb", 3, "adaptive"),
        ("igb", 4, 4),
        ("igc", 3, "adaptive"),
        ("e1000e", 4, "adaptive"),
        ("e1000e", 0, 0),
        ("mlx5_core", 1, 1),
        ("virtio_net", "n/a", None),
    ],
)
def test_a_value_that_selects_a_mode_is_not_recorded_as_a_delay(driver, usecs, recorded):
    assert tuning(driver, usecs).facts()["coalescing_us"] == recorded


def test_a_value_that_selects_a_mode_is_refused_as_a_delay():
    with pytest.raises(
        UsageError, match=r"server\.coalescing_us is 3, which igb on 'eno7' takes for an adaptive"
    ):
        tuning("igb", 0).check("server", HostSpec(ssh="a", coalescing_us=3))


def test_a_mode_is_left_and_put_back_by_its_value():
    [change] = tuning("ixgbe", 1).changes(HostSpec(ssh="a", coalescing_us=0))
    assert (change.do[3:], change.undo[3:]) == (["rx-usecs", "0"], ["rx-usecs", "1"])


def test_adaptive_coalescing_goes_off_before_the_delay_is_set_and_on_after_it_is_put_back():
    found = tuning("ice", 50, flag="on")
    changes = list(found.changes(HostSpec(ssh="a", coalescing_us=0)))
    assert found.facts()["coalescing_us"] == "adaptive"
    assert [change.do[3:] for change in changes] == [["adaptive-rx", "off"], ["rx-usecs", "0"]]
    assert [change.undo[3:] for change in changes[::-1]] == [["rx-usecs", "50"], ["adaptive-rx", "on"]]


@pytest.mark.parametrize(
    ("qdiscs", "default", "put_back"),
    [
        (queues("fq"), "fq", [["fq", "fq"]]),
        (queues("fq"), "fq_codel", [["fq", "fq_codel"]]),
        (queues("fq_codel"), "fq", [["fq_codel", "fq"]]),  # It would get fq when netem goes.
        ([], "fq", [["fq", "fq"]]),  # It is down.
        (queues("fq_codel"), "fq_codel", []),
        (queues("fq_codel", root="8001:"), "fq", []),
    ],
)
def test_a_default_fq_is_replaced_and_put_back(qdiscs, default, put_back):
    assert [change.undo[-2:] for change in pacing.changes("eno7", qdiscs, default)] == put_back


@pytest.mark.parametrize("qdiscs", [[{"kind": "fq", "handle": "8001:", "root": True}], queues("fq", "8001:")])
def test_an_fq_that_someone_has_set_up_is_refused(qdiscs):
    with pytest.raises(UsageError, match="'eno7' has an fq qdisc"):
        list(pacing.changes("eno7", qdiscs, "fq_codel"))


def test_an_fq_that_has_come_back_stops_the_run():
    with pytest.raises(NodeError, match="client's interface has an fq qdisc"):
        pacing.verify("client", {"qdiscs_without_link": ["fq", "mq"]})


@pytest.mark.parametrize(
    ("port", "mode", "negotiates", "remedy"),
    [
        ("TP", "10000baseT", "on", "needs a copper tap or a switch's mirror port."),
        ("FIBRE", "1000baseX", "on", "autoneg off speed 1000 duplex full`."),
        ("FIBRE", "1000baseX", "off", "and the other end."),
        ("FIBRE", "10000baseSR", "off", "and the other end."),
    ],
)
def test_a_tap_port_without_a_link_gets_the_remedy_for_its_medium(
    monkeypatch, port, mode, negotiates, remedy
):
    def run(command):
        if "ethtool" in command:
            return PORT.format(port=port, mode=mode, negotiates=negotiates)
        return json.dumps([{"flags": ["NO-CARRIER", "BROADCAST", "MULTICAST", "UP"]}])

    monkeypatch.setattr(interfaces, "LINK_SECONDS", -1)
    with pytest.raises(NodeError, match="'tap0' has no link") as refusal:
        interfaces.wait_for_link(SimpleNamespace(role="timestamper", run=run), "tap0")
    assert refusal.value.remedy.endswith(remedy)


def test_the_sysctls_that_pqtap_sets_for_labs_change_nothing_in_a_new_namespace(rack):
    fresh = network.parse_sysctls(rack.fiber.sh('"$@"', *network.read_sysctls()))
    present = {name: value for name, value in network.LINUX_DEFAULTS.items() if name in fresh}
    assert present.keys() >= TUNED.keys()
    assert fresh.items() >= present.items()


def test_a_tuned_hosts_tcp_is_set_recorded_watched_and_put_back(rack):
    client = rack.hosts["client"]
    client.sh('"$@"', *network.write_sysctls(TUNED))
    before = rack.settings()
    with open_testbed(rack.file(), "test") as lab:
        with lab.network(Configuration(), 1, 60):
            facts = lab.facts()
        client.sh("echo 0 > /proc/sys/net/ipv4/tcp_sack")
        with pytest.raises(NodeError, match="client did not take its tcp_sack"):
            lab.network(Configuration(), 1, 60).__enter__()
    assert facts["client"]["sysctls"] == facts["server"]["sysctls"]
    assert facts["client"]["sysctls"]["tcp_timestamps"] == "1"
    assert facts["client"]["qdiscs_without_link"] == ["noqueue"]
    assert rack.settings() == before


def test_what_tcp_has_learned_about_the_peer_is_forgotten(rack):
    for number, side in enumerate(("client", "server"), 1):
        rack.hosts[side].sh(f"ip address add 10.0.0.{number}/24 dev wire0")
    client = rack.hosts["client"]
    client.sh('bash -c "read -r greeting < /dev/tcp/10.0.0.2/22"')
    learned = "ip tcp_metrics | grep '^10.0.0.2 ' || :"
    wait_for(lambda: client.sh(learned))
    with open_testbed(rack.file(), "test") as lab, lab.network(Configuration(), 1, 60):
        assert not client.sh(learned)


def test_the_taps_ports_are_promiscuous_before_any_capture_starts(rack):
    before = rack.settings()
    with open_testbed(rack.file(), "test"):
        assert rack.hosts["timestamper"].settings().count("promiscuity 1") == 2
    assert rack.settings() == before


@pytest.mark.heavy
def test_the_doctor_asks_for_a_ports_clock_while_it_is_up(rack, monkeypatch, tmp_path):
    def like_ixgbe(node, name):
        up = interfaces.inspect(node, name).up
        return {"hardware": up, "reason": "it has no PTP clock", "remedy": "Buy one.", "setting": None}

    monkeypatch.setattr(interfaces, "stamping", like_ixgbe)
    rack.hosts["timestamper"].sh("ip link set tap0 down; ip link set tap1 down")
    before = rack.settings()
    findings = examine(rack.file(timestamper={"stamps": "hardware"}), tmp_path, Report())
    assert next(row.status for row in findings if row.check == "stamping") == "ok"
    findings.close()
    assert rack.settings() == before
