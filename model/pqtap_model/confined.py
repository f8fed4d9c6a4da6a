"""Files in a results folder, which may be anyone's: nothing is written through a symbolic link in it."""

import errno
import io
import logging
import os
import stat
from pathlib import Path

from pqtap_model.errors import UsageError

log = logging.getLogger(__name__)


def link_on_the_way(root: Path, path: Path) -> Path | None:
    """The first symbolic link below `root` on the way to `path`, which counts too."""
    for part in path.relative_to(root).parts:
        if (root := root / part).is_symlink():
            return root
    return None


def refuse_links(root: Path, *paths: Path) -> None:
    """Before writing where a link may lead to someone's data."""
    for link in filter(None, (link_on_the_way(root, path) for path in paths)):
        raise UsageError(
            f"{link} is a symbolic link to {link.readlink()}, and pqtap writes through none.",
            "Put what it leads to in its place, or remove it.",
        )


def remove_links(root: Path, *paths: Path) -> None:
    """Before writing what pqtap can make anew. What a link leads to stays as it is."""
    for link in filter(None, (link_on_the_way(root, path) for path in paths)):
        log.warning("Removed the symbolic link %s, which led to %s.", link, link.readlink())
        link.unlink()


def open_regular(path: Path) -> io.BufferedReader:
    """For reading. A pipe or a device would never end."""
    if not stat.S_ISREG(os.stat(path).st_mode):  # noqa: PTH116 (Path is slow)
        raise OSError(errno.EINVAL, "it is no regular file", str(path))
    return path.open("rb")


def read_regular(path: Path) -> bytes:
    """All of such a file."""
    with open_regular(path) as file:
        return file.read()


def read_at_most(path: Path, most_bytes: int) -> bytes:
    """A file that a user has named, which may be a pipe."""
    try:
        with path.open("rb") as file:
            content = file.read(most_bytes + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from None
    if len(content) > most_bytes:
        limit = f"{most_bytes // 10**6} MB"
        raise UsageError(f"{path} is larger than the limit of {limit}.", "Is it the right file?")
    return content
