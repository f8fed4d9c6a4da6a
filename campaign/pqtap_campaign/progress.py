"""Which of a campaign's slots are done, and which need another run."""

from bisect import insort
from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path
from uuid import UUID, uuid4

from pqtap_campaign import clock, ledger
from pqtap_campaign.ledger import Record
from pqtap_campaign.store import Campaign
from pqtap_model import exclusions
from pqtap_model.errors import UsageError
from pqtap_model.exclusions import Exclusion
from pqtap_testbed.planning.schedule import Slot
from pqtap_testbed.planning.stopping import RunResult

_AGAIN = "~"
"""In a replacement's folder name, before its number. No title has it."""


class Progress:
    """A run is replaced for what the apparatus or the operator did, never for its result."""

    def __init__(self, campaign: Campaign) -> None:
        self.campaign, self.workload = campaign, campaign.workload
        self.runs: dict[Slot, list[Record]] = defaultdict(list)
        """Each slot's readable runs, oldest first. The last one stands for it."""
        self.damaged: list[Record] = []
        self.excluded: dict[str, str] = {}
        """The reasons, by the runs' folder names."""
        self.done: dict[Slot, RunResult | None] = {}
        self._exclusions = exclusions.active(campaign.results)
        self._redissected = (campaign.folder / "redissected").exists()
        self._set_aside = {
            _slot(folder.name): folder.name for folder in campaign.damaged.glob("[0-9]*-*-*-*")
        }
        for record in ledger.read(campaign.folder, self.workload):
            self._add(record)

    def pending(self) -> list[Slot]:
        """The runs known to be needed, in order."""
        return self.workload.pending(self.done)

    def stored(self, folder: Path) -> Record:
        """Take in a run that was just made."""
        self._add(record := ledger.examine(folder, self.workload))
        return record

    def next_folder(self, slot: Slot) -> Path:
        """Where the slot's next run goes."""
        name = slot.folder_name(self.workload.title(slot))
        number = max(map(_number, self._predecessors(slot)), default=0) + 1
        return self.campaign.runs / (f"{name}{_AGAIN}{number}" if number > 1 else name)

    def predecessor(self, slot: Slot) -> str | None:
        """The folder of the run that the slot's next one replaces."""
        return max(self._predecessors(slot), key=_number, default=None)

    def set_aside(self) -> Iterator[tuple[Record, Path]]:
        """Move the damaged folders out of the results. Only the campaign's holder may."""
        while self.damaged:
            record = self.damaged.pop()
            self.campaign.damaged.mkdir(exist_ok=True)
            if (target := self.campaign.damaged / record.name).exists():
                target = target.with_name(f"{record.name}.{uuid4().hex[:6]}")
            (self.campaign.runs / record.name).rename(target)
            self._set_aside[_slot(record.name)] = record.name
            yield record, target

    def _predecessors(self, slot: Slot) -> list[str]:
        aside = [self._set_aside[slot]] if slot in self._set_aside else []
        return [*(record.name for record in self.runs.get(slot, ())), *aside]

    def _add(self, record: Record) -> None:
        if record.damage:
            self.damaged.append(record)
        if record.damage or record.foreign:
            return
        if (slot := _slot(record.name)) is None:
            raise UsageError(
                f"{self.campaign.runs / record.name} was renamed.",
                "Undo that; `pqtap exclude` leaves a run out.",
            )
        insort(runs := self.runs[slot], record, key=lambda each: _number(each.name))
        if self._exclusions and (exclusion := self._covering(record)):
            self.excluded[record.name] = exclusion.reason
        if self._needs_another(slot, runs):
            self.done.pop(slot, None)
        else:
            self.done[slot] = None if runs[-1].name in self.excluded else runs[-1].result

    def _needs_another(self, slot: Slot, runs: list[Record]) -> bool:
        if (last := runs[-1]).spoiled:
            return sum(each.spoiled for each in runs) <= self.workload.retries(slot)
        if last.name not in self.excluded or last.invalid_reason:
            return False
        return not self._covering(
            Record("", id=uuid4().hex, testbed=last.testbed, started_at=clock.now().timestamp())
        )

    def _covering(self, record: Record) -> Exclusion | None:
        plan, own = self.campaign.plan, UUID(record.id)
        ids = {own, *(self.campaign.successors(own) if self._redissected else ())}
        started_at = datetime.fromtimestamp(record.started_at, UTC)
        run = exclusions.Measured(
            self.campaign.identity.first_name, record.testbed, started_at, plan.created_at
        )
        named = (each for each in self._exclusions if {each.run, *(each.only_runs or ())} & ids)
        return next(named, None) or next((each for each in self._exclusions if each.describes(run)), None)


def _slot(name: str) -> Slot | None:
    try:
        return Slot.from_folder_name(name)
    except ValueError:
        return None


def _number(name: str) -> int:
    digits = name.partition(_AGAIN)[2].partition(".")[0]
    return int(digits) if digits.isdecimal() else 1
