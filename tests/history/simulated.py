"""Series made of numbers, with the noise of real nights."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np

from pqtap_db.nights import Night
from pqtap_eval.results.history import Entry, Line, Series, Values

TIMES = ("total", "ch_to_sh", "sh_to_fin", "client_cpu", "server_cpu", "total_p95", "total_p99")
BEGAN = datetime(2030, 1, 1, 22, tzinfo=UTC)
ROUNDS = 6


def entry(line, reference="pinned", facts=None, **factors):
    return Entry("bench", str(line), json.dumps(factors), json.dumps(facts or {}), reference, None)


def series(values, entries=None, acceptances=()):
    """`values` has each measure's `Values`, or a matrix that is exact."""
    values = {name: each if isinstance(each, Values) else exact(each) for name, each in values.items()}
    count, nights = next(iter(values.values())).value.shape
    entries = entries or [{n: entry(line) for n in range(nights)} for line in range(count)]
    dates = [Night(f"night-{n + 1}", BEGAN + timedelta(days=n), "simulated", True) for n in range(nights)]
    return Series("simulated", dates, [*map(Line, entries)], values, acceptances)


def exact(rows):
    value = np.array(rows, float)
    return Values(value, np.full_like(value, np.nan), np.zeros_like(value), np.full_like(value, np.nan))


def noisy(random, lines, nights, scatter=0.012, wandering=0.2):
    """One time. Rounds have heavy tails, every fifth night is busy, and the machine's speed wanders.

    Lines differ in their scatter, and the share `wandering` of them also moves from night to night.
    """
    own = scatter * np.exp(random.normal(0, 0.4, (lines, 1, 1)))
    busy = np.where(random.random((1, nights, 1)) < 0.2, 3, 1) * np.exp(
        random.normal(0, 0.2, (lines, nights, 1))
    )
    moves = (random.random((lines, 1, 1)) < wandering) * random.normal(0, 0.5, (lines, nights, 1))
    rounds = np.sort(
        own * (moves + busy * random.standard_t(4, (lines, nights, ROUNDS)) / np.sqrt(2)), axis=2
    )
    distance = rounds @ (2 * np.arange(ROUNDS) - ROUNDS + 1) / (ROUNDS * (ROUNDS - 1))
    speed = np.zeros(nights)
    for night in range(1, nights):
        speed[night] = 0.7 * speed[night - 1] + random.normal(0, 0.1)
    relative, machine = np.exp(np.median(rounds, axis=2)), np.exp(speed) * np.ones((lines, 1))
    return Values(relative * machine, relative, np.pi * distance / np.sqrt(2 * ROUNDS), machine)


def slowed(values, line, since, by, until=None):
    for matrix in values[:2]:
        matrix[line, since:until] *= 1 + by
    return values


def first(values, nights):
    return {name: Values(*(matrix[:, :nights] for matrix in each)) for name, each in values.items()}
