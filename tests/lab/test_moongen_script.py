"""The capture script under LuaJIT, on constructed NICs, and what pqtap makes of its files."""

import json
import shutil
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pyarrow
import pytest

from pqtap_model.paths import asset
from pqtap_testbed.doctor import accuracy
from pqtap_testbed.lab.moongen import MoonGenCapture
from pqtap_testbed.seams.process import NodeError
from tests.live import traffic

SCRIPTS = asset("moongen-scripts")
SECOND = 10**9
HARDWARE = ["x552", "82580", "e810"]


def lua(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}={lua(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "{" + ",".join(map(lua, value)) + "}"
    if isinstance(value, bytes):
        return '"' + "".join(f"\\{byte}" for byte in value) + '"'
    return json.dumps(value)


def luajit(*arguments, **options):
    return subprocess.run(["luajit", *arguments], cwd=SCRIPTS, capture_output=True, check=False, **options)


def frame(port, at, **flaws):
    return {"port": port, "at": at, "data": f"port {port} at {at}".encode().ljust(60, b"."), **flaws}


@dataclass
class Simulation:
    folder: Path

    def run(self, nic, frames, stamps="hardware", file="up.pcap", **scenario):
        self.backend = MoonGenCapture(
            SimpleNamespace(scratch=self.folder, fetch=shutil.move), "MoonGen", ["0", "1"], stamps, 1
        )
        fake = Path(__file__).with_name("fake_libmoon.lua")
        files = [self.folder / file, self.folder / "down.pcap"]
        return luajit(fake, lua({"nic": nic, "frames": frames, **scenario}), stamps, *files, text=True)

    def capture(self, *arguments, **options):
        result = self.run(*arguments, **options)
        assert result.returncode == 0, result.stderr
        ready, self.done, self.simulated = map(json.loads, filter(None, result.stdout.splitlines()))
        assert ready == {"event": "ready"}
        return self.done

    def merged(self):
        """What a run would store: each frame, and its time after the start."""
        target = self.folder / "capture.pcap.zst"
        self.summary = self.backend.collect(self.done, {4433: target})
        (plain := target.with_suffix("")).write_bytes(pyarrow.input_stream(target).read())
        return [(time - self.simulated["began"], data) for time, _, data in traffic.frames(plain)]


@pytest.fixture
def simulation(tmp_path):
    return Simulation(tmp_path)


def assert_on_time(merged, frames, within):
    """The frames are whole and in order, and their distances are right."""
    assert [data for _, data in merged] == [each["data"] for each in frames]
    errors = [time - each["at"] for (time, _), each in zip(merged, frames, strict=True)]
    assert max(errors) - min(errors) <= within
    assert abs(errors[0]) < 2000


@pytest.mark.parametrize("nic", HARDWARE)
def test_stamps_are_decoded_to_the_nanosecond_and_cut_from_the_frame(simulation, nic):
    frames = [frame(0, 1001), frame(1, 1003), frame(0, SECOND - 1), frame(1, 5 * SECOND + 7)]
    simulation.capture(nic, frames, stale=b"from before the clocks were set")
    assert_on_time(simulation.merged(), frames, within=0)
    assert (simulation.summary.backend, simulation.summary.packets, simulation.summary.dropped) == (
        "moongen",
        4,
        0,
    )


@pytest.mark.parametrize(
    ("nic", "calls"),
    [("x552", "links enable0 enable1 sync clear0 clear1"), ("e810", "links enable0 enable1 clear0 clear1")],
)
def test_clocks_are_synced_once_after_both_ports_stamp(simulation, nic, calls):
    simulation.capture(nic, [])
    assert simulation.simulated["calls"] == calls


@pytest.mark.parametrize(("nic", "within"), [("x552", 2), ("82580", 2), ("e810", 256)])
def test_offset_and_drift_between_the_ports_are_corrected_and_recorded(simulation, nic, within):
    # Uncorrected, each answer would come before its question.
    frames = [frame(port, second * SECOND + 1000 * port + 1) for second in range(10) for port in (0, 1)]
    simulation.capture(nic, frames, ahead=-40_000, rate=1 - 50e-6)
    assert_on_time(simulation.merged(), frames, within)
    (correction,) = simulation.summary.details["corrections"]
    assert correction["offset1_ns"] - correction["offset0_ns"] == pytest.approx(-450_000, abs=300)


def test_the_doctor_finds_the_drift_that_the_clocks_have(simulation):
    simulation.capture("x552", [frame(0, 2 * SECOND)], ahead=-40_000, rate=1 - 50e-6)
    simulation.merged()
    verdicts = accuracy.judge(simulation.summary, [])
    assert float(verdicts["clock_offset"].finding.split()[0]) == pytest.approx(-40_000, abs=600)
    host, ports = (float(part.split()[0]) for part in verdicts["clock_drift"].finding.split("; "))
    assert (host, ports) == (0, -50)


def test_the_82580s_counter_may_wrap(simulation):
    frames = [frame(0, 2**40 - SECOND), frame(0, 2**40 + SECOND), frame(1, 2**41 + SECOND)]
    simulation.capture("82580", frames)
    assert_on_time(simulation.merged(), frames, within=0)


@pytest.mark.parametrize(
    ("nic", "stamp"),
    [
        ("x552", struct.pack("<II", SECOND + 5, 8)),  # the right time, but not a NIC's way to write it
        ("x552", struct.pack("<II", 0, 8)),  # before the last frame
        ("x552", struct.pack("<II", 0, 10)),  # in the future
        ("x552", b"payload!"),
        ("82580", bytes(8)),
    ],
)
def test_a_frame_without_a_believable_stamp_voids_the_run(simulation, nic, stamp):
    frames = [frame(0, 9 * SECOND), frame(0, 9 * SECOND + 5, stamp=stamp), frame(0, 11 * SECOND)]
    up, _ = simulation.capture(nic, frames)["ports"]
    assert (up["packets"], up["unstamped"], up["dropped"]) == (2, 1, 0)
    with pytest.raises(NodeError, match="1 frames no believable hardware stamp"):
        simulation.merged()


def test_a_stamp_from_long_ago_is_not_believed(simulation):
    done = simulation.capture("x552", [frame(0, 9 * SECOND, stamp=struct.pack("<II", 0, 1))])
    assert done["ports"][0]["unstamped"] == 1


def test_frames_that_reached_the_port_but_not_the_ring_count_as_dropped(simulation):
    simulation.capture("x552", [frame(0, 10), frame(1, 20, lost=True), frame(1, 30, lost=True), frame(1, 40)])
    assert len(simulation.merged()) == 2
    assert simulation.summary.dropped == 2


def test_software_stamps_leave_the_nic_alone(simulation):
    frames = [frame(0, 1000), frame(1, 6000), frame(0, 7000)]
    done = simulation.capture("82599", frames, "software")
    assert_on_time(simulation.merged(), frames, within=0)
    assert (simulation.simulated["calls"], done["corrections"], done["longest_pause_ns"]) == (
        "links",
        [],
        5000,
    )


@pytest.mark.parametrize(
    ("nic", "scenario", "refusal"),
    [
        ("82599", {}, "Port 0 (driver net_ixgbe, PCI id 808610fb) cannot stamp every frame"),
        ("x552", {"dark": 1}, "Port 1 has no link"),
        ("x552", {"ports": 1}, "DPDK has 1 ports, so there is no port 1"),
        (
            "x552",
            {"ports": 0},
            "DPDK has 0 ports, so there is no port 0. It finds none without free huge pages",
        ),
        ("x552", {"rate": 4 / 3}, "The clock of port 1 runs at 1.3333 times the host's speed"),
        ("x552", {"rate": 0}, "The clock of port 1 runs at 0.0000 times the host's speed"),
        ("x552", {"stamps": "both"}, "Stamps are hardware or software, not 'both'"),
        ("x552", {"file": "/dev/full"}, "Cannot write /dev/full: No space left on device"),
    ],
)
def test_each_refusal_is_one_line_with_its_reason(simulation, nic, scenario, refusal):
    result = simulation.run(nic, [frame(0, SECOND)], **scenario)
    assert result.returncode == 1
    assert '"done"' not in result.stdout
    (line,) = result.stderr.splitlines()
    assert line.startswith(refusal)


def test_the_script_sees_its_input_close_and_reads_the_kernels_counters():
    program = """local system = require "pqtap.system"
        repeat until system.stdin_closed()
        io.write(tonumber(system.date() / 1000000000), " ", system.frames_received(1))"""
    seconds, frames = map(int, luajit("-e", program, input=b"a line first\n", timeout=60).stdout.split())
    assert seconds > 1_700_000_000
    assert frames >= 0


def test_interface_names_reach_dpdk_as_text():
    names = ['a"b\\', "ü';]]"]
    config = MoonGenCapture(None, "MoonGen", names, "software", 3).dpdk_config()
    printed = luajit("-e", f"function DPDKConfig(c) print(c.cores[1], unpack(c.cli)) end {config}").stdout
    core, *options = printed.decode().split()
    assert (core, options[0]) == ("3", "--no-pci")
    assert [option.split(",")[1] for option in options if "iface" in option] == [f"iface={n}" for n in names]
