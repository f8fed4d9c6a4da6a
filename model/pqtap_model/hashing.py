"""Short names for contents."""

import hashlib
from pathlib import Path


def digest(*inputs: str | Path) -> str:
    """A short hash of texts, and of the names and contents of files and folders."""
    total = hashlib.sha256()
    for item in inputs:
        if isinstance(item, str):
            total.update(item.encode() + b"\0")
            continue
        for file in sorted(item.rglob("*")) if item.is_dir() else [item]:
            if file.is_file():
                total.update(bytes(file.relative_to(item)) + b"\0" + file.read_bytes())
    return total.hexdigest()[:16]
