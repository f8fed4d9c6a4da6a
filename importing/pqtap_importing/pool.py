"""Writes run folders on all cores."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from pqtap_model import runfolder
from pqtap_model.confined import link_on_the_way, refuse_links, remove_links
from pqtap_model.locks import wait_for_lock


@dataclass(frozen=True)
class Import:
    """Something that gives run folders in the results folder."""

    name: str
    work: Callable[[], list[Path]]


@contextmanager
def importing(results: Path, imports: Sequence[Import]) -> Iterator[Iterator[tuple[str, Future[list[Path]]]]]:
    """Each import's name and result, as it ends. Threads will do: the dissector is a process."""
    with only_writer(results):
        pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
        try:
            names = {pool.submit(each.work): each.name for each in imports}
            yield ((names[future], future) for future in as_completed(names))
        finally:
            pool.shutdown(cancel_futures=True)


def link_or_copy(source: Path, target: Path) -> None:
    """Share a file that never changes, where the file system can."""
    try:
        target.hardlink_to(source.resolve())
    except OSError:
        shutil.copyfile(source, target)


@contextmanager
def only_writer(results: Path) -> Iterator[None]:
    """One `pqtap load` at a time, so that it may clear away what a killed one left."""
    imported = results / "imported"
    refuse_links(results, imported)
    for pattern in ("*/", "*/*/", "*/*/*/"):
        refuse_links(imported, *imported.glob(pattern))
    imported.mkdir(parents=True, exist_ok=True)
    remove_links(imported, imported / ".lock")
    with (imported / ".lock").open("a+") as lock:
        wait_for_lock(lock, "another `pqtap load`")
        for pattern in ("imported/*/", "imported/*/runs", "*/*/redissected"):
            for folder in list(results.glob(pattern)):
                if not link_on_the_way(results, folder):
                    runfolder.remove_drafts(folder)
        yield
