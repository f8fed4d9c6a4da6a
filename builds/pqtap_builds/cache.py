"""Builds that happen once, whoever asks and whatever interrupts them."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from pqtap_model.durable import write_atomically
from pqtap_model.errors import PqtapError
from pqtap_model.locks import wait_for_lock
from pqtap_model.paths import cache_dir

_COMPLETE = ".complete"
# Build steps inherit these, so that a compiler which outlives a killed pqtap still holds its lock.
_held_locks: set[int] = set()


class StepError(PqtapError):
    """A program of a build failed."""

    def __init__(self, command: Sequence[str | Path], said: str) -> None:
        super().__init__(f"A build step failed: {' '.join(map(str, command))[:300]}\n{said}")
        self.said = said


def is_built(name: str, key: str) -> bool:
    """Whether `build_once` would return at once."""
    folder = cache_dir() / f"{name}-{key}"
    return (folder / _COMPLETE).exists() and (folder / _COMPLETE).read_bytes() in (
        b"",
        bytes(folder.resolve()),
    )


def build_once(name: str, key: str, build: Callable[[Path], object], *, movable: bool = True) -> Path:
    """The cache folder `name-key`, which `build` fills in place unless it has done so before.

    What is not `movable` holds its own path, and is made again in a cache that was copied or moved.
    """
    folder = cache_dir() / f"{name}-{key}"
    if is_built(name, key):
        return folder
    with _lock(folder):
        if not is_built(name, key):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            build(folder)
            write_atomically(folder / _COMPLETE, b"" if movable else bytes(folder.resolve()))
    return folder


def run_step(
    command: Sequence[str | Path], cwd: Path | None = None, env: Mapping[str, str] | None = None
) -> str:
    """Run one step of a build and return its output; `env` adds to the environment."""
    try:
        step = subprocess.run(
            command,
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            pass_fds=tuple(_held_locks),
            check=False,
        )
    except FileNotFoundError:
        raise PqtapError(f"`{command[0]}` is needed for a build, but is missing. Install it.") from None
    if step.returncode:
        tail = "\n".join([*step.stdout.splitlines()[-15:], *step.stderr.splitlines()[-15:]])
        raise StepError(command, tail)
    return step.stdout


@contextmanager
def _lock(folder: Path) -> Iterator[None]:
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        file = folder.with_name(folder.name + ".lock").open("w")
    except OSError as error:
        raise PqtapError(f"Cannot write to the cache: {error}. Set PQTAP_CACHE to another folder.") from None
    with file:
        wait_for_lock(file, f"another pqtap that is building {folder.name}")
        _held_locks.add(file.fileno())
        try:
            yield
        finally:
            _held_locks.discard(file.fileno())
