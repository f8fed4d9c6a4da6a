"""Carries out a campaign, round by round."""

import itertools
import logging
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta

from pqtap_testbed.campaign import clock
from pqtap_testbed.campaign.attempts import Stop, TimeIsUp, make_run
from pqtap_testbed.campaign.preflight import prepare
from pqtap_testbed.campaign.store import Campaign, State
from pqtap_testbed.measure import Trial
from pqtap_testbed.planning.schedule import Slot, median_of, pending
from pqtap_testbed.planning.timing import expected_seconds
from pqtap_testbed.testbed import Testbed, TestbedBusy
from pqtap_testbed.testbeds import open_testbed

log = logging.getLogger(__name__)

_ROUND_MARGIN = 1.15
"""A round is begun only if it would end in time when it takes this much longer than the one before."""
_BUSY_POLL = timedelta(seconds=30)


@dataclass(frozen=True)
class Execution:
    """When and how far to carry out a campaign, and whom to tell."""

    start_at: datetime | None = None
    stop_by: datetime | None = None
    through_round: int | None = None
    allow_changes: bool = False
    on_progress: Callable[[int, int, str, timedelta | None], None] = lambda *_: None
    """Before each run: the runs done, all runs, the next one, and the time remaining."""
    on_round: Callable[[], None] = lambda: None
    """After each round, while nothing is being measured."""


def check(campaign: Campaign, *, allow_changes: bool = False) -> None:
    """Prepare now a campaign that will run later. A busy testbed puts that off until then."""
    try:
        with campaign.held(), _testbed(campaign) as testbed:
            prepare(campaign, testbed, allow_changes=allow_changes)
    except TestbedBusy as error:
        log.warning("%s The pairs will be tried when the campaign starts.", error)


def execute(campaign: Campaign, execution: Execution) -> State:
    """Make the runs that are still missing. However it ends, `pqtap status` can say so."""
    with campaign.held():
        state = State(phase="interrupted")
        try:
            state = _Runner(campaign, execution).run()
        except Stop as stop:
            state = State(phase="stopped", note=str(stop), fault=not isinstance(stop, TimeIsUp))
        except Exception as error:
            state = State(phase="failed", note=str(error), fault=True)
            raise
        finally:
            campaign.set_state(state)
    return state


@contextmanager
def _testbed(campaign: Campaign, wait_until: datetime | None = None) -> Iterator[Testbed]:
    plan = campaign.plan
    with ExitStack() as stack:
        while True:
            try:
                opening = open_testbed(plan.testbed_file, campaign.scratch, plan.name, plan.emulator)
                testbed = stack.enter_context(opening)
                break
            except TestbedBusy as error:
                if wait_until is None or clock.now() >= wait_until:
                    raise
                campaign.set_state(State(phase="waiting", note=str(error)))
                clock.wait_until(clock.now() + _BUSY_POLL)
        yield testbed


class _Runner:
    def __init__(self, campaign: Campaign, execution: Execution) -> None:
        self.campaign, self.execution = campaign, execution
        self.medians: dict[Slot, float | None] = {}
        # By entry: a forecast at first, then how long its latest run took.
        self.seconds = [expected_seconds(entry) for entry in campaign.plan.entries]
        for slot, run in campaign.finished():
            self.medians[slot] = median_of(run)
            self.seconds[slot.entry] = max(self.seconds[slot.entry], (run.measured_ns or 0) / 0.9e9)

    def run(self) -> State:
        campaign, execution = self.campaign, self.execution
        if not (slots := pending(campaign.plan, self.medians)):
            return State(phase="finished")
        patience = None
        if start := execution.start_at:
            log.info("Waiting until %s", clock.spell(start))
            end = start + timedelta(seconds=sum(map(self._seconds, slots)))
            campaign.set_state(
                State(phase="waiting", note=f"starts at {clock.spell(start)}", expected_end=end)
            )
            clock.wait_until(start)
            patience = execution.stop_by or clock.now() + timedelta(hours=12)
        campaign.set_state(State(phase="running", note="preparing"))
        with _testbed(campaign, patience) as testbed:
            prepare(campaign, testbed, allow_changes=execution.allow_changes)
            while slots := pending(campaign.plan, self.medians):
                if execution.through_round is not None and slots[0].round > execution.through_round:
                    return State(phase="queued", note=f"round {slots[0].round} is next")
                self._round(testbed, slots)
                execution.on_round()
        return State(phase="finished")

    def _round(self, testbed: Testbed, slots: list[Slot]) -> None:
        plan, number = self.campaign.plan, slots[0].round
        batch = list(itertools.takewhile(lambda slot: slot.round == number, slots))
        if not self._fits(_ROUND_MARGIN * sum(map(self._seconds, batch))):
            raise TimeIsUp(f"round {number} would not have ended in time")
        total, left = len(self.medians) + len(slots), sum(map(self._seconds, slots))
        runs_left = Counter(slot.entry for slot in slots)
        for slot in batch:
            expected, entry = self._seconds(slot), plan.entries[slot.entry]
            if not self._fits(expected):
                raise TimeIsUp(f"time ran out in round {number}, which some configurations therefore lack")
            what = f"round {number}: {entry}{' (profiled)' if slot.profiled else ''}"
            remaining = timedelta(seconds=max(0, left))
            self.campaign.set_state(State(phase="running", note=what, expected_end=clock.now() + remaining))
            self.execution.on_progress(len(self.medians), total, what, remaining)

            started = clock.now()
            trial = Trial(plan.name, entry, number, slot.seed(plan), slot.profiled, warnings=(*plan.changes,))
            target = self.campaign.runs / slot.folder_name(plan)
            manifest = make_run(testbed, trial, target, self.execution.stop_by)
            self.medians[slot] = median_of(manifest)
            if not manifest.valid:
                log.warning("%s is invalid: %s", what, manifest.invalid_reason)
            took = self.seconds[slot.entry] = (clock.now() - started).total_seconds()
            runs_left[slot.entry] -= 1
            left += (took - expected) * runs_left[slot.entry] - expected

    def _seconds(self, slot: Slot) -> float:
        return self.seconds[slot.entry]

    def _fits(self, seconds: float) -> bool:
        stop_by = self.execution.stop_by
        return stop_by is None or clock.now() + timedelta(seconds=seconds) <= stop_by
