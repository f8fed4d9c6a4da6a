"""Numbers for running text, under keys that an author can work out."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from pqtap_eval.drawing.item import Words
from pqtap_eval.drawing.slices import key_words
from pqtap_eval.report.computed.capacity import classical_rivals, with_cores
from pqtap_eval.report.computed.costs import cost_macros, number_macros
from pqtap_eval.report.entries import ACROSS, Entry
from pqtap_eval.report.presets import Recipe
from pqtap_eval.report.selection import Source, select
from pqtap_eval.results import views
from pqtap_eval.results.measured import Capacity, M, Measured
from pqtap_eval.results.measures import SINCE_DUE
from pqtap_eval.results.result import PAIR, group
from pqtap_eval.statistics.contrasts import bears, costs
from pqtap_eval.statistics.matching import apart
from pqtap_model import catalogue
from pqtap_model.runfolder import slug

_Named = tuple[str | None, Words, Mapping[str, str]]
"""A campaign, the further words of a key, and its values."""


def macros(data: Source, entries: Iterable[Entry]) -> dict[str, dict[str, str]]:
    """By key. Each has a plain spelling, unless two would share that, and one like the files' names."""
    found: dict[str, dict[str, str]] = {}
    owners: dict[str, set[str]] = {}
    for campaign, words, values in (*_of_entries(entries), *_of_rows(data), *_of_searches(data)):
        hashed = "/".join([ACROSS if campaign is None else slug(campaign), *map(_slug, words)])
        found.setdefault(hashed, {}).update(values)
        owners.setdefault("/".join(map(_plain, (campaign or ACROSS, *words))), set()).add(hashed)
    return {plain: found[min(own)] for plain, own in owners.items() if len(own) == 1} | found


def _slug(word: str) -> str:
    return word if word in catalogue.everything() else slug(word)


def _plain(word: str) -> str:
    """Without a certificate's hash, and with `-` for all that LaTeX would not take."""
    return re.sub(r"[^A-Za-z0-9_.:/]+", "-", re.sub(r"@[0-9a-f]{12}\b", "", word)).strip("-")


def _of_entries(entries: Iterable[Entry]) -> Iterator[_Named]:
    for entry in entries:
        part = entry.item.part
        own = {**part.macros, **({"caption": entry.caption} if entry.kind in ("plot", "table") else {})}
        yield part.campaign, ("-".join([entry.name, *part.name]),), own
        for (name, row), values in entry.item.row_macros.items():
            yield part.campaign, ("-".join([entry.name, *name]), *row), values


def _of_rows(data: Source) -> Iterator[_Named]:
    # A baseline is the same whatever `where` lets pass, so that a key always has one cost.
    every = replace(data, filters=())
    kinds: dict[Words, tuple[Sequence[Measured], Sequence[Measured]]] = {
        (): (data.rows(views.LATENCY), every.sequential()),
        ("load",): (data.rows(views.LOAD), [row for row in every.measured() if bears(row, SINCE_DUE)]),
    }
    for prefix, (rows, among) in kinds.items():
        found = costs(data, among).items()
        over = {row.pool: cost_macros(each) | _baseline(data, each.a, row) for row, each in found}
        for words, row in _keyed(data, rows):
            yield row.campaign, (*prefix, *words), _values(data, row) | over.get(row.pool, {})


def _of_searches(data: Source) -> Iterator[_Named]:
    """The cores that each needs: over its baseline, and over each classical pair of algorithms."""
    places = group(replace(data, filters=()).rows(views.CAPACITY), lambda row: (row.campaign, row.testbed))

    def values(row: Capacity, base: Capacity | None) -> dict[str, str]:
        own = with_cores(data, row, base)
        texts = {name: text for name in ("basis", "ratio_basis", "limited_by") if (text := own.text(name))}
        return _values(data, own) | texts | (_baseline(data, base, row) if base else {})

    for words, row in _keyed(data, data.rows(views.CAPACITY)):
        rivals = classical_rivals(row, places[row.campaign, row.testbed])
        yield row.campaign, ("capacity", *words), values(row, next(iter(rivals), None))
        for base, *_ in group(rivals, lambda each: each.key(PAIR)).values():
            yield row.campaign, ("capacity", *words, "against", *key_words(base, PAIR)), values(row, base)


def _keyed(data: Source, rows: Sequence[M]) -> Iterator[tuple[Words, M]]:
    """Each row by its factors, and by its scenario."""
    for part in select(data, rows, Recipe(control=True, having=PAIR, compares=PAIR)):
        yield from (((*key_words(row, PAIR), *part.name), row) for row in part.rows)
    for part in select(data, rows, Recipe()):
        others = [name for name in part.differing if name != "scenario"]
        for row in (row for row in part.rows if "scenario" in part.varying and row.label):
            yield (*part.name, *key_words(row, ["scenario"]), *key_words(row, others)), row


def _values(data: Source, row: Measured) -> dict[str, str]:
    modelled = {"modelled": "modelled"} if row.modelled else {}
    return number_macros(row) | modelled | {"group": data.names.algorithm(row, "kem")}


def _baseline(data: Source, base: Measured, row: Measured) -> dict[str, str]:
    """It is named by what tells it from the row."""
    named = {
        "baseline": data.names.words(base, [name for name in apart(base, row) if name != "label"] or PAIR)
    }
    return named | ({"modelled": "modelled"} if base.modelled else {})
