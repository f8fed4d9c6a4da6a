"""A mix's intervals hold the truth. `pytest -s` prints docs/method.md's figures."""

import numpy as np
import pytest

from tests.support.marks import sampled
from tests.support.mixes import Users, percentiles, stalls, visits

CASES = 400
SHAPES = {
    "steady links": [Users(0.3, 90), Users(0.45, 230), Users(0.25, 1300)],
    "drifting runs": [Users(share, ms, drift=0.01) for share, ms in ((0.3, 90), (0.45, 230), (0.25, 1300))],
    "lossy links": [
        Users(0.4, 90, scatter=0.05, loss=0.02, drift=0.01),
        Users(0.4, 230, scatter=0.1, loss=0.1, drift=0.01, timeouts=0.002),
        Users(0.2, 600, scatter=0.1, loss=0.2, drift=0.01, timeouts=0.005),
    ],
    "a rare slow part": [
        Users(0.9, 90, loss=0.01, drift=0.002),
        Users(0.085, 230, loss=0.1),
        Users(0.015, 3000, visits=5, scatter=0.2),
    ],
    "percentiles at gaps": [Users(0.51, 90, loss=0.02), Users(0.45, 230, loss=0.02), Users(0.04, 1300)],
    "gaps that loss fills": [Users(0.55, 90, loss=0.1, scatter=0.1), Users(0.45, 900, loss=0.07)],
    "one wide part that drifts": [Users(1, 2, visits=200, scatter=0.2, drift=0.1)],
}
NAMES = ("p50", "p95", "p99", "stall")
COLUMNS = (f"b.{n}[:3] as {n}, store.mix_cost(a.{n}, b.{n}, {n != 'stall'}) as {n}_cost" for n in NAMES)
SQL = f"""
    with a as (select *, store.mix_percent(%(a)s, 1000, true) as stall from store.mix_times(%(a)s)),
        b as (select *, store.mix_percent(%(b)s, 1000, true) as stall from store.mix_times(%(b)s))
    select {", ".join(COLUMNS)}
    from a, b"""


def literal(parts, shares):
    """As an array of store.mix_run."""
    runs = (
        f'"({part},{number},{share},,\\"{{{str(sorted(times))[1:-1]}}}\\")"'
        for part, (own, share) in enumerate(zip(parts, shares, strict=True))
        for number, times in enumerate(own.tolist(), 1)
    )
    return f"{{{','.join(runs)}}}"


def truths(dice, shape):
    shares = [users.share for users in shape]
    sides = zip(*(visits(dice, users, 1_000_000, size=1) for users in shape), strict=True)
    # The fastest of a campaign's visits, and not of a million, is what a stall is counted from.
    a, b = (np.append(percentiles(parts, shares), np.nan) for parts in sides)
    campaigns = [zip(*(visits(dice, users, 6) for users in shape), strict=True) for _ in range(2000)]
    a[3], b[3] = np.mean([[stalls(parts, shares) for parts in sides] for sides in campaigns], axis=0)
    costs = [*100 * (b[:3] / a[:3] - 1), b[3] - a[3]]
    return dict(zip(NAMES, b, strict=True)) | {f"{n}_cost": x for n, x in zip(NAMES, costs, strict=True)}


def simulate(db, dice, shape, rounds, cases, *, paired=True):
    """By statistic, each case's value and limits."""
    shares, found = [users.share for users in shape], []
    for _ in range(cases):
        a, b = zip(*(visits(dice, users, rounds, paired=paired) for users in shape), strict=True)
        found += db.query(SQL, {"a": literal(a, shares), "b": literal(b, shares)})
    return {name: np.array([row[name] or [np.nan] * 3 for row in found], dtype=float) for name in found[0]}


@pytest.mark.parametrize(
    ("name", "rounds", "paired"),
    [
        ("lossy links", 6, True),
        sampled("lossy links", 6, False),
        sampled("drifting runs", 14, True),
        *(sampled(name, 6, True) for name in SHAPES if name != "lossy links"),
    ],
)
def test_the_intervals_of_a_mix_and_of_its_costs_cover_the_truth(scratch, name, rounds, paired):
    dice = np.random.default_rng(32)
    truth, covered = truths(dice, SHAPES[name]), {}
    print(f"\n{name}, {rounds} rounds, {paired=}")
    for what, found in simulate(scratch, dice, SHAPES[name], rounds, CASES, paired=paired).items():
        _, low, high = found.T
        covered[what] = np.mean((low <= truth[what]) & (truth[what] <= high))
        print(f"  {what}: {covered[what]:.1%} cover {truth[what]:.4g}, {np.median(high - low):.3g} wide")
    assert min(covered.values()) >= 0.93


def width(found):
    return np.median(found[:, 2] - found[:, 1])


def test_runs_that_drift_do_not_stretch_an_interval_to_the_next_link(scratch):
    found = simulate(scratch, np.random.default_rng(32), SHAPES["drifting runs"], 6, 30)
    assert width(found["p50"]) < 0.1 * 253
    assert width(found["p95"]) < 0.1 * 1430


def test_what_a_rounds_runs_share_narrows_a_cost(scratch):
    dice, shape = np.random.default_rng(32), SHAPES["lossy links"]
    paired, apart = (simulate(scratch, dice, shape, 6, 60, paired=each) for each in (True, False))
    assert width(paired["stall_cost"]) < 0.8 * width(apart["stall_cost"])
    assert width(paired["p95_cost"]) < 0.9 * width(apart["p95_cost"])
