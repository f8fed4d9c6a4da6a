"""The steps of a run, from its handshakes to its verdict."""

import statistics
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from pqtap_model import runfolder
from pqtap_model.judge import judge, tally
from pqtap_model.manifest import Manifest
from pqtap_model.observation import COLUMNS, Observation, join, mark_cold, mark_warmup, median_total_ns
from pqtap_testbed.measure import circumstances, headroom, overlap, profiling, quic_headroom
from pqtap_testbed.measure.attempt import Attempt
from pqtap_testbed.measure.planned import PlannedRun
from pqtap_testbed.measure.traffic import Member, shake_hands
from pqtap_testbed.seams.testbed import Testbed
from pqtap_wire.explaining import keep_ladders
from pqtap_wire.records import dissect


def measure(testbed: Testbed, runs: Sequence[tuple[PlannedRun, Attempt]]) -> None:
    """Make one run, or those of a group, valid or not. If a part that they share fails, raise."""
    members = [Member(*run) for run in runs]
    shake_hands(testbed, members)
    for one in members:
        if not one.attempt.failure:
            with one.attempt.failing_alone():
                _conclude(testbed, one)


def measure_once(testbed: Testbed, planned: PlannedRun, target: Path, campaign: str = "trial") -> Manifest:
    """Make a run outside a campaign's rounds, and store it as `target`."""
    with runfolder.draft(target) as draft:
        measure(testbed, [(planned, attempt := Attempt(planned.manifest(campaign, testbed.name), draft))])
        if attempt.failure:
            raise attempt.failure
        draft.publish(attempt.manifest)
    return attempt.manifest


def store_handshakes(
    planned: PlannedRun, attempt: Attempt, observations: Sequence[Observation], secrets: bytes
) -> None:
    """Write a judged run's rows. An invalid run always keeps its capture, which is the evidence."""
    manifest, folder = attempt.manifest, attempt.draft.path
    with runfolder.open_table(folder, "handshakes", COLUMNS) as write:
        for one in observations:
            write(one.row())
    if manifest.valid and not planned.settings.keep_captures:
        (folder / runfolder.CAPTURE).unlink(missing_ok=True)
    elif manifest.capture and secrets:
        keep_ladders(folder, secrets)


def _conclude(testbed: Testbed, member: Member) -> None:
    planned, reports = member.planned, member.reports
    manifest, draft = member.attempt.manifest, member.attempt.draft
    assert manifest.capture
    capture, secrets = draft.path / runfolder.CAPTURE, reports["client"].secrets
    with dissect([capture], draft.path, secrets=secrets, declared=manifest.wire_groups) as (records, summary):
        joined = join(
            reports["client"].records,
            reports["server"].records,
            map(planned.expectation.of_wire, records),
            knows_randoms=planned.peers["client"].knows_randoms,
        )
    everything = list(map(planned.expectation.of_ends, joined))
    manifest.capture.packets = summary.inputs[0].packets
    own = (one for one in everything if one.client)
    observations = list(mark_warmup(own, planned.settings.seconds, resumes=bool(planned.expectation.resumes)))
    mark_cold(observations)
    manifest.warnings += summary.warnings()
    if member.monitor:
        member.monitor.note_load(manifest, planned, observations)
    if planned.settings.overlap != 1:
        overlap.note_connections(manifest, planned, observations)
    judge(manifest, tally(everything)).record(manifest)
    _summarise(planned, observations, manifest)
    if planned.expectation.quic and (server := planned.pair.server.abilities.quic):
        manifest.headroom = quic_headroom.find(planned.configuration, server, observations)
    elif not manifest.load:
        sent = {side: report.messages for side, report in reports.items()}
        manifest.headroom = headroom.find(planned.configuration, sent, observations)
    store_handshakes(planned, member.attempt, observations, secrets)
    if planned.profiled and manifest.valid:
        profiling.store(testbed, planned, reports, observations, manifest, draft)


def _summarise(planned: PlannedRun, observations: list[Observation], manifest: Manifest) -> None:
    assert manifest.emulation
    if observations:
        # Each handshake counts until the next one starts; the last, until one gap after the end.
        end_ns = max(one.client.end_ns or 0 for one in observations if one.client)
        starts = [*(one.start_ns for one in observations), end_ns + round(planned.configuration.gap * 10**6)]
        spans = zip(observations, pairwise(starts), strict=True)
        manifest.measured_ns = sum(end - start for one, (start, end) in spans if not one.warmup)
    circumstances.note_missing_closes(manifest, planned, observations)
    circumstances.note_quic_stall(manifest, planned, observations)
    if manifest.load:
        manifest.measured_ns = manifest.load.measured_ns
    manifest.median_total_ns = median_total_ns(observations)
    if rtts := [rtt for one in observations if (rtt := one.wire.tcp_rtt_ns) is not None]:
        manifest.emulation.rtt_ns = statistics.median_low(rtts)
    if manifest.valid and planned.negotiation.falls_back:
        manifest.classical_fallback = True
        manifest.warnings.append(
            f"the handshakes fell back to the classical group {planned.negotiation.group}"
        )
