"""Makes run folders from captures."""

import shutil
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from uuid import uuid5

from pqtap_builds import commit
from pqtap_importing.grouping import pooling_warning
from pqtap_importing.parts import Part, divide
from pqtap_importing.source import SOURCE, Origin, Source
from pqtap_model import runfolder
from pqtap_model.errors import PqtapError, UsageError
from pqtap_model.expectation import Expectation
from pqtap_model.factors import FACTORS
from pqtap_model.judge import judge
from pqtap_model.link import Link
from pqtap_model.manifest import Emulation, Manifest
from pqtap_perf.published import read_recording
from pqtap_wire.records import dissect

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def convert(source: Source, target: Path, earlier: Mapping[str, Path]) -> list[Path]:
    """Write the source's runs into the folder `target`, all or none, and return them.

    They supersede the `earlier` runs of the same source, by part. Those that would be the same are left out.
    """
    key = source.key()
    with runfolder.draft(target) as staging, runfolder.draft(target) as scratch:
        dissected = dissect(source.captures, scratch.path, source.selection, known_tap=source.published)
        with dissected as (records, summary):
            parts = divide(records, source, scratch.path)
        if not parts and not earlier:
            wanted = f" with {source.selection}" if summary.unselected else ""
            raise UsageError(
                " ".join([f"it holds no TLS connection{wanted}.", summary.describe(), *summary.warnings()])
            )
        for name in earlier.keys() - parts.keys():
            parts[name] = Part(scratch.path / f"part-{len(parts)}")
            parts[name].folder.mkdir()
        for name, part in parts.items():
            manifest = _manifest(source, part, list(summary.warnings()))
            manifest.id = uuid5(key, name)
            if name in earlier:
                manifest = _succeeding(earlier[name], manifest, part)
            draft = runfolder.Draft(part.folder, staging.path / runfolder.slug(name))
            if source.recordings and not any(part.folder.glob("cpu_*")):
                manifest.warnings += _write_profile(source, part.complete.total(), draft)
            if name in earlier and _same_tables(earlier[name], part.folder):
                continue
            (part.folder / SOURCE).write_text(
                Origin(source=source, key=key, part=name).model_dump_json(indent=1)
            )
            draft.publish(manifest)
        if not any(staging.path.iterdir()):
            return []
        staging.path.rename(target)
    return sorted(target.iterdir())


def _same_tables(folder: Path, other: Path) -> bool:
    """Whether two folders hold the same rows."""
    pattern = "*" + runfolder.TABLE_SUFFIX
    first, second = (
        {file.name: runfolder.sha256(file) for file in path.glob(pattern)} for path in (folder, other)
    )
    return first == second


def _manifest(source: Source, part: Part, warnings: list[str]) -> Manifest:
    manifest = Manifest(
        campaign=source.campaign,
        testbed=source.testbed,
        label=source.label_of(part.server),
        started_at=_EPOCH + timedelta(microseconds=part.started_ns // 1000),
        pqtap_commit=commit.of_pqtap(),
        imported_from=" + ".join(map(str, source.captures)),
        factors={**dict.fromkeys(FACTORS), **source.factors, **part.factors},
        profiled=source.profiled,
        classical_fallback=any(one.classical_fallback for one in part.tally if not one.warmup),
        warnings=warnings,
    )
    for name, seen in part.factors.items():
        if seen and (claimed := source.factors.get(name, seen)) != seen:
            manifest.warnings.append(
                f"These handshakes show {name}={seen}, not {claimed}, and are stored so."
            )
    if not source.published and (warning := pooling_warning([part.pooled])):
        manifest.warnings.append(warning)
    if source.published:
        manifest.emulation = Emulation(emulator="none" if source.factors["link"] == "none" else "netem")
        if part.measured_from_ns is not None and part.ended_ns > part.measured_from_ns:
            manifest.measured_ns = part.ended_ns - part.measured_from_ns
        lossy = Link.parse(str(source.factors["link"])).loses
        manifest.expectation = Expectation(
            outcome="regular", lossy=lossy, group=str(source.factors["kem"]), resumes=False
        )
    if part.tally:
        judge(manifest, part.tally).record(manifest)
    else:
        manifest.invalid_reason = "dissected anew, it has no handshakes"
    return manifest


def _succeeding(earlier: Path, manifest: Manifest, part: Part) -> Manifest:
    """The earlier run's start keeps it in the same exclusions, and its profile needs no second reading."""
    for table in earlier.glob("cpu_*"):
        shutil.copyfile(table, part.folder / table.name)
    old = runfolder.read_manifest(earlier)
    kept = {"started_at": old.started_at, "factors": old.factors, "label": old.label}
    return manifest.model_copy(update={"id": runfolder.successor_id(old.id), "supersedes": old.id, **kept})


def _write_profile(source: Source, handshakes: int, draft: runfolder.Draft) -> list[str]:
    """Write the `cpu_*` tables, and return why a recording could not be read."""
    tables: dict[str, list[dict[str, object]]] = {}
    warnings = []
    for side, recording in source.recordings.items():
        try:
            for name, rows in read_recording(side, recording.data, recording.symbols, handshakes).items():
                tables.setdefault(name, []).extend(rows)
        except (PqtapError, OSError) as error:
            warnings.append(f"{recording.data.name} was not read: {error}")
    draft.write_tables(tables)
    return warnings
