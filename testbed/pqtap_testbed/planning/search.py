"""Which load a search for the capacity tries next, and what it has found. No clock and no files."""

import math
from collections.abc import Sequence

from pqtap_model.load import SATURATED, Load, Search
from pqtap_model.parsers import LEAST_LOAD

RESOLUTION = 1.05
"""It ends when a load that failed is at most this many times one that held."""
MOST_STEPS = 16

_SHARES = (0.5, 0.8, 1.05)
"""It climbs by these shares of the load that would fill the busiest part."""
_LEAST_RISE = 1.2
_MOST_RISE = 20
_MOST_FAILURES_IN_VAIN = 3


def next_load(steps: Sequence[Load]) -> float | None:
    """None when the search is over."""
    last, failed = steps[-1], _failures(steps)
    held = max((step.achieved_per_s for step in steps if not step.limited_by), default=None)
    if len(steps) >= MOST_STEPS:
        return None
    if last.limited_by and last not in failed:
        return last.planned_per_s
    if not failed:
        share = next((share for share in _SHARES if share >= _LEAST_RISE * last.busiest), None)
        rise = share / last.busiest if share and last.busiest else _LEAST_RISE
        return last.planned_per_s * min(rise, _MOST_RISE)
    # A short schedule offers some percent more or less than was planned.
    ceiling = min(step.offered_per_s for step in failed)
    if not held:
        lower = min(ceiling / 2, 0.8 * last.achieved_per_s or math.inf)
        return lower if lower >= LEAST_LOAD and len(failed) < _MOST_FAILURES_IN_VAIN else None
    return math.sqrt(held * ceiling) if ceiling > RESOLUTION * held else None


def best(steps: Sequence[Load]) -> Load:
    """The one that achieved most while it kept up; or else the last."""
    held = (step for step in steps if not step.limited_by)
    return max(held, key=lambda step: step.achieved_per_s, default=steps[-1])


def result(steps: Sequence[Load]) -> Search:
    """The limit is that of the lowest load that failed."""
    top, lowest = best(steps), min(_failures(steps), key=lambda step: step.offered_per_s, default=None)
    return Search(
        sustained_per_s=None if top.limited_by else top.achieved_per_s,
        limited_by=lowest.limited_by if lowest else None,
        steps=list(steps),
    )


def _failures(steps: Sequence[Load]) -> list[Load]:
    """Where nothing was saturated, a hiccup may be the cause, so such a load must fail twice."""
    return [
        step
        for before, step in zip([None, *steps], steps, strict=False)
        if step.limited_by
        and (step.busiest >= SATURATED or (before and before.planned_per_s == step.planned_per_s))
    ]
