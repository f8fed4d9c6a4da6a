"""Follows a recipe: selects its rows, computes what it names, and makes its figures or tables."""

import logging
from collections.abc import Iterator
from dataclasses import replace
from pkgutil import resolve_name

from pqtap_eval.drawing.figures import figures
from pqtap_eval.drawing.item import Item
from pqtap_eval.drawing.quantities import resolve
from pqtap_eval.drawing.slices import Slice
from pqtap_eval.drawing.tables import tables
from pqtap_eval.drawing.wording import counted, lacking
from pqtap_eval.report import computed
from pqtap_eval.report.presets import Recipe
from pqtap_eval.report.selection import Source, paged, select
from pqtap_eval.results.measured import Measured
from pqtap_eval.results.measures import MEASURES
from pqtap_eval.results.result import Result
from pqtap_eval.results.views import VIEWS

log = logging.getLogger(__name__)


def make(data: Source, recipe: Recipe) -> Iterator[Item]:
    """All that the data supports."""
    is_view = recipe.rows in VIEWS
    rows = data.rows(VIEWS[recipe.rows]) if is_view else resolve_name(_full(recipe.rows))(data, recipe)
    given = computed.Given(data, recipe, list(select(data, rows, recipe)))
    for part in given.parts:
        for found in resolve_name(_full(recipe.compute))(part, given) if recipe.compute else [part]:
            for item in [found] if isinstance(found, Item) else draw(data, found, recipe):
                yield item if recipe.shows_failures else _noting_failures(data, item)


def draw(data: Source, whole: Slice[Result], recipe: Recipe) -> Iterator[Item]:
    """The figures or tables of some rows."""
    for role in ("x", "series", "panels") if "scenario" in whole.varying else ():
        if names := getattr(recipe, role):
            renamed = tuple("scenario" if name == "label" else name for name in names)
            recipe = recipe.model_copy(update={role: renamed})
    for name in recipe.measures if not recipe.caption else ():
        if measure := resolve(name, whole.rows):
            is_absent = name in MEASURES and not any(row.has(measure.basis or measure) for row in whole.rows)
            if why := f"No run has the measure {name}." if is_absent else lacking(whole.rows, measure):
                log.warning("%s: %s", whole.rows[0].campaign, why)
    for each in paged(whole.keeping(whole.rows, recipe.file), recipe):
        for part in each.condensed() if recipe.condensed else [each]:
            yield from (tables if recipe.marks == "table" else figures)(data, part, recipe)


def _full(name: str) -> str:
    return f"{computed.__name__}.{name}"


def _noting_failures(data: Source, item: Item) -> Item:
    rows = item.part.rows
    failed = [row for campaign in {row.campaign for row in rows} for row in data.failed(campaign)]
    if not failed or not all(isinstance(row, Measured) and row.replicates for row in rows):
        return item
    note = f"Not shown: {counted(len(failed), 'configuration')} of the campaign that failed in every run."
    return replace(item, part=item.part.noting(note))
