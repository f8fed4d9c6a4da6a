"""The live part of a group of runs: one network, one capture, and two peers for each run."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

from pqtap_model import runfolder
from pqtap_model.manifest import Facts
from pqtap_model.observation import Side
from pqtap_testbed.measure import circumstances, cores, overlap, profiling
from pqtap_testbed.measure.attempt import Attempt
from pqtap_testbed.measure.monitor import LoadMonitor
from pqtap_testbed.measure.planned import PORT, Place, PlannedRun, of_both
from pqtap_testbed.measure.spread import spread
from pqtap_testbed.measure.turns import Scheduler, patience_seconds
from pqtap_testbed.peers import Report, Running
from pqtap_testbed.planning import pace
from pqtap_testbed.planning.timing import longest_run_seconds
from pqtap_testbed.seams.node import Host
from pqtap_testbed.seams.process import NodeError
from pqtap_testbed.seams.testbed import Testbed

_SHORTEST_FREEZE_NS = 250 * 10**6  # as the guard has it
_PORTS = overlap.Ports()


@dataclass
class Member:
    """One run of a group."""

    planned: PlannedRun
    attempt: Attempt
    ends: dict[Side, Running] = field(default_factory=dict)
    reports: dict[Side, Report] = field(default_factory=dict)
    monitor: LoadMonitor | None = None
    programs: ExitStack = field(default_factory=ExitStack)

    def start(self, hosts: Mapping[Side, Host], place: Place, timeout: float) -> None:
        """Start both peers."""
        planned, enter = self.planned, self.programs.enter_context
        address = hosts["server"].address_for(planned.configuration.ip)
        for side, host in hosts.items():
            assignment = planned.assignment(side, address, place, host.cpus)
            self.ends[side] = enter(planned.peers[side].start(host, assignment, timeout))

    def finish(self) -> None:
        """Wait for the client, and read both peers."""
        self.ends["client"].wait(self.ends["server"])
        self.reports = {side: end.finish() for side, end in reversed(self.ends.items())}


def shake_hands(testbed: Testbed, members: Sequence[Member]) -> None:
    """Run the peers, bring each capture into its draft, and note the circumstances in the manifests."""
    first, timeout = members[0].planned, sum(longest_run_seconds(one.planned.entry) for one in members)
    for one in members:  # First, because a key can take minutes to make.
        with one.attempt.failing_alone():
            one.attempt.manifest.credentials = one.planned.credentials.name
    monitor = (
        LoadMonitor(spread(testbed, first.configuration.server_cores)) if first.entry.is_loaded else None
    )
    hosts = monitor.spread.hosts if monitor else testbed.hosts
    ports = _PORTS.take([one.planned for one in members])
    intervals = pace.intervals([one.planned.pacing for one in members])
    with ExitStack() as running:
        emulator = running.enter_context(
            testbed.network(first.configuration.for_kernel(), first.seed, timeout, ports)
        )
        capture = running.enter_context(testbed.capture.start(timeout))
        scheduler = None
        if first.takes_turns:
            scheduler = running.enter_context(
                Scheduler.running(testbed.client, [m.planned for m in members], timeout)
            )
        for number, one in enumerate(members):
            running.enter_context(one.programs)
            if not one.attempt.failure:
                with one.attempt.failing_alone():
                    turns = scheduler.seat(number) if scheduler else None
                    one.start(
                        hosts, Place(number, turns, intervals[number], *ports[number : number + 1]), timeout
                    )
        capture.expect("ready")
        for one in _sound(members):
            for side, host in testbed.hosts.items() if one.planned.profiled else ():
                running.enter_context(profiling.recording(host, side, one.ends[side], one.planned, timeout))
        with ExitStack() as watching:
            busy = watching.enter_context(cores.watched(hosts, first.settings.keep_awake, timeout))
            if monitor and _sound(members):  # It is alone.
                members[0].monitor = watching.enter_context(monitor.watching(members[0].ends["server"]))
            _go(members, scheduler)
        for one in _sound(members):
            with one.attempt.failing_alone():
                one.finish()
        capture.stop()
        if not (sound := _sound(members)):
            return
        emulations, facts = emulator.finish(len(members)), testbed.facts()
        # Also those that failed, whose packets would otherwise count as everyone's.
        files = {
            PORT + number: one.attempt.draft.path / runfolder.CAPTURE for number, one in enumerate(members)
        }
        captured = testbed.capture.collect(capture.finish(), files)
    for one, emulation in zip(members, emulations, strict=True):
        if one.attempt.failure:
            continue
        manifest = one.attempt.manifest
        manifest.emulation, manifest.capture = emulation, captured.model_copy()
        _note(one, facts)
        for side, load in busy.items():
            circumstances.note_other_work(
                manifest, side, load, sum(m.reports[side].usage.cpu_ns for m in sound)
            )
    paced = zip(members, intervals, strict=True)
    overlap.note_queueing(
        [
            (one.attempt.manifest, one.reports["client"], each)
            for one, each in paced
            if each and not one.attempt.failure
        ]
    )


def _sound(members: Sequence[Member]) -> list[Member]:
    return [one for one in members if not one.attempt.failure]


def _go(members: Sequence[Member], scheduler: Scheduler | None) -> None:
    def end_hung(number: int) -> None:
        one = members[number]
        with one.attempt.failing_alone():
            waited = patience_seconds(one.planned)
            raise NodeError(f"The client or the server hung: no handshake completed for {waited:.0f} s.")
        one.programs.close()

    for one in members:
        if not one.attempt.failure:
            with one.attempt.failing_alone():
                one.ends["client"].go()
        if one.attempt.failure:
            one.programs.close()  # A client without its server must not keep a seat.
    if scheduler:
        for number, turns in scheduler.hand_out(end_hung).items():
            members[number].attempt.manifest.turns = turns
    else:
        for one in _sound(members):
            with one.attempt.failing_alone():
                one.ends["client"].wait(one.ends["server"])


def _note(one: Member, facts: dict[str, Facts]) -> None:
    manifest = one.attempt.manifest
    assert manifest.emulation
    manifest.hosts = {role: dict(known) for role, known in facts.items()}
    # Under load, a server that stands still is a result.
    watched = [one.reports["client"]] if one.monitor else one.reports.values()
    stalls = [manifest.emulation.stalled_ns, *(report.stalled_ns for report in watched)]
    # A freeze harms only the run whose turn it was.
    spared = manifest.turns and manifest.turns.longest_ns < _SHORTEST_FREEZE_NS
    manifest.stalled_ns = 0 if spared else max(stalls)
    for side, end in one.ends.items():
        manifest.usage[side] = one.reports[side].usage
        manifest.hosts[side] |= end.facts
        manifest.warnings += filter(None, [end.warning])
    manifest.versions |= of_both(*(end.versions for end in one.ends.values()))
    if one.planned.pair.server.file:  # It does not count its connections.
        fetches = one.planned.configuration.resumes
        manifest.usage["server"].handshakes = max(0, len(one.reports["client"].records) - fetches)
    if one.monitor:
        one.monitor.note_hosts(manifest)
    circumstances.note_implementations(manifest, one.planned)
    circumstances.note_quic(manifest, one.planned)
    circumstances.note_link(manifest, one.planned)
