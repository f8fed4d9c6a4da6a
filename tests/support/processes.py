"""Finds the processes that a test's own pqtap started."""

import os
import signal
import time
from contextlib import suppress
from pathlib import Path


def wait_for(condition, seconds=120):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return value


def started_by(pqtap):
    """Command lines by process id. Even an orphan has the results folder in its environment."""
    mark, found = f"PQTAP_RESULTS={pqtap.results}\0".encode(), {}
    for folder in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            if mark in (folder / "environ").read_bytes():
                found[int(folder.name)] = (folder / "cmdline").read_text().split("\0")
    return found


def endpoint(pqtap, side):
    """The id of the running client or server, if there is one."""
    for pid, words in started_by(pqtap).items():
        if words[0].endswith("/pqtap-endpoint") and words[1] == side:
            return pid
    return None


def suspend(pqtap, seconds):
    frozen = list(started_by(pqtap))
    try:
        for pid in frozen:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGSTOP)
        time.sleep(seconds)
    finally:
        for pid in frozen:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGCONT)
