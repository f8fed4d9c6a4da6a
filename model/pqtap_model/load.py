"""What came of a run under load, and what limited it. docs/load.md has the rules."""

import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Literal

from pydantic import BaseModel

from pqtap_model.link import Link
from pqtap_model.observation import EndpointRecord, Observation, Side

Limit = Literal["server", "client", "link", "tap", "unknown"]

LEAST_ACHIEVED = 0.97
"""Of the offered rate, for a server that keeps up."""
MOST_FAILURES = 0.01
SATURATED = 0.8
"""Of a side's cores. The kernel's work on packets takes much of the rest."""
LEAST_HELD = 1000
"""Among fewer open connections, what the server allocates only once would weigh too much."""

_SATURATED_CLIENT = 0.9
_UNDER_WAY = 4
"""So many handshakes may be unfinished by chance when the schedule ends, which matters in a short run."""
_TOLERATED_LATENESS_NS = 20 * 10**6
_P99_OVER_MEAN = 4.6
"""ln(100), in a queue with random arrivals and service times (M/M/1)."""


class CpuUsage(BaseModel):
    """What one side spent."""

    cores: int
    cpu_us: float | None
    """For each complete handshake."""
    busy: float
    """The share of its cores that this takes at the achieved rate."""


class Load(BaseModel):
    """A run under load, without its warm-up. A time that falls on a failed connection is null."""

    planned_per_s: float
    offered_per_s: float
    """Of the seeded schedule."""
    achieved_per_s: float
    connections: int
    failures: int
    unstarted: int
    """Those failures that the client itself could not begin."""
    least_ns: int | None
    median_ns: int | None
    p99_ns: int | None
    """These three count from the intended start."""
    late_p95_ns: int
    late_p99_ns: int
    most_open: int
    client: CpuUsage
    server: CpuUsage | None
    """Null for one that was running already."""
    link_busy: float = 0
    """The share of the link's rate that the handshakes took, in the fuller direction."""
    backlog_overflows: int | None = None
    bytes_per_connection: int | None = None
    limited_by: Limit | None = None
    """Null if the server kept up."""

    @property
    def measured_ns(self) -> int:
        """From the first start to the last."""
        return round(10**9 * (self.connections - 1) / (self.offered_per_s or 1))

    @property
    def client_fell_behind(self) -> bool:
        """More than one start in twenty was later than a queue at the client can explain."""
        tolerated_ns = max(_TOLERATED_LATENESS_NS, 10 * 1000 * (self.client.cpu_us or 0))
        return self.unstarted > 0 or self.late_p95_ns > tolerated_ns

    @property
    def client_is_full(self) -> bool:
        """It fell behind, or had no CPU time to spare."""
        return self.client_fell_behind or self.client.busy >= _SATURATED_CLIENT

    @property
    def server_busy(self) -> float:
        """As far as it is known."""
        return self.server.busy if self.server else 0

    @property
    def tail_is_the_clients(self) -> bool:
        """Late starts make up most of what the 99th percentile has over the fastest handshake."""
        return self.p99_ns is not None and 2 * self.late_p99_ns > self.p99_ns - (self.least_ns or 0)

    def server_queue_misses(self, max_p99_ns: int | None) -> bool:
        """The 99th percentile is above the bound, and a queue at the server's CPU time explains it."""
        server, p99_ns = self.server, self.p99_ns
        if max_p99_ns is None or p99_ns is None or p99_ns <= max_p99_ns:
            return False
        if not server or server.busy <= self.client.busy:
            return False
        return p99_ns * (1 - server.busy) <= _P99_OVER_MEAN * 1000 * (server.cpu_us or 0)

    @property
    def busiest(self) -> float:
        """The share that was used of whatever is fullest."""
        return max(self.client.busy, self.server_busy, self.link_busy)

    def keeps_up(self, max_p99_ns: int | None = None) -> bool:
        """The queue does not grow, hardly anything fails, and the bound holds if there is one."""
        least = min(LEAST_ACHIEVED, 1 - _UNDER_WAY / self.connections)
        return (
            self.achieved_per_s >= least * self.offered_per_s
            and self.failures <= MOST_FAILURES * self.connections
            and not self.client_fell_behind
            and (max_p99_ns is None or (self.p99_ns is not None and self.p99_ns <= max_p99_ns))
        )

    def bottleneck(
        self, link: Link, *, shares_cores: bool, link_failed: bool, max_p99_ns: int | None
    ) -> Limit:
        """Why it did not keep up. Each limit needs evidence, so that none passes for the server's."""
        evidence: list[tuple[Limit, object]] = [
            ("client", self.client_is_full),
            ("link", self.link_busy >= SATURATED or link_failed),
            ("client", shares_cores or self.tail_is_the_clients),
            ("server", self.server_busy >= SATURATED or self.backlog_overflows),
            # TCP's round trip and TLS's take half of the bound.
            ("link", max_p99_ns and 4 * link.rtt_ns >= max_p99_ns),
            ("link", link.loses or self.link_busy > self.server_busy),
            ("server", self.server_queue_misses(max_p99_ns)),
        ]
        return next((limit for limit, holds in evidence if holds), "unknown")


class Search(BaseModel):
    """A search for the capacity. The run's own rows and counts are those of its best step."""

    sustained_per_s: float | None
    """The highest rate that was achieved while the server kept up; null if it never did."""
    limited_by: Limit | None
    """What failed at the next higher rate; null if the search ran out of steps first.

    Unless it is the server, the rate is only a lower bound of the server's capacity.
    """
    steps: list[Load]


def summarise(
    observations: Sequence[Observation],
    planned_per_s: float,
    cpu_ns: Mapping[Side, int],
    cores: Mapping[Side, int],
) -> Load:
    """All that the connections and the two sides' CPU times tell."""
    scheduled = [(one, one.client) for one in observations if one.client and one.client.due_ns is not None]
    measured = [(one, own) for one, own in scheduled if not one.warmup]
    times = sorted(_since_due_ns(one) for one, _ in measured)
    lateness = sorted(own.late_ns or 0 for _, own in measured)
    first, last = (pick(one.start_ns for one, _ in measured) for pick in (min, max))
    seconds = (last - first) / 10**9 or 1 / planned_per_s
    # Shifted by the fastest handshake, so that a long link loses nothing at the end.
    done = [one.start_ns + ns - times[0] for one, _ in scheduled if math.isfinite(ns := _since_due_ns(one))]
    achieved = sum(first <= at < last for at in done) / seconds

    def usage(side: Side) -> CpuUsage:
        cpu_us = cpu_ns[side] / len(done) / 1000 if done else None
        return CpuUsage(cores=cores[side], cpu_us=cpu_us, busy=(cpu_us or 0) * achieved / cores[side] / 10**6)

    return Load(
        planned_per_s=planned_per_s,
        offered_per_s=(len(measured) - 1) / seconds,
        achieved_per_s=achieved,
        connections=len(measured),
        failures=times.count(math.inf),
        unstarted=sum(own.unstarted for _, own in measured),
        least_ns=_percentile(times, 0),
        median_ns=_percentile(times, 0.5),
        p99_ns=_percentile(times, 0.99),
        late_p95_ns=_percentile(lateness, 0.95) or 0,
        late_p99_ns=_percentile(lateness, 0.99) or 0,
        most_open=most_open(own for _, own in scheduled),
        client=usage("client"),
        server=usage("server") if "server" in cpu_ns else None,
    )


def most_open(records: Iterable[EndpointRecord]) -> int:
    """How many were open at once."""
    return _most_at_once((own.start_ns or 0, own.end_ns or 0) for own in records)


def most_established(observations: Iterable[Observation]) -> int:
    """How many were open at once after their handshakes. Those in the listen backlog take no memory."""
    records = (one.client for one in observations if one.client and one.client.client_ns is not None)
    return _most_at_once(((own.start_ns or 0) + (own.client_ns or 0), own.end_ns or 0) for own in records)


def _since_due_ns(one: Observation) -> float:
    ns = one.client.since_due_ns if one.client and one.status == "complete" else None
    return math.inf if ns is None else ns


def _percentile(ordered: Sequence[float], share: float) -> int | None:
    """As SQL's percentile_disc."""
    value = ordered[max(0, math.ceil(share * len(ordered)) - 1)]
    return round(value) if math.isfinite(value) else None


def _most_at_once(spans: Iterable[tuple[int, int]]) -> int:
    changes = sorted(change for start, end in spans for change in ((start, 1), (end, -1)))
    return max(accumulate(step for _, step in changes), default=0)
