"""Algorithms ranked from 0 to 9 on a logarithmic scale, by latency and by volume."""

import math
import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from matplotlib.figure import Figure

from pqtap_eval.canvas import Size, new_figure, widest
from pqtap_eval.exhibit import (
    Exhibit,
    Plot,
)
from pqtap_eval.marks import (
    GENERATIONS,
    patch_key,
)
from pqtap_eval.results import views
from pqtap_eval.results.measured import Latency
from pqtap_eval.results.measures import (
    TOTAL,
    TOTAL_BYTES,
    Measure,
)
from pqtap_eval.results.result import PAIR, group
from pqtap_eval.slices import (
    NOUNS,
    OTHER,
    Slice,
    generation,
)
from pqtap_eval.source import Source
from pqtap_eval.statistics.contrasts import fails, fitting
from pqtap_eval.tables import (
    records,
    values,
)
from pqtap_model.catalogue import Kind

LAST_RANK = 9
_LEFT_OUT = re.compile(r"90s|_aes|^rsa:1024$|^rsa3072_")
_LEAST_ALGORITHMS = 3
_PITCH_INCHES = 0.18
_GAP_INCHES = 0.11
_TINTS = {name: f"{colour}59" for name, colour in GENERATIONS.items()}  # about a third opaque


class _Ranked(NamedTuple):
    row: Latency
    kind: Kind
    rank: int
    name: str

    @property
    def generation(self) -> str:
        return generation(self.row, [self.kind])


def make(data: Source, named: Measure | None) -> Iterator[Plot]:
    """A figure for each slice, with a panel for each kind of algorithm that it varies."""
    for whole in data.featured(views.LATENCY).pairs(lambda row: row.has(named or TOTAL)):
        measure = named or fitting(whole.rows)
        if ranked := [each for kind in PAIR for each in _ranked(whole, kind, measure)]:
            partners = dict.fromkeys(whole.names.algorithm(each.row, OTHER[each.kind]) for each in ranked)
            summary = (
                f"{measure.title}, ranked beside {' or '.join(partners)}: its logarithm, scaled from 0 (the "
                f"least) to {LAST_RANK} and rounded. What fails, and the 90s, AES, RSA-1024 and "
                "RSA-3072 hybrid variants, are left out."
            )
            lines = records(
                (row, {"kind": kind, **values(row, measure), "rank": rank}) for row, kind, rank, _ in ranked
            )
            yield Plot(whole.keeping(each.row for each in ranked), summary, lines, partial(_draw, ranked))


def _ranked(whole: Slice[Latency], kind: Kind, measure: Measure) -> list[_Ranked]:
    sweep = whole.sweep(kind)
    rows = [row for row in (sweep.rows if sweep else []) if not _LEFT_OUT.search(row.used(kind) or "")]
    rows = sorted((row for row in rows if not fails(row, measure)), key=lambda row: row.value(measure))
    if len(rows) < _LEAST_ALGORITHMS:
        return []
    least = rows[0].value(measure)
    span = math.log(rows[-1].value(measure) / least) or 1
    return [
        _Ranked(
            row,
            kind,
            round(LAST_RANK * math.log(row.value(measure) / least) / span),
            whole.names.algorithm(row, kind),
        )
        for row in rows
    ]


def _draw(ranked: list[_Ranked], size: Size) -> Figure:
    width = size.width or size.column
    room = width - 0.5
    panels = {kind: _flow(own, room) for kind, own in group(ranked, lambda each: each.kind).items()}
    heights = [len(lines) * _PITCH_INCHES for lines in panels.values()]
    shown = [name for name in GENERATIONS if any(each.generation == name for each in ranked)]
    key = patch_key(shown, (_TINTS[name] for name in shown))
    figure = new_figure(size, width, sum(heights) + 0.25 * len(panels) + 0.1, key)
    grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)
    for axes, (kind, lines) in zip(grid.flat, panels.items(), strict=True):
        starts = [y for y, (rank, _) in enumerate(lines) if not y or rank != lines[y - 1][0]]
        axes.set_yticks(starts, [str(lines[y][0]) for y in starts])
        axes.set(xlim=(0, room), ylim=(len(lines) - 0.5, -0.5), xticks=[], ylabel="Rank")
        axes.set_title(f"{NOUNS[kind].capitalize()}s")
        axes.hlines([y - 0.5 for y in starts], 0, room, color="#e2e2e2", linewidth=0.5)
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
        for y, (_, chips) in enumerate(lines):
            for x, each in chips:
                box = {"boxstyle": "round,pad=0.2", "fc": _TINTS[each.generation]}
                axes.text(x, y, each.name, va="center", bbox=box, in_layout=False)
    return figure


def _flow(ranked: list[_Ranked], room: float) -> list[tuple[int, list[tuple[float, _Ranked]]]]:
    """Lines of names: each line's rank, and where on it each name starts."""
    lines: list[tuple[int, list[tuple[float, _Ranked]]]] = []
    for rank, same in group(ranked, lambda each: each.rank).items():
        lines.append((rank, []))
        x = _GAP_INCHES / 2
        for each in same:
            length = widest([each.name])
            if x + length > room and lines[-1][1]:
                lines.append((rank, []))
                x = _GAP_INCHES / 2
            lines[-1][1].append((x, each))
            x += length + _GAP_INCHES
    return lines


_ABOUT = (
    "Sosnowski et al., Figure 4",
    "three algorithms beside the same partner",
    "pqtap run all-kem all-sig",
)
BY_LATENCY = Exhibit("Ranking by latency", *_ABOUT, partial(make, named=None))
BY_VOLUME = Exhibit("Ranking by volume", *_ABOUT, partial(make, named=TOTAL_BYTES))
