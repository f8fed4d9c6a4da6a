"""Writes a bundle's results folder. Only what is named here gets in, and all text is scrubbed."""

import csv
import gzip
import json
import shutil
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow.csv

from pqtap.artifact.scrubbing import Scrubber, is_fixed
from pqtap.artifact.sources import Run, Source
from pqtap_model import runfolder, tomledit
from pqtap_model.errors import PqtapError, UsageError
from pqtap_model.runfolder import CAPTURE, LADDERS, TABLE_SUFFIX
from pqtap_model.tomlfile import Table, read_toml

_OF_THE_MACHINE = {"notify": None, "testbed_file": None, "stop_by": None}
_REMARKS = {"conditions", "changes", "notes", "unsupported", "left_out"}
_CSV = pyarrow.csv.ParseOptions(newlines_in_values=True)


class Copier:
    """A campaign's copy has its present name as its only one."""

    def __init__(self, sources: list[Source], scrubber: Scrubber, *, captures: bool, drawn: set[str]) -> None:
        """The captures of the runs in `drawn` are needed for a figure."""
        self._scrubber, self._captures, self._drawn = scrubber, captures, drawn
        self.captures: Counter[str] = Counter()
        """How many were `copied`, `withheld` and `absent`."""
        for source in sources:
            self._learn(source)

    def copy(self, source: Source, results: Path) -> Path:
        """Returns the folder of its runs, or of most of them."""
        name = self._scrubber.scrubbed(source.name, "campaign")
        home, imported = runfolder.campaign_dir(results, name), results / "imported" / runfolder.slug(name)
        # As in any copy that is away from its neighbours, each run says which campaign it belongs to.
        if source.created_at:
            identity = {"campaign_created_at": source.created_at.isoformat().replace("+00:00", "Z")}
        else:
            identity = {"campaign_anchor": source.runs[0].stored.run}
        for run in source.runs:
            own = home / run.folder.parent.name / self._scrubber.scrubbed(run.folder.name)
            target = own if run.is_measured_here else imported / "runs" / run.manifest.id.hex
            self._copy_run(run, target, {"campaign": name, **identity})
        if campaign := source.planned:
            plan = campaign.plan.model_dump(mode="json") | _OF_THE_MACHINE
            _write_json(home / runfolder.PLAN, self._scrubber.scrubbed(plan) | {"name": name})
            state = campaign.state()
            _write_json(home / "state.json", {"phase": state.phase if state.is_over else "stopped"})
            for file in campaign.experiment_files:
                self.copy_toml(file, read_toml(file), home / f"{self._scrubber.scrubbed(file.stem)}.toml")
        return home if home.exists() else imported

    def copy_toml(self, file: Path | None, table: Table, target: Path) -> None:
        """Comments may say anything, so an anonymous bundle has none."""
        text = tomledit.text_of(file) if file and not self._scrubber.pseudonyms else ""
        new = tomledit.rewritten(self._scrubber.text("description", text), self._scrubber.scrubbed(table))
        target.write_text(new, encoding="utf-8")

    def _learn(self, source: Source) -> None:
        learn = self._scrubber.learn
        if campaign := source.planned:
            plan = campaign.plan.model_dump(mode="json")
            learn(
                {key: plan[key] for key in plan if key not in (*_REMARKS, *_OF_THE_MACHINE)}, is_needed=True
            )
            learn(plan)
            for file in campaign.experiment_files:
                learn(read_toml(file) | {"description": ""}, is_needed=True)
            if lab := campaign.plan.testbed_file:
                self._scrubber.learn_lab(lab)
        for run in source.runs:
            try:
                runfolder.check_files(run.folder, run.manifest, trust_capture=not self._wants_capture(run))
            except (PqtapError, OSError) as error:
                raise PqtapError(f"Nothing was bundled, because {run.folder} is damaged: {error}") from None
            manifest = run.manifest
            learn([manifest.factors, {"versions": manifest.versions}], is_needed=True)
            if names := self._scrubber.pseudonyms:
                names.declared |= {each.name for each in (*manifest.models, *manifest.provided)}
                learn(run.as_written())
                for table in run.tables:
                    learn(dict(_texts(run.folder / table)))

    def _copy_run(self, run: Run, target: Path, identity: dict[str, str]) -> None:
        target.mkdir(parents=True)
        files = {name: self._copy_table(run.folder / name, target / name) for name in run.tables}
        manifest = self._scrubber.scrubbed(run.as_written()) | identity
        # As after `prune`, the manifest lists these even if they are gone.
        files |= {name: sha256 for name, sha256 in run.manifest.files.items() if name in (CAPTURE, LADDERS)}
        if self._wants_capture(run):
            fate = self._copy_capture(run, target, may_tell=_may_tell(run, manifest, files))
            self.captures[fate] += 1
            if fate != "copied" and run.stored.run in self._drawn:
                why = "may show real addresses or names" if fate == "withheld" else "was not taken by pqtap"
                raise UsageError(
                    f"A timeline of '{identity['campaign']}' cannot be bundled: its capture {why}.",
                    "Leave that timeline out of the report file.",
                )
        _write_json(target / runfolder.MANIFEST, manifest | {"files": dict(sorted(files.items()))})

    def _wants_capture(self, run: Run) -> bool:
        return run.stored.run in self._drawn or (self._captures and run.manifest.kind == "handshakes")

    def _copy_capture(self, run: Run, target: Path, *, may_tell: bool) -> str:
        kept = [
            name for name in (CAPTURE, LADDERS) if name in run.manifest.files and (run.folder / name).exists()
        ]
        if CAPTURE not in kept:
            return "absent"
        if may_tell and self._scrubber.pseudonyms:
            return "withheld"
        for name in kept:
            shutil.copyfile(run.folder / name, target / name)
        return "copied"

    def _copy_table(self, file: Path, target: Path) -> str:
        scrub = self._scrubber.text
        changing = {name for name, texts in _texts(file) if any(scrub(name, each) != each for each in texts)}
        if not changing:
            shutil.copyfile(file, target)
            return runfolder.sha256(target)
        with gzip.open(file, "rt", encoding="utf-8", newline="") as lines:
            columns = next(rows := csv.reader(lines))
            with runfolder.open_table(target.parent, file.name.removesuffix(TABLE_SUFFIX), columns) as write:
                for row in rows:
                    cells = zip(columns, row, strict=True)
                    write(scrub(name, cell) if name in changing else cell for name, cell in cells)
        return runfolder.sha256(target)


def _may_tell(run: Run, scrubbed: dict[str, Any], files: dict[str, str]) -> bool:
    """Whether its packets may have a real card's address, or an address or a name that was replaced."""
    is_virtual = all(
        run.manifest.hosts.get(side, {}).get("driver") == "veth" for side in ("client", "server")
    )
    are_rows_kept = files.items() <= run.manifest.files.items()
    return not (is_virtual and are_rows_kept and scrubbed["factors"] == run.manifest.factors)


def _texts(table: Path) -> Iterator[tuple[str, list[str]]]:
    """The distinct values of each column that has text."""
    read = pyarrow.csv.read_csv(table, parse_options=_CSV)
    for name, column in zip(read.column_names, read.columns, strict=True):
        if column.type == "string" and not is_fixed(name):
            yield name, column.unique().to_pylist()


def _write_json(file: Path, value: object) -> None:
    file.write_text(json.dumps(value, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
