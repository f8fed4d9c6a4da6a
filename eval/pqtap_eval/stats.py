"""Estimates with 95 % intervals, from medians of runs."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from pqtap_eval.data import Row
from pqtap_model.intervals import median_interval

LEAST_RUNS = 6
"""The fewest values whose median has a 95 % interval."""
RATE = ("handshakes_in_10_s", "handshakes_in_10_s_ci_low", "handshakes_in_10_s_ci_high")
AS_S_TIME = (
    "A rate counts the client's time from connect to done, as s_time does; in a run with a failure, "
    "or without the client's times, it counts the close too."
)


@dataclass(frozen=True)
class Estimate:
    """A value and its interval. A timeout is infinite; what cannot be known is None."""

    value: float | None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, row: Row, measure: str) -> "Estimate":
        """A row's columns `<measure>_ms`, `<measure>_ci_low_ms` and `<measure>_ci_high_ms`."""
        return cls(*(row.get(column) for column in interval_columns(measure)))

    def columns(self, measure: str) -> Row:
        """The reverse of `of`."""
        return self.under(interval_columns(measure))

    def under(self, columns: Sequence[str]) -> Row:
        """Its value and its limits under these three names."""
        return dict(zip(columns, (self.value, self.low, self.high), strict=True))

    def negated(self) -> "Estimate":
        """With the other sign."""
        return Estimate(*(None if x is None else -x for x in (self.value, self.high, self.low)))

    def as_percent(self) -> "Estimate":
        """A ratio as the percentage by which it exceeds 1."""
        return Estimate(*(None if x is None else 100 * (x - 1) for x in (self.value, self.low, self.high)))


def interval_columns(measure: str) -> tuple[str, str, str]:
    """How the views name a time and its interval."""
    return f"{measure}_ms", f"{measure}_ci_low_ms", f"{measure}_ci_high_ms"


def with_rate(row: Row, runs: Sequence[Row]) -> Row:
    """A row with the columns RATE: the median of its runs' handshakes in 10 s."""
    return row | median([10 * rate for rate in connection_rates(runs)]).under(RATE)


def connection_rates(runs: Sequence[Row]) -> list[float]:
    """Each run's handshakes a second, as AS_S_TIME says."""
    return [run["connection_rate"] for run in runs if run["connection_rate"] is not None]


def median(values: Sequence[float]) -> Estimate:
    """The median with its interval by order statistics, as in the views."""
    if not values or any(map(math.isnan, values)):  # as from one timeout minus another
        return Estimate(None)
    return Estimate(_known(statistics.median(values)), *(median_interval(values) or ()))


def combine(plus: Sequence[Estimate], minus: Sequence[Estimate]) -> Estimate:
    """A sum of independent estimates, less others.

    The distances to the terms' own limits add in squares (Zou and Donner's method of variance estimates
    recovery), which keeps a skewed interval skewed.
    """
    terms = [*plus, *(term.negated() for term in minus)]
    values = [term.value for term in terms if term.value is not None]
    if len(values) < len(terms):
        return Estimate(None)
    value = sum(values)
    below = [own - term.low for own, term in zip(values, terms, strict=True) if term.low is not None]
    above = [term.high - own for own, term in zip(values, terms, strict=True) if term.high is not None]
    if len(below + above) < 2 * len(terms) or not math.isfinite(value):
        return Estimate(_known(value))
    return Estimate(value, value - math.hypot(*below), value + math.hypot(*above))


def ratio(top: Estimate, bottom: Estimate) -> Estimate:
    """One positive estimate over another, independent one."""

    def logarithm(estimate: Estimate) -> Estimate:
        return Estimate(*(math.log(x) if x else None for x in (estimate.value, estimate.low, estimate.high)))

    result = combine([logarithm(top)], [logarithm(bottom)])
    return Estimate(*(None if x is None else math.exp(x) for x in (result.value, result.low, result.high)))


def _known(value: float) -> float | None:
    return None if math.isnan(value) else value
