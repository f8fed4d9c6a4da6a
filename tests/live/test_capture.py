import json
import os
import signal
import subprocess
import time

import pytest

from pqtap_model.paths import wire_binary
from tests.live.network import network
from tests.live.traffic import datagram, download, frames, udp_pair
from tests.support import tshark

pytestmark = pytest.mark.alone


def wire(net, *arguments):
    command = [*net.enter("tap"), wire_binary(), *arguments]
    return subprocess.run(command, input="", capture_output=True, text=True, check=False)


def counts(interface, packets):
    return {"interface": interface, "packets": packets, "dropped": 0, "unstamped": 0}


def test_frames_sent_just_before_the_stop_are_kept_with_their_times(net, tmp_path):
    client, server = udp_pair(net)
    capture = net.capture(tmp_path, "in")
    before = time.time_ns()
    for number in range(1000):
        client.send(datagram(number, 1514))
    server.send(datagram(7))
    done = capture.stop()
    assert done["ports"] == [counts("to-client", 1000), counts("to-server", 1)]
    assert (done["corrections"], done["anchor"]) == ([], None)
    seen = list(frames(tmp_path / "to-client.pcap"))
    assert [frame.number for frame in seen] == list(range(1000))
    assert all(before < frame.time_ns < time.time_ns() for frame in seen)
    assert any(frame.time_ns % 1000 for frame in seen)


def test_tshark_reads_the_same_time_and_length(net, tmp_path):
    capture = net.capture(tmp_path, "in")
    udp_pair(net)[0].send(datagram(1, 333))
    capture.stop()
    file = tmp_path / "to-client.pcap"
    [frame], [(time, length)] = frames(file), tshark.fields(file, "frame.time_epoch", "udp.length")
    assert (tshark.nanoseconds(time), length) == (frame.time_ns, "299")


def test_each_direction_takes_only_its_frames(net, tmp_path):
    client, server = udp_pair(net)
    net.relay({}, {})
    captures = {}
    for direction in ("in", "out"):
        (tmp_path / direction).mkdir()
        captures[direction] = net.capture(tmp_path / direction, direction)
    client.send(datagram(1))
    server.recv(100)
    assert captures["in"].stop()["ports"] == [counts("to-client", 1), counts("to-server", 0)]
    assert captures["out"].stop()["ports"] == [counts("to-client", 0), counts("to-server", 1)]


def test_an_inward_capture_is_promiscuous_only_while_it_runs(net, tmp_path):
    def promiscuity():
        return json.loads(net.shell("tap", "ip -d -j link show to-client"))[0]["promiscuity"]

    capture = net.capture(tmp_path, "in")
    assert promiscuity() == 1
    capture.stop()
    assert promiscuity() == 0


def test_offloaded_frames_are_kept_whole(tmp_path):
    with network(offload=True, privileged=False) as net:
        net.relay({}, {})
        capture = net.capture(tmp_path, "out")
        download(net, bytes(4_000_000))
        capture.stop()
    seen = list(frames(tmp_path / "to-client.pcap"))
    assert max(frame.wire_bytes for frame in seen) > 9000
    assert all(len(frame.data) == frame.wire_bytes for frame in seen)


def test_a_full_ring_drops_frames_and_counts_every_one(net, tmp_path):
    client, _ = udp_pair(net)
    capture = net.capture(tmp_path, "in", "--ring-kib=256")
    capture.process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, capture.process.pid, os.WSTOPPED)
    for number in range(1000):
        client.send(datagram(number, 1514))
    capture.process.send_signal(signal.SIGCONT)
    port = capture.stop()["ports"][0]
    assert port["dropped"] > 800
    assert [frame.number for frame in frames(tmp_path / "to-client.pcap")] == list(range(port["packets"]))
    assert port["packets"] + port["dropped"] == 1000


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_stops_it_cleanly(net, tmp_path, stop):
    capture = net.capture(tmp_path, "in")
    udp_pair(net)[0].send(datagram(1))
    capture.process.send_signal(stop)
    capture.process.wait()
    assert capture.stop()["ports"][0] == counts("to-client", 1)


def test_a_disk_that_fills_up_is_an_error(net, tmp_path):
    small_disk = ["unshare", "-m", "sh", "-c", 'mount -t tmpfs -o size=64k none "$0" && exec "$@"', tmp_path]
    port = f"--port=to-client={tmp_path}/full.pcap"
    capture = net.start("capture", port, "--direction=in", "--stamps=software", prefix=small_disk)
    client, _ = udp_pair(net)
    for number in range(100):
        client.send(datagram(number, 1514))
    assert "full.pcap: No space left on device" in capture.failure()


def test_an_interface_that_goes_down_is_an_error_and_its_frames_are_kept(net, tmp_path):
    capture = net.capture(tmp_path, "in")
    udp_pair(net)[0].send(datagram(5))
    net.shell("tap", "ip link set to-client down")
    assert "to-client: it is down" in capture.failure()
    assert [frame.number for frame in frames(tmp_path / "to-client.pcap")] == [5]


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("--port=to-client={} --direction=in --stamps=hardware", "to-client: it has no hardware receive"),
        ("--port=to-client={} --direction=out --stamps=hardware", "use --direction in"),
        ("--port=eno7={} --direction=in --stamps=software", "eno7: there is no such interface"),
        ("--port=lo={} --direction=in --stamps=software", "lo: it is down"),
        ("--port=to-client={0} --port=to-server={0} --direction=in --stamps=software", "named twice"),
        ("--port=to-client={}/a --direction=in --stamps=software", "cannot write"),
        ("--port=to-client --direction=in --stamps=software", "eth1=up.pcap"),
    ],
)
def test_a_refusal_gives_its_reason_and_writes_nothing(net, tmp_path, arguments, reason):
    result = wire(net, "capture", *(word.format(tmp_path / "a.pcap") for word in arguments.split()))
    assert result.returncode != 0
    assert reason in result.stderr
    assert not result.stdout
    assert not list(tmp_path.iterdir())


def test_stamping_says_that_a_veth_cannot_stamp_and_cannot_be_set(net):
    report = json.loads(wire(net, "stamping", "to-client").stdout)
    assert report.pop("reason") == "it has no hardware receive timestamps"
    remedy = report.pop("remedy")
    assert remedy.startswith("Use a card that stamps every frame")
    assert remedy.endswith("or choose software stamps.")
    assert report == {"interface": "to-client", "hardware": False, "clock": None, "setting": None}
    refused = wire(net, "stamping", "to-client", '--set={"flags":0,"tx_type":0,"rx_filter":0}')
    assert refused.returncode == 1
    assert "cannot put the stamping setting back" in refused.stderr
