"""The emulated board: one boot does one job."""

import os
import struct
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import astuple, dataclass, field
from pathlib import Path

from pqtap_embedded.firmware import EMULATOR
from pqtap_embedded.flash import Flash
from pqtap_model.errors import PqtapError
from pqtap_model.paths import wire_binary
from pqtap_testbed.seams.process import Process

BOARD = "mps2-an386"
TIMEOUT_SECONDS = 1800
"""For one step. An SLH-DSA signature takes minutes on a busy host."""
KNOWN_LOOP = 1_000_000

# As in the firmware's job.h, mps2.ld and net.c.
_TASKS = ("client", "server", "kem", "sig")
_JOB = struct.Struct("<15I")
_JOB_ADDRESS = 0x0020_0000
_DEVICE, _PEER = "10.0.2.15:4433", "10.0.2.100:4433"
_ENTROPY_BYTES = 4096


@dataclass(frozen=True)
class Job:
    """What the firmware is to do. `algorithm` is a TLS code point."""

    task: str
    ram_bytes: int
    stack_bytes: int
    algorithm: int
    flash: Flash
    samples: int = 1
    mutual: bool = True

    def pack(self) -> bytes:
        """The firmware's `struct job`, followed by the bytes that it points to."""
        blobs = [*astuple(self.flash), os.urandom(_ENTROPY_BYTES)]
        words = [_TASKS.index(self.task), self.ram_bytes, self.stack_bytes, int(time.time())]
        words += [self.algorithm, self.samples, self.mutual]
        address = _JOB_ADDRESS + _JOB.size
        for blob in blobs:
            words += [address, len(blob)]
            address += len(blob)
        return _JOB.pack(*words) + b"".join(blobs)


@dataclass
class Device:
    """A running board, and what it has reported so far. `status` is empty until its job ends."""

    _emulator: Process
    values: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))
    status: str = ""
    reason: str | None = None

    def run(self, until: str = "done") -> None:
        """Collect reports, up to the one named `until` or the end of the job."""
        while not self.status and until not in self.values:
            event = self._emulator.next_event(TIMEOUT_SECONDS)
            if event["event"] == "done":
                self.status, self.reason = event["status"], event["reason"] or None
                continue
            self.values[event["event"]].append(event["value"])
            if event["event"] == "known_loop":
                check_meter(event["value"])


@contextmanager
def boot(image: Path, job: Job, port: int = 0) -> Iterator[Device]:
    """Start a board. All that it can reach, or be reached at, is `port` on 127.0.0.1."""
    forward = {
        "client": f",guestfwd=tcp:{_PEER}-tcp:127.0.0.1:{port}",
        "server": f",hostfwd=tcp:127.0.0.1:{port}-{_DEVICE}",
    }.get(job.task, "")
    with tempfile.NamedTemporaryFile(prefix="pqtap-job-") as file:
        file.write(job.pack())
        file.flush()
        command = [
            *(str(wire_binary()), "guard", "--signal", "TERM", "--"),
            *(EMULATOR, "-machine", BOARD, "-icount", "shift=0,sleep=off", "-no-reboot"),
            *("-nodefaults", "-display", "none", "-serial", "stdio", "-kernel", str(image)),
            *("-nic", f"user,restrict=on,ipv6=off{forward}"),
            *("-device", f"loader,file={file.name.replace(',', ',,')},addr={_JOB_ADDRESS},force-raw=on"),
        ]
        with Process("emulator", command) as emulator:
            yield Device(emulator)


def check_meter(counted: int) -> None:
    """Refuse an emulator that miscounts the firmware's loop of known length by over 0.1 %."""
    if abs(counted - KNOWN_LOOP) > KNOWN_LOOP / 1000:
        raise PqtapError(
            f"This QEMU counts a loop of {KNOWN_LOOP:,} instructions as {counted:,}, so no count from it "
            "can be trusted. Use another version; 7.2 is known to work."
        )
