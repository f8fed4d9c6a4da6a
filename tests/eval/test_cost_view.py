"""The view `cost`, Python's contrast and the stopping rule agree on seeded campaigns."""

import itertools
import random
from datetime import UTC, datetime
from uuid import UUID

import pytest

from pqtap_eval.compare import compare
from pqtap_eval.results.measures import MEASURES
from pqtap_eval.statistics import contrasts
from pqtap_eval.statistics.contrasts import costs
from pqtap_eval.statistics.matching import with_baselines
from pqtap_model import runfolder
from pqtap_model.errors import UsageError
from pqtap_model.manifest import Check, Turns
from pqtap_testbed.planning.request import make_plan
from pqtap_testbed.planning.stopping import result_of, targets
from tests.db.folders import MS, complete, failed, hosts, write_run, write_search
from tests.eval.reading import source

VALUES = {
    "kem": ["X25519", "P-256", "MLKEM768", "X25519MLKEM768"],
    "sig": ["rsa:2048", "ecdsa_p256", "mldsa44"],
    "link": ["none", "delay 10ms", "loss 1%"],
    "page_bytes": [0, 1000, 30_000],
    "transport": ["tcp", "quic"],
    "server_peer": ["stack", "nginx", "caddy"],
    "mtu": [1280, 1500, 9000],
}
BROKEN = {"invalid_reason": "handshakes failed", "checks": {"outcome": Check(result="fail")}}


def write_rounds(dice, results, page, **manifest):
    """A configuration with some of all that can happen to one."""
    level, scatter = dice.choice([1, 1.01, 1.5]), dice.choice([0.002, 0.3])
    timeouts, errors, broken = (
        dice.choice([0] * 6 + some) for some in ([0.1, 0.5, 1], [0.02, 0.3], [0.2, 1])
    )
    has_client = dice.random() < 0.8

    def handshake(ms):
        if dice.random() < timeouts or dice.random() < errors:
            return failed("timeout" if timeouts else "alert")
        ns = round(ms * MS * dice.lognormvariate(0, scatter))
        times = {"client_ns": 2 * ns + dice.randrange(999), "ttlb_ns": page and 5 * ns + dice.randrange(999)}
        own = {name: (has_client and value) or None for name, value in times.items()}
        return complete(ns / MS, connect_ns=ns + MS, last_byte_ns=3 * ns if page else None, **own)

    for number in range(1, 1 + dice.choice([1, 5, 6, 6, 7, 12])):
        turns = Turns(group=UUID(int=dice.randrange(2)), runs=2, turn_ns=1, taken=1, longest_ns=1)
        others = {"replaces": "x", "turns": turns} if dice.random() < 0.05 else {}
        rows = [handshake(level * (1 + number / 10)) for _ in range(dice.choice([3, 4]))]
        if dice.random() < broken:
            rows, others = [failed("alert")] * 2, others | BROKEN
        yield number, write_run(results, rows, round=number, **others, **manifest)


@pytest.mark.parametrize("seed", range(12))
def test_the_view_has_pythons_baselines_and_costs(scratch, seed):
    dice, campaign = random.Random(seed), f"seeded {seed}"
    varied = {name: dice.sample(VALUES[name], 2) for name in dice.sample(sorted(VALUES), 3)}
    for position, values in enumerate(itertools.product(*varied.values())):
        factors = dict(zip(varied, values, strict=True))
        stated = {"position": position if seed % 3 else None, "hosts": hosts(dice.choice("1111111112"))}
        page = factors.get("page_bytes")
        list(write_rounds(dice, scratch.results, page, campaign=campaign, factors=factors, **stated))
    assert_equal_costs(scratch, campaign)


@pytest.mark.parametrize("seed", range(8))
def test_the_view_has_pythons_baselines_among_scenarios(scratch, seed):
    dice, campaign, positions = random.Random(seed), f"scenarios {seed}", itertools.count()
    shared = dice.choice(["link", "page_bytes", "mtu"])
    for label in ("today", "soon", "later"):
        varied = {name: dice.sample(VALUES[name], dice.choice([1, 1, 2])) for name in ("kem", "sig", "mtu")}
        varied[shared] = VALUES[shared][:2]
        for values in itertools.product(*varied.values()):
            factors = dict(zip(varied, values, strict=True))
            stated = {"label": label, "position": next(positions), "hosts": hosts(dice.choice("1111111112"))}
            page = factors.get("page_bytes")
            list(write_rounds(dice, scratch.results, page, campaign=campaign, factors=factors, **stated))
    assert_equal_costs(scratch, campaign)


def assert_equal_costs(scratch, campaign):
    data = source(scratch, campaign)
    ours = {
        row.pool: (
            *(found.a.pool, found.measure.name, found.verdict(), found.contrast.method),
            *(len(found.contrast.pairs), *found.contrast.percent, *found.contrast.difference),
        )
        for row, found in costs(data, data.sequential()).items()
    }
    sql = """
        select pool, baseline_pool, measure, verdict, interval, paired_rounds, percent, percent_ci_low,
            percent_ci_high, difference_ms, difference_ci_low_ms, difference_ci_high_ms
        from cost where campaign = %s"""
    stored = {row["pool"]: tuple(row.values())[1:] for row in scratch.query(sql, [campaign])}
    assert len(ours) >= 4
    assert stored == {pool: pytest.approx(values) for pool, values in ours.items()}


@pytest.mark.parametrize("seed", range(6))
def test_the_stopping_rule_goes_by_the_views_interval(scratch, seed):
    dice, campaign = random.Random(seed), f"aimed {seed}"
    keys = {"kem": VALUES["kem"], "link": ["none", "loss 1%"], "page_bytes": 1000 * (seed % 2)}
    plan = make_plan([], keys | {"cost_precision": "1%"})
    runs = [
        {
            number: result_of(runfolder.read_manifest(folder), folder)
            for number, folder in write_rounds(
                dice,
                scratch.results,
                keys["page_bytes"],
                campaign=campaign,
                factors=entry.factors,
                position=at,
            )
        }
        for at, entry in enumerate(plan.entries)
    ]
    ours = {
        (target.entry.configuration.kem, target.entry.configuration.link): target.estimate().as_percent()
        for target in targets(plan, runs)
    }
    sql = "select kem, link, percent, percent_ci_low, percent_ci_high from cost where campaign = %s"
    stored = [tuple(row.values()) for row in source(scratch, campaign).db.query(sql, [campaign])]
    assert len(ours) == 7
    assert {row[:2]: row[2:] for row in stored} == {key: pytest.approx(tuple(x)) for key, x in ours.items()}


@pytest.mark.parametrize(("percentile", "handshakes"), [(95, 200), (95, 50), (99, 400)])
def test_the_stopping_rule_for_a_percentile_goes_by_the_intervals_that_are_shown(
    scratch, percentile, handshakes
):
    dice, campaign = random.Random(5), f"tail {percentile} {handshakes}"
    keys = {"precision": "5%", "cost_precision": "5%", "percentile": f"p{percentile}"}
    plan, runs = make_plan([], {"kem": ["X25519", "MLKEM768"], **keys}), [{}, {}]
    for number, (at, entry) in itertools.product(range(1, 8), enumerate(plan.entries)):
        times = [(2 + at) * dice.lognormvariate(0, 0.5) for _ in range(handshakes)]
        stated = {"campaign": campaign, "factors": {"kem": entry.configuration.kem}, "round": number}
        folder = write_run(scratch.results, [*times, failed("timeout")], **stated)
        runs[at][number] = result_of(runfolder.read_manifest(folder), folder, keeps_times=True)
    data, measure = source(scratch, campaign), MEASURES[f"total_p{percentile}"]
    a, b = sorted(data.measured(), key=lambda row: row.kem != "X25519")
    first, second, cost = (target.estimate() for target in targets(plan, runs))
    assert first.times(1e-6) == pytest.approx(a[measure])
    assert second.times(1e-6) == pytest.approx(b[measure])
    assert cost == pytest.approx(contrasts.compare(data, a, b, measure).contrast.ratio)
    assert cost.low < 1.5 < cost.high


@pytest.mark.parametrize(
    ("client_ms", "measure"),
    [([0.01] * 7, "capacity"), ([0.01] * 5 + [1.3, 9], "capacity"), ([9] * 7, "estimated")],
)
def test_the_stopping_rule_of_a_search_goes_by_the_cost_that_is_shown(scratch, client_ms, measure):
    dice, campaign = random.Random(3), f"searched {sum(client_ms)}"
    plan = make_plan([], {"kem": ["X25519", "MLKEM768"], "capacity": True, "cost_precision": "3%"})
    runs = [{}, {}]
    for (number, ms), (at, entry) in itertools.product(enumerate(client_ms, 1), enumerate(plan.entries)):
        stated = {"campaign": campaign, "factors": {"kem": entry.configuration.kem}, "round": number}
        folder = write_search(scratch.results, (1 + at) * dice.gauss(1, 0.03), ms, **stated)
        runs[at][number] = result_of(runfolder.read_manifest(folder), folder)
    data = source(scratch, campaign)
    (shown,), (target,) = costs(data, data.measured()).values(), targets(plan, runs)
    assert shown.measure.name == measure
    assert target.estimate() == pytest.approx(shown.contrast.ratio)
    assert target.estimate().value == pytest.approx(0.5, rel=0.1)


def test_failures_count_only_under_the_conditions_that_they_had(scratch):
    for number in range(1, 13):
        stated = {"campaign": "mended", "round": number, "hosts": hosts("6.8" if number <= 6 else "6.9")}
        write_run(scratch.results, [10], **stated)
        rows, verdict = ([failed("alert")], BROKEN) if number <= 6 else ([11], {})
        write_run(scratch.results, rows, factors={"kem": "MLKEM768"}, **stated, **verdict)
    sql = """
        select base.conditions ->> 'kernel' as kernel, verdict, round(percent) as percent
        from cost join latency base on base.pool = baseline_pool where cost.campaign = 'mended' order by 1"""
    stored = [tuple(row.values()) for row in source(scratch).db.query(sql)]
    assert stored == [("6.8", "failing", None), ("6.9", "slower", 10)]
    lines = compare(scratch, "kem=X25519", "kem=MLKEM768", campaigns=["mended"]).records()
    assert sorted((line["conditions_a"], line["verdict"]) for line in lines) == [
        ("kernel 6.8", "failing"),
        ("kernel 6.9", "slower"),
    ]
    with pytest.raises(UsageError, match="No valid run of kem=MLKEM768 has capacity"):
        compare(scratch, "kem=MLKEM768", "kem=X25519", campaigns=["mended"], measure="capacity")


@pytest.mark.parametrize("labels", [("", ""), ("today", "soon")])
@pytest.mark.parametrize("failing", ["X25519", "MLKEM768"])
def test_failures_meet_the_pool_of_their_conditions_though_another_began_nearer(scratch, labels, failing):
    campaign = f"{failing} fails {labels[1]}".strip()
    for position, (kem, label) in enumerate(zip(["X25519", "MLKEM768"], labels, strict=True)):
        stated = {"campaign": campaign, "factors": {"kem": kem}, "label": label, "position": position}
        minutes = {"6.8": 20, "6.9": 50} if kem == failing else {"6.8": 0, "6.9": 21}
        for number, (kernel, minute) in enumerate(minutes.items(), 1):
            rows, verdict = ([failed("alert")], BROKEN) if (kem, kernel) == (failing, "6.8") else ([10], {})
            start = datetime(2030, 1, 1, minute=minute, tzinfo=UTC)
            where = {"round": number, "hosts": hosts(kernel), "started_at": start}
            write_run(scratch.results, rows, **stated, **where, **verdict)
    data = source(scratch, campaign)
    rows = data.sequential()
    pairs = {(each.a, each.b) for each in costs(data, rows).values()}
    kernels = [(a.conditions["kernel"], b.conditions["kernel"]) for a, b in pairs]
    assert sorted(kernels) == [("6.8", "6.8"), ("6.9", "6.9")]
    stored = scratch.query("select baseline_pool, pool from cost where campaign = %s", [campaign])
    assert {tuple(row.values()) for row in stored} == {(a.pool, b.pool) for a, b in pairs}
    for ordered in (rows, rows[::-1]):
        named = with_baselines(ordered, {"kem": "X25519"}, loose=["label"])
        assert {(a, b) for a, b in named if b.kem != "X25519"} == pairs
