"""Axes of numbers: what they span, and where their ticks lie."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from itertools import pairwise

from pqtap_eval.drawing import font
from pqtap_eval.drawing.wording import MINUS
from pqtap_model.errors import UsageError

_WIDE = 8
"""The range from which a logarithmic axis is worth it. On a narrower one, it would blow up noise."""


@dataclass(frozen=True)
class Axis:
    """What is asked of one."""

    title: str = ""
    log: bool | None = False
    """None: if its values range widely."""
    limits: tuple[float, float] | None = None
    includes: tuple[float, ...] = (0,)
    """A linear one spans these too, so that noise looks as small as it is."""
    origin: float | None = None
    """The baseline's value, which gets a line."""
    whole: bool = False
    """Its ticks are whole numbers."""
    key: str = ""
    """`x` or `y`, as a report file calls it."""

    def spanning(self, given: Collection[float | None]) -> "Span":
        """For these values. An infinite one gets room above all others."""
        above = 4 if math.inf in given else 1
        values = [each for each in given if each is not None and math.isfinite(each)]
        low, high = min(values, default=1), max(values, default=1)
        if self.log and low <= 0:
            raise UsageError(
                "A logarithmic axis cannot show its values of zero or less.", f"Remove {self.key}log."
            )
        is_log = 0 < _WIDE * low <= high if self.log is None else self.log
        if self.limits:
            if self.log and self.limits[0] <= 0:
                raise UsageError(
                    "A logarithmic axis cannot reach zero.",
                    f"Raise {self.key}lim, or set {self.key}log = false.",
                )
            cuts = bool(values) and (low < self.limits[0] or high > self.limits[1])
            return Span(*self.limits, is_log and self.limits[0] > 0, self.whole, cuts)
        if is_log:
            low, high = (min(low, self.origin), max(high, self.origin)) if self.origin else (low, high)
            margin = max((high / low) ** 0.05, math.sqrt(3 * low / high))
            return Span(low / margin, high * margin**above, True)
        ends = [*values, *self.includes] or [0]
        margin = 0.05 * (max(ends) - min(ends)) or 0.5
        return Span(min(ends) and min(ends) - margin, max(ends) + margin * above, False, self.whole)


@dataclass(frozen=True)
class Span:
    """What an axis shows."""

    low: float
    high: float
    is_log: bool = False
    whole: bool = False
    cuts: bool = False
    """Some values lie outside it."""

    def share(self, value: float) -> float:
        """How far along it a value lies. A timeout lies at its end."""
        if math.isinf(value) or (self.is_log and value <= 0):
            return float(value > 0)
        if self.is_log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)

    def ticks(self, length: float, *, across: bool) -> dict[float, str]:
        """As many round numbers as have room along so many points."""
        for most in range(min(8, max(2, int(length / 19))), 0, -1):
            labels = {tick: _label(tick) for tick in self._round_numbers(most)}
            places = sorted(length * self.share(tick) for tick in labels)
            needed = font.widest(labels.values()) + 6 if across else font.LINE
            if all(right - left >= needed for left, right in pairwise(places)):
                break
        return labels

    def _round_numbers(self, most: int) -> list[float]:
        from matplotlib.ticker import MaxNLocator  # slow to import, and most commands draw nothing

        if self.is_log and self.high >= 2.9 * self.low:
            powers = range(math.floor(math.log10(self.low)), math.ceil(math.log10(self.high)) + 1)
            for steps, stride in (((1, 2, 5), 1), ((1, 3), 1), ((1,), 1), ((1,), 2), ((1,), 3)):
                ticks = [step * 10.0**power for power in powers[::stride] for step in steps]
                if 2 <= len(ticks := [tick for tick in ticks if self.low <= tick <= self.high]) <= most + 1:
                    return ticks
        multiples = [1, 2, 5, 10] if most > 2 else [1, 2, 4, 5, 10]
        locator = MaxNLocator(most, steps=multiples, integer=self.whole, min_n_ticks=2 if most > 1 else 1)
        found = map(float, locator.tick_values(self.low, self.high))
        return [tick for tick in found if self.low - 1e-9 <= tick <= self.high + 1e-9]


def _label(tick: float) -> str:
    return f"{round(tick, 12) or 0:,.10g}".replace("-", MINUS)
