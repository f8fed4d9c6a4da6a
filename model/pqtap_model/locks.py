"""Locks on open files. The kernel frees them after any crash, so none needs repair."""

import fcntl
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import IO

log = logging.getLogger(__name__)


def try_lock(file: IO[str] | int, *, shared: bool = False) -> bool:
    """Take the lock if it is free."""
    try:
        fcntl.flock(file, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def wait_for_lock(file: IO[str], holder: str) -> None:
    """Take the lock, and say so if that means waiting for `holder`."""
    if not try_lock(file):
        log.info("Waiting for %s", holder)
        fcntl.flock(file, fcntl.LOCK_EX)


def unlock(file: IO[str]) -> None:
    """Free the lock, and keep the file open."""
    fcntl.flock(file, fcntl.LOCK_UN)


def holder(descriptor: int) -> int | None:
    """The process that holds the lock, if this one can see it."""
    file = os.fstat(descriptor)
    name = f"{os.major(file.st_dev):02x}:{os.minor(file.st_dev):02x}:{file.st_ino}"
    with suppress(OSError):
        for *_, pid, locked, _start, _end in map(str.split, Path("/proc/locks").read_text().splitlines()):
            if locked == name and int(pid) > 0:
                return int(pid)
    return None
