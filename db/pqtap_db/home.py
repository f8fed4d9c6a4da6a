"""Where a results folder's database lies. A database can run any command, so only a trusted one starts."""

import os
import sys
from contextlib import suppress
from pathlib import Path

from pqtap_model import trust
from pqtap_model.confined import open_regular
from pqtap_model.errors import UsageError
from pqtap_model.hashing import digest
from pqtap_model.paths import cache_dir

VERSION = "17.6"
DATA = f"data-{VERSION.partition('.')[0]}"
"""Another major version starts empty, and is filled from the run folders."""


def home(results: Path) -> Path:
    """In the cache, if the results folder is an archive's, or its database is not this user's own."""
    own = results / "postgres"
    if not results.is_dir() or (_is_usable(own) and (not (own / DATA).exists() or _is_trusted(own / DATA))):
        return own
    return cache_dir() / "databases" / digest(os.fsencode(results).hex(), trust.place(results))


def vouch_for(results: Path) -> None:
    """Trust the database that a results folder holds, wherever it was made."""
    own = results / "postgres"
    if not (_is_usable(own) and (own / DATA).is_dir()):
        raise UsageError(
            f"{own} holds no database that you can start.",
            "It must be yours, writable, and free of symbolic links.",
        )
    trust.record(*_marks(own / DATA))


def claim(data: Path) -> None:
    """Trust a database that was just made."""
    with suppress(OSError):  # The file system may still bear it out.
        trust.record(*_marks(data))


def _is_usable(own: Path) -> bool:
    if not os.access(own.parent, os.W_OK) or own.is_symlink():
        return False
    try:
        with os.scandir(own) as entries:
            is_plain = all(
                each.is_dir(follow_symlinks=False) or each.is_file(follow_symlinks=False) for each in entries
            )
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return is_plain and own.stat().st_uid == os.geteuid() and os.access(own, os.W_OK)


def _is_trusted(data: Path) -> bool:
    version, control = data / "PG_VERSION", data / "global/pg_control"
    with suppress(OSError):
        if trust.is_recorded(*_marks(data)):
            return True
        # Releases before 0.3 kept no record. Between making these two files, initdb notes the time.
        with open_regular(control) as file:
            identifier = int.from_bytes(file.read(8), sys.byteorder)
        made_at = (identifier >> 32) + (identifier >> 12 & 0xFFFFF) / 10**6
        if trust.was_made_at(made_at, control, after=version) and trust.is_as_written(version):
            claim(data)
            return True
    return False


def _marks(data: Path) -> tuple[str, ...]:
    """PostgreSQL changes none of them. Copying another database over this one does."""
    version, control = (data / "PG_VERSION").lstat(), (data / "global/pg_control").lstat()
    return "database", str(version.st_ino), str(version.st_ctime_ns), str(control.st_ino)
