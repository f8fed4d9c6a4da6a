"""Connections with links of their own: their ports, and the evidence of whether they waited for a core."""

import random
import statistics
from collections.abc import Sequence
from itertools import accumulate, pairwise

from pqtap_model.load import most_open
from pqtap_model.manifest import Manifest, Queueing
from pqtap_model.observation import Observation
from pqtap_testbed.measure.planned import PlannedRun
from pqtap_testbed.peers import Report
from pqtap_testbed.planning.groups import MOST_PORTS
from pqtap_testbed.planning.plan import Footprint
from pqtap_testbed.planning.settings import AUTO


class Ports:
    """The client's. A group's dying connections may outlast it, so the next group gets other ports."""

    RANGE = range(10_000, 32_768)  # above those of tunnels, and below those that Linux hands out itself

    def __init__(self) -> None:
        self._next = random.choice(self.RANGE)

    def take(self, runs: Sequence[PlannedRun]) -> list[range]:
        """Adjacent ones for each run of a group; none if their connections share a link."""
        if runs[0].settings.overlap == 1:
            return []
        counts = [min(run.pacing.most_handshakes, MOST_PORTS) for run in runs]
        first = self._next if self._next + sum(counts) <= self.RANGE.stop else self.RANGE.start
        self._next = first + sum(counts)
        return [range(*ends) for ends in pairwise(accumulate(counts, initial=first))]


def note_queueing(runs: Sequence[tuple[Manifest, Report, float]]) -> None:
    """From the CPU time and the starts of runs that were made at once, each with its client and interval."""
    rates = [_start_rate(client, interval) for _, client, interval in runs]
    busy, wait = 0.0, 0.0
    for seconds in zip(*(_cpu_seconds(manifest) for manifest, *_ in runs), strict=True):
        share, squares = (sum(r * s**power for r, s in zip(rates, seconds, strict=True)) for power in (1, 2))
        busy, wait = max(busy, share), max(wait, squares / 2 / max(1 - share, 1e-9))
    for manifest, *_ in runs:
        manifest.queueing = Queueing(
            runs=len(runs),
            starts_per_s=round(sum(rates), 1),
            busy=round(busy, 3),
            wait_ns=round(10**9 * wait) if busy < 1 else None,
        )


def note_connections(manifest: Manifest, planned: PlannedRun, observations: Sequence[Observation]) -> None:
    """How long they took, and how many were open."""
    measured = [one for one in observations if not one.warmup]
    gap_ns = round(planned.configuration.gap * 10**6)
    manifest.open_ns = sum(
        (one.client.end_ns or 0) - (one.client.start_ns or 0) + gap_ns for one in measured if one.client
    )
    complete = (one for one in measured if one.status == "complete")
    times = [time for one in complete if (time := (one.client and one.client.ttlb_ns) or one.wire.total_ns)]
    if manifest.queueing and times:
        manifest.queueing.typical_ns = statistics.median_low(times)
    if planned.settings.overlap == AUTO:
        manifest.overlap = max(1, most_open(one.client for one in observations if one.client))


def footprint(manifest: Manifest) -> Footprint | None:
    """What a run tells about the pace of the next."""
    typical_ns = manifest.queueing.typical_ns if manifest.queueing else manifest.median_total_ns
    if not typical_ns or manifest.stalled_ns or manifest.settings["overlap"] == 1:
        return None
    # A relay that was late lacked time on the same cores.
    cpu_seconds = max(_cpu_seconds(manifest)) * (
        2 if manifest.emulation and manifest.emulation.fell_behind else 1
    )
    return Footprint(cpu_seconds=cpu_seconds, typical_seconds=typical_ns / 1e9)


def _cpu_seconds(manifest: Manifest) -> list[float]:
    """Of one connection, on the client's core and on the server's."""
    each = [
        manifest.usage[side].cpu_ns / max(1, manifest.usage[side].handshakes) / 1e9
        for side in ("client", "server")
    ]
    sharers = manifest.hosts["client"].get("shares_core_with")
    return [sum(each)] * 2 if isinstance(sharers, list) and "server" in sharers else each


def _start_rate(client: Report, interval: float) -> float:
    """No more than the planned one. The first connection may have been alone, to fetch a ticket."""
    starts = sorted(record.start_ns or 0 for record in client.records)[1:]
    return 1 / max(interval, (starts[-1] - starts[0]) / (len(starts) - 1) / 1e9) if len(starts) > 1 else 0
