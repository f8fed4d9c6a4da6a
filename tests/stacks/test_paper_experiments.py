"""The built-in experiments against the tables of Sosnowski et al."""

import csv
from itertools import product

import pytest

from pqtap_model import catalogue
from pqtap_testbed import stacks
from pqtap_testbed.planning.experiment import read_experiment
from pqtap_testbed.planning.request import make_plan
from tests.stacks.support import users_prefix

COUNTS = {
    "all-kem": 23,
    "all-sig": 24,
    "all-sphincs": 36,
    "level1-nopush": 108,
    "level3-nopush": 63,
    "level5-nopush": 63,
    "standards": 35,
    "doering": 108,
    "montenegro-kem": 13,
    "montenegro-hybrid-sig": 34,
    "montenegro-pq-sig": 42,
}


def pairs(experiment):
    matrices = read_experiment(experiment).matrices
    return [pair for matrix in matrices for pair in product(matrix.factors["kem"], matrix.factors["sig"])]


def reference(shared, table, experiment=None):
    rows = csv.DictReader((shared / f"reference/{table}.csv").read_text().splitlines())
    return {
        (catalogue.lookup(row["kem"], "kem").name, catalogue.lookup(row["sig"], "sig").name): row
        for row in rows
        if row.get("experiment") == experiment
    }


@pytest.mark.parametrize(("experiment", "count"), COUNTS.items())
def test_an_experiments_stack_has_all_its_algorithms(experiment, count):
    (stack,) = {entry.configuration.stack for entry in make_plan([experiment], {}).entries}
    assert len(pairs(experiment)) == count
    assert {name for pair in pairs(experiment) for name in pair} <= stacks.offers(stack).keys()


@pytest.mark.parametrize("experiment", ["all-kem", "all-sig"])
def test_all_kem_and_all_sig_are_the_papers_rows(shared, experiment):
    assert set(pairs(experiment)) == reference(shared, "table4_scenarios", f"{experiment}-scenarios").keys()


@pytest.mark.parametrize("experiment", ["level1", "level3", "level5"])
def test_a_level_is_the_papers_matrix_with_its_baselines(shared, experiment):
    baselines = {("X25519", "rsa:2048"), ("X25519", "rsa:4096")}
    assert set(pairs(experiment)) == reference(shared, "cross_levels", experiment).keys() | baselines


@pytest.mark.heavy
@pytest.mark.sample(variable=None)
@pytest.mark.parametrize("variable", [None, "PQTAP_TEST_OQS_OPENSSL"])
def test_the_server_sends_as_many_bytes_as_in_the_paper(pqtap, shared, variable):
    stack = ["--set", f"stack={users_prefix(variable)}"] if variable else []
    published = reference(shared, "cross_levels", "level1")  # the only table with rsa3072_dilithium2
    published |= reference(shared, "table2a_all_kem") | reference(shared, "table2b_all_sig")
    pqtap("run", "all-kem", "all-sig", "--rounds", 1, "--seconds", 0.2, *stack)
    rows = pqtap.sql("select kem, sig, server_bytes, failures from latency")
    assert {(row["kem"], row["sig"]) for row in rows} == {*pairs("all-kem"), *pairs("all-sig")}
    for row in rows:
        expected = int(published[row["kem"], row["sig"]]["server_bytes"])
        assert abs(float(row["server_bytes"]) - expected) <= 0.02 * expected + 200, row
        assert row["failures"] == 0, row
