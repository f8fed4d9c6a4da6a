"""The steps of a run, from setting up the network to its run folder."""

import csv
import statistics
from contextlib import ExitStack
from pathlib import Path

from pqtap_model import runfolder, wire
from pqtap_model.manifest import Manifest
from pqtap_testbed import hostfacts
from pqtap_testbed.measure import endpoints, join, profiling
from pqtap_testbed.measure.endpoints import Account
from pqtap_testbed.measure.trial import Trial
from pqtap_testbed.measure.validity import Evidence, invalid_reason
from pqtap_testbed.planning.expand import algorithms
from pqtap_testbed.planning.timing import longest_run_seconds
from pqtap_testbed.testbed import Testbed

BUSY_CORE_SHARE = 0.25
"""A run warns if other work had more than this share of an endpoint's core."""
_SHORTEST_FOR_TICKS_NS = 250 * 10**6  # the kernel counts a core's time in ticks of 10 ms


def measure(testbed: Testbed, trial: Trial, target: Path) -> Manifest:
    """Make a run, valid or not, and store it as `target`. If a part fails, raise and store nothing."""
    manifest = trial.manifest(testbed.name)
    with runfolder.draft(target) as draft:
        accounts = _perform(testbed, trial, manifest, draft)
        handshakes = _judge(trial, manifest, accounts, draft.path)
        draft.write_table("handshakes", join.COLUMNS, (handshake.row() for handshake in handshakes))
        if trial.profiled and manifest.valid:
            profiling.store(testbed, trial, accounts, handshakes, manifest, draft)
        # An invalid run keeps its capture, which is the evidence.
        if manifest.valid and not trial.settings.keep_captures:
            (draft.path / runfolder.CAPTURE).unlink()
        draft.publish(manifest)
    return manifest


def record_failure(testbed: str, trial: Trial, reason: str, target: Path) -> Manifest:
    """Store that a run could not be made."""
    manifest = trial.manifest(testbed)
    manifest.invalid_reason = reason
    with runfolder.draft(target) as draft:
        draft.publish(manifest)
    return manifest


def _perform(
    testbed: Testbed, trial: Trial, manifest: Manifest, draft: runfolder.Draft
) -> dict[str, Account]:
    """Run the handshakes, bring the capture into the draft, and note the circumstances in the manifest."""
    hosts, timeout = testbed.hosts, longest_run_seconds(trial.entry)
    commands = {side: endpoints.command(side, testbed, trial) for side in hosts}
    with ExitStack() as running:
        emulator = running.enter_context(testbed.network(trial.configuration, trial.seed, timeout))
        capture = running.enter_context(testbed.capture.start(timeout))
        programs = {
            side: running.enter_context(host.node.start(side, commands[side], timeout=timeout, cpu=host.cpu))
            for side, host in hosts.items()
        }
        ready = {side: program.expect("ready") for side, program in programs.items()}
        capture.expect("ready")
        for side, host in hosts.items() if trial.profiled else ():
            running.enter_context(profiling.recording(host, ready[side]["pid"], trial.settings, timeout))
        busy_before = {side: hostfacts.core_busy_ns(host) for side, host in hosts.items()}

        done = {"client": endpoints.shake_hands(programs["client"], programs["server"], trial)}

        busy_after = {side: hostfacts.core_busy_ns(host) for side, host in hosts.items()}
        done["server"] = programs["server"].finish()
        capture.stop()
        manifest.emulation = emulator.finish()
        manifest.hosts = testbed.facts()
        manifest.capture = testbed.capture.collect(capture.finish(), draft.path / runfolder.CAPTURE)
    accounts = {side: endpoints.collect(host, done[side], draft.path) for side, host in hosts.items()}
    for side, account in accounts.items():
        manifest.usage[side] = account.usage
        manifest.hosts[side] |= {"openssl": ready[side]["openssl"], "libssl": ready[side]["libssl"]}
        if (before := busy_before[side]) is not None and (after := busy_after[side]) is not None:
            _note_other_work(manifest, side, after - before, accounts["client"].elapsed_ns)
    _note_implementations(manifest, trial)
    return accounts


def _judge(
    trial: Trial, manifest: Manifest, accounts: dict[str, Account], folder: Path
) -> list[join.Handshake]:
    """Dissect the capture, and note in the manifest what it shows."""
    assert manifest.capture and manifest.emulation
    summary = wire.dissect([folder / runfolder.CAPTURE], dissected := folder / "dissected.csv")
    manifest.warnings += summary.warnings()
    with dissected.open(newline="") as file:
        handshakes, strangers = join.join(
            accounts["client"].connections, accounts["server"].connections, csv.DictReader(file)
        )
    dissected.unlink()
    join.mark_warmup(handshakes, trial.settings.seconds, resumes=trial.configuration.mode == "resume")
    evidence = Evidence(trial, handshakes, strangers, manifest.capture, manifest.emulation)
    manifest.invalid_reason = invalid_reason(evidence)
    manifest.measured_ns = join.measured_ns(handshakes, trial.configuration.gap)
    manifest.median_total_ns = join.median_total_ns(handshakes)
    if rtts := [int(rtt) for handshake in handshakes if (rtt := handshake.wire.get("tcp_rtt_ns"))]:
        manifest.emulation.rtt_ns = statistics.median_low(rtts)
    if manifest.valid and trial.negotiation.falls_back:
        manifest.classical_fallback = True
        manifest.warnings.append(f"the handshakes fell back to the classical group {trial.negotiation.group}")
    if manifest.emulation.fell_behind:
        manifest.warnings.append("the relay fell behind, so the link was slower than planned")
    return handshakes


def _note_other_work(manifest: Manifest, side: str, busy_ns: int, elapsed_ns: int) -> None:
    if elapsed_ns < _SHORTEST_FOR_TICKS_NS:
        return
    share = min(1.0, max(0.0, (busy_ns - manifest.usage[side].cpu_ns) / elapsed_ns))
    manifest.hosts[side]["other_work_share"] = round(share, 2)
    # The relay spins on purpose, for about as much again.
    relay_too = "relay" in str(manifest.hosts[side].get("shares_core_with"))
    if share > BUSY_CORE_SHARE * (1 + relay_too):
        manifest.warnings.append(f"other work kept the {side}'s core busy, so times may be too long")


def _note_implementations(manifest: Manifest, trial: Trial) -> None:
    flags = {side: str(manifest.hosts[side]["cpu_flags"]).split() for side in ("client", "server")}
    for name in algorithms(trial.configuration):
        client, server = (trial.stack.offers[name].implementation_on(known) for known in flags.values())
        manifest.implementations[name] = client if client == server else f"client: {client}; server: {server}"
