"""Reads kept captures again. A run whose rows change gets a successor; no folder is altered."""

import logging
from collections.abc import Collection, Iterator
from functools import cache, partial
from operator import eq
from pathlib import Path
from uuid import UUID, uuid5

from msgspec import Struct

from pqtap_importing.convert import convert
from pqtap_importing.pool import Import, link_or_copy
from pqtap_importing.source import SOURCE, Origin
from pqtap_model import runfolder
from pqtap_model.confined import read_regular
from pqtap_model.errors import PqtapError
from pqtap_model.expectation import Expectation
from pqtap_model.factors import Configuration
from pqtap_model.judge import Verdict, judge, tally
from pqtap_model.manifest import Manifest
from pqtap_model.observation import (
    COLUMNS,
    UNSEEN,
    EndpointRecord,
    Observation,
    Outcome,
    Status,
    WireRecord,
    median_total_ns,
)
from pqtap_wire.records import dissect

log = logging.getLogger(__name__)

_TABLE = "handshakes" + runfolder.TABLE_SUFFIX


def imports(results: Path, runs: Collection[UUID]) -> Iterator[Import]:
    """An import for each capture behind `runs`."""
    by_source: dict[UUID, dict[str, Path]] = {}
    for folder, manifest in _readable(results, runs):
        if SOURCE in manifest.files:
            origin = _origin(folder)
            by_source.setdefault(origin.key, {})[origin.part] = folder
        elif manifest.factors.get("transport") == "quic":
            _keep_quic(manifest.campaign)
        elif _TABLE in manifest.files and (folder / runfolder.CAPTURE).exists():
            yield Import(str(folder), partial(_measured_again, folder, manifest))
    for parts in by_source.values():
        yield Import(str(_origin(min(parts.values())).source.captures[0]), partial(_imported_again, parts))


@cache  # once for a campaign
def _keep_quic(campaign: str) -> None:
    log.warning(
        "The QUIC runs of %s stay as they are: the secrets that found their times are gone.", campaign
    )


def _readable(results: Path, runs: Collection[UUID]) -> Iterator[tuple[Path, Manifest]]:
    wanted = set(runs)
    for folder in runfolder.run_folders(results):
        try:
            manifest = runfolder.read_manifest(folder)
        except PqtapError:
            continue  # Loading has reported it.
        if manifest.id in wanted:
            wanted.remove(manifest.id)  # A run may lie in two folders.
            yield folder, manifest


def _origin(folder: Path) -> Origin:
    try:
        return Origin.model_validate_json(read_regular(folder / SOURCE))
    except ValueError:
        raise PqtapError(f"{folder / SOURCE} is damaged.", "Restore it, or remove its folder.") from None


def _imported_again(parts: dict[str, Path]) -> list[Path]:
    origin = _origin(first := min(parts.values()))
    if origin.source.key() != origin.key:
        raise PqtapError("the capture has changed since it was imported. Load it as a new one.")
    earlier_ids = sorted(str(runfolder.read_manifest(folder).id) for folder in parts.values())
    target = first.parents[1] / uuid5(origin.key, " ".join(earlier_ids)).hex
    return convert(origin.source, target, parts)


def _measured_again(folder: Path, manifest: Manifest) -> list[Path]:
    capture = folder / runfolder.CAPTURE
    if runfolder.sha256(capture) != manifest.files.get(runfolder.CAPTURE):
        raise PqtapError("its capture has changed since it was written.")
    runfolder.check_files(folder, manifest, trust_capture=True)  # Its files are about to be linked.
    successor = manifest.model_copy(
        update={"id": runfolder.successor_id(manifest.id), "supersedes": manifest.id}
    )
    with runfolder.draft(folder.parents[1] / "redissected" / successor.id.hex) as draft:
        stored = list(runfolder.typed(runfolder.read_table(folder, "handshakes"), _Stored))
        successor.expectation = expected = manifest.expectation or _implied_expectation(manifest, stored)
        with dissect([capture], draft.path, declared=manifest.wire_groups) as (records, _):
            seen = {one.client_random: expected.of_wire(one) for one in records if one.client_random}
        observations = [expected.of_ends(row.beside(seen.pop(row.client_random, UNSEEN))) for row in stored]
        with runfolder.open_table(draft.path, "handshakes", COLUMNS) as write:
            for one in observations:
                write(one.row())
        if all(map(eq, _cells(draft.path), _cells(folder))):
            return []
        successor.median_total_ns = median_total_ns(observations)
        _judge_again(successor, [*observations, *map(Observation, seen.values())])
        for name in manifest.files.keys() - {_TABLE}:
            link_or_copy(folder / name, draft.path / name)
        return [draft.publish(successor)]


def _cells(folder: Path) -> Iterator[dict[str, str]]:
    """Without the empty ones, since a new column that stays empty changes no row."""
    rows = runfolder.read_table(folder, "handshakes")
    return ({name: cell for name, cell in row.items() if cell} for row in rows)


def _judge_again(run: Manifest, observations: list[Observation]) -> None:
    """A check that lacks its evidence now keeps its earlier result."""
    verdict, earlier_reason = judge(run, tally(observations)), run.invalid_reason
    kept = {
        name: check
        for name, check in run.checks.items()
        if verdict.checks.get(name, check).result == "unverified"
    }
    had_checks = bool(run.checks)
    Verdict(verdict.checks | kept, verdict.warnings).record(run)
    if earlier_reason and not had_checks:  # Which check it failed is not known.
        run.invalid_reason = earlier_reason


def _implied_expectation(run: Manifest, rows: list["_Stored"]) -> Expectation:
    """For a run that stored none. A user's own stack may have had a code point that has no name."""
    expected = Expectation.of(Configuration.model_validate(run.factors))
    named = any(row.group_name == expected.group for row in rows)
    return expected if named else expected.model_copy(update={"group": None})


class _Stored(Struct):
    """What a row of `handshakes` keeps of the two ends' records."""

    status: Status
    warmup: bool = False
    client_random: str = ""
    group_name: str | None = None
    client_ns: int | None = None
    client_retransmissions: int | None = None
    server_retransmissions: int | None = None
    failure: str | None = None
    due_ns: int | None = None
    late_ns: int | None = None
    ttfb_ns: int | None = None
    ttlb_ns: int | None = None

    def beside(self, record: WireRecord) -> Observation:
        """The row does not say which end failed, so both stand for the worse one."""
        outcome: Outcome = "timeout" if self.status == "timeout" else "error" if self.failure else "ok"
        client = EndpointRecord(
            outcome,
            start_ns=None if self.due_ns is None else self.due_ns + (self.late_ns or 0),
            client_ns=self.client_ns,
            retransmissions=self.client_retransmissions,
            due_ns=self.due_ns,
            ttfb_ns=self.ttfb_ns,
            ttlb_ns=self.ttlb_ns,
        )
        server = EndpointRecord(outcome, retransmissions=self.server_retransmissions)
        served = self.status == "complete" or self.server_retransmissions is not None
        return Observation(record, client, server if served else None, self.failure, self.warmup)
