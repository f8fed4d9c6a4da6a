"""From results and a spec to charts: any measures against any dimensions."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from pqtap_eval.drawing.chart import Chart, Facet, Marks, Point
from pqtap_eval.drawing.grid import Record, records
from pqtap_eval.drawing.item import Item
from pqtap_eval.drawing.layout import (
    OF_LINK,
    SUBJECTS,
    Dimensions,
    Layout,
    arranged,
    is_numeric,
    levels,
    one_at_a_time,
    pages,
)
from pqtap_eval.drawing.names import noun
from pqtap_eval.drawing.quantities import Quantity, facts, placed, quantity, resolve
from pqtap_eval.drawing.scales import Axis
from pqtap_eval.drawing.slices import MOST_ROWS, Slice
from pqtap_eval.drawing.spec import Group, Spec
from pqtap_eval.drawing.wording import needs, number
from pqtap_eval.results.dataset import Dataset
from pqtap_eval.results.measured import Measured
from pqtap_eval.results.measures import TOTAL, Measure
from pqtap_eval.results.result import Result
from pqtap_eval.statistics.contrasts import fitting
from pqtap_model.contrast import Margin
from pqtap_model.errors import UsageError
from pqtap_model.intervals import Estimate

_RANGES = ((1, 99), (5, 95), (25, 75))
_OF_RUNS = ("min", "max", "q1", "q3")
_MOST_FIGURES = 8

_Shown = Sequence[tuple[Group, Mapping[str, Quantity]]]
"""Each facet's quantities, by their headings."""


def figures(data: Dataset, whole: Slice[Result], spec: Spec) -> Iterator[Item]:
    """They show all rows. Where pqtap chooses all roles, they are few, and each factor varies in one."""
    every = [{text: quantity(data, whole, name, spec) for name, text in y.headings.items()} for y in spec.y]
    known = ({text: each for text, each in own.items() if not each.is_empty} for own in every)
    if not (shown := [(y, own) for y, own in zip(spec.y, known, strict=True) if own]):
        return
    present = placed(whole, [each for own in every for each in own.values()])
    wanted = spec.layout
    if wanted.marks is Marks.HEAT and len(shown) > 1:
        raise UsageError("A heat map has one y.", "Give each a [[show]] of its own.")
    if wanted.marks and wanted.marks.are_cumulative:
        wanted = replace(wanted, x=(), series=wanted.x + (wanted.series or ()) if wanted.x else wanted.series)

    def drawn(rows: Slice[Result], layout: Layout) -> Iterator[Item]:
        for part, roles in arranged(rows, layout):
            for page in pages(part, roles, max(len(own) for _, own in shown), len(shown)):
                yield _Figure(data, page, roles, shown, spec).item()

    found = list(drawn(present, wanted))
    if wanted == Layout(marks=wanted.marks):
        found = found if len(found) <= _MOST_FIGURES else []
        for part, factor in one_at_a_time(present, {name for item in found for name in item.part.differing}):
            found += drawn(part, replace(wanted, x=(factor,)))
    yield from found


@dataclass(frozen=True)
class _Figure:
    data: Dataset
    part: Slice[Result]
    layout: Layout
    shown: _Shown
    spec: Spec

    def item(self) -> Item:
        marked = [
            each
            for facet, (_, own) in enumerate(self.shown)
            for index, (heading, shown) in enumerate(own.items())
            for row in self._ordered
            if row in shown.cells
            for each in self._points(row, shown, self._point(row, shown, facet, heading, index))
        ]
        lines: dict[object, tuple[Result, Record]] = {}
        named = [name for name in self.layout.placed if name in OF_LINK]
        named += filter(None, [self.spec.against, self.spec.notes, self.spec.joins, *self.spec.parts])
        for index, (row, _, own) in enumerate(sorted(marked, key=lambda each: self._places[each[0]])):
            key = index if self._marks.are_cumulative else row
            first = lines[key][1] if key in lines else facts(row, [*named, *self.spec.also], self.part.rows)
            lines[key] = row, {**first, **own}
        points = [point for _, point, _ in marked]
        notes, facets = self._measure(self.spec.notes), [*map(self._facet, self.shown)]
        chart = Chart(self._marks, points, facets, self._part_names(points), notes.title if notes else "")
        chart = chart.in_kilobytes(self.spec.kilobytes) if self.spec.kilobytes else chart
        return Item(self.part, self._summary(points), records(lines.values()), chart)

    @cached_property
    def _marks(self) -> Marks:
        assert self.layout.marks
        return self.layout.marks

    @cached_property
    def _places(self) -> dict[Result, int]:
        return {row: index for index, row in enumerate(self.part.rows)}

    @cached_property
    def _ordered(self) -> list[Result]:
        """So that panels, places and series each come in their own order."""
        rows = list(self.part.rows)
        for names in (self.layout.series, self.layout.x, self.layout.panels):
            is_ranked = self.data.is_ranked and names == self.layout.x and self._marks is not Marks.LINES
            rows = [row for same in levels(rows, names, ranked=is_ranked) for row in same]
        return rows

    @cached_property
    def _x(self) -> Dimensions:
        """A fallback is named even if all rows fell back. A sweep names no point of a scatter plot."""
        x = self.layout.x or ()
        if self._marks is Marks.POINTS:
            return tuple(n for n in x if not is_numeric(self.part, (n,)) or self.part.count([n]) < 4)
        fell_back = "kem" in self.part.subject and "kem" not in self.layout.placed and self.part.differing
        return ("kem", *x) if fell_back and "kem" not in self.part.differing and not self._is_scaled else x

    @cached_property
    def _is_scaled(self) -> bool:
        return self._marks in (Marks.LINES, Marks.POINTS) and is_numeric(self.part, self.layout.x)

    def _measure(self, name: str | None) -> Measure | None:
        return resolve(name, self.part.rows) if name else None

    def _point(self, row: Result, shown: Quantity, facet: int, heading: str, index: int) -> Point:
        part, spec, is_alone = self.part, self.spec, len(self.shown[facet][1]) == 1
        against, notes, guides = map(self._measure, (spec.against, spec.notes, spec.guides))
        label = part.label(row, self._x)
        place = row.number(self.layout.placed[0]) if self._is_scaled else label
        place = (row[against].value or 0) if against else place
        is_line = self._marks is Marks.LINES
        series = [part.label(row, self.layout.series or ()), "" if is_alone or is_line else heading]
        if self._marks is Marks.HEAT and is_numeric(part, self.layout.series):
            series = [f"{row.key(self.layout.series or ())[0]:.10g}"]
        panels = [name for name in self.layout.panels or () if name in row.dimensions]
        note = number(row[notes].value) * (not index) if notes else number(shown.of(row).value) * is_alone
        is_joined = bool(spec.joins and row.dimensions.get(spec.joins))
        is_named = self._marks is Marks.POINTS or any(name in SUBJECTS for name in self._x)
        is_named &= is_joined or not spec.joins or len(part.rows) <= MOST_ROWS
        return Point(
            shown.of(row),
            label if place is None else place,
            ", ".join(filter(None, series)),
            ": ".join(filter(None, [part.label(row, panels), shown.label * (self._marks is Marks.HEAT)])),
            facet,
            name=label * is_named,
            note=note * bool(notes or self._marks is not Marks.HEAT),
            parts=[row[measure].finite or 0 for measure in map(self._measure, spec.parts) if measure],
            is_echo=is_line and index > 0,
            is_joined=is_joined,
            guide=row[guides].value if guides else None,
        )

    def _points(self, row: Result, shown: Quantity, point: Point) -> Iterator[tuple[Result, Point, Record]]:
        """Each with its data. Boxes and distributions look at what lies behind the value."""
        if not (self._marks is Marks.BOXES or self._marks.are_cumulative):
            yield row, point, shown.data(row)
            return
        measure = shown.measure
        is_median = measure and not measure.percentile and (measure.clock or self._marks is Marks.BOXES)
        if not (measure and is_median and isinstance(row, Measured)):
            remedy = "Give y a median time, and no baseline."
            raise UsageError(f'marks = "{self._marks}" shows single handshakes.', remedy)
        if self._marks.are_cumulative:
            for ms, share in self.data.distribution(row, measure):
                if (level := 100 * (share if self._marks is Marks.CDF else 1 - share)) and math.isfinite(ms):
                    shares: Record = {"measure": measure.name, "ms": ms, "share": share}
                    yield row, point._replace(value=Estimate(level), place=ms), shares
            return
        own: Record
        if measure.clock:
            percents = [each for ends in _RANGES for each in ends]
            ends = [each.value for each in self.data.percentiles(row, measure, percents)]
            spread = sorted([*zip(percents, ends, strict=True), (50, row[measure].value)])
            own = {"measure": measure.name, **{f"p{percent}_ms": ms for percent, ms in spread}}
        else:
            ends = np.percentile(row.of_runs(measure) or [math.nan], [0, 100, 25, 75]).tolist()
            names = (f"{measure.column.removeprefix('handshakes_')}_{end}" for end in _OF_RUNS)
            own = {**dict(zip(names, ends, strict=True)), **shown.data(row)}
        parts = [math.nan if each is None else each for each in ends]
        yield row, point._replace(value=Estimate(row[measure].value), parts=parts), own

    def _part_names(self, points: Sequence[Point]) -> list[str]:
        if self._marks is not Marks.BOXES:
            return list(self.spec.parts.values())
        if len({len(point.parts) for point in points}) > 1:
            raise UsageError(
                "Boxes of times show handshakes, and others runs.", "Give each a [[show]] of its own."
            )
        if len(points[0].parts) < 2 * len(_RANGES):
            return ["The runs' range", "Their quartiles"]
        known = _known_ranges(points, any)
        return [f"{low} to {high} %" if high in known else "" for low, high in _RANGES]

    def _facet(self, shown: tuple[Group, Mapping[str, Quantity]]) -> Facet:
        spec, first = self.spec, next(iter(shown[1].values()))
        title = shown[0].under.format(time=fitting(self.part.rows).noun) or first.label
        x, y = (None if axis in spec.log else False for axis in "xy")
        if self._marks.are_cumulative:
            time = Axis(f"{first.measure and first.measure.noun} (ms)", None)
            if self._marks is Marks.CDF:
                return Facet(Axis("Handshakes done (%)", includes=(0, 100)), time)
            return Facet(Axis("Handshakes that take longer (%)", log=True), time)
        if self._marks is Marks.HEAT:
            across = self.layout.series
            return Facet(
                Axis(self.part.names.axis(across[0]) if across and is_numeric(self.part, across) else "")
            )
        around = first.around or self._around(spec.origin)
        values = Axis(title, y, includes=around or (0,), origin=next(iter(around), None))
        if against := self._measure(spec.against):
            return Facet(values, Axis(against.label, x))
        if not self._is_scaled:
            return Facet(values)
        places = [row.number(name := self.layout.placed[0]) or 0 for row in self.part.rows]
        x = None if 0 < 50 * min(places) < max(places) else x
        is_whole = all(isinstance(each, int) for each in places)
        return Facet(values, Axis(self.part.names.axis(name), x, includes=(), whole=is_whole))

    def _around(self, origin: float | None) -> tuple[float, ...]:
        """A difference of times is shown beside what counts as none, and a ratio beside a factor of two."""
        if origin is None:
            return ()
        margin = Margin().amount / 100 * min(row[TOTAL].finite or 0 for row in self.part.rows)
        return (origin, origin / 2, origin * 2) if origin else (0, -margin, margin)

    def _summary(self, points: Sequence[Point]) -> str:
        varied = [noun(name) for name in self.layout.placed if name in self.part.differing]
        factors = " and ".join(filter(None, [", ".join(varied[:-1]), *varied[-1:]]))
        labels = "; ".join(each.label for _, own in self.shown for each in own.values())
        if self._marks.are_cumulative:
            labels = (
                "; ".join(self._facet(each).places.title for each in self.shown) + " of single handshakes"
            )
        own = self.spec.caption.format(time=fitting(self.part.rows).noun)
        sentences = [own or f"{labels}{factors and ' by '}{factors}."]
        timeouts = (row.outcomes.timeouts for row in self.part.rows if isinstance(row, Measured))
        if self._marks.are_cumulative and any(timeouts):
            sentences.append("A curve ends where its timeouts begin.")
        if self._marks is Marks.BOXES and len(points[0].parts) == 2 * len(_RANGES):
            short = {high for _, high in _RANGES} - _known_ranges(points, all)
            sentences += [f"{needs(high)}, and so does its range." for high in sorted(short)]
        return " ".join(sentences)


def _known_ranges(points: Sequence[Point], of: Callable[[Iterable[bool]], bool]) -> set[int]:
    """The upper percentiles that `any` or `all` of the boxes have."""
    ends = zip(_RANGES, zip(*(point.parts[1::2] for point in points), strict=True), strict=True)
    return {high for (_, high), own in ends if of(not math.isnan(each) for each in own)}
