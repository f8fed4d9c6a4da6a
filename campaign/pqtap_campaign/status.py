"""How a campaign stands, for `pqtap status` and for the morning's message."""

import logging
import os
import subprocess
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from pqtap_campaign import clock
from pqtap_campaign.progress import Progress
from pqtap_campaign.store import Campaign, State
from pqtap_model.text import printable
from pqtap_testbed.planning.schedule import Slot

log = logging.getLogger(__name__)

_MOST_LINES = 20
_NOTIFY_SECONDS = 120


@dataclass(frozen=True)
class Status:
    """What was done, and what the operator should know about it."""

    name: str
    state: State
    done: int
    planned: int
    """`precision` may add more."""
    invalid: int
    remarks: list[str]
    excluded: int = 0
    damaged: int = 0
    stop_by: datetime | None = None
    """Unless it has finished."""
    series: str | None = None
    began: datetime | None = None
    """With its first run."""
    ended: datetime | None = field(default=None, compare=False)
    """If it was killed, when it was last heard of."""
    valid_runs: Sequence[str] = ()
    """Their ids."""

    @property
    def outcome(self) -> str:
        """Its phase, or `invalid` if it finished with invalid runs."""
        return "invalid" if self.state.phase == "finished" and self.invalid else self.state.phase

    def __str__(self) -> str:
        head = f"pqtap campaign '{self.name}': {self.state.phase}"
        lines = [f"{head} ({self.state.note})" if self.state.note else head]
        lines.append(f"{self.done} of {self.planned} runs done, {self.invalid} invalid")
        if self.began and self.ended:
            lines.append(f"from {clock.spell(self.began)} to {clock.spell(self.ended)}")
        if self.state.expected_end:
            lines.append(f"expected to end at {clock.spell(self.state.expected_end)}")
        if self.stop_by:
            lines.append(f"stops by {clock.spell(self.stop_by)}")
        return printable("\n".join([*lines, *self.remarks]))


def status_of(campaign: Campaign) -> Status:
    """Read a campaign's folder."""
    progress, subject = Progress(campaign), campaign.workload.subject
    invalid, replaced = list[str](), list[str]()
    warned: defaultdict[str, list[Slot]] = defaultdict(list)
    for slot, runs in progress.runs.items():
        for run in runs:
            if run.invalid_reason:
                line = f"round {slot.round}, {subject(slot)}: {run.invalid_reason}"
                (invalid if run is runs[-1] else replaced).append(line)
        for text in runs[-1].remarks:
            warned[text].append(slot)
    pending, state = progress.pending(), campaign.state()
    starts = [run.started_at for runs in progress.runs.values() for run in runs]
    began, last = (datetime.fromtimestamp(pick(starts), UTC) if starts else None for pick in (min, max))
    ended = (state.since or last or campaign.plan.created_at) if state.is_over else None
    state.since = None  # Two statuses are equal if the same end was reached again.
    commonest = sorted(warned.items(), key=lambda item: -len(item[1]))
    remarks = [
        *_first([f"damaged: {record.name}: {record.damage}" for record in progress.damaged]),
        *_first([f"invalid: {line}" for line in invalid]),
        *_first([f"replaced: {line}" for line in replaced]),
        *_first([f"excluded: {_runs(n)}: {why}" for why, n in Counter(progress.excluded.values()).items()]),
        *_first([_warning(text, slots, subject) for text, slots in commonest]),
        *_first(list(campaign.workload.remarks(progress.done))),
    ]
    if pending and state.phase == "finished":
        state = State(phase="stopped", note=f"`pqtap resume` makes up for {_runs(len(pending))}")
    limit = campaign.plan.stop_by
    stop_by = limit if pending and limit and limit > clock.now() else None
    if stop_by and state.expected_end and stop_by < state.expected_end:
        state.expected_end = stop_by
    done, planned = len(progress.runs), len(progress.runs.keys() | set(pending))
    counts = len(progress.excluded), len(progress.damaged)
    name, series = campaign.plan.name, campaign.plan.series
    valid = [run.id for runs in progress.runs.values() for run in runs if not run.invalid_reason]
    return Status(
        name, state, done, planned, len(invalid), remarks, *counts, stop_by, series, began, ended, valid
    )


def resumable(results: Path) -> Campaign:
    """The campaign that `pqtap resume` means without a name; if all are finished, the newest."""
    campaigns = Campaign.newest_first(results)
    unfinished = (each for each in campaigns if each.state().phase != "finished")
    lacking = (each for each in campaigns if Progress(each).pending())
    return next(unfinished, None) or next(lacking, campaigns[0])


def notify(command: str, status: Status, details: str = "", regressions: int | None = None) -> None:
    """Run the operator's shell command, with the message on its input and never in its text."""
    environment = os.environ | {
        "PQTAP_CAMPAIGN": status.name,
        "PQTAP_STATE": status.outcome,
        "PQTAP_REGRESSIONS": "" if regressions is None else str(regressions),
    }
    try:
        # Its output goes with our messages, and stays out of the rows.
        subprocess.run(
            ["sh", "-c", command],
            input=f"{status}\n{printable(details)}".encode(),
            stdout=2,
            env=environment,
            timeout=_NOTIFY_SECONDS,
            check=True,
        )
    except subprocess.SubprocessError as error:
        log.warning("The --notify command failed: %s", error)


def _warning(text: str, slots: list[Slot], subject: Callable[[Slot], str]) -> str:
    """With its subject if it has only one; one that several share is about the testbed."""
    about = f"{subject(slots[0])}: " if len({slot.entry for slot in slots}) == 1 else ""
    return f"{_runs(len(slots))}: {about}{text}"


def _runs(count: int) -> str:
    return f"{count} run{'s' * (count > 1)}"


def _first(lines: list[str]) -> list[str]:
    more = len(lines) - _MOST_LINES
    return lines if more <= 0 else [*lines[:_MOST_LINES], f"... and {more} more"]
