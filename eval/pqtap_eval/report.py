"""A report: every exhibit that the data supports, as files for a paper and as one page."""

import logging
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from pqtap_db import Database
from pqtap_eval import effects, methods
from pqtap_eval.entries import Entry
from pqtap_eval.exhibit import Exhibit, Finding, General, Plot
from pqtap_eval.exhibits.comparison import cost_macros
from pqtap_eval.names import Names
from pqtap_eval.outfolder import replace_files
from pqtap_eval.registry import EXHIBITS
from pqtap_eval.results import measures, views
from pqtap_eval.results.result import PAIR, Result, group
from pqtap_eval.settings import Settings, Show
from pqtap_eval.slices import key_words
from pqtap_eval.source import Source
from pqtap_eval.statistics.contrasts import costs
from pqtap_eval.tables import estimates, values
from pqtap_eval.templating import fill
from pqtap_eval.wording import number
from pqtap_model.errors import UsageError
from pqtap_model.runfolder import slug

PAGE = "index.html"

_MOST_FLAMES_IN_PAGE = 24
_MOST_EFFECTS_SHOWN = 8
_AXIS_KEYS = {"xlabel", "ylabel", "xlim", "ylim", "xlog", "ylog"}
_TIMES = [each for each in measures.MEASURES.values() if each.clock]
_COUNTS = (measures.CLIENT_BYTES, measures.SERVER_BYTES, measures.ROUND_TRIPS)
_KINDS: tuple[views.View[Result], ...] = (
    views.RUN_GROUPS,
    views.SPEED,
    views.EMULATED_HANDSHAKES,
    views.EMULATED_OPERATIONS,
)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Section:
    """An exhibit with all that it made of the data."""

    name: str
    exhibit: Exhibit | General
    entries: list[Entry]


def write_report(
    db: Database,
    campaigns: Sequence[str],
    out: Path,
    settings: Settings,
    progress: Callable[[int, int, str], None] = lambda done, total, what: None,
) -> list[Section]:
    """Write a report on the campaigns (else the settings', else all) into the folder `out`."""
    if out.exists() and not out.is_dir():
        raise UsageError(f"{out} is a file. Name a folder for the report with --out.")
    data = replace(Source.of(db, campaigns or settings.campaigns), names=Names(settings.names))
    data = data.narrowed(settings.where, settings.order)
    sections = plan(data, settings)
    drawn = [section for section in sections if section.entries]
    files: dict[str, bytes] = {}
    for done, section in enumerate(drawn):
        progress(done, len(drawn), section.exhibit.title)
        files |= {
            f"{entry.path}.{end}": content
            for entry in section.entries
            for end, content in entry.files.items()
        }
    replace_files(out, files | _documents(data, settings, sections), db.results)
    for entry in (entry for section in drawn for entry in section.entries if entry.faults):
        more = f", and {len(entry.faults) - 1} more" * (len(entry.faults) > 1)
        log.warning(
            "%s.pdf is not fit to print: %s%s. Change its width, height, font_size, limits or [names].",
            *(entry.path, entry.faults[0], more),
        )
    if unused := data.names.unused:
        log.warning("Nothing in the report is named by these keys of [names]: %s.", ", ".join(unused))
    return sections


def plan(data: Source, settings: Settings) -> list[Section]:
    """What a report will hold. Nothing is drawn yet but flame graphs."""
    if not any(map(data.rows, _KINDS)):
        raise UsageError("No run passes the report file's `where`. Widen it, or name other campaigns.")
    sections = []
    usual = (name for name, each in EXHIBITS.items() if not isinstance(each, General) or each.by_default)
    for show in settings.show or [Show(name=name) for name in usual]:
        exhibit, name = EXHIBITS[show.name], show.file or show.name
        chosen = data.narrowed(show.where, show.order)
        items = list(exhibit.make(chosen, show) if isinstance(exhibit, General) else exhibit.make(chosen))
        items = [item.without(chosen.failed(item.part.campaign)) for item in items]
        kinds = Counter(map(type, items))
        entries = [Entry(item, name, settings.look(show), kinds[type(item)] == 1) for item in items]
        if items and Plot not in kinds and (keys := sorted(show.model_fields_set & _AXIS_KEYS)):
            raise UsageError(f"{name} is no figure, and has no axes.", f"Remove {' and '.join(keys)}.")
        entries.sort(key=lambda entry: data.campaigns.index(entry.item.part.campaign))
        sections.append(Section(name, exhibit, entries))
    paths = Counter(entry.path for section in sections for entry in section.entries)
    if twice := [path for path, count in paths.items() if count > 1]:
        raise UsageError(f"Two exhibits would both be {twice[0]}. In a report file, give one another `file`.")
    return sections


def _documents(data: Source, settings: Settings, sections: list[Section]) -> dict[str, bytes]:
    found = effects.largest(data)
    content = {
        "title": settings.title,
        "campaigns": data.campaigns,
        "totals": methods.totals(data),
        "effects": found,
        "most_effects": _MOST_EFFECTS_SHOWN,
        "findings": list(_findings(sections, {effect.campaign for effect in found.clear})),
        "problems": methods.problems(data),
        "sections": sections,
        "methods": methods.facts(data),
        "missing": [section.exhibit for section in sections if not section.entries],
        "macros": _macros(data, sections),
        "most_flames": _MOST_FLAMES_IN_PAGE,
    }
    return {name: fill(name, **content).encode() for name in (PAGE, "report.tex", "macros.tex")}


def _findings(
    sections: list[Section], with_effects: Collection[str]
) -> Iterator[tuple[Section, Entry, Finding]]:
    for section in sections:
        telling = [
            (entry, found)
            for entry in section.entries
            if (found := entry.item.finding) and (not found.is_effect or found.basis.campaign in with_effects)
        ]
        for on_topic in group(telling, lambda each: each[1].topic).values():
            yield section, *max(on_topic, key=lambda each: len(each[1].basis.rows))


def _macros(data: Source, sections: list[Section]) -> dict[str, dict[str, str]]:
    macros: dict[str, dict[str, str]] = {}
    for entry in (entry for section in sections for entry in section.entries):
        for key, own in entry.macros.items():
            macros.setdefault(key, {}).update(own)
    # A baseline is the same whatever `where` lets pass, so that a key always has one cost.
    over = costs(data, replace(data, filters=()).sequential())
    for part in data.every(views.LATENCY).where(lambda row: row.kem and row.sig).split(PAIR):
        for row in part.rows:
            key = "/".join([slug(part.campaign), *key_words(row, PAIR), *map(slug, part.name)])
            numbers = (
                estimates(row, *_TIMES) | values(row, *_COUNTS) | {"handshakes_per_s": row.handshakes_per_s}
            )
            macros[key] = {name: number(x) for name, x in numbers.items() if x is not None}
            macros[key] |= {"group": data.names.algorithm(row, "kem")} | (
                cost_macros(over[row]) if row in over else {}
            )
    return macros
