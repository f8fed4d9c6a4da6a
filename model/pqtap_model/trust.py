"""What this user made in its present place, or has agreed to run. No copy of it is trusted.

The records lie outside every results folder, so nobody who sends one can write them.
"""

import ctypes
import os
import struct
from pathlib import Path

from pqtap_model.hashing import digest
from pqtap_model.paths import state_dir

_SOON_SECONDS = 2
_TICK_SECONDS = 0.05  # Files are stamped by a coarse clock.
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _STATX_BTIME = -100, 0x100, 0x800


def record_file(*marks: str) -> Path:
    """It exists if whatever has all these marks is trusted."""
    return state_dir() / "trusted" / digest(*map(ascii, marks))


def record(*marks: str) -> None:
    """Make that file, empty."""
    (file := record_file(*marks)).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    file.write_bytes(b"")


def is_recorded(*marks: str) -> bool:
    """Whether `record` was given them."""
    return os.access(record_file(*marks), os.F_OK)


def place(folder: Path) -> str:
    """A mark that a folder keeps when it is renamed, and that no copy has."""
    return f"{folder.stat().st_ino} {_birth(folder)}"


def was_made_at(claimed: float, path: Path, *, after: Path | None = None) -> bool:
    """Whether the file system bears out a time that a folder's contents claim, for want of a record.

    It must lie just before the birth of `path`, and after that of `after`. A copy is born later.
    """
    is_soon = -_TICK_SECONDS <= _birth(path) - claimed <= _SOON_SECONDS
    return is_soon and path.stat().st_uid == os.geteuid() and (not after or _birth(after) <= claimed)


def is_as_written(file: Path) -> bool:
    """Whether nothing has changed its contents, its times or its mode since it was made."""
    found, birth = file.lstat(), _birth(file)
    times = (found.st_mtime, found.st_ctime)
    return found.st_uid == os.geteuid() and all(
        -_TICK_SECONDS <= time - birth <= _SOON_SECONDS for time in times
    )


def _birth(path: Path) -> float:
    """0 where the file system keeps none. No archive can set it, and Python's `stat` lacks it."""
    answer = ctypes.create_string_buffer(256)
    ctypes.CDLL(None).statx(_AT_FDCWD, bytes(path), _AT_SYMLINK_NOFOLLOW, _STATX_BTIME, answer)
    mask, seconds, nanoseconds = struct.unpack_from("=I76xqI", answer)
    return float(seconds + nanoseconds * 1e-9) if mask & _STATX_BTIME else 0
