"""Each side's CPU time, by library and by operation."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from pqtap_eval.drawing.chart import Chart, Facet, Marks, Point
from pqtap_eval.drawing.grid import Bar, Column, Record, records, value_column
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
    shares: Mapping[str, float]


_Sides = Mapping[Result, Mapping[Side, _Recorded]]


def libraries(given: Given) -> Iterator[Item]:
    """A table for each campaign and way of recording."""
    for part, names, sides in _shares(given):
        columns = [
            Column[Result]("Configuration", part.label, numeric=False),
            _column("Handshakes/s", OTHERS["handshakes_per_s"]),
            _column("Server", SERVER_PACKETS, "Packets"),
            _column("Client", CLIENT_PACKETS, "Packets"),
            *(column for side in _SIDES for column in _of_side(side, sides)),
        ]
        yield Item.table(part, given.recipe.caption, [(row, row) for row in part.rows], columns, names)


def operations(given: Given) -> Iterator[Item]:
    """A figure for each campaign and way of recording."""
    for whole, names, sides in _shares(given):
        for part in pages(whole, Layout(tuple(whole.subject), marks=Marks.STACKED), lanes=5):
            points = [
                Point(
                    Estimate(),
                    part.label(row),
                    panel=side.title(),
                    parts=[100 * each for each in own.shares.values()],
                    note="" if own.cpu_us is None else f"{number(own.cpu_us / 1000)} ms",
                )
                for side in _SIDES
                for row in part.rows
                if (own := sides[row].get(side))
            ]
            legend = [name.replace("_", " ") for name in names]
            lines = records(
                (row, {**_data(sides[row], "server"), **_data(sides[row], "client")}) for row in part.rows
            )
            yield Item(
                part,
                given.recipe.caption,
                lines,
                Chart(Marks.STACKED, points, [Facet(Axis("Share of CPU time (%)"))], legend),
            )


def visibility(row: Profile) -> str:
    """What perf could see."""
    scope = {"process": "perf recorded the process.", "core": "perf recorded the whole core.", None: ""}
    return scope[row.scope] + (" It saw only user space." if row.user_only else "")


def _shares(given: Given) -> Iterator[tuple[Slice[Result], list[str], _Sides]]:
    """Slices with a row for each configuration, the parts that they have shares of, and those shares."""
    profiles = {row.recording: row for row in given.data.rows(PROFILES)}
    for whole in given.of(Share):
        weights = Counter[str]()
        for row in whole.rows:
            weights.update({row.part: row.share})
        names = [name for name, _ in weights.most_common()]
        if len(names) > len(PARTS):
            names[len(PARTS) - 1 :] = [_REST]
        sides: dict[Result, dict[Side, _Recorded]] = {}
        for cells in group(whole.rows, lambda row: row.pool).values():
            own = sides[profiles[cells[-1].recording].having(**cells[-1].dimensions)] = {}
            for side, rows in group(cells, lambda row: row.side).items():
                parts = group(rows, lambda row: row.part if row.part in names else _REST)  # noqa: B023
                shares = {name: sum((row.share for row in parts.get(name, ())), 0.0) for name in names}
                own[side] = _Recorded(profiles[rows[0].recording].cpu_us_per_handshake, shares)
        yield whole.keeping(sides).noting(visibility(whole.rows[0])), names, sides


def _data(sides: Mapping[Side, _Recorded], side: Side) -> Record:
    cpu_us, shares = sides.get(side, (None, {}))
    return {f"{side}_cpu_us": cpu_us, **{f"{side}_{name}_share": share for name, share in shares.items()}}


def _column(heading: str, measure: Measure, under: str = "") -> Column[Result]:
    return value_column(heading, measure.column, lambda row: row[measure].value, under)


def _of_side(side: Side, sides: _Sides) -> list[Column[Result]]:
    own = {row: both[side] for row, both in sides.items() if side in both}
    times = {row: number(each.cpu_us and each.cpu_us / 1000) for row, each in own.items()}
    largest = {
        row: max((100 * share, name) for name, share in each.shares.items()) for row, each in own.items()
    }
    return [
        Column(
            "CPU (ms)", lambda row: times.get(row, MISSING), lambda row: _data(sides[row], side), side.title()
        ),
        Column(
            "Shares",
            lambda row: Bar([*own[row].shares.values()]) if row in own else MISSING,
            group=side.title(),
            numeric=False,
        ),
        Column(
            "Largest",
            lambda row: "{1} {0:.0f} %".format(*largest[row]) if row in own else MISSING,
            group=side.title(),
            numeric=False,
        ),
    ]
