"""Handshakes and primitives on the emulated Cortex-M4: `pqtap embedded`."""

import logging
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, Self

from pqtap_campaign.workloads.workload import Cost, Workload
from pqtap_embedded import firmware
from pqtap_embedded.bench import Bench, Limits, peer_stack, prepare
from pqtap_embedded.device import BOARD
from pqtap_embedded.request import Task
from pqtap_model.manifest import Manifest
from pqtap_testbed.measure import Attempt
from pqtap_testbed.planning.plan import Plan, Request, common_fields
from pqtap_testbed.planning.schedule import Done, Slot
from pqtap_testbed.seams.testbed import Site
from pqtap_testbed.testbeds import open_site

log = logging.getLogger(__name__)

_SAMPLE_SECONDS = 0.2


class EmbeddedPlan(Plan):
    """Each task is measured `samples` times, or else as often as it needs."""

    kind: Literal["embedded"] = "embedded"
    tasks: list[Task]
    limits: Limits
    samples: int | None

    @classmethod
    def of(cls, request: Request, tasks: list[Task], limits: Limits, samples: int | None) -> Self:
        """Check that the tools are there."""
        firmware.require_tools()
        return cls(**common_fields(request, "embedded"), tasks=tasks, limits=limits, samples=samples)


class Embedded(Workload[EmbeddedPlan, Site]):
    """A run is one task. Instruction counts do not drift, so there is one round."""

    plan_type = EmbeddedPlan

    @property
    def stacks(self) -> list[str]:
        """Those of the device's peers."""
        return list(dict.fromkeys(peer_stack(task.kem, task.sig) for task in self.plan.tasks))

    def libraries(self) -> dict[str, str]:
        """The firmware's too, and the compiler and the emulator."""
        return super().libraries() | self._bench(Slot(1, 0)).firmware.versions

    def pending(self, done: Done) -> list[Slot]:
        """The tasks that are missing, in order."""
        return [slot for index in range(len(self.plan.tasks)) if (slot := Slot(1, index)) not in done]

    def subject(self, slot: Slot) -> str:
        """The task."""
        return str(self.plan.tasks[slot.entry])

    def cost(self, slot: Slot) -> Cost:
        """Without the firmware's build."""
        return Cost(_SAMPLE_SECONDS * self._samples(slot))

    def open(self, scratch: Path) -> AbstractContextManager[Site]:
        """This machine. Nothing is timed here, but the emulator would disturb a campaign that is."""
        return open_site(None, scratch, self.plan.name, share_cores=self.plan.share_cores)

    def check(self, site: Site) -> None:
        """Build every firmware."""
        firmware.require_tools()
        for slot in self.pending({}):
            self._bench(slot)

    def manifest(self, site: Site, slot: Slot) -> Manifest:
        """Its testbed is the emulated board."""
        bench = self._bench(slot)
        versions = bench.firmware.versions | {
            f"peer {name}": text for name, text in bench.peer.versions.items()
        }
        return Manifest(kind="embedded", campaign=self.plan.name, testbed=f"qemu-{BOARD}", versions=versions)

    def measure(self, site: Site, attempts: Mapping[Slot, Attempt]) -> None:
        """A handshake that fails or does not fit is a result."""
        ((slot, attempt),) = attempts.items()
        task = self.plan.tasks[slot.entry]
        table, rows = task.measure(self._bench(slot), self._samples(slot))
        attempt.draft.write_table(table.name, table.columns, rows)
        if rows[-1]["status"] == "failed":
            log.error("%s failed: %s", task, rows[-1]["reason"])

    def _samples(self, slot: Slot) -> int:
        return self.plan.samples or self.plan.tasks[slot.entry].default_samples

    def _bench(self, slot: Slot) -> Bench:
        task = self.plan.tasks[slot.entry]
        return prepare(task.kem, task.sig, task.build, self.plan.limits)
