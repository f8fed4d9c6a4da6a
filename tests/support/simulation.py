"""Handshakes whose truth is known: runs that scatter, a heavy tail of lost packets, and timeouts."""

import numpy as np

from pqtap_model.contrast import Outcomes, Sample
from pqtap_model.intervals import median

CASES = 2000


def handshakes(dice, shape, scatter=0.03):
    """Times around 1. The last axis is a run's handshakes, and each run has its own chance of a loss."""
    of_runs = (*shape[:-1], 1)
    times = dice.lognormal(0, scatter, of_runs) * dice.lognormal(0, 0.02, shape)
    lost = dice.random(shape) < dice.uniform(0.04, 0.12, of_runs)
    times += lost * 3 * (1 + dice.pareto(1.5, shape))
    return np.where(dice.random(shape) < 0.003, np.inf, times)


def medians(dice, shape, scatter=0.03):
    """Those of runs of 25 handshakes."""
    return np.median(handshakes(dice, (*shape, 25), scatter), axis=-1)


def sample(values, *, paired=True):
    runs = [(number if paired else None, float(value)) for number, value in enumerate(values)]
    return Sample(median([value for _, value in runs]), runs, Outcomes(1))


def coverage(estimates, truth):
    """The share of intervals that hold the truth, and their median width over it."""
    _, low, high = np.array(estimates, dtype=float).T
    assert len(low) >= CASES / 10
    return np.mean((low <= truth) & (truth <= high)), np.median(high - low) / truth
