"""Adds one side's samples up into the rows of the `cpu_*` tables."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from pqtap_model.errors import PqtapError
from pqtap_perf import rules
from pqtap_perf.commands import TIME_EVENT
from pqtap_perf.samples import Frame, Sample

TOP_SYMBOLS = 200

ProfileRow = dict[str, Any]
Stack = tuple[Frame, ...]

_NO_FRAMES = (Frame("[unknown]", "[unknown]", in_kernel=False),)


@dataclass(frozen=True)
class Window:
    """The part of a recording that counts, and what happened in it."""

    side: str
    handshakes: int
    scope: str
    role: rules.Role
    start_ns: float = 0
    end_ns: float = float("inf")


def attribute(samples: Iterable[Sample], window: Window) -> dict[str, list[ProfileRow]]:
    """Rows by table. Shares are of time, or of cycles in a recording that has nothing else."""
    periods: dict[str, Counter[Stack]] = {}
    counts: dict[str, Counter[Stack]] = {}
    user_only = False
    for sample in samples:
        # A clock runs on while the core is idle.
        idle = sample.pid == 0 and sample.event == TIME_EVENT and not rules.is_interrupt(sample.frames)
        if window.start_ns <= sample.time_ns <= window.end_ns and not idle:
            stack = tuple(sample.frames) or _NO_FRAMES
            periods.setdefault(sample.event, Counter())[stack] += sample.period
            counts.setdefault(sample.event, Counter())[stack] += 1
            user_only |= sample.user_only
    if (event := next((name for name in (TIME_EVENT, "cycles") if name in periods), None)) is None:
        raise PqtapError(f"perf took no sample of the {window.side}. Make the run longer.")
    totals = {name: stacks.total() for name, stacks in periods.items()}

    def table(describe: Callable[[Stack], dict[str, str]]) -> list[ProfileRow]:
        weights: Counter[tuple[tuple[str, str], ...]] = Counter()
        taken = weights.copy()
        for stack, period in periods[event].items():
            weights[key := tuple(describe(stack).items())] += period
            taken[key] += counts[event][stack]
        return [
            {
                "side": window.side,
                **dict(key),
                "cpu_ns": weight if event == TIME_EVENT else None,
                "share": weight / totals[event],
                "samples": taken[key],
            }
            for key, weight in weights.most_common()
        ]

    summary: ProfileRow = {
        "side": window.side,
        "handshakes": window.handshakes,
        "cpu_ns": totals.get(TIME_EVENT),
        "cycles": totals.get("cycles"),
        "instructions": totals.get("instructions"),
        "scope": window.scope,
        "user_only": user_only,
    }
    return {
        "cpu_windows": [summary],
        "cpu_libraries": table(lambda stack: {"library": rules.library(stack[0])}),
        "cpu_operations": table(lambda stack: {"operation": rules.operation(stack, window.role)}),
        "cpu_symbols": table(lambda s: {"library": rules.library(s[0]), "symbol": s[0].symbol})[:TOP_SYMBOLS],
        "cpu_stacks": table(lambda stack: {"stack": ";".join(map(_label, reversed(stack)))}),
    }


def _label(frame: Frame) -> str:
    return f"[{rules.library(frame)}]" if frame.symbol == "[unknown]" else frame.symbol.replace(";", ":")
