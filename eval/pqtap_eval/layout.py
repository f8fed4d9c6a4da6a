"""Which factor goes along the axis, into the legend and into panels. Every one that varies gets a place."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Literal

from pqtap_eval.canvas import widest, wrap
from pqtap_eval.curves import with_besides
from pqtap_eval.marks import MOST_SERIES
from pqtap_eval.results.result import PAIR, R, Result, group
from pqtap_eval.slices import ANY_FACTOR, MOST_ROWS, Slice
from pqtap_eval.source import NUMERIC, in_order

Dimensions = tuple[str, ...]
Marks = Literal["bars", "rows", "dots", "lines"]

OF_LINK: dict[str, dict[str, object]] = {
    "link_rtt_ms": {"delay_ns": 0},
    "link_loss_percent": {"loss_percent": Decimal(0)},
    "link_rate_bps": {"rate_bps": None},
}
"""Numbers that can be `x` in place of the link, and the link without each."""

_LEAST_ON_A_LINE = 4
_FEW = 4
_MOST_PANELS = 6
_LABEL_INCHES = 2.8
"""What a column leaves for the labels under upright bars."""


@dataclass(frozen=True)
class Layout:
    """The dimensions in each role. None leaves the choice to pqtap."""

    x: Dimensions | None = None
    series: Dimensions | None = None
    panels: Dimensions | None = None
    marks: Marks | None = None

    @property
    def placed(self) -> Dimensions:
        """All that has a role."""
        return (*(self.x or ()), *(self.series or ()), *(self.panels or ()))

    @property
    def is_numeric(self) -> bool:
        """Whether `x` is one quantity."""
        return len(self.x or ()) == 1 and self.placed[0] in (*NUMERIC, *OF_LINK)


def wholes(everything: Slice[R], wanted: Layout) -> list[Slice[R]]:
    """A slice for each campaign and testbed. A number of the link leaves the rest of it in `besides`."""
    varying = [*ANY_FACTOR, *(["testbed"] if "testbed" in wanted.placed else [])]
    if not (number := next((name for name in wanted.placed if name in OF_LINK), None)):
        return everything.split(varying)
    found = []
    for whole in everything.split(varying):
        kept = [row for row in with_besides(whole.rows, **OF_LINK[number]) if row.number(number) is not None]
        lost = len(whole.rows) - len(kept)
        note = f"Left out: {lost} whose link has no such value, or one for each direction." * bool(lost)
        if kept:
            dimensions = (*(name for name in varying if name != "link"), number, "besides")
            found.append(replace(whole, rows=kept, varying=dimensions, note=note))
    return found


def followers(part: Slice[Result], first: Collection[str] = ()) -> dict[str, str]:
    """The dimensions that another one decides, each with that one: `sig`, say, where a chain names it."""
    names = sorted(part.differing, key=lambda name: (name not in first, name == "label"))
    counts = {name: _count(part, [name]) for name in names}
    leaders: dict[str, str] = {}
    for name in reversed(names):
        deciding = (
            other
            for other in names
            if other not in (name, *leaders)
            and other != "label"
            and _count(part, [name, other]) == counts[other]
        )
        if name not in first and (leader := next(deciding, None)):
            leaders = {key: leader if value == name else value for key, value in leaders.items()}
            leaders[name] = leader
    return leaders


def arranged(whole: Slice[R], wanted: Layout) -> Iterator[tuple[Slice[R], Layout]]:
    """Give a role to what has none. What finds no free role gets figures of its own."""
    leaders = followers(whole, wanted.placed)
    free = [name for name in whole.differing if name not in leaders and name not in wanted.placed]
    layout = _completed(whole, wanted, free)
    along_line = layout.placed[:1] if layout.is_numeric and layout.marks in (None, "lines") else ()
    # A label on every row only groups them. One on a few says what is special about those.
    unsaid = ["label"] if all(row.label for row in whole.rows) else []

    def role(names: Dimensions | None) -> Dimensions:
        led = (name for name, leader in leaders.items() if leader in (names or ()) and name not in unsaid)
        return (*(names or ()), *led)

    # A numbered axis cannot say what changes along with it, so the lines break there.
    loose = [name for name, leader in leaders.items() if leader in along_line and name not in unsaid]
    layout = Layout(
        along_line or role(layout.x), (*role(layout.series), *loose), role(layout.panels), layout.marks
    )
    layout = replace(layout, marks=layout.marks or _marks(whole, layout))
    rest = [name for name in free if name not in layout.placed]
    apart = [*rest, *(name for name, leader in leaders.items() if leader in rest)]
    for part in whole.divided(apart):
        yield part, layout


def pages(part: Slice[R], layout: Layout) -> list[list[R]]:
    """The rows of as many figures as keep all legible."""
    found: list[list[R]] = []
    for some in _batches(levels(part.rows, layout.series), MOST_SERIES):
        series = len(levels(some, layout.series))
        is_tall = layout.marks in ("rows", "dots")
        page: list[R] = []
        used = 0.0
        for panel in levels(some, layout.panels):
            for piece in _batches(levels(panel, layout.x), MOST_ROWS // series) if is_tall else [panel]:
                share = (len(levels(piece, layout.x)) * series + 3) / (MOST_ROWS + 9)
                share = share if is_tall else 1 / _MOST_PANELS
                if page and used + share > 1.001:
                    found.append(page)
                    page, used = [], 0
                page, used = [*page, *piece], used + share
        found.append(page)
    return found


def levels(rows: Sequence[R], names: Dimensions | None, *, ranked: bool = False) -> list[list[R]]:
    """Rows by their values in some dimensions. Algorithms, and all if `ranked`, keep the report's order."""
    names = names or ()
    found = group(rows, lambda row: row.key(names))
    if ranked:
        return list(found.values())
    algorithms = [name for name in names if name in PAIR]
    places = {key: index for index, key in enumerate(group(rows, lambda row: row.key(algorithms)))}
    firsts = in_order((same[0] for same in found.values()), [name for name in names if name not in PAIR])
    firsts.sort(key=lambda row: places[row.key(algorithms)])
    return [found[row.key(names)] for row in firsts]


def _completed(whole: Slice[Result], wanted: Layout, free: list[str]) -> Layout:
    counts = {name: _count(whole, [name]) for name in free}
    left = sorted(free, key=lambda name: (counts[name], name in PAIR))

    def take(names: Sequence[str]) -> Dimensions:
        left[:] = [name for name in left if name not in names]
        return tuple(name for name in free if name in names)

    def is_crossed(name: str) -> bool:
        """Whether it was measured with most combinations of the others, so that few places stay empty."""
        others = [other for other in left if other != name]
        return bool(others) and _count(whole, left) > 0.7 * counts[name] * _count(whole, others)

    x, series, panels = wanted.x, wanted.series, wanted.panels
    if x is None:
        x = take([name for name in left if name in NUMERIC and counts[name] >= _LEAST_ON_A_LINE][-1:]) or None
    if panels is None and (x or len(left) > 1):
        # Links differ by orders of magnitude, and labels are experiments.
        apart = [
            name for name in left if name in ("link", "besides", "label") and counts[name] <= _MOST_PANELS
        ]
        alone = x and series is None and len(left) == 1
        panels = take([] if alone else apart[: len(left) - (x is None)]) or None
    if x is None:
        if series is None:
            series = take([name for name in left if counts[name] <= _FEW and is_crossed(name)][:1])
        if panels is None:
            panels = take([name for name in left if is_crossed(name)][:1])
        x = take(list(left)) or tuple(name for name in PAIR if name not in wanted.placed)
    elif series is None:
        crowded = panels is None and len(left) > 1 and _count(whole, left) > MOST_SERIES
        panels = take(left[:1]) if crowded else panels
        series = take(list(left))
    return Layout(x, series, take(list(left)) if panels is None else panels, wanted.marks)


def _marks(part: Slice[Result], layout: Layout) -> Marks:
    labels = [part.names.words(rows[0], layout.x or ()) for rows in levels(part.rows, layout.x)]
    if layout.is_numeric and len(labels) > 2:
        return "lines"
    room = _LABEL_INCHES / len(labels) - 0.06
    wrapped = [wrap(label, room, whole_words=True) for label in labels]
    return "bars" if widest(wrapped) <= room and all(text.count("\n") < 2 for text in wrapped) else "rows"


def _count(part: Slice[Result], names: Sequence[str]) -> int:
    return len({row.key(names) for row in part.rows})


def _batches(groups: list[list[R]], most: int) -> Iterator[list[R]]:
    size = math.ceil(len(groups) / math.ceil(len(groups) / most))
    for start in range(0, len(groups), size):
        yield [row for rows in groups[start : start + size] for row in rows]
