"""Reads what `perf script` prints."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from pqtap_model.errors import PqtapError

_HEAD = re.compile(r" *(-?\d+) +(\d+)\.(\d{9}): +(\d+) +(\S+): *(.*)")
_FRAME = re.compile(r"\s*([0-9a-f]+) (.*?) \((.*)\)")
_KERNEL_ADDRESSES = 1 << 63
_CUT_OFF = "f" * 16
"""The address that perf gives the caller of a stack that it could not unwind further."""


class Frame(NamedTuple):
    """A function on a stack."""

    symbol: str
    file: str
    in_kernel: bool


@dataclass(slots=True)
class Sample:
    """`period` is how much of `event` the sample stands for. Frames go from the innermost outward."""

    pid: int
    time_ns: int
    period: int
    event: str
    user_only: bool
    frames: list[Frame] = field(default_factory=list)


def parse(lines: Iterable[str]) -> Iterator[Sample]:
    """The samples. A recording that lost some is an error, since its times would be too small."""
    sample = None
    for line in lines:
        if "PERF_RECORD_LOST" in line:
            raise PqtapError("perf lost samples, because it could not write them fast enough.")
        frame_text = line
        if head := _HEAD.match(line):
            if sample:
                yield sample
            pid, seconds, nanoseconds, period, event, frame_text = head.groups()
            # As in cycles:u, cpu-clock/period=1/u and cpu_core/cycles/.
            name, *_ = re.split("[:/,]", re.sub(r"^cpu(_[a-z]+)?/", "", event))
            user_only = bool(re.search(r"[:/][a-jl-zA-Z]*u[a-jl-zA-Z]*$", event))
            sample = Sample(int(pid), int(seconds + nanoseconds), int(period), name, user_only)
        if sample and (frame := _FRAME.match(frame_text)) and frame[1] != _CUT_OFF:
            sample.frames.append(Frame(frame[2], frame[3], int(frame[1], 16) >= _KERNEL_ADDRESSES))
    if sample:
        yield sample
