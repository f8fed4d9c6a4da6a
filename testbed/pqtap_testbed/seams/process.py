"""A long-running program on a node, which reports in JSON lines and ends when its input closes."""

import json
import os
import select
import signal
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Self

from pqtap_model.errors import PqtapError
from pqtap_model.text import without_secrets

Event = dict[str, Any]

STARTUP_SECONDS = 60.0
GRACE_SECONDS = 10.0
"""How long a program may take to end before its guard kills it."""
READY = """echo '{"event":"ready"}'"""
HOLD = ["sh", "-c", f"{READY}; exec cat"]
"""A program that only lasts, to keep a namespace or a connection open."""
# A program that crashes says nothing. Its guard ends with 128 + the signal, as a shell does.
_CAUSES = {128 + number: f" ({signal.strsignal(number)})" for number in signal.Signals}


class NodeError(PqtapError):
    """A command on a node failed, hung or could not be reached."""


class Process:
    """Use it in a `with` block, which sees to its end."""

    def __init__(self, name: str, argv: Sequence[str], env: dict[str, str] | None = None) -> None:
        self.name = name
        # In memory: an unread pipe would block the program, and the disk may be full.
        self._errors = os.fdopen(os.memfd_create("stderr"), "rb")
        self._unread = b""
        self._stalled_ns = 0
        # In its own session, so that Ctrl-C reaches pqtap alone, which then ends things in order.
        self._child = subprocess.Popen(
            argv,
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=env,
            start_new_session=True,
        )
        assert self._child.stdin and self._child.stdout
        self._input, self._output = self._child.stdin, self._child.stdout

    @property
    def pid(self) -> int:
        """The process on this machine."""
        return self._child.pid

    @property
    def running(self) -> bool:
        """Whether it has yet to end."""
        return self._child.poll() is None

    def send(self, line: str) -> None:
        """Write a line to the program."""
        try:
            self._input.write(line.encode() + b"\n")
        except BrokenPipeError:
            raise self._ended() from None

    def next_line(self, timeout: float = STARTUP_SECONDS) -> str:
        """The next line that the program prints."""
        deadline = time.monotonic() + timeout
        while b"\n" not in self._unread:
            if not select.select([self._output], [], [], max(0, deadline - time.monotonic()))[0]:
                raise NodeError(f"The {self.name} hung: it said nothing for {timeout:.0f} s.")
            if not (chunk := self._output.read(65536)):
                raise self._ended()
            self._unread += chunk
        line, self._unread = self._unread.split(b"\n", 1)
        return line.decode(errors="replace")

    def next_event(self, timeout: float) -> Event:
        """The program's next JSON line. Other lines, such as a library's chatter, are passed over."""
        while True:
            with suppress(ValueError):
                if isinstance(event := json.loads(self.next_line(timeout)), dict) and "event" in event:
                    if event["event"] != "stalled":
                        return event
                    self._stalled_ns = max(self._stalled_ns, event["stalled_ns"])

    def stalls(self) -> int:
        """Wait for the end, and return the longest time that its guard saw it stand still, in nanoseconds."""
        self.stop()
        with suppress(NodeError):  # The guard's word may follow the program's last.
            while True:
                self.next_event(GRACE_SECONDS + 2)
        return self._stalled_ns

    def expect(self, name: str, timeout: float = STARTUP_SECONDS) -> Event:
        """Wait for the event `name`."""
        deadline = time.monotonic() + timeout
        while (event := self.next_event(max(1, deadline - time.monotonic())))["event"] != name:
            pass
        return event

    def stop(self) -> None:
        """Ask the program to end, without waiting."""
        self._input.close()

    def finish(self, timeout: float = STARTUP_SECONDS) -> Event:
        """Ask the program to end, and return its `done` event."""
        self.stop()
        return self.expect("done", timeout)

    def await_end(self) -> None:
        """Wait for the program to end by itself, and well."""
        if self._wait():
            raise self._ended()

    def check(self, seconds: float = 0) -> None:
        """Raise the program's own error if it has ended, or does so within this time."""
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(seconds)
        if not self.running:
            raise self._ended()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._wait()
        self._output.close()
        self._errors.close()

    def _wait(self) -> int:
        # Popen.wait polls at growing intervals, which would lengthen the pause between runs.
        deadline = time.monotonic() + GRACE_SECONDS + 2
        while self.running:
            if time.monotonic() > deadline:
                self._child.kill()
            time.sleep(0.001)
        return self._child.returncode

    def _ended(self) -> NodeError:
        self.stop()
        code = self._wait()
        status = f"{code}{_CAUSES.get(code, '')}"
        said = without_secrets(os.pread(self._errors.fileno(), 1 << 20, 0).decode(errors="replace").strip())
        return NodeError(f"The {self.name} ended with status {status}{': ' + said[-2000:] if said else '.'}")
