"""How exact the tap's hardware stamps are, from one short run."""

from collections.abc import Sequence

from pydantic import BaseModel

from pqtap_model.manifest import Capture
from pqtap_testbed.doctor.finding import Verdict

MAX_UNCERTAINTY_NS = 10_000
MAX_DRIFT_PPM = 200
"""Ethernet allows each of two oscillators 100 ppm."""
MAX_STEP_NS = 100
MIN_STAMPS = 30
"""Fewer could fit a step by chance."""

_STOP_SETTERS = "Stop ptp4l, phc2sys and whatever else steers these clocks."


class _Correction(BaseModel):
    t0_ns: int
    offset0_ns: int
    t1_ns: int
    offset1_ns: int
    uncertainty_ns: int


class _Pace(BaseModel):
    elapsed_ns: int
    gained_ns: int
    uncertainty_ns: int


class _Clocks(BaseModel):
    """The second port's clock against the first port's, and that against the host's."""

    corrections: list[_Correction]
    pace: _Pace


def judge(capture: Capture, stamps: Sequence[int]) -> dict[str, Verdict]:
    """A verdict by the check's name. `stamps` are the first port's."""
    clocks = _Clocks.model_validate(capture.details)
    return {"clock_offset": _offset(clocks), "clock_drift": _drift(clocks), "resolution": _resolution(stamps)}


def step_ns(stamps: Sequence[int]) -> float:
    """The longest tick, in tenths of a nanosecond from 2 ns to 1 us, that the stamps keep to; or else 1.

    A common divisor will not do: the X550 ticks every 12.5 ns, and stamps in whole nanoseconds.
    """
    distances = [10 * (stamp - stamps[0]) for stamp in stamps]
    for tenths in range(10_000, 19, -1):
        if all(min(rest := distance % tenths, tenths - rest) < 10 for distance in distances):
            return tenths / 10
    return 1


def _offset(clocks: _Clocks) -> Verdict:
    if not clocks.corrections:
        return Verdict("ok", "none: both ports use one clock")
    [apart] = clocks.corrections
    finding = f"{apart.offset0_ns:+} ns between the ports, corrected to within {apart.uncertainty_ns} ns"
    if apart.uncertainty_ns > MAX_UNCERTAINTY_NS:
        return Verdict("warning", finding, "Keep the timestamper idle. `total_ns` does not depend on it.")
    return Verdict("ok", finding)


def _drift(clocks: _Clocks) -> Verdict:
    paces = {"against the host": clocks.pace}
    for apart in clocks.corrections:
        paces["between the ports, which is corrected"] = _Pace(
            elapsed_ns=apart.t1_ns - apart.t0_ns,
            gained_ns=apart.offset1_ns - apart.offset0_ns,
            uncertainty_ns=2 * apart.uncertainty_ns,
        )
    ppm = {
        what: (1e6 * pace.gained_ns / pace.elapsed_ns, 1e6 * pace.uncertainty_ns / pace.elapsed_ns)
        for what, pace in paces.items()
    }
    finding = "; ".join(f"{drift:+.1f} ± {error:.1f} ppm {what}" for what, (drift, error) in ppm.items())
    if any(abs(drift) - error > MAX_DRIFT_PPM for drift, error in ppm.values()):
        return Verdict("warning", finding, _STOP_SETTERS)
    return Verdict("ok", finding)


def _resolution(stamps: Sequence[int]) -> Verdict:
    if (count := len(set(stamps))) < MIN_STAMPS:
        return Verdict("warning", f"unknown: only {count} different stamps", "Fix the handshakes first.")
    finding = f"{(step := step_ns(stamps)):g} ns, in {count} stamps of the first port"
    if step > MAX_STEP_NS:
        return Verdict("warning", finding, "Use a NIC with a finer clock.")
    return Verdict("ok", finding)
