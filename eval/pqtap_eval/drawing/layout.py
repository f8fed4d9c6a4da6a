"""Which factor goes along the axis, into the legend and into panels. Every one that varies gets a place."""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal

from pqtap_eval.drawing import font
from pqtap_eval.drawing.chart import Marks
from pqtap_eval.drawing.slices import MOST_ROWS, Slice, in_order
from pqtap_eval.drawing.styles import MOST_SERIES
from pqtap_eval.drawing.wording import counted
from pqtap_eval.results.result import PAIR, R, Result, group
from pqtap_model.link import Link

Dimensions = tuple[str, ...]

SUBJECTS = (*PAIR, "scenario", "algorithm")
"""What a figure is about."""
OF_LINK: dict[str, dict[str, object]] = {
    "link_rtt_ms": {"delay_ns": 0},
    "link_loss_percent": {"loss_percent": Decimal(0)},
    "link_rate_bps": {"rate_bps": None},
}
"""Numbers that can be `x` in place of the link, and the link without each."""

_LEAST_ON_A_LINE = 4
_FEW = 4
_MOST_PANELS = 6
_MOST_COLUMNS = 12
_LABEL_ROOM = 190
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


def with_rest_of_link(rows: Iterable[R], numbers: Collection[str]) -> Iterator[R]:
    """The rows whose links have these numbers, the same both ways. The others become `rest_of_link`."""
    cleared = {field: value for name in numbers for field, value in OF_LINK[name].items()}
    for row in rows:
        if not (link := row.link) or None in row.key(numbers):
            continue
        if all(getattr(link.up, name) == getattr(link.down, name) for name in cleared):
            rest = Link(*(replace(way, **cleared) for way in (link.up, link.down)))  # type: ignore[arg-type]
            # netem's words have no jitter without a delay.
            exact = str(rest) if rest == Link.parse(str(rest)) else rest.title
            yield row.having(
                rest_of_link=exact, rest_of_link_name=rest.title if rest.emulated else "no other impairment"
            )


def is_numeric(part: Slice[Result], names: Dimensions | None) -> bool:
    """Whether the dimensions are one quantity."""
    return len(names or ()) == 1 and all(
        row.number(name) is not None for row in part.rows for name in names or ()
    )


def followers(part: Slice[Result], first: Collection[str] = ()) -> dict[str, str]:
    """The dimensions that another one decides, each with that one: `sig`, say, where a chain names it."""
    names = sorted(part.differing, key=lambda name: (name not in first, name == "label"))
    counts = {name: part.count([name]) for name in names}
    leaders: dict[str, str] = {}
    for name in reversed(names):
        others = (other for other in names if other not in (name, "label", *leaders))
        deciding = (other for other in others if part.count([name, other]) == counts[other])
        if name not in first and (leader := next(deciding, None)):
            leaders = {key: leader if value == name else value for key, value in leaders.items()}
            leaders[name] = leader
    return leaders


def arranged(whole: Slice[R], wanted: Layout) -> Iterator[tuple[Slice[R], Layout]]:
    """Give a role to what has none. What finds no free role gets figures of its own."""
    leaders = followers(whole, wanted.placed)
    free = [name for name in whole.differing if name not in leaders and name not in wanted.placed]
    layout = _completed(whole, wanted, free)
    along_line = (
        layout.placed[:1] if is_numeric(whole, layout.x) and layout.marks in (None, Marks.LINES) else ()
    )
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


def one_at_a_time(whole: Slice[R], shown: Collection[str]) -> Iterator[tuple[Slice[R], str]]:
    """For each factor that is not `shown` yet, the most rows in which it alone varies."""
    leaders = followers(whole)
    for factor in (name for name in whole.differing if name not in leaders and name not in shown):
        held = [name for name in whole.differing if factor not in (name, leaders.get(name))]
        part = max(whole.divided(held), key=lambda part: len(part.rows))
        if len(part.rows) > 1:
            rest = counted(len(whole.rows) - len(part.rows), "more configuration")
            yield replace(part, name=(*whole.name, "by", factor)).noting(f"The tables have {rest}."), factor


def pages(part: Slice[R], layout: Layout, lanes: int = 1, facets: int = 1) -> Iterator[Slice[R]]:
    """As many figures as keep all legible. Each row of results has marks in so many `lanes` and `facets`."""
    found: list[list[R]] = []
    is_heat, is_tall = layout.marks is Marks.HEAT, bool(layout.marks and layout.marks.lie)
    for some in _batches(levels(part.rows, layout.series), _MOST_COLUMNS if is_heat else MOST_SERIES):
        crowds = map(len, levels(some, (*(layout.x or ()), *(layout.panels or ()))))
        lines = 1 if is_heat else max(crowds) * (1 + (lanes - 1) / 4)
        page: list[R] = []
        used = 0.0
        for panel in levels(some, layout.panels):
            for piece in _batches(levels(panel, layout.x), MOST_ROWS // lines) if is_tall else [panel]:
                share = (len(levels(piece, layout.x)) * lines + 3) / (MOST_ROWS + 9)
                share = share if is_tall else 1 / (_MOST_PANELS if facets == 1 else _FEW)
                if page and used + share > 1.001:
                    found.append(page)
                    page, used = [], 0
                page, used = [*page, *piece], used + share
        found.append(page)
    return part.continued(found)


def levels(rows: Sequence[R], names: Dimensions | None, *, ranked: bool = False) -> list[list[R]]:
    """Rows by their values in some dimensions. Algorithms, and all if `ranked`, keep the report's order."""
    names = names or ()
    found = group(rows, lambda row: row.key(names))
    if ranked:
        return list(found.values())
    algorithms = [name for name in names if name in PAIR]
    places = {key: index for index, key in enumerate(group(rows, lambda row: row.key(algorithms)))}
    firsts = in_order((same[0] for same in found.values()), names)
    firsts.sort(
        key=lambda row: ("scenario" in names and row.number("scenario_place"), places[row.key(algorithms)])
    )
    return [found[row.key(names)] for row in firsts]


def _completed(whole: Slice[Result], wanted: Layout, free: list[str]) -> Layout:
    counts = {name: whole.count([name]) for name in free}
    left = sorted(free, key=lambda name: (name == "scenario", counts[name], name in PAIR))

    def take(names: Sequence[str]) -> Dimensions:
        left[:] = [name for name in left if name not in names]
        return tuple(name for name in free if name in names)

    def is_crossed(name: str) -> bool:
        """Whether it was measured with most combinations of the others, so that few places stay empty."""
        others = [other for other in left if other != name]
        return bool(others) and whole.count(left) > 0.7 * counts[name] * whole.count(others)

    x, series, panels = wanted.x, wanted.series, wanted.panels
    if x is None:
        swept = [name for name in left if counts[name] >= _LEAST_ON_A_LINE and is_numeric(whole, (name,))]
        x = take(swept[-1:] if wanted.marks in (None, Marks.LINES) else []) or None
    if panels is None and (x or len(left) > 1):
        # Links differ by orders of magnitude, and labels are experiments.
        apart = [
            name
            for name in left
            if name in ("link", "rest_of_link", "label") and counts[name] <= _MOST_PANELS
        ]
        alone = x and series is None and len(left) == 1
        apart = list(left) if apart and x and series else apart[: len(left) - (x is None)]
        panels = take([] if alone else apart) or None
    if x is None:
        if series is None:
            few = (name for name in left if counts[name] <= _FEW and name != "scenario")
            series = take([*filter(is_crossed, few)][:1])
        if panels is None:
            panels = take([name for name in left if is_crossed(name)][:1])
        unplaced = [name for name in PAIR if name not in wanted.placed]
        x = take(list(left)) or tuple(name for name in unplaced if name in whole.subject)
        x = x or tuple(name for name in unplaced if name in whole.varying)
    elif series is None:
        crowded = panels is None and len(left) > 1 and whole.count(left) > MOST_SERIES
        panels = take(left[:1]) if crowded else panels
        series = take(list(left))
    return Layout(x, series, take(list(left)) if panels is None else panels, wanted.marks)


def _marks(part: Slice[Result], layout: Layout) -> Marks:
    labels = [part.label(rows[0], layout.x or ()) for rows in levels(part.rows, layout.x)]
    if is_numeric(part, layout.x) and len(labels) > 2:
        return Marks.LINES
    room = _LABEL_ROOM / len(labels) - 3
    wrapped = [font.wrap(label, room) for label in labels]
    return (
        Marks.BARS if font.widest(wrapped) <= room and all(t.count("\n") < 2 for t in wrapped) else Marks.ROWS
    )


def _batches(groups: list[list[R]], most: float) -> Iterator[list[R]]:
    size = math.ceil(len(groups) / math.ceil(len(groups) / most))
    for start in range(0, len(groups), size):
        yield [row for rows in groups[start : start + size] for row in rows]
