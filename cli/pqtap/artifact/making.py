"""`pqtap bundle`: copies campaigns, draws their figures from the copy, and describes the whole."""

import logging
import os
import shutil
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from uuid import uuid4

from pqtap.artifact import citation, figures, nights, readme, sources, sums
from pqtap.artifact.citation import Credits
from pqtap.artifact.copying import Copier
from pqtap.artifact.layout import FIGURES, RESULTS, Description, Versions
from pqtap.artifact.scrubbing import Scrubber
from pqtap.artifact.sources import Source
from pqtap_db import Database, inventory
from pqtap_eval.report import build
from pqtap_eval.report.settings import Settings
from pqtap_eval.results.dataset import declared_names
from pqtap_model import acceptances, exclusions
from pqtap_model.errors import PqtapError, UsageError
from pqtap_model.runfolder import BUNDLE, slug
from pqtap_model.tomlfile import Table, listed, read_toml

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Order:
    """What the user wants in a bundle."""

    campaigns: Sequence[str]
    file: Path | None
    credits: Credits
    captures: bool = False
    anonymous: bool = False
    hidden: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.anonymous and self.credits.authors:
            raise UsageError("An anonymous bundle names no author.", "Leave --author or --anonymous out.")
        if self.hidden and not self.anonymous:
            raise UsageError("--hide is for an anonymous bundle.", "Add --anonymous.")


def make(db: Database, order: Order, out: Path) -> None:
    """The folder appears whole or not at all."""
    if os.path.lexists(out) and not (out.is_dir() and not any(out.iterdir())):
        raise UsageError(
            f"{out} exists, and pqtap overwrites no bundle.", "Remove it, or choose another --out."
        )
    if (out := out.resolve()).is_relative_to(db.results.resolve()):
        raise UsageError(f"{out} is in the results folder.", "Choose an --out beside it.")
    report = read_toml(order.file) if order.file else {}
    with declared_names(db):
        asked = Settings.parse(report, str(order.file))
    names = list(build.source(db, order.campaigns, asked).campaigns)
    bundled = nights.with_nights(db, order.campaigns or asked.campaigns, names)
    found = [sources.find(db, name) for name in bundled]
    if listed(report.get("campaigns", [])) != names:
        report["campaigns"] = names
    (draft := out.with_name(f".{out.name}.draft-{uuid4().hex[:8]}")).mkdir(parents=True)
    try:
        _fill(draft, db, order, found, report, _runs_in_timelines(db, names, asked))
        draft.rename(out)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _runs_in_timelines(db: Database, campaigns: list[str], settings: Settings) -> set[str]:
    """A timeline is drawn from its run's capture."""
    if not (shows := [show for show in settings.show if show.name == "timeline"]):
        return set()
    sections = build.plan(build.source(db, campaigns, settings), settings.model_copy(update={"show": shows}))
    return {str(entry.item.records[0]["run"]) for section in sections for entry in section.entries}


def _fill(
    bundle: Path, db: Database, order: Order, found: list[Source], report: Table, drawn: set[str]
) -> None:
    scrubber = Scrubber(db.results, anonymous=order.anonymous, hidden=order.hidden)
    excluded = inventory.exclusions(db, [run.manifest.id for source in found for run in source.runs])
    accepted = inventory.acceptances(db, [source.name for source in found])
    scrubber.learn([report, *(each.reason for each in excluded), *(each.reason for each in accepted)])
    copier = Copier(found, scrubber, captures=order.captures, drawn=drawn)
    facts = [readme.Facts.of(source, bundle, copier.copy(source, bundle / RESULTS)) for source in found]
    for each in excluded:
        exclusions.write(
            bundle / RESULTS, each.model_copy(update={"reason": scrubber.text("reason", each.reason)})
        )
    for acceptance in nights.scrubbed(db, accepted, scrubber):
        acceptances.write(bundle / RESULTS, acceptance)
    name = f"{slug(scrubber.scrubbed(order.file.stem)) if order.file else 'report'}.toml"
    copier.copy_toml(order.file, report, bundle / name)
    description = Description(report=name, anonymous=order.anonymous, versions=Versions.here())
    (bundle / BUNDLE).write_text(description.model_dump_json(indent=1) + "\n")

    # Just as `verify` will, so that its time is known.
    began = time.monotonic()
    with figures.fresh_database(bundle) as copy:
        settings = figures.read_settings(copy, bundle, name)
        _check_copy(found, [run for each in facts for run in inventory.runs(copy, each.name)])
        sections = figures.draw(copy, settings, bundle / FIGURES)
        database_bytes = sums.size_of(copy.results)
    readme.write(
        bundle,
        facts,
        sections,
        title=settings.title,
        repeated=[each for each in facts if each.has_plan and each.name in settings.campaigns],
        credits=order.credits,
        description=description,
        draw_seconds=time.monotonic() - began,
        database_bytes=database_bytes,
        captures=copier.captures["copied"],
        exclusions=len(excluded),
    )
    citation.write(bundle, settings.title, order.credits, description.versions)
    sums.write(bundle)
    _tell(order, found, facts, scrubber, copier)


def _check_copy(found: list[Source], copied: list[inventory.Stored]) -> None:
    """Scrubbing must change no result."""

    def pools(runs: Iterable[inventory.Stored]) -> set[frozenset[tuple[str, bool]]]:
        by_pool: dict[str, set[tuple[str, bool]]] = {}
        for run in runs:
            by_pool.setdefault(run.pool, set()).add((run.run, run.counts))
        return set(map(frozenset, by_pool.values()))

    if pools(run.stored for source in found for run in source.runs) != pools(copied):
        raise PqtapError(
            "Nothing was bundled: without their paths or names, runs would be lost or pooled otherwise.",
            "Bundle the campaigns apart, to find the one that it concerns.",
        )


def _tell(
    order: Order, found: list[Source], facts: list[readme.Facts], scrubber: Scrubber, copier: Copier
) -> None:
    """What the author must know before anyone else sees it."""
    for source, each in zip(found, facts, strict=True):
        if each.needs:
            log.warning(
                "To measure all of '%s' again, a reviewer needs your %s.", each.name, ", ".join(each.needs)
            )
        if not order.anonymous and any(run.manifest.imported_from for run in source.runs):
            log.warning(
                "The rows of the import '%s' have its addresses and server names. --anonymous replaces them.",
                each.name,
            )
    if count := copier.captures["absent"]:
        log.warning("Runs without a capture: %d. They were pruned or imported, or kept none.", count)
    if count := copier.captures["withheld"]:
        log.warning("Captures left out: %d. Their packets may have real addresses or names.", count)
    if names := scrubber.pseudonyms:
        log.info("Replaced: %s.", ", ".join(f"{old} by {new}" for old, new in names.names.items()))
        if names.ambiguous:
            log.warning(
                "These are words of results too, and stay within texts: %s.", ", ".join(names.ambiguous)
            )
        log.info("Read your titles, labels, captions, reasons and algorithms. --hide replaces any word.")
    elif not order.credits.authors:
        log.warning('The bundle names no author. Give --author "Family, Given" for each.')
    if not order.credits.license:
        log.warning(
            "The bundle has no licence, which committees ask for. Give one, as in --license CC-BY-4.0."
        )
    if (Versions.here().commit or "").endswith("-dirty"):
        log.warning("This pqtap has changes that are in no commit, so a reviewer cannot get the same.")
