"""Draws a bundle's figures from its run folders alone, and tells whether two drawings are the same."""

import base64
import math
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from tempfile import TemporaryDirectory

import pqtap_db
from pqtap import console
from pqtap.artifact import sums
from pqtap.artifact.layout import FIGURES, RESULTS
from pqtap_eval.report.build import write_report
from pqtap_eval.report.outfolder import CONTENTS
from pqtap_eval.report.page import Section
from pqtap_eval.report.settings import Settings
from pqtap_eval.results.dataset import declared_names
from pqtap_model.errors import PqtapError
from pqtap_model.paths import cache_dir
from pqtap_model.tomlfile import read_toml

_MOST_GROWTH = 4
"""Another zlib packs differently, but not that much worse."""
_MOST_UNPACKED_BYTES = 10**8
_FRACTION = re.compile(rb"(\d+\.\d+(?:e[-+]?\d+)?)")
_PDF_STREAM = re.compile(rb"(?<=\nstream\n)(x.*?)(?=\nendstream)", re.DOTALL)
_PDF_LAYOUT = re.compile(rb"/Length \d+|(?<= obj\n)\d+(?=\nendobj)|\d{10} 00000 n|startxref\n\d+")
_PDF_MAKER = re.compile(rb"/(?:Creator|Producer) \(Matplotlib[^()]*\)")
_GZIP_IN_BASE64 = re.compile(rb"(H4sI(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?)")


class Likeness(StrEnum):
    """How a file of a bundle's report stands to the one that its data gives."""

    IDENTICAL = "identical"
    SAME = "same content"
    """Another Python compresses it differently, or rounds a sum's last digit."""
    DIFFERS = "differs"
    NOT_DRAWN = "not from the data"
    NOT_BUNDLED = "not in the bundle"

    @property
    def fails(self) -> bool:
        """Whether the bundle's data does not bear the file out."""
        return self not in (Likeness.IDENTICAL, Likeness.SAME)


@contextmanager
def fresh_database(bundle: Path) -> Iterator[pqtap_db.Database]:
    """A new one with the bundle's runs. Its results folder is a temporary one, that only links to theirs."""
    (parent := cache_dir() / "databases").mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="bundle-", dir=parent) as results:
        for name in ("campaigns", "imported", "exclusions", "acceptances"):
            Path(results, name).symlink_to(bundle.absolute() / RESULTS / name)
        with pqtap_db.connect_current(Path(results)) as db:
            yield db


def read_settings(db: pqtap_db.Database, bundle: Path, name: str) -> Settings:
    """Its report file may name the algorithms that its campaigns declare."""
    with declared_names(db):
        return Settings.parse(read_toml(bundle / name), name)


def draw(db: pqtap_db.Database, settings: Settings, out: Path) -> list[Section]:
    """Write the report, which must have all that its file asks for."""
    with console.progress() as show:
        sections = write_report(
            db, [], out, settings, lambda done, total, what: show(done, total, what, None)
        )
    for section in (section for section in sections if settings.show and not section.entries):
        raise PqtapError(f"Cannot draw {section.name}, which needs {section.preset.needs}.")
    (out / CONTENTS).unlink()  # No later report is to replace these files.
    return sections


def compare(bundle: Path, drawn: Path) -> dict[str, Likeness]:
    """By the files' names in the bundle."""
    theirs = sums.files_of(bundle / FIGURES) if (bundle / FIGURES).is_dir() else {}
    ours, found = sums.files_of(drawn), {}
    for name in sorted(theirs.keys() | ours.keys()):
        if name in theirs and name in ours:
            found[f"{FIGURES}/{name}"] = _likeness(bundle / FIGURES / name, drawn / name)
        else:
            found[f"{FIGURES}/{name}"] = Likeness.NOT_DRAWN if name in theirs else Likeness.NOT_BUNDLED
    return found


def _likeness(theirs: Path, ours: Path) -> Likeness:
    if theirs.stat().st_size > _MOST_GROWTH * ours.stat().st_size:
        return Likeness.DIFFERS
    if (one := theirs.read_bytes()) == (two := ours.read_bytes()):
        return Likeness.IDENTICAL
    try:
        pairs = zip(_content(one, ours.suffix), _content(two, ours.suffix), strict=True)
        is_same = all(
            math.isclose(a, b, abs_tol=1e-12) if isinstance(a, float) and isinstance(b, float) else a == b
            for a, b in pairs
        )
    except (ValueError, zlib.error):
        is_same = False
    return Likeness.SAME if is_same else Likeness.DIFFERS


def _content(file: bytes, suffix: str) -> Iterator[bytes | float]:
    """Its parts. Each pattern has one group, so every second part is what that has found."""
    pattern = {".pdf": _PDF_STREAM, ".html": _GZIP_IN_BASE64, ".csv": _FRACTION}.get(suffix)
    for place, part in enumerate(pattern.split(file) if pattern else [file]):
        if not place % 2:
            yield _PDF_MAKER.sub(b"", _PDF_LAYOUT.sub(b"", part)) if suffix == ".pdf" else part
        elif suffix == ".csv":
            yield float(part)
        else:
            unpacker = zlib.decompressobj(wbits=47)  # zlib's header, or gzip's
            yield unpacker.decompress(
                part if suffix == ".pdf" else base64.b64decode(part), _MOST_UNPACKED_BYTES
            )
            yield unpacker.unused_data + unpacker.unconsumed_tail
