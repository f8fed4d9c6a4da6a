"""Which rows a recipe shows, and which of them stand together."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

from pqtap_eval.drawing import scenarios
from pqtap_eval.drawing.layout import OF_LINK, with_rest_of_link
from pqtap_eval.drawing.names import Names
from pqtap_eval.drawing.quantities import resolve
from pqtap_eval.drawing.slices import ANY_FACTOR, Slice, in_order
from pqtap_eval.drawing.spec import TIMES
from pqtap_eval.history import History
from pqtap_eval.report.presets import Recipe
from pqtap_eval.results.dataset import Dataset
from pqtap_eval.results.history import series_by_night
from pqtap_eval.results.result import KEY, R, Result, group
from pqtap_model.baselines import CONTROL_LABELS
from pqtap_model.factors import DEFAULTS

_SWEEPS = ("link", *(name for name, value in DEFAULTS.items() if not isinstance(value, str)))
_MOST_OF_A_SWEEP = 3


@dataclass(frozen=True)
class Source(Dataset):
    """Results, with the names under which they are printed."""

    names: Names = field(default_factory=Names)

    def histories(self) -> dict[str, History]:
        """By campaign: each series up to the newest of its nights among these campaigns."""

        def read() -> dict[str, History]:
            last = {
                series: night for night, series in series_by_night(self.db).items() if night in self.campaigns
            }
            return {night: History.of(self.db, series, night) for series, night in last.items()}

        found = {}
        for night, history in self._once(History, read).items():
            if all(night in where.get("campaign", [night]) for where in self.filters):
                found[night] = reduce(History.narrowed, self.filters, history)
        return found

    def without_control(self, rows: Iterable[R]) -> list[R]:
        """The control repeats a configuration, so it is shown only if `where` names labels."""
        is_wanted = self.is_filtered_by("label")
        return [row for row in rows if is_wanted or row.label not in CONTROL_LABELS]


def select(data: Source, rows: Iterable[R], recipe: Recipe) -> Iterator[Slice[R]]:
    """Each slice has rows of one campaign and testbed, unless the recipe gives those a role."""
    rows = (row for row in rows if all(_has(row, name) for name in recipe.having))
    rows = [row for row in rows if not any(_has(row, name) for name in recipe.lacking)]
    rows = rows if recipe.control else data.without_control(rows)
    placed = recipe.layout.placed
    link = ["link"] * (not OF_LINK.keys().isdisjoint(placed))
    compared = ANY_FACTOR if recipe.compares is None else recipe.compares
    varying = tuple(dict.fromkeys([*compared, *(name for name in placed if name in KEY), *link]))
    for own in group(rows, lambda row: "campaign" in placed or row.campaign).values():
        whole = Slice(own, data.names, varying)
        # An author who gives a role to a scenario's factor, and none to `label`, asks for factors.
        is_by_factor = (
            not recipe.caption and "label" not in placed and {*placed} & {*scenarios.own_factors(own)}
        )
        if "label" not in varying or not recipe.scenarios:
            yield from _split(data, whole, recipe, [])
            continue
        for part, folded in (
            scenarios.unlabelled(whole) if is_by_factor else scenarios.folded(whole, [*placed, *link])
        ):
            yield from _split(data, part, recipe, folded)


def _split(data: Source, whole: Slice[R], recipe: Recipe, folded: list[str]) -> Iterator[Slice[R]]:
    """`scenario` takes the place of the `folded` dimensions, and a link's numbers that of the link."""
    numbers = [name for name in recipe.layout.placed if name in OF_LINK]
    is_narrow = recipe.compares is not None
    varying = [name for name in whole.varying if name != "label" or not (is_narrow and recipe.scenarios)]
    rest_of_link = ["rest_of_link"] * bool(numbers)
    names = [name for name in varying if name not in folded and not (name == "link" and numbers)]
    names = (
        ["scenario"] * ("scenario" in whole.rows[0].dimensions)
        + names
        + numbers
        + rest_of_link * (not is_narrow)
    )
    free = [
        *(recipe.compares or ()),
        *(recipe.x or ()),
        *(recipe.series or ()),
        *folded,
        *["link"] * bool(numbers),
    ]
    part = _with_numbers(_held(data, whole, free) if recipe.holds else whole, numbers)
    part = part if data.is_ranked else part.keeping(in_order(part.rows, ["scenario"]))
    for each in part.split([*varying, *folded], [*recipe.apart, *rest_of_link * is_narrow]):
        if (shown := _enough(replace(each, varying=tuple(names)), recipe)).rows:
            yield shown.noting(_rest_of_link(shown)) if numbers else shown


def paged(whole: Slice[R], recipe: Recipe) -> list[Slice[R]]:
    """A page decides which time fits, so rows with one stand apart from rows without."""
    parts = group(whole.rows, lambda row: bool(row.number("page_bytes")))
    is_free = "page_bytes" in whole.varying and "page_bytes" not in (recipe.baseline or ())
    if len(parts) == 1 or not is_free or set(recipe.measures).isdisjoint(TIMES):
        return [whole]
    names = ("", "no-page") if "page_bytes" in recipe.layout.placed else ("page", "")
    return [whole.keeping(parts[has_page], name) for has_page, name in zip((True, False), names, strict=True)]


def _has(row: Result, name: str) -> bool:
    return row.has(measure) if (measure := resolve(name, [row])) else bool(row.dimensions.get(name))


def _with_numbers(whole: Slice[R], numbers: Sequence[str]) -> Slice[R]:
    if not numbers:
        return whole
    lost = len(whole.rows) - len(kept := list(with_rest_of_link(whole.rows, numbers)))
    return whole.keeping(kept).noting(
        f"Left out: {lost} whose link has no such value, or one for each direction." * bool(lost)
    )


def _rest_of_link(part: Slice[Result]) -> str:
    is_said = "rest_of_link" in part.differing or part.rows[0].text("rest_of_link") == "none"
    return "" if is_said else f"Every link also has {part.rows[0].text('rest_of_link_name')}."


def _enough(part: Slice[R], recipe: Recipe) -> Slice[R]:
    count = part.count([recipe.varies]) if recipe.varies else 2
    others = [name for name in part.varying if recipe.marks == "lines" and name not in (recipe.x or ())]
    lines, is_swept = group(part.rows, lambda row: row.key(others)), 2 <= count <= (recipe.most or count)
    is_swept &= all(any(_has(row, name) for row in part.rows) for name in recipe.anywhere)
    return part.where(lambda row: is_swept and len(lines[row.key(others)]) >= recipe.least)


def _held(data: Source, whole: Slice[R], free: Collection[str]) -> Slice[R]:
    """A long sweep is shown at its default, or else its first value, unless `where` names it."""
    rows, held = list(whole.rows), {}
    for name in (name for name in _SWEEPS if name not in free and not data.is_filtered_by(name)):
        values = [*dict.fromkeys(x for row in in_order(rows, [name]) if (x := row.asked(name)) is not None)]
        if len(values) > _MOST_OF_A_SWEEP:
            value = DEFAULTS[name] if DEFAULTS[name] in values else values[0]
            rows, held[name] = [row for row in rows if row.asked(name) in (value, None)], len(values)
    return replace(whole, rows=rows, held=held)
