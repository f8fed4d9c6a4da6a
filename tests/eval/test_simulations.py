"""Intervals hold the truth, and few findings are chance. `pytest -s` prints docs/method.md's figures."""

import numpy as np
import pytest

from pqtap_eval.statistics.significance import is_clear
from pqtap_model.contrast import Outcomes, contrast
from pqtap_model.intervals import Estimate, total
from pqtap_testbed.planning.request import make_plan
from pqtap_testbed.planning.stopping import RunResult, targets
from tests.support.marks import sampled
from tests.support.simulation import CASES, coverage, handshakes, medians, sample

COST = 1.2


@pytest.fixture
def dice():
    return np.random.default_rng(28)


def assert_covers(what, estimates, truth, widest):
    covered, width = coverage(estimates, truth)
    print(f"\n{what}: {covered:.1%} of {len(estimates)} cover, {width:.1%} wide")
    assert covered >= 0.93
    assert width <= widest


@pytest.mark.parametrize(
    ("rounds", "paired", "widest"),
    [(6, True, 0.12), (12, True, 0.08), (24, True, 0.06), (6, False, 0.13), (12, False, 0.08)],
)
def test_the_interval_of_a_cost_covers_it(dice, rounds, paired, widest):
    drift = dice.lognormal(0, 0.2 * paired, (CASES, 1, rounds))
    costs = [
        contrast(sample(a, paired=paired), sample(COST * b, paired=paired)).ratio
        for a, b in drift * medians(dice, (CASES, 2, rounds))
    ]
    assert_covers(f"cost, {rounds} rounds, {paired=}", costs, COST, widest)


@pytest.mark.parametrize(
    ("percent", "runs", "each", "widest"),
    [
        (95, 6, 10, np.inf),
        (95, 6, 100, 1.5),
        sampled(95, 24, 100, 0.3),
        (99, 6, 50, np.inf),
        sampled(99, 6, 1000, 1),
    ],
)
def test_the_interval_of_a_percentile_covers_it(scratch, dice, percent, runs, each, widest):
    truth = np.quantile(handshakes(dice, (200_000, 20)), percent / 100, method="inverted_cdf")
    sql, estimates = "select store.percentile(%s, %s, %s)", []
    for _ in range(CASES):
        times = handshakes(dice, (runs, each)).ravel()
        order = times.argsort()
        arrays = (
            str(x.tolist()).translate({91: "{", 93: "}"}) for x in (times[order].round(4), order // each)
        )
        estimates += scratch.column(sql, [*arrays, percent])
    assert_covers(f"{percent}th percentile, {runs} runs of {each}", estimates, truth, widest)


@pytest.mark.parametrize("setting", ["precision", "cost_precision"])
@pytest.mark.parametrize("scatter", [0.01, *map(sampled, (0.005, 0.02, 0.03))])
def test_a_campaign_that_stops_once_it_is_precise_covers_the_truth(dice, setting, scatter):
    plan = make_plan([], {"kem": ["X25519", "MLKEM768"], setting: "1%"})
    truth = COST * (np.median(medians(dice, (100_000,), scatter)) if setting == "precision" else 1)
    stopped = {}
    for sides in medians(dice, (CASES, 2, plan.entries[0].settings.max_rounds), scatter) * [[1], [COST]]:
        runs = [{}, {}]
        *_, target = targets(plan, runs)
        while (wanted := target.rounds_wanted()) > len(runs[0]):
            for own, values in zip(runs, sides.tolist(), strict=True):
                own |= {n + 1: RunResult({"total": values[n]}, Outcomes(1)) for n in range(len(own), wanted)}
        stopped.setdefault(wanted, []).append(target.estimate())
    assert_covers(f"{setting}, {scatter:.1%}", [x for each in stopped.values() for x in each], truth, 0.035)
    for rounds, estimates in stopped.items():
        if len(estimates) >= CASES / 10:
            assert_covers(f"  of those that stop at {rounds}", estimates, truth, 0.035)


def clear(dice, comparisons, effect):
    """For each campaign, which configurations differ clearly from the first. The second has the effect."""
    runs = medians(dice, (CASES, comparisons + 1, 6)) * dice.lognormal(0, 0.2, (CASES, 1, 6))
    runs[:, 1] *= effect
    for base, *others in (map(sample, campaign) for campaign in runs):
        yield [is_clear(contrast(base, other), comparisons) for other in others]


@pytest.mark.parametrize("comparisons", [1, 5, 23])
def test_a_campaign_without_effects_seldom_gets_a_finding(dice, comparisons):
    share = np.mean([any(found) for found in clear(dice, comparisons, 1)])
    print(f"\nfindings by chance among {comparisons}: {share:.1%}")
    assert share <= 0.05


def test_one_effect_of_a_fifth_among_23_comparisons_is_found(dice):
    share = np.mean([found[0] for found in clear(dice, 23, COST)])
    print(f"\nfound: {share:.1%}")
    assert share >= 0.9


def test_the_interval_of_a_sum_covers_it(dice):
    sums = [
        total(
            [sample(runs).estimate.times(weight) for runs, weight in zip(four, (3, 5, -2, -5), strict=True)]
        )
        for four in dice.lognormal(0, 0.05, (CASES, 4, 6))
    ]
    assert_covers("sum", sums, 1, 1.1)


def test_a_timeout_at_one_limit_leaves_that_side_of_a_difference_open():
    assert total([Estimate(5, 1, 6), Estimate(2, 2, np.inf).times(-1)]) == Estimate(3, -np.inf, 4)
