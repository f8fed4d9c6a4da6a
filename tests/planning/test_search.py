"""The search for a capacity, against simulated queues, and what a plan under load refuses."""

import pytest

from pqtap_model.errors import UsageError
from pqtap_model.link import Link
from pqtap_testbed.planning import search
from pqtap_testbed.planning.request import make_plan
from tests.support.queues import MS, searched, step


@pytest.mark.parametrize("first", [3, 100, 5000])
@pytest.mark.parametrize("seed", range(5))
def test_it_finds_one_over_the_service_time_from_any_first_guess(first, seed):
    found = searched(first, server_ms=4, seed=seed)
    assert found.limited_by == "server"
    assert 0.9 * 250 < found.sustained_per_s < 1.005 * 250


def test_a_slower_client_is_named_and_not_taken_for_the_server():
    found = searched(100, server_ms=1, client_ms=2)
    assert found.limited_by == "client"
    assert found.sustained_per_s < 505
    assert search.best(found.steps).server.cpu_us == pytest.approx(1000)


def test_a_bound_on_the_99th_percentile_lowers_the_capacity():
    found = searched(20, server_ms=4, max_p99_ns=16 * MS)
    assert found.limited_by == "server"
    assert 70 < found.sustained_per_s < 170  # M/D/1 has a 99th percentile of four service times near 0.45.
    assert search.best(found.steps).p99_ns <= 16 * MS


def test_a_bound_that_no_load_meets_gives_no_rate():
    found = searched(100, server_ms=4, max_p99_ns=MS)
    assert (found.sustained_per_s, found.limited_by) == (None, "server")
    assert len(found.steps) <= 6


def test_one_hiccup_at_a_low_load_is_no_ceiling():
    hiccup = step(100, 1).model_copy(update={"limited_by": "server"})
    assert search.next_load([hiccup]) == 100
    assert search.next_load([hiccup, step(100, 1)]) > 400


@pytest.mark.parametrize("count", [2, 5, 18, 60])
def test_a_short_run_at_a_light_load_is_not_taken_for_overload(count):
    assert {step(100, 2, count=count, seed=seed).limited_by for seed in range(50)} == {None}


def test_a_long_link_costs_no_achieved_rate():
    load = step(1000, 0.1, link_ms=400)
    assert load.achieved_per_s == pytest.approx(load.offered_per_s, rel=0.002)


@pytest.mark.parametrize(
    ("link", "evidence", "limit"),
    [
        ("none", {}, "unknown"),
        ("none", {"shares_cores": True}, "client"),
        ("rate 1mbit", {"link_failed": True}, "link"),
        ("delay 50ms", {"max_p99_ns": 100 * MS}, "link"),
        ("loss 5%", {}, "link"),
    ],
)
def test_the_server_is_blamed_last(link, evidence, limit):
    given = {"shares_cores": False, "link_failed": False, "max_p99_ns": None, **evidence}
    assert step(100, 4).bottleneck(Link.parse(link), **given) == limit


@pytest.mark.parametrize("typed", ["1500", "1500/s", "1.5k", " 1500.0 /s", "1.5K/s", 1500])
def test_a_load_is_read_as_people_type_it(typed):
    (entry,) = make_plan([], {"load": typed}).entries
    assert (entry.configuration.load, entry.settings.interleave) == (1500, False)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"load": "-1"}, "not a number a second"),
        ({"load": "0.001"}, "neither 0 nor from"),
        ({"load": 10, "transport": "quic"}, "TCP only"),
        ({"load": 10, "client_peer": "curl"}, "curl lacks load"),
        ({"load": 10, "client_peer": "rustls"}, "rustls lacks load"),
        ({"load": 10, "gap": 1}, "leave gap out"),
        ({"load": 10, "hold": 1, "page_bytes": 5}, "leave hold out"),
        ({"load": 10**6, "seconds": 60}, "connections at most"),
        ({"server_cores": 2}, "server_cores needs a load"),
        ({"hold": 2}, "hold needs a load"),
        ({"load": 10, "capacity": True}, "chooses the load itself"),
        ({"load": 10, "max_p99": "5ms"}, "pqtap capacity"),
        ({"capacity": True, "profile": True}, "cannot be profiled"),
    ],
)
def test_what_would_have_no_effect_under_load_is_refused(keys, message):
    with pytest.raises(UsageError, match=message):
        make_plan([], keys)
