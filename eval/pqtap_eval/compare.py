"""Two campaigns, or two values of some factors, configuration by configuration."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

from pqtap_db import Database
from pqtap_db.campaigns import is_taken
from pqtap_db.schema import SECOND_FACTORS
from pqtap_eval.drawing.grid import LAST, Column, Grid, Record, under
from pqtap_eval.drawing.names import spelling
from pqtap_eval.drawing.quantities import blind_spots
from pqtap_eval.drawing.wording import cost, counted, lacking, some
from pqtap_eval.results.conditions import condition, differing, spelled
from pqtap_eval.results.dataset import Dataset, declared_names
from pqtap_eval.results.measured import Failed, Measured
from pqtap_eval.results.measures import Measure, Unit, limit_columns, measure_named
from pqtap_eval.results.others import Concern, RunGroup
from pqtap_eval.results.result import KEY, PAIR
from pqtap_eval.results.views import LATENCY, RUN_GROUPS
from pqtap_eval.statistics import contrasts
from pqtap_eval.statistics.contrasts import Comparison, bears
from pqtap_eval.statistics.matching import (
    Matches,
    Side,
    check_sides,
    conflicts,
    match,
    parse_side,
    rows_of,
    spell_side,
)
from pqtap_model.contrast import Margin, Verdict
from pqtap_model.errors import UsageError
from pqtap_model.factors import Value
from pqtap_model.units import DURATION, PERCENT, SIZE
from pqtap_model.units import Unit as Quantity

PERCENT_COLUMNS = limit_columns("percent")
MODEL_CONDITION = "peer model "
"""As `store.conditions` has it, before the name."""
_COUNT = Quantity("a number", {"b": 1}, {})


@dataclass(frozen=True)
class Line:
    """One configuration's comparison, with what a reader must know of it."""

    data: Dataset
    comparison: Comparison
    compared: Collection[str]
    """The dimensions that the sides name."""
    margin: Margin

    @classmethod
    def of(
        cls, data: Dataset, pair: tuple[Measured, Measured], side: Side, measure: Measure | None, margin: str
    ) -> "Line":
        """The second of the pair against the first."""
        found = contrasts.compare(data, *pair, measure)
        return cls(data, found, side.keys(), parse_margin(margin, found.measure.unit))

    @property
    def verdict(self) -> str:
        """Within its margin."""
        return self.comparison.verdict(self.margin)

    @property
    def margin_text(self) -> str:
        """With its unit."""
        unit = "%" if self.margin.is_percent else self.comparison.measure.unit
        return f"{self.margin.amount:g}{'' if unit in ('%', Unit.MS) else ' '}{unit}"

    @property
    def also_differs(self) -> str | None:
        """Its `differences`, as text."""
        texts = (f"{name} {_quoted(a)} against {_quoted(b)}" for name, (a, b) in self.differences.items())
        return "; ".join(texts) or None

    @property
    def differences(self) -> dict[str, tuple[Value | None, Value | None]]:
        """What else than the sides tells A from B."""
        a, b = self.comparison.a, self.comparison.b
        names = (name for name in KEY if name not in (*self.compared, *{*a.implied} & {*b.implied}))
        names = (name for name in names if a.applies(name) and b.applies(name))
        values = {name: (a.dimensions[name], b.dimensions[name]) for name in names}
        values = {name: (one, two) for name, (one, two) in values.items() if one != two}
        values |= {name: (condition(a, name), condition(b, name)) for name in conflicts(a, b)}
        # A model that only one side has is among the factors' differences.
        values = {name: x for name, x in values.items() if all(x) or not name.startswith(MODEL_CONDITION)}
        if a.link != b.link and "none" in values.get("emulator", ()):
            del values["emulator"]  # The bare link has none.
        if a.kem == b.kem and a.used("kem") != b.used("kem"):
            values["group_name"] = a.used("kem"), b.used("kem")
        return values

    def numbers(self) -> dict[str, float | None]:
        """A, B, and their difference, under names that end in the unit."""
        found = self.comparison
        suffix = found.measure.unit.suffix
        both = {f"a{suffix}": found.a[found.measure].value, f"b{suffix}": found.b[found.measure].value}
        return both | under(limit_columns("difference", suffix), found.contrast.difference)

    def record(self) -> Record:
        """All of it. Columns keep their places, so new ones go last."""
        found, a, b = self.comparison.contrast, self.comparison.a, self.comparison.b
        shared = {name: _shared(name, self) for name in KEY} | {"modelled": self.comparison.modelled}
        facts = {"a": self._facts(a), "b": self._facts(b)}
        return {
            **{name: value for name, value in shared.items() if name not in LAST},
            **self.numbers(),
            **under(limit_columns("ratio"), found.ratio),
            "verdict": self.verdict,
            "margin": self.margin_text,
            "interval": found.method.value,
            "runs_a": len(a.replicates),
            "runs_b": len(b.replicates),
            "broken": _is_broken(self),
            "also_differs": self.also_differs,
            **{f"{name}_{side}": facts[side][name] for name in facts["a"] for side in facts},
            **under(PERCENT_COLUMNS, found.percent),
            "paired_rounds": len(found.pairs),
            **{name: shared[name] for name in SECOND_FACTORS},
            "measure": self.comparison.measure.name,
            **{name: shared[name] for name in LAST},
        }

    def conditions_of(self, row: Measured) -> str | None:
        """What tells a side's pool from the others of its configuration."""
        return spelled(row, differing(self.data.of_configuration(LATENCY, row))) or None

    def _facts(self, row: Measured) -> Record:
        return {
            "handshakes": row.outcomes.complete,
            "failures": row.outcomes.failures,
            "kem": row.kem,
            "group_name": row.group_name,
            "classical_fallback": row.classical_fallback,
            "invalid_runs": sum(each.runs for each in _runs(self.data, row, Concern.INVALID)),
            "warnings": "; ".join(_notes(self.data, [row], Concern.WARNING)) or None,
            "unverified": "; ".join(_notes(self.data, [row], Concern.UNVERIFIED)) or None,
            "conditions": self.conditions_of(row),
            "pool": row.pool,
        }


@dataclass(frozen=True)
class Compared:
    """The answer of `pqtap compare`."""

    lines: list[Line]
    warnings: list[str]

    def records(self) -> list[Record]:
        """For programs. Lines in different units have each other's columns too."""
        found = [line.record() for line in self.lines]
        return [dict.fromkeys(name for each in found for name in each) | {**record} for record in found]

    def table(self) -> Grid:
        """The same in few columns, for people."""
        values = {name: {_shared(name, line) for line in self.lines} for name in KEY}
        names = [name for name, own in values.items() if len(own) > 1 or (name in PAIR and own != {None})]
        kinds = {bool(line.comparison.contrast.pairs) for line in self.lines}
        how = "median of paired " if kinds == {True} else ""
        unit = " or ".join(dict.fromkeys(line.comparison.measure.unit for line in self.lines))
        columns: dict[str, Callable[[Line], str | float | None]] = {
            "measure": lambda line: line.comparison.measure.name,
            f"A {unit}": lambda line: line.comparison.contrast.a.estimate.value,
            f"B {unit}": lambda line: line.comparison.contrast.b.estimate.value,
            f"{how}B - A": lambda line: line.comparison.contrast.difference.value,
            "95% interval": _limits,
            f"{how}B / A": lambda line: line.comparison.contrast.ratio.value,
            "B costs": _cost,
            "B is": lambda line: (
                line.verdict + f" within {line.margin_text}" * (line.verdict == Verdict.EQUIVALENT)
            ),
            "interval": lambda line: line.comparison.contrast.method.value,
        }
        if len(kinds) > 1:
            columns["paired rounds"] = lambda line: len(line.comparison.contrast.pairs)
        shown = [Column[Line](name, partial(_shared, name)) for name in names]
        shown += [Column(heading, cell) for heading, cell in columns.items()]
        remarks: dict[str, Callable[[Line], str | float | None]] = {"broken": _is_broken}
        remarks["modelled"] = lambda line: line.comparison.modelled
        for (heading, cell), side in product(_OF_A_SIDE.items(), "ab"):
            remarks[f"{side.upper()} {heading}"] = partial(_of_side, cell, side)
        return Grid.of(
            self.lines, shown + [Column(name, cell, wanted=cell) for name, cell in remarks.items()]
        )


def compare(
    db: Database,
    a: str,
    b: str,
    *,
    campaigns: Sequence[str] = (),
    measure: str | None = None,
    margin: str = "2%",
) -> Compared:
    """B against A. Each is a campaign, or `factor=value,...` within `campaigns`."""
    chosen = measure_named(measure) if measure else None
    everything = Dataset.of(db)
    with declared_names(db):
        first, second = (
            everything.side({"campaign": text} if is_taken(db, text) else parse_side(text)) for text in (a, b)
        )
    check_sides(first, second)
    named = [str(side["campaign"]) for side in (first, second) if "campaign" in side]
    data = Dataset.of(db, named or campaigns)
    matches = matched(data.measured(), first, second, chosen)
    lines = [Line.of(data, pair, first, chosen, margin) for pair in matches.pairs]
    return Compared(lines, [text for text in _warnings(data, lines, matches, chosen) if text])


def matched(rows: Sequence[Measured], a: Side, b: Side, measure: Measure | None) -> Matches[Measured]:
    """The rows of A that have a say on the measure, each with its like of B."""
    rows = [row for row in rows if measure is None or bears(row, measure)]
    for side in (a, b):
        if not rows_of(rows, side):
            has = f"has {measure.column}" if measure else "is there"
            raise UsageError(f"No valid run of {spell_side(side)} {has}. See: pqtap sql invalid-runs")
    return match(rows, a, b)


def parse_margin(text: str, unit: Unit) -> Margin:
    """Read a percentage of A, or an amount of a measure that is in `unit`."""
    try:
        if text.strip().endswith("%"):
            return Margin(float(PERCENT.parse(text)))
        if unit is Unit.MS:
            return Margin(float(DURATION.parse(text)) / 1e6, is_percent=False)
        return Margin(float((SIZE if unit is Unit.BYTES else _COUNT).parse(text, bare="b")), is_percent=False)
    except UsageError:
        example = {Unit.MS: "0.05ms", Unit.BYTES: "100B"}.get(unit, "1")
        raise UsageError(f"'{text}' is not a margin. Give one such as 2% or {example}.") from None


def _warnings(
    data: Dataset, lines: list[Line], matches: Matches[Measured], measure: Measure | None
) -> Iterator[str]:
    names = [name for name in KEY if name in PAIR or len({row.key([name]) for row in matches.alone}) > 1]
    if alone := [*{spell_side({name: row.dimensions[name] for name in names}): 0 for row in matches.alone}]:
        yield f"Left out: {counted(len(alone), 'configuration')} that only one side has: {some(alone)}"
    if others := list(dict.fromkeys(filter(None, (line.also_differs for line in lines)))):
        yield f"A and B also differ in this: {'; '.join(others)}."
    sides = [list(dict.fromkeys(rows)) for rows in zip(*matches.pairs, strict=True)]
    for side, rows in zip("AB", sides, strict=True):
        notes = {
            "negotiated": [*{spelling(row, "kem"): 0 for row in rows if row.kem_name != row.kem}],
            "is modelled, not measured": sorted({each.name for row in rows for each in row.models}),
            "has warnings": _notes(data, rows, Concern.WARNING),
            "is unverified": _notes(data, rows, Concern.UNVERIFIED),
            "leaves out invalid runs": _notes(data, rows, Concern.INVALID),
        }
        yield from (f"{side} {what}: {some(texts)}" for what, texts in notes.items() if texts)
    if measure:
        yield lacking([row for rows in sides for row in rows], measure)
        yield from dict.fromkeys(text for pair in matches.pairs for text in blind_spots(pair, measure))


def _runs(data: Dataset, row: Measured, concern: Concern) -> list[RunGroup]:
    """Invalid ones by configuration, since a run that broke off may not have recorded its conditions."""
    groups = [each for each in data.of_configuration(RUN_GROUPS, row) if not (each.profiled or each.excluded)]
    if concern is Concern.INVALID:
        return [each for each in groups if not each.valid]
    return [each for each in groups if each.valid and each.pool == row.pool]


def _notes(data: Dataset, rows: Sequence[Measured], concern: Concern) -> list[str]:
    notes = (note for row in rows for runs in _runs(data, row, concern) for note in data.notes_on(runs))
    return sorted({note.detail for note in notes if note.what is concern})


def _shared(name: str, line: Line) -> Value | None:
    one, two = line.comparison.a.dimensions[name], line.comparison.b.dimensions[name]
    return one if one == two else None


def _limits(line: Line) -> str:
    decimals = 3 if line.comparison.measure.unit is Unit.MS else 0
    return " to ".join(f"{x:.{decimals}f}" for x in line.comparison.contrast.difference.limits or ())


def _cost(line: Line) -> str:
    percent = line.comparison.contrast.percent
    return "" if percent.value is None else cost(percent)


def _failed(_: Line, row: Measured) -> str:
    if failures := row.outcomes.failures:
        return f"{failures} of {sum(row.outcomes)}"
    return "every run" if isinstance(row, Failed) else ""


def _negotiated(_: Line, row: Measured) -> str:
    used = row.group_name or ""
    return f"{used} (fell back)".strip() if row.classical_fallback else "" if used == row.kem else used


def _of_side(cell: Callable[[Line, Measured], str | None], side: str, line: Line) -> str | None:
    return cell(line, getattr(line.comparison, side))


def _is_broken(line: Line) -> bool:
    return line.comparison.a.broken or line.comparison.b.broken


def _quoted(value: Value | None) -> str:
    return "unknown" if value is None else repr(value)


_OF_A_SIDE = {"failed": _failed, "negotiated": _negotiated, "under": Line.conditions_of}
