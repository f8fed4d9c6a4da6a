"""The relay on real veths. Lower bounds on time hold on any machine; upper ones are benchmarks."""

import os
import random
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import pytest

from pqtap_model.paths import wire_binary
from tests.live.network import network
from tests.live.traffic import datagram, download, frames, udp_pair

pytestmark = pytest.mark.alone

MS = 1_000_000


def send_until_one_arrives(sender, receiver, count):
    """Send numbered datagrams, then end marks until one crosses; return the numbers that did."""
    for number in range(count):
        sender.send(datagram(number))
    receiver.settimeout(0.05)
    numbers = []
    for _ in range(1000):
        sender.send(b"end")
        with suppress(TimeoutError):
            while (data := receiver.recv(100)) != b"end":
                numbers.append(int.from_bytes(data[:4]))
            return numbers
    raise AssertionError("nothing crosses the relay")


@pytest.mark.parametrize("privileged", [None, False], ids=["as the caller", "without real-time priority"])
def test_no_frame_leaves_before_its_delay_and_rate_allow(tmp_path, privileged):
    with network(privileged=privileged) as net:
        client, server = udp_pair(net)
        relay = net.relay({"delay_ns": 20 * MS, "rate_bps": 10_000_000}, {"delay_ns": 5 * MS})
        capture = net.capture(tmp_path, "out")
        start = time.time_ns()
        for number in range(20):
            client.send(datagram(number, 1250))
        assert [server.recv(2000) for _ in range(20)] == [datagram(number, 1250) for number in range(20)]
        turn = time.time_ns()
        server.send(b"back")
        client.recv(100)
        capture.stop()
        done = relay.stop()
    for frame in frames(tmp_path / "to-server.pcap"):
        assert frame.time_ns >= start + 20 * MS + (frame.number + 1) * MS
    assert next(frames(tmp_path / "to-client.pcap")).time_ns >= turn + 5 * MS
    assert (done["up"]["packets"], done["down"]["packets"]) == (20, 1)
    assert 0 <= done["up"]["late_p50_ns"] <= done["up"]["late_p99_ns"] <= done["up"]["late_max_ns"]


def test_a_seed_loses_the_same_frames_again():
    def survivors(seed):
        with network() as net:
            relay = net.relay({"loss": 0.3}, {}, seed)
            numbers = send_until_one_arrives(*udp_pair(net), 100)
            assert relay.stop()["up"]["lost"] >= 100 - len(numbers)
            return numbers

    first = survivors(1)
    assert 55 < len(first) < 85
    assert survivors(1) == first != survivors(2)


@contextmanager
def frozen(relay):
    relay.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, relay.process.pid, os.WSTOPPED)
    yield
    relay.process.send_signal(signal.SIGCONT)


def test_a_full_link_overflows(net):
    client, _ = udp_pair(net)
    relay = net.relay({"delay_ns": 3_000_000 * MS, "limit": 10}, {})
    for number in range(25):
        client.send(datagram(number))
    up = relay.stop()["up"]
    assert (up["packets"], up["overflowed"], up["lost"], up["dropped"]) == (25, 15, 0, 0)


def test_a_stalled_relay_counts_its_frames_as_late(net):
    client, server = udp_pair(net)
    relay = net.relay({"delay_ns": MS}, {})
    with frozen(relay):
        client.send(b"held up")
        time.sleep(0.05)
    server.recv(100)
    up = relay.stop()["up"]
    assert up["late"] == 1
    assert up["late_max_ns"] >= 49 * MS


def test_frames_that_the_relays_own_ring_drops_are_counted(net):
    client, _ = udp_pair(net)
    relay = net.relay({"loss": 1}, {})
    with frozen(relay):
        for number in range(8000):
            client.send(datagram(number))
    up = relay.stop()["up"]
    assert up["dropped"] > 0
    assert up["lost"] + up["dropped"] == 8000


@pytest.mark.parametrize("mtu", [1280, 1500, 9000])
@pytest.mark.parametrize("offload", [False, True])
@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_INET6], ids=["IPv4", "IPv6"])
def test_tcp_crosses_intact_at_no_more_than_the_rate(mtu, offload, family):
    page = random.Random(1).randbytes(2_000_000)
    with network(mtu, offload, privileged=False, family=family) as net:
        link = {"delay_ns": MS, "rate_bps": 200_000_000, "limit": 10_000}
        relay = net.relay(link, link)
        start = time.monotonic()
        assert download(net, page) == page
        assert time.monotonic() - start > 0.08
        down = relay.stop()["down"]
    assert (down["dropped"], down["overflowed"]) == (0, 0)
    assert (down["packets"] < len(page) / mtu) == offload


def test_a_frame_too_large_for_the_far_side_is_an_error(net):
    net.shell("tap", "ip link set to-server mtu 1000")
    relay = net.relay({}, {})
    udp_pair(net)[0].send(datagram(1, 1514))
    assert "to-server: a frame exceeds its MTU" in relay.failure()


def test_an_interface_that_vanishes_is_an_error(net):
    relay = net.relay({}, {})
    net.shell("tap", "ip link delete to-server")
    assert "to-server: it is down or gone" in relay.failure()


@pytest.mark.parametrize(
    ("link", "reason"),
    [
        ('{"loss": 1.5}', "between 0 and 1"),
        ('{"delay_ns": -1}', "between 0 and an hour"),
        ('{"rate_bps": 0}', "above 0"),
        ('{"loss": 0.1, "gemodel": [0.1, 0.9, 1, 0]}', "not both"),
        ('{"delay": 5}', "unknown field `delay`"),
    ],
)
def test_a_link_that_makes_no_sense_is_refused(link, reason):
    command = [wire_binary(), "relay", "--client=absent-a", "--server=absent-b", "--seed=1", "--down={}"]
    result = subprocess.run([*command, f"--up={link}"], input="", capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert reason in result.stderr
