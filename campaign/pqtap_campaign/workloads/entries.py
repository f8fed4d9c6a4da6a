"""What all campaigns of handshakes have in common, whoever starts the server."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from pqtap_campaign.workloads.workload import Cost, S, Workload
from pqtap_model import catalogue
from pqtap_model.errors import UsageError
from pqtap_model.factors import parse_value
from pqtap_model.manifest import Manifest
from pqtap_testbed import stacks
from pqtap_testbed.measure import PlannedRun
from pqtap_testbed.planning import references, schedule, timing
from pqtap_testbed.planning.expand import MAX_RUNS
from pqtap_testbed.planning.plan import Entry, HandshakePlan, Plan
from pqtap_testbed.planning.schedule import Done, Slot
from pqtap_testbed.planning.stopping import RunResult, result_of


class Entries(Workload[HandshakePlan, S]):
    """A slot is a run of one of the plan's entries."""

    plan_type = HandshakePlan

    @property
    def stacks(self) -> list[str]:
        """Those of the entries."""
        return self.plan.stacks

    def would_run(self) -> Iterator[str]:
        """Peer files, and values that could become more than a word in a server's configuration."""
        for entry in self.plan.entries:
            yield from (line for file in entry.peer_files for line in file.would_run())
            named = (entry.configuration.stack, *(end.stack for end in entry.pair.ends.values()))
            yield from (f"the libraries in {name}" for name in named if name not in stacks.names())
            yield from entry.additions.would_run()
            yield from (f"whatever this odd value brings about: {each}" for each in _odd_values(entry))

    def libraries(self) -> dict[str, str]:
        """With the user's providers."""
        found = super().libraries()
        for entry in self.plan.pairings:
            found |= entry.additions.conditions()
        return found

    def pending(self, done: Done) -> list[Slot]:
        """`precision` adds rounds as the medians call for them."""
        return schedule.pending(self.plan, done)

    def follow(self, earlier: Iterable[Plan]) -> None:
        """Keep their references."""
        references.pin(self.plan, (plan for plan in earlier if isinstance(plan, HandshakePlan)))

    def set_rounds(self, rounds: int) -> None:
        """Of every entry."""
        if (runs := rounds * len(self.plan.entries)) > MAX_RUNS:
            raise UsageError(
                f"That would be {runs:,} runs, and the limit is {MAX_RUNS:,}.", "Give fewer rounds."
            )
        self.plan.entries[:] = [entry.measured(rounds=rounds) for entry in self.plan.entries]

    def batches(self, slots: list[Slot]) -> list[list[Slot]]:
        """Those that take turns, or run at once."""
        return schedule.batches(self.plan, slots)

    def result(self, run: Manifest, folder: Path) -> RunResult | None:
        """The run's medians, if the plan goes by them."""
        return result_of(run, folder, keeps_times=self._percentiles != {50}) if self._percentiles else None

    @cached_property
    def _percentiles(self) -> set[int]:
        return {entry.settings.percentile for entry in self.plan.entries if entry.settings.has_target}

    def subject(self, slot: Slot) -> str:
        """The entry."""
        return str(self._entry(slot))

    def title(self, slot: Slot) -> str:
        """The pair of algorithms."""
        configuration = self._entry(slot).configuration
        return f"{configuration.kem}-{configuration.sig}".replace(":", "")

    def retries(self, slot: Slot) -> int:
        """As the entry says."""
        return self._entry(slot).settings.retries

    def cost(self, slot: Slot) -> Cost:
        """The capture is there three times over for a moment: by direction, fetched, and merged."""
        entry = self._entry(slot)
        return Cost(self._seconds[slot.entry], 3 * timing.expected_bytes(entry.measured(keep_captures=True)))

    @cached_property
    def _seconds(self) -> list[float]:
        return schedule.expected_seconds(self.plan)

    def manifest(self, site: S, slot: Slot) -> Manifest:
        """With the factors and the expectation."""
        manifest = self._planned(slot).manifest(self.plan.name, site.name)
        entry = self._entry(slot)
        manifest.position, manifest.reference_of = slot.entry, entry.reference_of
        manifest.series = self.plan.series
        on_stacks = (
            (side, end) for side, end in entry.pair.ends.items() if not end.file or end.file.on_stack
        )
        manifest.builds = {side: stacks.ensure(end.stack).digest for side, end in on_stacks}
        manifest.unsupported = self.plan.left_out if slot.entry == 0 else []
        return manifest

    def remarks(self, done: Done) -> Iterator[str]:
        """What the plan could not do as asked, and the intervals that stayed too wide."""
        yield from self.plan.notes
        for target in () if self.pending(done) else schedule.targets(self.plan, done):
            if not target.is_met():
                wanted = f"{target.setting} of {100 * target.precision:g}%"
                yield f"{target.entry} did not reach the {wanted} within its rounds"
        yield from (f"unsupported: {text}" for text in self.plan.unsupported)

    def _entry(self, slot: Slot) -> Entry:
        return self.plan.entries[slot.entry]

    def _planned(self, slot: Slot) -> PlannedRun:
        return PlannedRun(self._entry(slot), slot.round, slot.seed_of_link(self.plan), slot.profiled)


def _odd_values(entry: Entry) -> Iterator[str]:
    """Those that planning would not have written."""
    declared = [each.spelling for each in entry.additions.algorithms.values()]
    for name, value in entry.configuration.model_dump(exclude_defaults=True).items():
        with suppress(UsageError), catalogue.declaring(declared):
            if parse_value(name, value) == value:
                continue
        yield f"{name}={value}"
    if entry.own_chain and not re.fullmatch(r"[\w:][\w.:-]*", entry.own_chain.host):
        yield f"host={entry.own_chain.host}"
