"""CPU shares, gathered for each configuration."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields

from pqtap_eval.canvas import COLOURS
from pqtap_eval.results.others import Profile, Recorded, Share, Side
from pqtap_eval.results.result import group
from pqtap_eval.results.views import PROFILES, View
from pqtap_eval.slices import ANY_FACTOR, Slice
from pqtap_eval.source import Source

SIDES: tuple[Side, Side] = ("server", "client")
_REST = "all others"


@dataclass(frozen=True, eq=False, kw_only=True)
class Divided(Profile):
    """A configuration's profile, with what was recorded of each side."""

    cpu_us: Mapping[Side, float | None]
    shares: Mapping[Side, Mapping[str, float]]

    def share(self, side: Side, part: str) -> float | None:
        """None if the side was not recorded."""
        return self.shares[side].get(part, 0.0) if side in self.shares else None


def shares(data: Source, view: View[Share]) -> Iterator[tuple[Slice[Divided], list[str]]]:
    """Slices with a row for each configuration, and the parts that they have shares of."""
    profiles = {row.recording: row for row in data.rows(PROFILES)}
    for whole in data.every(view).split(ANY_FACTOR, ["scope", "user_only"]):
        weights: dict[str, float] = defaultdict(float)
        for row in whole.rows:
            weights[row.part] += row.share
        parts = sorted(weights, key=lambda name: -weights[name])
        if len(parts) > len(COLOURS):
            parts[len(COLOURS) - 1 :] = [_REST]
        rows = []
        for cells in group(whole.rows, lambda row: row.pool).values():
            sides = {cell.side: profiles[cell.recording] for cell in cells}
            divided = {side: dict.fromkeys(parts, 0.0) for side in sides}
            for cell in cells:
                divided[cell.side][cell.part if cell.part in parts else _REST] += cell.share
            profile = {each.name: getattr(sides[cells[-1].side], each.name) for each in fields(Profile)}
            cpu_us = {side: each.cpu_us_per_handshake for side, each in sides.items()}
            rows.append(Divided(**profile, cpu_us=cpu_us, shares=divided))
        yield whole.keeping(rows).noting(visibility(rows[0])), parts


def visibility(row: Recorded) -> str:
    """What perf could see."""
    scope = {"process": "perf recorded the process.", "core": "perf recorded the whole core.", None: ""}
    return scope[row.scope] + (" It saw only user space." if row.user_only else "")
