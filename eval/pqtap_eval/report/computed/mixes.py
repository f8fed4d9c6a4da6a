"""The figure and the tables of a mix."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from pqtap_eval.drawing.grid import Column, Record, estimates
from pqtap_eval.drawing.item import Item, Words
from pqtap_eval.drawing.slices import Slice
from pqtap_eval.drawing.wording import MISSING, bracketed, interval, number
from pqtap_eval.report.computed import Given
from pqtap_eval.report.computed.costs import number_macros, phrases
from pqtap_eval.report.mixes import Mix
from pqtap_eval.report.presets import Recipe
from pqtap_eval.report.selection import Source
from pqtap_eval.results import mixes
from pqtap_eval.results.measures import SERVER_CPU, Measure, other
from pqtap_eval.results.mixes import COSTS, P50, P95, P99, STALLS, Mixed, Part, Scenario
from pqtap_eval.results.result import Result

_UNITS = {P50: "ms", P95: "ms", P99: "ms", STALLS: "%", SERVER_CPU: "ms"}
_VISIT = other("visit", suffix="_ms", interval=True)
_MEASURES = (*COSTS, mixes.OVER_1S, *COSTS.values())
_OF_PARTS = (mixes.SHARE, mixes.MEDIAN, mixes.COST, mixes.ADDED, mixes.TAIL)
STALL = "A visit stalls if it times out, or takes a second or more longer than its part's fastest."


def scenarios(data: Source, _: Recipe) -> list[Scenario]:
    """The rows of the view `mix`."""
    return data.rows(mixes.SCENARIOS)


def percentiles(whole: Slice[Scenario], given: Given) -> Iterator[Slice[Scenario]]:
    """A row for each percentile that a scenario has."""
    named = Mix(given.data, whole).whole
    rows = [
        row.adding({_VISIT: row[each]}, percentile=percent, percentile_name=each.noun)
        for percent, each in ((50, P50), (95, P95), (99, P99))
        for row in named.rows
        if row.has(each)
    ]
    if rows:
        yield replace(named.keeping(rows), varying=("scenario", "percentile"))


def value_columns() -> list[Column[Scenario]]:
    """Each measure with its interval."""

    def cell(measure: Measure, row: Scenario) -> str:
        return f"{number(row[measure].value)} {interval(row[measure]) * bool(row[measure].limits)}".strip()

    return [Column(f"{each.noun} ({unit})", partial(cell, each)) for each, unit in _UNITS.items()]


def cost_columns() -> list[Column[Scenario]]:
    """The same for their costs."""
    return [
        Column(f"{each.noun} ({'points' if each is STALLS else '%'})", partial(_signed, cost))
        for each, cost in COSTS.items()
    ]


def tables(whole: Slice[Scenario], given: Given) -> Iterator[Item]:
    """The scenarios' values, which have the macros, and their costs."""
    mix = Mix(given.data, whole)
    rows, time = mix.whole.rows, whole.rows[0].time.noun
    name = Column[Scenario]("Scenario", mix.name, _record, numeric=False)
    summary = f"{time} over the whole mix, with 95 % intervals. {STALL}"
    item = Item.table(mix.whole.keeping(rows, "table"), summary, _lines(rows), [name, *value_columns()])
    macros = {row.scenario or "all": _macros(row, mix.baseline(row)) for row in rows}
    yield replace(item, row_macros={(whole.name, (name,)): own for name, own in macros.items()})
    if others := [row for row in rows if any(map(row.has, COSTS.values()))]:
        summary = f"{time} over the whole mix: the cost over “{mix.over}”, with 95 % intervals. {STALL}"
        yield Item.table(mix.whole.keeping(rows, "costs"), summary, _lines(others), [name, *cost_columns()])


def parts_table(whole: Slice[Scenario], given: Given) -> Iterator[Item]:
    """Who pays."""
    mix = Mix(given.data, whole)
    names = {part: mix.name(row) for row in mix.whole.rows for part in mix.parts(row)}

    def record(part: Part) -> Record:
        return {**_identity(part), **estimates(part, *_OF_PARTS), "problem": part.problem}

    def percent(measure: Measure) -> Callable[[Part], str]:
        return lambda part: f"{part.value(measure):.1f}" if part.has(measure) else MISSING

    columns: list[Column[Part]] = [
        Column("Scenario", names.get, record, numeric=False),
        Column("Part", mix.part_name, numeric=False),
        Column("Median (ms)", lambda part: number(part[mixes.MEDIAN].value)),
        Column("Cost (%)", partial(_signed, mixes.COST)),
        Column("visits", lambda part: number(part.value(mixes.SHARE)), group="Share (%) of"),
        Column("added time", percent(mixes.ADDED), group="Share (%) of"),
        Column("slowest 5 %", percent(mixes.TAIL), group="Share (%) of"),
        Column("Missing", lambda part: (part.problem or MISSING).partition(":")[0], numeric=False),
    ]
    cost = f" A cost is over the same part of “{mix.over}”, with its 95 % interval." * bool(mix.over)
    summary = f"{whole.rows[0].time.noun} in each part of the mix.{cost}"
    item = Item.table(mix.whole, summary, [(part, part) for part in names], columns)
    yield replace(item, row_macros={(whole.name, words): own for words, own in _part_macros(mix)})


def _lines(rows: Sequence[Scenario]) -> list[tuple[Result, Scenario]]:
    return [(row, row) for row in rows]


def _signed(measure: Measure, row: Result) -> str:
    return bracketed(row[measure], signed=True)


def _identity(row: Mixed) -> Record:
    return {"scenario": row.scenario, "measure": row.measure}


def _record(row: Scenario) -> Record:
    return {**_identity(row), "baseline": row.baseline, **estimates(row, *_MEASURES), "missing": row.missing}


def _macros(row: Scenario, baseline: Scenario | None) -> dict[str, str]:
    costs = {f"{each.name}_cost": row[cost] for each, cost in COSTS.items() if each is not STALLS}
    is_modelled = row.modelled or bool(baseline and baseline.modelled)
    return number_macros(row) | phrases(costs, is_modelled=is_modelled) | {"measure": row.measure}


def _part_macros(mix: Mix) -> Iterator[tuple[Words, dict[str, str]]]:
    """Each after the words of its key: its scenario, and its values in the order of the mix."""
    for row in mix.whole.rows:
        is_modelled = any(each and each.modelled for each in (row, mix.baseline(row)))
        factors = dict.fromkeys(each.factor for each in row.weights)
        for part in mix.parts(row):
            values = number_macros(part) | phrases({"cost": part[mixes.COST]}, is_modelled=is_modelled)
            values |= {"verdict": part.verdict} if part.verdict else {}
            words = (f"{name}-{part.own[name]}" for name in factors)
            yield (row.scenario or "all", *words), values | {"measure": part.measure}
