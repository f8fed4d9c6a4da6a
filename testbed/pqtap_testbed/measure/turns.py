"""Lets the clients of a group of runs take turns, so that the machine's drift is the same for all."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from uuid import UUID, uuid4

from pqtap_model.manifest import Turns
from pqtap_testbed.measure.planned import PlannedRun
from pqtap_testbed.peers import TurnTaking
from pqtap_testbed.planning import groups, timing
from pqtap_testbed.seams.node import Host
from pqtap_testbed.seams.process import Process

TURN_SECONDS = 0.008
"""At 4, 8 and 16 ms, a round's ratio scatters by 2.4, 2.7 and 4.1 %, and a time is 618, 600 and 589 us."""


@dataclass
class Scheduler:
    """`pqtap-wire turns`, on the client's node."""

    group: UUID
    process: Process
    silence_seconds: float
    """After which it has hung itself. It speaks once a second, unless a turn is under way."""

    @classmethod
    @contextmanager
    def running(cls, host: Host, runs: Sequence[PlannedRun], timeout: float) -> Iterator["Scheduler"]:
        """Start it, with a seat for each run."""
        group, lead = uuid4(), TURN_SECONDS / max(TURN_SECONDS, *(run.settings.seconds for run in runs))
        command = ["turns", f"--socket=pqtap-{group}", f"--seed={runs[0].seed}", f"--lead={lead}"]
        command += [f"--patience={round(1000 * patience_seconds(run))}" for run in runs]
        command += [f"--block={block}" for block in groups.blocks([run.entry for run in runs])]
        with host.node.start(
            "scheduler of turns", [host.node.wire, *command], timeout=timeout, cpu=host.cpu
        ) as process:
            process.expect("ready")
            yield cls(group, process, max(map(patience_seconds, runs)) + 3)

    def seat(self, number: int) -> TurnTaking:
        """What a client needs to join."""
        return TurnTaking(f"pqtap-{self.group}", number, TURN_SECONDS)

    def hand_out(self, end_hung: Callable[[int], None]) -> dict[int, Turns]:
        """Hand out turns until all runs are over, and say what each seat had."""
        self.process.send("go")
        while (event := self.process.next_event(self.silence_seconds))["event"] != "done":
            if event["event"] == "hung":
                end_hung(event["seat"])
                self.process.send("go")
        return {
            seat["seat"]: Turns(
                group=self.group,
                runs=len(event["seats"]),
                turn_ns=round(10**9 * TURN_SECONDS),
                taken=seat["turns"],
                longest_ns=seat["longest_ns"],
            )
            for seat in event["seats"]
        }


def patience_seconds(run: PlannedRun) -> float:
    """When a turn counts as hung. A timeout is a result only where the plan explains it."""
    longest = timing.deadline_seconds(run.entry) + run.configuration.gap / 1000
    return longest if run.must_progress else longest + 5
