"""A simulated server under load: Poisson starts, and one queue with a fixed service time."""

import random

from pqtap_model.link import Link
from pqtap_model.load import summarise
from pqtap_model.observation import EndpointRecord, Observation, WireRecord
from pqtap_testbed.planning import search

MS = 10**6


def connections(rate, server_ms, client_ms=0.01, count=1000, seed=0, link_ms=0):
    dice, due, client_free, server_free, found = random.Random(seed), 0, 0, 0, []
    for _ in range(count):
        due += round(1e9 * dice.expovariate(rate))
        start = max(due, client_free)
        client_free = start + round(client_ms * MS)
        server_free = max(start, server_free) + round(server_ms * MS)
        took = server_free - start + round(link_ms * MS)
        record = EndpointRecord("ok", start_ns=start, end_ns=start + took, client_ns=took, due_ns=due)
        wire = WireRecord(status="complete", total_ns=took, ch_to_sh_ns=took - 1, sh_to_fin_ns=1)
        found.append(Observation(wire, record))
    return found


def step(rate, server_ms, client_ms=0.01, max_p99_ns=None, **others):
    """The summary of one run."""
    made = connections(rate, server_ms, client_ms, **others)
    cpu_ns = {"client": round(len(made) * client_ms * MS), "server": round(len(made) * server_ms * MS)}
    load = summarise(made, rate, cpu_ns, {"client": 1, "server": 1})
    if not load.keeps_up(max_p99_ns):
        link = Link.parse("none")
        load.limited_by = load.bottleneck(link, shares_cores=False, link_failed=False, max_p99_ns=max_p99_ns)
    return load


def searched(first, server_ms, client_ms=0.01, seed=0, **others):
    steps, rate = [], first
    while rate:
        steps.append(step(rate, server_ms, client_ms, seed=100 * seed + len(steps), **others))
        rate = search.next_load(steps)
    return search.result(steps)
