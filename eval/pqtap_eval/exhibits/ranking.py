"""Algorithms ranked from 0 to 9 on a logarithmic scale, by latency and by volume."""

import math
import re
from collections.abc import Iterator
from functools import partial

from matplotlib.figure import Figure

from pqtap_eval.canvas import Size, new_figure, widest
from pqtap_eval.data import Dataset, Row, is_finite
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.marks import GENERATIONS, patch_key
from pqtap_eval.slices import NOUNS, PAIR, Slice, algorithm, generation, group, pairs
from pqtap_eval.sweeps import featured

LAST_RANK = 9
_LEFT_OUT = re.compile(r"90s|_aes|^rsa:1024$|^rsa3072_")
_LEAST_ALGORITHMS = 3
_PITCH_INCHES = 0.18
_GAP_INCHES = 0.11
_TINTS = {name: f"{colour}59" for name, colour in GENERATIONS.items()}  # about a third opaque


def make(data: Dataset, measure: str, noun: str) -> Iterator[Plot]:
    """A figure for each slice, with a panel for each kind of algorithm that it varies."""
    for whole in pairs(featured(data), measure):
        if ranked := [row for kind in PAIR for row in _ranked(whole, kind, measure)]:
            partners = dict.fromkeys(
                algorithm(row, "sig" if row["kind"] == "kem" else "kem") for row in ranked
            )
            summary = (
                f"Ranking by {noun}, beside {' or '.join(partners)}: its logarithm, scaled from 0 (the "
                f"least) to {LAST_RANK} and rounded. Timeouts and the 90s, AES, RSA-1024 and RSA-3072 hybrid "
                "variants are left out."
            )
            yield Plot(whole.keeping(ranked), summary, ["kind", measure, "rank"], _draw)


def _ranked(whole: Slice, kind: str, measure: str) -> list[Row]:
    sweep = whole.sweep(kind)
    rows = [row for row in (sweep.rows if sweep else []) if not _LEFT_OUT.search(row[f"{kind}_used"] or "")]
    rows = sorted((row for row in rows if is_finite(row[measure])), key=lambda row: row[measure])
    if len(rows) < _LEAST_ALGORITHMS:
        return []
    least = rows[0][measure]
    span = math.log(rows[-1][measure] / least) or 1
    return [
        row | {"kind": kind, "rank": round(LAST_RANK * math.log(row[measure] / least) / span)} for row in rows
    ]


def _draw(part: Slice, size: Size) -> Figure:
    width = size.width or size.column
    room = width - 0.5
    panels = {
        kind: _flow(rows, kind, room) for kind, rows in group(part.rows, lambda row: row["kind"]).items()
    }
    heights = [len(lines) * _PITCH_INCHES for lines in panels.values()]
    shown = [name for name in GENERATIONS if any(generation(row, [row["kind"]]) == name for row in part.rows)]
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
            for x, row in chips:
                box = {
                    "boxstyle": "round,pad=0.2",
                    "fc": _TINTS[generation(row, [kind])],
                }
                axes.text(x, y, algorithm(row, kind), va="center", bbox=box, in_layout=False)
    return figure


def _flow(rows: list[Row], kind: str, room: float) -> list[tuple[int, list[tuple[float, Row]]]]:
    """Lines of names: each line's rank, and where on it each name starts."""
    lines: list[tuple[int, list[tuple[float, Row]]]] = []
    for rank in sorted({row["rank"] for row in rows}):
        lines.append((rank, []))
        x = _GAP_INCHES / 2
        for row in (row for row in rows if row["rank"] == rank):
            length = widest([algorithm(row, kind)])
            if x + length > room and lines[-1][1]:
                lines.append((rank, []))
                x = _GAP_INCHES / 2
            lines[-1][1].append((x, row))
            x += length + _GAP_INCHES
    return lines


_ABOUT = (
    "Sosnowski et al., Figure 4",
    "three algorithms beside the same partner",
    "pqtap run all-kem all-sig",
)
BY_LATENCY = Exhibit("Ranking by latency", *_ABOUT, partial(make, measure="total_ms", noun="median latency"))
BY_VOLUME = Exhibit("Ranking by volume", *_ABOUT, partial(make, measure="total_bytes", noun="bytes sent"))
