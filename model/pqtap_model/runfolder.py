"""Run folders: a manifest, tables and attachments, which appear whole or not at all and never change."""

import csv
import glob
import gzip
import hashlib
import io
import json
import os
import re
import shutil
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TypeVar
from uuid import UUID, uuid4, uuid5

import msgspec
from pydantic import ValidationError

from pqtap_model.confined import open_regular, read_regular, refuse_links
from pqtap_model.durable import sync_to_disk
from pqtap_model.errors import PqtapError, UsageError
from pqtap_model.manifest import FORMAT, Manifest
from pqtap_model.problems import explain

MANIFEST = "manifest.json"
PLAN = "campaign.json"
CAPTURE = "capture.pcap.zst"
LADDERS = "ladders.jsonl.gz"
"""What the secrets of a QUIC run showed of its capture's packets."""
BUNDLE = "bundle.json"
TABLE_SUFFIX = ".csv.gz"
_DRAFT_PREFIX = ".draft-"
_PLACES = ("campaigns/*/runs/[!.]*", "campaigns/*/redissected/[!.]*", "imported/*/[!.]*/[!.]*")

T = TypeVar("T")


class NewerFormat(UsageError):
    """A run folder that this release cannot read, although nothing is wrong with it."""


@dataclass(frozen=True)
class Draft:
    """A run folder that is being written. Put attachments under `path`."""

    path: Path
    target: Path

    def write_table(self, name: str, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
        """Store rows under these columns, with empty cells for what a row lacks."""
        with open_table(self.path, name, columns) as write:
            for row in rows:
                write(map(row.get, columns))

    def write_tables(self, tables: Mapping[str, Sequence[Mapping[str, object]]]) -> None:
        """Store each table that has rows, with every column that any of them has."""
        for name, rows in tables.items():
            if rows:
                self.write_table(name, list(dict.fromkeys(chain.from_iterable(rows))), rows)

    def publish(self, manifest: Manifest) -> Path:
        """Give the folder its name, once all of it is on the disk."""
        files = {file.name: sha256(file) for file in sorted(self.path.iterdir())}
        text = manifest.model_copy(update={"files": files}).model_dump_json(indent=1)
        (self.path / MANIFEST).write_text(text + "\n", encoding="utf-8")
        for path in [*self.path.iterdir(), self.path]:
            sync_to_disk(path)
        self.path.rename(self.target)
        sync_to_disk(self.target.parent)
        return self.target


@contextmanager
def draft(target: Path) -> Iterator[Draft]:
    """Start the run folder `target`. Unless it is published, nothing stays."""
    if results := results_folder(target):
        refuse_links(results, target.parent)
    path = target.with_name(f"{_DRAFT_PREFIX}{uuid4().hex}")
    path.mkdir(parents=True)
    try:
        yield Draft(path, target)
    finally:
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def open_table(
    folder: Path, name: str, columns: Sequence[str]
) -> Iterator[Callable[[Iterable[object]], object]]:
    """A function that writes one row of a run's table: CSV, with `true` and `false`, and None as empty."""
    # Without a time in the file, equal rows give equal bytes, and hashes tell whether rows changed.
    packed = gzip.GzipFile(folder / (name + TABLE_SUFFIX), "wb", compresslevel=1, mtime=0)
    with io.TextIOWrapper(packed, encoding="utf-8", newline="") as file:
        write = csv.writer(file, lineterminator="\n").writerow
        write(columns)
        yield lambda row: write(
            ["true" if cell is True else "false" if cell is False else cell for cell in row]
        )


def remove_drafts(runs: Path) -> None:
    """Remove what a killed writer left in `runs`. Call it only while no one else writes there."""
    for path in runs.glob(_DRAFT_PREFIX + "*"):
        shutil.rmtree(path, ignore_errors=path.is_symlink())


def campaign_dir(results: Path, campaign: str) -> Path:
    """Where a campaign's files are."""
    return results / "campaigns" / slug(campaign)


def runs_dir(results: Path, campaign: str) -> Path:
    """Where a campaign's run folders are."""
    return campaign_dir(results, campaign) / "runs"


def slug(text: str) -> str:
    """A plain file name for any text; different texts get different names."""
    plain = re.sub(r"[^A-Za-z0-9_.-]+", "_", text).strip("._-")[:80]
    return (
        plain
        if plain and plain == text
        else f"{plain or 'x'}-{hashlib.sha256(text.encode()).hexdigest()[:8]}"
    )


def find(root: Path) -> Iterator[Path]:
    """The run folders at or below `root`, in order of their names."""
    for folder, subfolders, files in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(_DRAFT_PREFIX))
        if MANIFEST in files:
            subfolders.clear()
            yield Path(folder)


def run_folders(results: Path, without: Container[str] = ()) -> Iterator[Path]:
    """The measured, imported and redissected runs of a results folder, sound or not.

    `without` has names of campaigns' folders.
    """
    for pattern in _PLACES:
        place, _, rest = pattern.partition("/*/")
        for home in sorted(results.glob(f"{place}/[!.]*/")):
            if place != "campaigns" or home.name not in without:
                yield from map(Path, sorted(glob.iglob(f"{glob.escape(str(home))}/{rest}/")))  # noqa: PTH207


def unreadable(results: Path) -> Iterator[Path]:
    """The folders in which runs may lie unseen."""
    for pattern in ("campaigns", "imported", "campaigns/*", "imported/*", "campaigns/*/runs"):
        yield from (
            each for each in results.glob(pattern) if each.is_dir() and not os.access(each, os.R_OK | os.X_OK)
        )


def successor_id(run: UUID) -> UUID:
    """Of the run that dissecting another's capture anew makes."""
    return uuid5(run, "redissected")


def results_folder(run: Path) -> Path | None:
    """The results folder that has the run folder `run` among its `run_folders`."""
    return run.parents[3] if any(run.match(pattern) for pattern in _PLACES) else None


def is_bundled(results: Path) -> bool:
    """Whether it is a bundle's results folder. Reading must add nothing to it, since its sums list all."""
    return (folder := results.resolve()).name == "results" and os.path.lexists(folder.with_name(BUNDLE))


def read_manifest(folder: Path) -> Manifest:
    """The manifest of a run folder."""
    try:
        stored = json.loads(read_regular(folder / MANIFEST))
        if stored["format"] > FORMAT:
            raise NewerFormat(f"{folder} has format {stored['format']}, from a newer pqtap. Upgrade pqtap.")
        return Manifest.model_validate(stored)
    except OSError as error:
        raise PqtapError(f"{folder / MANIFEST} is not a readable manifest: {error.strerror}.") from None
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        cause = explain(error, Manifest)[0] if isinstance(error, ValidationError) else f"{error!r}."
        raise PqtapError(f"{folder / MANIFEST} is not a readable manifest: {cause}") from None


def check_files(folder: Path, manifest: Manifest, *, trust_capture: bool = False) -> None:
    """Refuse a folder whose files are not those that its manifest lists."""
    for name, listed in manifest.files.items():
        if Path(name).name != name:
            raise UsageError(f"its manifest lists {name}, which is outside it.")
        if name in (CAPTURE, LADDERS) and (trust_capture or not (folder / name).exists()):
            continue  # discarded to save space
        if sha256(folder / name) != listed:
            raise UsageError(f"{name} has changed since it was written.", "Restore it, or remove the folder.")


def read_table(folder: Path, name: str) -> Iterator[dict[str, str]]:
    """The rows of a table, as text."""
    with gzip.open(folder / (name + TABLE_SUFFIX), "rt", encoding="utf-8", newline="") as file:
        yield from csv.DictReader(file)


def typed(rows: Iterable[Mapping[str, str]], kind: type[T]) -> Iterator[T]:
    """Rows of CSV as a `msgspec.Struct`, whose defaults stand for empty cells."""
    for row in rows:
        try:
            yield msgspec.convert({name: cell for name, cell in row.items() if cell}, kind, strict=False)
        except msgspec.ValidationError as error:
            raise PqtapError(f"A row of a table is damaged: {error}.") from None


def sha256(path: Path) -> str:
    """The hash of a file, as the manifest lists it."""
    with open_regular(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
