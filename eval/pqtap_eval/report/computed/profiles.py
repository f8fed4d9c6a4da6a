"""Each side's CPU time, by library and by operation."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from pqtap_eval.drawing.chart import Chart, Facet, Marks, Point
from pqtap_eval.drawing.grid import Bar, Column, estimates, records
from pqtap_eval.drawing.item import Item
from pqtap_eval.drawing.layout import Layout, pages
from pqtap_eval.drawing.scales import Axis
from pqtap_eval.drawing.slices import Slice
from pqtap_eval.drawing.styles import PARTS
from pqtap_eval.drawing.wording import MISSING, number
from pqtap_eval.report.computed import Given
from pqtap_eval.results.measures import CLIENT_PACKETS, OTHERS, SERVER_PACKETS, Measure
from pqtap_eval.results.others import Profile, Share, Side
from pqtap_eval.results.result import Result, group
from pqtap_eval.results.views import PROFILES
from pqtap_model.intervals import Estimate

_SIDES: tuple[Side, Side] = ("server", "client")
_REST = "all others"


class _Recorded(NamedTuple):
    """Of one side."""

    cpu_us: float | None
    shares: dict[str, float]

    @property
    def cpu_ms(self) -> str:
        return number(self.cpu_us and self.cpu_us / 1000)

    def point(self, label: str, side: Side) -> Point:
        parts = [100 * each for each in self.shares.values()]
        note = f"{self.cpu_ms} ms" if self.cpu_us else ""
        return Point(Estimate(), label, panel=side.title(), parts=parts, note=note)


_Sides = Mapping[Result, Mapping[Side, _Recorded]]


def libraries(whole: Slice[Share], given: Given) -> Iterator[Item]:
    """A table."""
    part, names, sides = _shares(whole, given)
    columns = [
        Column[Result]("Configuration", part.label, numeric=False),
        _column("Handshakes/s", OTHERS["handshakes_per_s"]),
        _column("Server", SERVER_PACKETS, "Packets"),
        _column("Client", CLIENT_PACKETS, "Packets"),
        *(column for side in _SIDES for column in _of_side(side, sides)),
    ]
    yield Item.table(part, given.recipe.caption, [(row, row) for row in part.rows], columns, names)


def operations(whole: Slice[Share], given: Given) -> Iterator[Item]:
    """A figure."""
    every, names, sides = _shares(whole, given)
    facets, legend = [Facet(Axis("Share of CPU time (%)"))], [name.replace("_", " ") for name in names]
    for part in pages(every, Layout(tuple(every.subject), marks=Marks.STACKED), lanes=5):
        found = ((side, row, sides[row].get(side)) for side in _SIDES for row in part.rows)
        points = [own.point(part.label(row), side) for side, row, own in found if own]
        lines = records((row, _data(sides[row], "server") | _data(sides[row], "client")) for row in part.rows)
        yield Item(part, given.recipe.caption, lines, Chart(Marks.STACKED, points, facets, legend))


def visibility(row: Profile) -> str:
    """What perf could see."""
    scope = {"process": "perf recorded the process.", "core": "perf recorded the whole core.", None: ""}
    return scope[row.scope] + (" It saw only user space." if row.user_only else "")


def _shares(whole: Slice[Share], given: Given) -> tuple[Slice[Result], list[str], _Sides]:
    """A row for each configuration, the parts that they have shares of, and those shares."""
    profiles = {row.recording: row for row in given.data.rows(PROFILES)}
    parts = group(whole.rows, lambda row: row.part)
    names = sorted(parts, key=lambda name: -sum(row.share for row in parts[name]))
    if len(names) > len(PARTS):
        names[len(PARTS) - 1 :] = [_REST]
    sides: dict[Result, dict[Side, _Recorded]] = {}
    for cells in group(whole.rows, lambda row: row.pool).values():
        own = sides[profiles[cells[-1].recording].having(**cells[-1].dimensions)] = {}
        for row in cells:
            blank = _Recorded(profiles[row.recording].cpu_us_per_handshake, dict.fromkeys(names, 0.0))
            own.setdefault(row.side, blank).shares[row.part if row.part in names else _REST] += row.share
    return whole.keeping(sides).noting(visibility(whole.rows[0])), names, sides


def _data(sides: Mapping[Side, _Recorded], side: Side) -> dict[str, float | None]:
    cpu_us, shares = sides.get(side, (None, {}))
    return {f"{side}_cpu_us": cpu_us, **{f"{side}_{name}_share": share for name, share in shares.items()}}


def _column(heading: str, measure: Measure, under: str = "") -> Column[Result]:
    return Column(heading, lambda row: number(row[measure].value), lambda row: estimates(row, measure), under)


def _of_side(side: Side, sides: _Sides) -> list[Column[Result]]:
    def column(heading: str, cell: Callable[[_Recorded], object], *, numeric: bool = False) -> Column[Result]:
        def shown(row: Result) -> object:
            return cell(sides[row][side]) if side in sides[row] else MISSING

        return Column(heading, shown, lambda row: _data(sides[row], side), side.title(), numeric)

    return [
        column("CPU (ms)", lambda own: own.cpu_ms, numeric=True),
        column("Shares", lambda own: Bar([*own.shares.values()])),
        column("Largest", lambda own: "{} {:.0%}".format(*max(own.shares.items(), key=lambda each: each[1]))),
    ]
