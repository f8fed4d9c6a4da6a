"""Finds the nights on which a level changed for good. A track is one measure of one line, night by night."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqtap_model.intervals import Estimate

Array = NDArray[np.float64]

LEAST_NIGHTS = 5
"""Before a track that scatters from night to night is judged."""

_PENALTY = 10
"""A step is a candidate if it explains this many variances. The test is always stricter."""
_OF_ONE_NIGHT = 0.5
"""How much higher the bar is beside a level of one night; of two, half that. Few nights have heavy tails."""
_LEAST_DISPERSION = 0.8
"""Stray rounds move a night's error more than its median, so nights scatter less than their errors say."""
_MEDIAN_OF_SQUARES = 0.455  # of a standard normal


@dataclass(frozen=True)
class Noise:
    """What is known of some tracks' scatter, in the unit of their values."""

    least_step: float
    least_error: float
    trust: float
    """As how many nights the errors of the rounds count, in judging the scatter. Infinite if they are all."""
    most_nights: float = np.inf
    """As how many independent nights a level counts at most."""

    @property
    def is_exact(self) -> bool:
        """Whether one night tells a level."""
        return self.trust == np.inf


class Level(NamedTuple):
    """The nights between two steps."""

    nights: NDArray[np.intp]
    mean: float
    variance: float
    """Of the mean, by the errors of the rounds."""
    squares: float
    """Of the nights' distances from it, in those errors."""


class Step(NamedTuple):
    """From one level to the next."""

    before: Level
    after: Level
    size: Estimate

    @property
    def night(self) -> int:
        """The first with the new level."""
        return int(self.after.nights[0])


@dataclass(frozen=True)
class Track:
    """With the scatter that its fellows lead one to expect."""

    values: Array
    variances: Array
    noise: Noise
    dispersion: float = 1
    """By how much its fellows scatter more than their rounds' errors say, as a variance."""
    trust: float = 0

    def level(self, nights: NDArray[np.intp]) -> Level:
        """Of some nights, each weighted by its precision."""
        weights, values = 1 / self.variances[nights], self.values[nights]
        mean = float(weights @ values / weights.sum())
        variance = max(1, len(nights) / self.noise.most_nights) / weights.sum()
        return Level(nights, mean, variance, float(weights @ (values - mean) ** 2))

    def levels(self, cuts: Collection[int]) -> list[Level]:
        """Between these nights. Unless one night tells a level, a night that stands alone is an accident."""
        nights = np.flatnonzero(~np.isnan(self.values))
        found = [
            self.level(part) for part in np.split(nights, np.searchsorted(nights, sorted(cuts))) if len(part)
        ]
        return found if self.noise.is_exact else self._without_lone_nights(found)

    def _without_lone_nights(self, ahead: list[Level]) -> list[Level]:
        """One on the way from a level to the next joins the nearer of the two. The others are dropped."""
        kept: list[Level] = []
        while ahead:
            level = ahead.pop(0)
            may_be_news = not ahead and (self.trust or not kept)
            if len(level.nights) > 1 or may_be_news:
                kept.append(level)
            elif kept and ahead:
                before, after = kept[-1], ahead[0]
                to_before, to_after = abs(level.mean - before.mean), abs(level.mean - after.mean)
                if min(to_before, to_after) >= abs(after.mean - before.mean):
                    continue
                if to_before <= to_after:
                    kept[-1] = self._joined(before, level)
                else:
                    ahead[0] = self._joined(level, after)
        return kept

    def _joined(self, earlier: Level, later: Level) -> Level:
        return self.level(np.concatenate([earlier.nights, later.nights]))

    def steps(self, cuts: Collection[int], chance: float) -> list[Step]:
        """Those of the candidates that noise would bring about with less than this chance."""
        from scipy.special import stdtrit  # slow to import, and only a series needs it

        levels = self.levels(cuts)
        while len(levels) > 1:
            dispersion, freedom = self._scatter(levels)
            # A level that has a step on either side was chosen among many more.
            chances = chance, chance / len(self.values), 0.025
            first, later, width = (-float(stdtrit(freedom, each)) for each in chances)
            found, clearness = list[Step](), list[float]()
            for before, after in pairwise(levels):
                size, error = (
                    after.mean - before.mean,
                    np.sqrt(dispersion * (before.variance + after.variance)),
                )
                bar = later if found else first
                if not self.noise.is_exact:
                    bar *= 1 + _OF_ONE_NIGHT / min(len(before.nights), len(after.nights))
                found.append(Step(before, after, Estimate(size, size - width * error, size + width * error)))
                clearness.append(abs(size) / max(error * bar, self.noise.least_step))
            if clearness[weakest := int(np.argmin(clearness))] >= 1:
                return found
            levels[weakest : weakest + 2] = [self._joined(*levels[weakest : weakest + 2])]
        return []

    def _scatter(self, levels: Sequence[Level]) -> tuple[float, float]:
        """Its dispersion, and the degrees of freedom behind that."""
        if self.noise.is_exact:
            return 1, 1000
        freedom = max(1, sum(len(each.nights) - 1 for each in levels)) + self.trust
        squares = sum(each.squares for each in levels) + self.trust * self.dispersion
        return max(squares / freedom, _LEAST_DISPERSION if self.trust else 1), freedom


def tracks(values: Array, errors: Array, noise: Noise) -> list[tuple[Track, list[int]]]:
    """Each row as a track, with the nights that may begin a level. What a night lacks is NaN."""
    errors = np.where(np.isnan(values), np.nan, errors)
    typical = _medians(errors**2)
    # A night's own error rests on few rounds. The line's other nights and the night's other lines add to it.
    unrest = np.fmax(1, _medians((errors**2 / np.fmax(typical, noise.least_error**2)[:, None]).T))
    expected = typical[:, None] * (1 if noise.is_exact else unrest)
    own = np.where(np.isnan(errors), 8 * expected, errors**2)
    variances = np.nan_to_num(np.fmax(own, (own + 3 * expected) / 4)) + noise.least_error**2
    rough = np.ones(len(values)) if noise.is_exact else np.fmax(1, _rough_dispersion(values, variances))
    cuts = _partition(values, variances * rough[:, None])
    plain = [Track(*row, noise) for row in zip(values, variances, strict=True)]
    knows = ~np.isnan(typical)
    levels = [
        each for track, its, k in zip(plain, cuts, knows, strict=True) if k for each in track.levels(its)
    ]
    prior = 0 if noise.is_exact else noise.trust
    freedom = prior + sum(len(each.nights) - 1 for each in levels)
    dispersion = (prior + sum(each.squares for each in levels)) / freedom if freedom else 1
    # The less of the scatter the rounds explain, the less they say of it.
    trust = prior / max(1, dispersion)
    return [
        (Track(track.values, track.variances, noise, dispersion, trust * k), its)
        for track, its, k in zip(plain, cuts, knows, strict=True)
    ]


def _medians(rows: Array) -> Array:
    """Of each row's numbers; NaN if it has none."""
    ordered, counts = np.sort(rows, axis=1), np.count_nonzero(~np.isnan(rows), axis=1)
    middle: Array = np.take_along_axis(ordered, np.array([(counts - 1) // 2, counts // 2]).T, axis=1).mean(
        axis=1
    )
    return middle


def _rough_dispersion(values: Array, variances: Array) -> Array:
    """From one night to the next, where a few steps do not show."""
    order = np.argsort(np.isnan(values), axis=1, kind="stable")
    values, variances = (np.take_along_axis(each, order, axis=1) for each in (values, variances))
    jumps = np.diff(values, append=np.nan) ** 2 / (variances + np.roll(variances, -1, axis=1))
    return _medians(jumps) / _MEDIAN_OF_SQUARES


def _partition(values: Array, variances: Array) -> list[list[int]]:
    """The cuts of each row with the least weighted squares plus penalties (optimal partitioning)."""
    count, nights = values.shape
    weights = np.where(np.isnan(values), 0, 1 / variances)
    centred = np.nan_to_num(values - _medians(values)[:, None])
    mass, sums = (np.pad(np.cumsum(each, axis=1), ((0, 0), (1, 0))) for each in (weights, weights * centred))
    best, starts = np.zeros((count, nights + 1)), np.zeros((count, nights + 1), np.intp)
    for end in range(1, nights + 1):
        explained = (sums[:, end, None] - sums[:, :end]) ** 2 / np.fmax(
            mass[:, end, None] - mass[:, :end], 1e-9
        )
        costs = best[:, :end] - explained + _PENALTY
        starts[:, end], best[:, end] = costs.argmin(axis=1), costs.min(axis=1)
    found: list[list[int]] = [[] for _ in range(count)]
    for cuts, its in zip(found, starts, strict=True):
        end = nights
        while end := int(its[end]):
            cuts.append(end)
    return found
