"""Carry out a request, and store each result in a run folder as soon as it is there."""

import itertools
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from pqtap_embedded import firmware, handshakes, primitives
from pqtap_embedded.bench import Bench, prepare
from pqtap_embedded.device import BOARD
from pqtap_embedded.request import Request
from pqtap_embedded.tables import HANDSHAKES, PRIMITIVES, Row, Table
from pqtap_model import runfolder
from pqtap_model.manifest import Manifest
from pqtap_testbed.campaign.store import free_name

log = logging.getLogger(__name__)


@dataclass
class Campaign:
    """A request under its name. `statuses` has every status that a stored row has."""

    request: Request
    results: Path
    name: str
    statuses: set[str] = field(default_factory=set)

    def run(self) -> list[Path]:
        """Measure every handshake, and once in each build every algorithm in them. Returns the folders."""
        request, folders = self.request, []
        counted: set[tuple[str, str]] = set()
        for (kem, sig), build in itertools.product(request.pairs, request.builds):
            bench = prepare(kem, sig, build, request.limits)
            for role in request.roles:
                samples = handshakes.measure(bench, role, request.samples)
                subject = f"{kem} with {sig} as {role}, {build}"
                folders.append(self._store(bench, HANDSHAKES, subject, samples))
            for algorithm, kind in primitives.algorithms(bench):
                if (algorithm, build) not in counted:
                    counted.add((algorithm, build))
                    samples = primitives.measure(bench, algorithm, kind, request.samples)
                    folders.append(self._store(bench, PRIMITIVES, f"{algorithm} alone, {build}", samples))
        return folders

    def _store(self, bench: Bench, table: Table, subject: str, samples: Iterable[Row]) -> Path:
        log.info("Measuring %s", subject)
        versions = bench.firmware.versions | {
            f"peer {name}": text for name, text in bench.peer.versions.items()
        }
        manifest = Manifest(kind="embedded", campaign=self.name, testbed=f"qemu-{BOARD}", versions=versions)
        target = runfolder.runs_dir(self.results, self.name) / runfolder.slug(subject)
        with runfolder.draft(target) as folder:
            rows = list(samples)
            folder.write_table(table.name, table.columns, rows)
            folder.publish(manifest)
        self.statuses |= {str(row["status"]) for row in rows}
        if rows[-1]["status"] == "failed":
            log.error("%s failed: %s", subject, rows[-1]["reason"])
        return target


def plan(request: Request, results: Path, name: str | None) -> Campaign:
    """Check that the tools are there and that the name is free."""
    firmware.require_tools()
    return Campaign(request, results, free_name(results, name, "embedded"))
