"""The doctor's account of hardware stamps, on constructed clocks."""

import random

import pytest

from pqtap_model.manifest import Capture
from pqtap_testbed.doctor import Report, accuracy, proof
from pqtap_testbed.lab import open_testbed
from pqtap_testbed.seams.capture import KernelCapture

SECOND = 10**9
PACE = {"elapsed_ns": 2 * SECOND, "gained_ns": -30_000, "uncertainty_ns": 2000}
APART = {"t0_ns": 0, "offset0_ns": -40_000, "t1_ns": 2 * SECOND, "offset1_ns": -39_000, "uncertainty_ns": 900}


def stamps(tick_ns, count=accuracy.MIN_STAMPS, seed=1):
    """As a card gives them: whole nanoseconds, of a clock that has been set to the date."""
    ticks = random.Random(seed).sample(range(int(2 * SECOND / tick_ns)), count)
    return [1_800_000_000 * SECOND + int(0.3 + tick * tick_ns) for tick in ticks]


def judge(times=None, **details):
    details = {"corrections": [APART], "pace": PACE, **details}
    capture = Capture(backend="kernel", stamps="hardware", packets=1, dropped=0, details=details)
    return accuracy.judge(capture, times or stamps(8))


@pytest.mark.parametrize("tick_ns", [1, 4, 6.4, 8, 12.5, 40, 1000])
def test_a_clocks_tick_is_found_in_its_stamps(tick_ns):
    assert {accuracy.step_ns(stamps(tick_ns, seed=seed)) for seed in range(5)} == {tick_ns}


def test_offset_drift_and_resolution_are_given_with_their_errors():
    assert {check: verdict[:2] for check, verdict in judge().items()} == {
        "clock_offset": ("ok", "-40000 ns between the ports, corrected to within 900 ns"),
        "clock_drift": (
            "ok",
            "-15.0 ± 1.0 ppm against the host; +0.5 ± 0.9 ppm between the ports, which is corrected",
        ),
        "resolution": ("ok", "8 ns, in 30 stamps of the first port"),
    }


def test_ports_with_one_clock_have_no_offset():
    verdicts = judge(corrections=[])
    assert verdicts["clock_offset"].finding == "none: both ports use one clock"
    assert verdicts["clock_drift"].finding == "-15.0 ± 1.0 ppm against the host"


@pytest.mark.parametrize(
    ("flaw", "check"),
    [
        ({"corrections": [APART | {"uncertainty_ns": 50_000}]}, "clock_offset"),
        ({"corrections": [APART | {"offset1_ns": 500_000}]}, "clock_drift"),
        ({"pace": PACE | {"gained_ns": -900_000}}, "clock_drift"),
        ({"times": stamps(1000)}, "resolution"),
        ({"times": stamps(8, count=5)}, "resolution"),
    ],
)
def test_each_flaw_is_one_warning_with_a_remedy(flaw, check):
    flawed = {name: verdict for name, verdict in judge(**flaw).items() if verdict.status != "ok"}
    assert [(name, verdict.status) for name, verdict in flawed.items()] == [(check, "warning")]
    assert flawed[check].remedy


class PretendsHardware(KernelCapture):
    """The kernel's stamps, with a card's account of its clocks."""

    stamps = "hardware"

    def __init__(self, real):
        self.node, self.start = real.node, real.start

    def collect(self, done, targets):
        return super().collect(done | {"pace": PACE}, targets)


@pytest.mark.heavy
def test_a_lab_with_hardware_stamps_gets_the_three_rows(rack, tmp_path):
    with open_testbed(rack.file(), "test") as lab:
        lab.capture = PretendsHardware(lab.capture)
        rows = {row.check: row for row in proof.prove("lab", lab, tmp_path, Report(), rack.ports)}
    assert list(rows) == ["tap", "handshakes", "clock_offset", "clock_drift", "resolution"]
    assert {row.status for row in rows.values()} == {"ok"}
    assert rows["clock_drift"].finding.startswith("-15.0")
