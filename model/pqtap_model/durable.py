"""Writing that survives a crash. The wheel's build imports this: use only the standard library."""

import os
from contextlib import suppress
from pathlib import Path


def write_atomically(path: Path, content: str | bytes, *, sync: bool = True) -> None:
    """Replace a file, so that a crash leaves the old text or the new; without `sync`, one of pqtap alone."""
    partial = path.with_name(f".{path.name}.{os.urandom(6).hex()}")  # No link can lie in wait for it.
    try:
        partial.write_bytes(content.encode() if isinstance(content, str) else content)
        if sync:
            sync_to_disk(partial)
        partial.rename(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with suppress(OSError):
            partial.unlink()
    if sync:
        sync_to_disk(path.parent)


def sync_to_disk(path: Path) -> None:
    """Put a file or a folder on the disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
