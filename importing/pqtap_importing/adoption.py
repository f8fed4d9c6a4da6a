"""Brings run folders from elsewhere into the results folder, from which the database is rebuilt."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from uuid import UUID

from pqtap_importing.pool import Import, link_or_copy
from pqtap_model import runfolder
from pqtap_model.durable import write_atomically
from pqtap_model.errors import PqtapError, UsageError
from pqtap_model.identity import Home, Homes, Identity, Naming
from pqtap_model.manifest import Manifest


class Adoption:
    """A copy keeps its campaign's identity, and has the name that is given here or else the one it had."""

    def __init__(self, results: Path, name: str | None) -> None:
        self._results, self._name, self._homes = results, name, Homes()
        self._naming = threading.Lock()
        self._here: dict[UUID, tuple[Path, Manifest]] = {}
        self._names: dict[Identity | UUID, str] = {}
        """What the results folder calls its campaigns, also by their runs. An original wins over a copy."""
        for folder in sorted(runfolder.run_folders(results), key=lambda each: not Home(each.parent).adopted):
            with suppress(PqtapError):  # Loading reports it.
                identity, naming = self._called(folder, run := runfolder.read_manifest(folder))
                self._here[run.id] = folder, run
                self._names[identity] = self._names[run.id] = naming.name

    def imports(self, folders: Sequence[Path]) -> Iterator[Import]:
        """One for each run folder."""
        names: dict[Identity, str] = {}
        for folder in folders if self._name else ():
            with suppress(PqtapError):  # Adopting it reports that.
                identity, naming = self._called(folder, runfolder.read_manifest(folder))
                names[identity] = naming.name
        if len(names) > 1:
            raise UsageError(
                f"--name would pool the campaigns {', '.join(sorted(names.values()))}.",
                "Name one campaign's folder.",
            )
        return (Import(str(folder), partial(self._adopt, folder)) for folder in folders)

    def _adopt(self, folder: Path) -> list[Path]:
        manifest = runfolder.read_manifest(folder)
        identity, naming = self._called(folder, manifest)
        target = self._results / "imported" / runfolder.slug(manifest.campaign) / "runs" / manifest.id.hex
        name = self._names.get(manifest.id) or self._names.get(identity)
        if name and self._name not in (None, name):
            raise UsageError(
                f"it is loaded under another name, '{name}'.", "`pqtap campaign rename` changes that."
            )
        here, ours = self._here.get(manifest.id, (target, manifest))
        if ours.files != manifest.files:
            raise UsageError(f"{here} is the same run with other rows.")
        if here != target:
            return [here]
        if not target.exists():
            runfolder.check_files(folder, manifest)
        target.parent.mkdir(parents=True, exist_ok=True)
        self._name_it(target.parent, identity, naming)
        if not target.exists():
            with runfolder.draft(target) as draft:
                for file in (*manifest.files, runfolder.MANIFEST):
                    if (folder / file).exists():
                        link_or_copy(folder / file, draft.path / file)
                _tell(draft.path, identity)
                draft.path.rename(target)
        else:
            _tell(target, identity)
        return [target]

    def _name_it(self, runs: Path, identity: Identity, theirs: Naming) -> None:
        """Before any run is there, so that a crash leaves none under another name. The later name wins."""
        with self._naming:
            ours = (home := Home(runs)).naming(identity)
            if self._name:
                if self._name != ours.name:
                    home.rename(identity, self._name)
            elif theirs.renamed_at and not (ours.renamed_at and ours.renamed_at >= theirs.renamed_at):
                home.rename(identity, theirs.name, theirs.renamed_at)

    def _called(self, folder: Path, manifest: Manifest) -> tuple[Identity, Naming]:
        home = self._homes.of(folder)
        return (identity := home.identity(manifest)), home.naming(identity)


def _tell(copy: Path, identity: Identity) -> None:
    """Away from its plan and the runs beside it, a copy has to say itself which campaign it belongs to."""
    run = runfolder.read_manifest(copy)
    told = {"campaign_created_at": identity.created_at, "campaign_anchor": identity.anchor}
    if not run.campaign_created_at and (
        identity.created_at or identity.anchor not in (None, run.campaign_anchor)
    ):
        text = run.model_copy(update=told).model_dump_json(indent=1, exclude_unset=True)
        write_atomically(copy / runfolder.MANIFEST, text)
