"""Numbers as people read them. CSV keeps the full values."""

import math
from collections.abc import Iterable

from pqtap_eval.stats import Estimate

MISSING = "\N{EN DASH}"
MINUS = "\N{MINUS SIGN}"
TIMES = "\N{MULTIPLICATION SIGN}"


def number(value: float | None) -> str:
    """At least three significant digits, and every digit of a whole number."""
    if value is None:
        return MISSING
    if math.isinf(value):
        return "∞" if value > 0 else f"{MINUS}∞"
    size = abs(float(f"{value:.3g}"))
    decimals = 0 if isinstance(value, int) or not size else min(max(2 - math.floor(math.log10(size)), 0), 4)
    return f"{round(value, decimals) or 0:,.{decimals}f}".replace("-", MINUS)


def interval(estimate: Estimate) -> str:
    """The limits of an estimate."""
    return MISSING if estimate.low is None else f"[{number(estimate.low)}, {number(estimate.high)}]"


def with_interval(estimate: Estimate, unit: str) -> str:
    """An estimate in a sentence."""
    limits = f"95 % interval {number(estimate.low)} to {number(estimate.high)}"
    return f"{number(estimate.value)} {unit} ({'no interval' if estimate.low is None else limits})"


def rounded(estimate: Estimate) -> list[str]:
    """A percentage or a ratio and its limits, with as many decimals as the interval's width calls for."""
    width = (estimate.high or 0) - (estimate.low or 0)
    decimals = min(max(-math.floor(math.log10(width)), 1), 3) if 1e-9 < width < math.inf else 1
    return [
        number(x)
        if x is None or math.isinf(x)
        else f"{round(x, decimals) or 0:,.{decimals}f}".replace("-", MINUS)
        for x in (estimate.value, estimate.low, estimate.high)
    ]


def bracketed(estimate: Estimate, unit: str = "") -> str:
    """The same in running text, such as `3.1 % (2.7 to 3.5)`."""
    value, low, high = rounded(estimate)
    return f"{value}{unit and ' '}{unit} ({'no interval' if estimate.low is None else f'{low} to {high}'})"


def more_or_less(percent: Estimate) -> str:
    """Such as `3.1 % (2.7 to 3.5) less`."""
    if percent.value is None:
        return MISSING
    if percent.value < 0:
        return f"{bracketed(percent.negated(), '%')} less"
    return f"{bracketed(percent, '%')} more"


def counted(count: int, noun: str) -> str:
    """Such as `1 run` and `1,200 runs`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def unsupported(reasons: Iterable[str]) -> str:
    """A caption's sentence on what a plan left out, without the advice to its author."""
    causes = dict.fromkeys(reason.partition(";")[0] for reason in reasons)
    return f"Unsupported: {'; '.join(causes)}." if causes else ""
