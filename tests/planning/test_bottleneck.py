"""The server is the limit only with evidence."""

import pytest

from pqtap_model.link import Link
from pqtap_model.load import summarise
from pqtap_testbed.planning import search
from tests.support.queues import MS, connections


def limit(load, max_p99_ns=None):
    assert not load.keeps_up(max_p99_ns)
    return load.bottleneck(Link.parse("none"), shares_cores=False, link_failed=False, max_p99_ns=max_p99_ns)


def served_with(cpu_ms, rate):
    """A server that takes 4 ms for each handshake, and computes for a part of that."""
    made = connections(rate, 4)
    cpu_ns = {"client": len(made) * 10**4, "server": round(len(made) * cpu_ms * MS)}
    return summarise(made, rate, cpu_ns, {"client": 1, "server": 1})


@pytest.mark.parametrize(("cpu_ms", "expected"), [(4, "server"), (3.3, "server"), (3, "unknown")])
def test_a_server_that_falls_behind_must_have_full_cores(cpu_ms, expected):
    assert limit(served_with(cpu_ms, 400)) == expected


def test_a_full_backlog_is_evidence_too():
    assert limit(served_with(1, 400).model_copy(update={"backlog_overflows": 3})) == "server"


@pytest.mark.parametrize(("cpu_ms", "expected"), [(4, "server"), (1, "unknown")])
def test_a_missed_bound_is_the_servers_if_its_cpu_time_explains_the_tail(cpu_ms, expected):
    assert limit(served_with(cpu_ms, 125), 10 * MS) == expected


def test_a_server_with_less_to_do_than_the_client_does_not_explain_a_missed_bound():
    load = served_with(4, 125)
    load.client.busy = 0.6
    assert limit(load, 10 * MS) == "unknown"


def test_a_search_that_meets_an_unknown_limit_keeps_its_rate_as_a_lower_bound():
    steps, rate = [], 50
    while rate:
        steps.append(load := served_with(1, rate))
        load.limited_by = None if load.keeps_up() else limit(load)
        rate = search.next_load(steps)
    found = search.result(steps)
    assert found.limited_by == "unknown"
    assert 200 < found.sustained_per_s < 255
