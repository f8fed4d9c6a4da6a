"""Numbers as people read them. CSV keeps the full values."""

import math
from collections.abc import Callable, Iterable, Sequence

from pqtap_eval.results.measures import CAPACITY, Measure
from pqtap_eval.results.result import Result
from pqtap_eval.statistics.noise import NoiseFloor
from pqtap_model.intervals import Estimate, handshakes_needed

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


def numbers(estimate: Estimate) -> list[str]:
    """A value and its limits."""
    return [number(each) for each in estimate]


def interval(estimate: Estimate, shown: Callable[[Estimate], list[str]] = numbers) -> str:
    """The limits of an estimate."""
    return MISSING if estimate.low is None else f"[{', '.join(shown(estimate)[1:])}]"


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


def bracketed(estimate: Estimate, unit: str = "", *, signed: bool = False) -> str:
    """The same in running text, such as `3.1 % (2.7 to 3.5)`, or with its signs `+3.1 % (+2.7 to +3.5)`."""
    value, low, high = (
        "+" * (signed and (x or 0) > 0) + text for x, text in zip(estimate, rounded(estimate), strict=True)
    )
    return f"{value}{unit and ' '}{unit}" + (f" ({low} to {high})" if estimate.limits else "")


def cost(percent: Estimate) -> str:
    """With its sign, in a terminal."""
    return bracketed(percent, "%", signed=True).replace(MINUS, "-")


def more_or_less(percent: Estimate) -> str:
    """For a sentence, such as `3.1 % (2.7 to 3.5) more`. It says `less` only if the whole interval does."""
    if percent.value is None:
        return MISSING
    is_less = max(x for x in percent if x is not None) < 0
    text = bracketed(percent.times(-1) if is_less else percent, "%") + " (no interval)" * (not percent.limits)
    return f"{text} {'less' if is_less else 'more'}"


def lacking(rows: Sequence[Result], measure: Measure) -> str:
    """A sentence on the rows that have too little for a measure, if there are any."""
    short = [row for row in rows if measure.basis and row.has(measure.basis) and not row.has(measure)]
    has = f"{counted(len(short), 'configuration')} {'has' if len(short) == 1 else 'have'}"
    if short and measure.percentile:
        return f"{needs(measure.percentile)}; {has} fewer."
    if short and measure is CAPACITY:
        return f"{has} no capacity, since the server was not the limit; the measure `estimated` has one."
    return ""


def noise_floor(found: NoiseFloor) -> str:
    """What a control shows."""
    floor, ms = "unknown below six rounds", found.floor_ms
    if ms is not None:
        floor = f"{number(ms)} ms, {number(100 * ms / found.total_ms)} % of the median"
    drift = "" if found.drift.value is None else f" It drifts by {bracketed(found.drift, '%')}."
    place = " with ".join(filter(None, map(found.rows[0].text, ("testbed", "variant"))))
    return (
        f"The noise floor on {place} is {floor}: over {counted(found.rounds, 'round')}, "
        f"the control differs from itself by {bracketed(found.difference.times(1000), 'µs')}.{drift}"
    )


def needs(percentile: int) -> str:
    """What it takes to have one."""
    return f"A {percentile}th percentile needs {handshakes_needed(percentile)} handshakes"


def counted(count: int, noun: str) -> str:
    """Such as `1 run` and `1,200 runs`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def some(texts: Sequence[str], most: int = 5) -> str:
    """The first of them, and how many more there are."""
    return "; ".join([*texts[:most], *[f"and {len(texts) - most} more"] * (len(texts) > most)])


def unsupported(reasons: Iterable[str]) -> str:
    """A caption's sentence on what a plan left out, without the advice to its author."""
    causes = dict.fromkeys(reason.partition(";")[0] for reason in reasons)
    return f"Unsupported: {'; '.join(causes)}." if causes else ""
