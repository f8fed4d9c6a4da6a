import math
import random

import pytest

from pqtap_model.link import Link
from pqtap_model.load import summarise
from pqtap_model.manifest import Usage
from pqtap_testbed.planning import search
from tests.db.folders import MS, complete, failed, write_load, write_run, write_search
from tests.support import queues
from tests.support.queues import step


def test_runs_under_load_are_in_no_view_of_single_handshakes(db, ask):
    write_load(db.results, 100, 1)
    write_search(db.results, 1)
    for view in ("latency", "run_latency", "cpu", "asymmetry", "headroom"):
        assert ask(f"table {view}") == [], view
    assert [row["load"] for row in ask("table load")] == [100]
    assert [row["load"] for row in ask("table capacity")] == [None]


def test_percentiles_are_over_all_runs_and_any_failure_ranks_as_infinite(db, ask):
    def write(count, failures):
        rows = [complete(1, since_due_ns=(n + 1) * MS) for n in range(count)]
        rows += [failed("no_server_hello")] * failures + [complete(1, since_due_ns=10**12, warmup=True)]
        write_run(db.results, rows, load=step(10, 1, count=9), factors={"load": 10})

    write(200, 0)
    (row,) = ask("table load")
    assert (row["since_due_p90_ms"], row["since_due_p95_ms"], row["since_due_p99_ms"]) == (180, 190, None)
    assert row["since_due_mean_ms"] == 100.5
    write(196, 4)
    assert ask("table load")[0]["since_due_p99_ms"] == 200
    write(0, 1)
    assert ask("table load")[0]["since_due_p99_ms"] == math.inf


def test_the_views_percentile_is_the_one_that_a_search_goes_by(db, ask):
    write_load(db.results, 900, 1, count=500)
    (row,) = ask("table run_load")
    assert row["since_due_p99_ms"] == pytest.approx(step(900, 1, count=500).p99_ns / MS)


def test_a_capacity_has_an_interval_and_is_divided_by_the_cores(db, ask):
    for number in range(1, 7):
        write_search(db.results, 4, round=number, factors={"server_cores": 2})
    (row,) = ask("table capacity")
    assert (row["limited_by"], row["server_runs"]) == ("server", 6)
    assert 210 < row["capacity_ci_low_per_s"] <= row["capacity_per_s"] <= row["capacity_ci_high_per_s"] < 252
    assert row["capacity_per_core"] == row["capacity_per_s"] / 2
    assert row["estimated_per_s"] == pytest.approx(500)


def test_the_clients_limit_is_never_given_as_the_capacity(db, ask):
    write_search(db.results, 1, client_ms=4, round=1)
    write_search(db.results, 1, client_ms=4, round=2)
    write_search(db.results, 1, round=3)
    (row,) = ask("table capacity")
    assert (row["limited_by"], row["capacity_per_s"], row["capacity_per_core"]) == ("client", None, None)
    assert 200 < row["sustained_per_s"] < 260
    assert row["estimated_per_s"] == pytest.approx(1000)


def test_rounds_in_which_the_server_outran_the_client_raise_the_capacity(db, ask):
    for number, (server_ms, client_ms) in enumerate([(8, 0.1), (5, 0.1), (4, 0.1), (1, 2), (1, 2)], 1):
        write_search(db.results, server_ms, client_ms=client_ms, round=number)
    (row,) = ask("table capacity")
    assert (row["limited_by"], row["server_runs"]) == ("server", 3)
    assert 225 < row["capacity_per_s"] == row["sustained_per_s"] < 260


def test_a_round_in_which_the_client_gave_out_early_does_not_lower_the_capacity(db, ask):
    for number, (server_ms, client_ms) in enumerate([(8, 0.1), (5, 0.1), (4, 0.1), (5, 20), (5, 20)], 1):
        write_search(db.results, server_ms, client_ms=client_ms, round=number)
    (row,) = ask("table capacity")
    assert row["sustained_per_s"] < 130 < 180 < row["capacity_per_s"] < 210


def test_a_stored_run_keeps_the_server_as_its_limit_only_with_the_evidence_that_a_new_one_needs(db, ask):
    dice, expected = random.Random(6), {}
    for index in range(60):
        bound = dice.choice([None, 10])
        steps = []
        for rate in [dice.choice([100, 125, 400])] * 2:
            made = queues.connections(rate, 4, count=300, seed=index)
            cpu_ms = {"client": dice.choice([0.01, 1.5]), "server": dice.choice([1, 3, 4])}
            cpu_ns = {side: round(300 * ms * MS) for side, ms in cpu_ms.items()}
            steps.append(load := summarise(made, rate, cpu_ns, dict.fromkeys(cpu_ms, 1)))
            load.backlog_overflows = int(dice.random() < 0.1)
            if not load.keeps_up(max_p99_ns := bound and bound * MS):
                load.limited_by = load.bottleneck(
                    Link.parse("none"), shares_cores=False, link_failed=False, max_p99_ns=max_p99_ns
                )
        expected[str(index)] = [search.result(steps).limited_by, *(load.limited_by for load in steps)]
        for load in steps:
            load.limited_by = "server" if load.limited_by == "unknown" else load.limited_by
        stored = {"load": search.best(steps), "search": search.result(steps), "settings": {"max_p99": bound}}
        write_run(db.results, [1], label=str(index), factors={"load": None}, **stored)
    found = ask("""
        select label, c.limited_by || array_agg(s.limited_by order by step) as limits
        from capacity c join capacity_steps s using (label) group by label, c.limited_by
    """)
    assert {row["label"]: row["limits"] for row in found} == expected
    assert {limits[0] for limits in expected.values()} >= {"server", "unknown", None}


def test_a_server_that_hides_its_childrens_time_has_no_cpu_time_and_no_estimate(db, ask):
    hidden = {
        "usage": {"server": Usage(handshakes=300, cpu_user_ns=MS, cpu_system_ns=MS, peak_rss_bytes=9)},
        "warnings": ["httpd ignores SIGCHLD, so its CPU time lacks that of any children which have ended"],
    }
    write_load(db.results, 100, 1, **hidden)
    write_search(db.results, 4, **hidden)
    for view in ("load", "run_load", "capacity", "capacity_steps"):
        assert ask(f"select distinct server_cpu_us, server_busy from {view}") == [
            {"server_cpu_us": None, "server_busy": None}
        ]
    (row,) = ask("table capacity")
    assert row["estimated_per_s"] is None
    assert 200 < row["capacity_per_s"] < 260
