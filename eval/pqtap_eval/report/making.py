"""Follows a recipe: selects its rows, computes what it names, and makes its figures or tables."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

from pqtap_eval.drawing.figures import figures
from pqtap_eval.drawing.item import Item
from pqtap_eval.drawing.slices import Slice
from pqtap_eval.drawing.tables import tables
from pqtap_eval.drawing.wording import counted, lacking
from pqtap_eval.report.computed import (
    Given,
    algorithms,
    capacity,
    comparison,
    deviation,
    flames,
    interop,
    papers,
    primitives,
    profiles,
    sheets,
    wire,
)
from pqtap_eval.report.presets import Recipe
from pqtap_eval.report.selection import Source, paged, select, subjects
from pqtap_eval.results import views
from pqtap_eval.results.measured import Measured
from pqtap_eval.results.measures import MEASURES
from pqtap_eval.results.result import Result

log = logging.getLogger(__name__)

_VIEWS: dict[str, views.View[Result]] = {
    "latency": views.LATENCY,
    "load": views.LOAD,
    "capacity": views.CAPACITY,
    "capacity_steps": views.STEPS,
    "asymmetry": views.ASYMMETRY,
    "runs": views.RUN_GROUPS,
    "cpu_profile": views.PROFILES,
    "cpu_share": views.LIBRARIES,
    "operation_share": views.OPERATIONS,
    "speed": views.SPEED,
    "embedded": views.EMULATED_HANDSHAKES,
    "embedded_primitives": views.EMULATED_OPERATIONS,
}
_ROWS: dict[str, Callable[[Source, Recipe], Iterable[Result]]] = {
    **{name: lambda data, _, view=view: data.rows(view) for name, view in _VIEWS.items()},
    **{name: partial(papers.repeating, paper) for name, paper in papers.PAPERS.items()},
    "subjects": subjects,
    "measured": lambda data, _: data.measured(),
    "comparisons": comparison.meetings,
    "pairs of peers": interop.planned,
}
_COMPUTED: dict[str, Callable[[Given], Iterable[Slice[Result] | Item]]] = {
    each.__name__: each
    for each in (
        *(
            algorithms.sweeps,
            algorithms.ranks,
            algorithms.front,
            algorithms.best_of_levels,
            algorithms.by_level,
        ),
        *(
            algorithms.matrices,
            algorithms.leverage,
            capacity.cores_needed,
            comparison.compared,
            comparison.costs,
        ),
        *(
            deviation.deviations,
            deviation.push_gains,
            deviation.server_only,
            deviation.control,
            flames.flames,
        ),
        *(interop.interoperation, interop.fastest_first, primitives.by_operation, primitives.by_role),
        *(profiles.libraries, profiles.operations, sheets.latencies_csv, sheets.deviations_csv),
        *(wire.negotiations, wire.smallest_windows, wire.steps),
    )
}


def make(data: Source, recipe: Recipe) -> Iterator[Item]:
    """All that the data supports."""
    parts = list(select(data, _ROWS[recipe.rows](data, recipe), recipe))
    for found in _COMPUTED[recipe.compute](Given(data, parts, recipe)) if recipe.compute else parts:
        for item in (
            [found] if isinstance(found, Item) else draw(data, found.keeping(found.rows, recipe.file), recipe)
        ):
            yield _noting_failures(data, item) if recipe.compute not in ("compared", "costs") else item


def draw(data: Source, whole: Slice[Result], recipe: Recipe) -> Iterator[Item]:
    """The figures or tables of some rows."""
    if "scenario" in whole.varying:
        roles = {role: getattr(recipe, role) for role in ("x", "series", "panels")}
        renamed = {
            role: tuple("scenario" if each == "label" else each for each in names)
            for role, names in roles.items()
            if names
        }
        recipe = recipe.model_copy(update=renamed)
    for name in recipe.measures if not recipe.caption else ():
        if name in MEASURES and (short := lacking(whole.rows, MEASURES[name])):
            log.warning("%s: %s", whole.rows[0].campaign, short)
    for each in paged(whole, recipe):
        for part in each.condensed() if recipe.condensed else [each]:
            yield from (tables if recipe.marks == "table" else figures)(data, part, recipe)


def _noting_failures(data: Source, item: Item) -> Item:
    rows = item.part.rows
    failed = [row for campaign in {row.campaign for row in rows} for row in data.failed(campaign)]
    if not failed or not all(isinstance(row, Measured) and row.replicates for row in rows):
        return item
    note = f"Not shown: {counted(len(failed), 'configuration')} of the campaign that failed in every run."
    return replace(item, part=item.part.noting(note))
