"""Differences are taken within rounds, so a drift that dwarfs them leaves their intervals narrow."""

from uuid import uuid4

import pytest

import pqtap_db
from pqtap_eval.statistics.contrasts import costs
from pqtap_model.manifest import Turns
from tests.db.folders import failed, hosts, write_run
from tests.eval.reading import entries, rows, said, source

DRIFT = (0, 50, 10, 40, 20, 30)


def drifting(db, campaign, ms, drift=DRIFT, manifest=None, **factors):
    for index, extra in enumerate(drift, 1):
        write_run(db.results, [ms + extra], campaign=campaign, round=index, factors=factors, **manifest or {})
    pqtap_db.catch_up(db)


def matrix(db, campaign, flush, totals):
    pairs = [(kem, sig) for sig in ("rsa:2048", "mldsa44") for kem in ("X25519", "MLKEM512")]
    for (kem, sig), ms in zip(pairs, totals, strict=True):
        drifting(db, campaign, ms, kem=kem, sig=sig, flush=flush)


def percents(db, campaign):
    """By its algorithms, each row's baseline and cost."""
    data = source(db, campaign)
    return {
        (row.kem, row.sig): (found.a.kem, found.a.sig, *found.contrast.percent)
        for row, found in costs(data, data.sequential()).items()
    }


def limits(row, measure):
    return tuple(row[f"{measure}{part}_ms"] for part in ("_ci_low", "", "_ci_high"))


@pytest.fixture(scope="module")
def drifted(scratch):
    matrix(scratch, "drifted", "push", (1, 3, 5, 6))  # expects 7
    matrix(scratch, "drifted", "buffered", (2, 7, 13, 30))  # expects 18
    return scratch


def test_the_deviation_is_taken_round_by_round(drifted):
    found = {row["flush"]: limits(row, "deviation") for row in rows(drifted, "deviation", "drifted")}
    assert found == {"push": (1, 1, 1), "buffered": (-12, -12, -12)}


def test_the_gain_is_taken_round_by_round(drifted):
    (row,) = rows(drifted, "push-gain", "drifted")
    assert (limits(row, "gain"), limits(row, "expected_gain")) == ((24, 24, 24), (11, 11, 11))


def test_overheads_are_taken_round_by_round(scratch):
    for kem, times in (("X25519", 1), ("MLKEM512", 1.1)):
        drifting(scratch, "overheads", 10 * times, [times * extra for extra in DRIFT], kem=kem)
    (finding,) = said(scratch, "overheads")
    assert "10.0 % (10.0 to 10.0) higher with “ML-KEM-512”" in finding


def test_the_rounds_of_two_campaigns_are_not_paired(scratch):
    matrix(scratch, "monday", "push", (1, 3, 5, 6))
    matrix(scratch, "tuesday", "buffered", (2, 7, 13, 30))
    (figure,) = entries(scratch, "push-gain", "monday", "tuesday")
    spread = (2 * 25**2) ** 0.5
    assert limits(figure.item.records[0], "gain") == pytest.approx((24 - spread, 24, 24 + spread))
    assert "share no rounds" in figure.item.caption


def test_a_cost_is_over_the_classical_algorithm_with_all_else_equal(scratch):
    drifting(scratch, "costs", 10)
    drifting(scratch, "costs", 12, kem="MLKEM768")
    drifting(scratch, "costs", 15, DRIFT[:3], kem="P-256")
    drifting(scratch, "costs", 12, kem="MLKEM768", sig="mldsa44")
    drifting(scratch, "costs", 12, kem="MLKEM768", manifest={"label": "other"})
    drifting(scratch, "costs", 12, kem="MLKEM512", manifest={"hosts": hosts()})
    write_run(scratch.results, [failed("alert")], campaign="costs", round=1, factors={"kem": "X448"})
    base, percent = ("X25519", "rsa:2048"), (100 * (2 / 30 + 2 / 40) / 2, 100 * 2 / 60, 20)
    assert percents(scratch, "costs") == {
        ("MLKEM768", "mldsa44"): ("MLKEM768", "rsa:2048", 0, 0, 0),
        ("MLKEM768", "rsa:2048"): (*base, *map(pytest.approx, percent)),
        ("P-256", "rsa:2048"): (*base, 25, None, None),
        ("X448", "rsa:2048"): (*base, None, None, None),
    }


@pytest.mark.parametrize("together", [True, False])
def test_a_replacement_is_paired_only_with_what_took_turns_with_it(scratch, together):
    name, shared = f"replaced {together}", uuid4()
    for kem, ms in (("X25519", 10), ("MLKEM768", 11)):
        drifting(scratch, name, ms, drift=[0] * 5, kem=kem)
        turns = Turns(group=shared if together else uuid4(), runs=2, turn_ns=1, taken=1, longest_ns=1)
        write_run(
            scratch.results, [ms], campaign=name, round=6, factors={"kem": kem}, replaces="x", turns=turns
        )
    data = source(scratch, name)
    (found,) = costs(data, data.sequential()).values()
    assert found.contrast.percent.value == pytest.approx(10)
    assert found.contrast.method == ("paired" if together else "unpaired")
