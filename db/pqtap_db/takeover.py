"""A run that is excluded where it comes from stays excluded. No other run is touched."""

import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from uuid import UUID

from pqtap_model import exclusions, runfolder
from pqtap_model.errors import PqtapError
from pqtap_model.exclusions import Exclusion
from pqtap_model.hashing import digest
from pqtap_model.identity import Home, Homes
from pqtap_model.manifest import Manifest

log = logging.getLogger(__name__)

Runs = Mapping[UUID, Manifest]


def take_over(results: Path, run_folders: Iterable[Path]) -> None:
    """Carry over what other results folders exclude, or have taken back, of these runs of theirs."""
    offered = list(run_folders)
    for home in sorted(set(filter(None, map(runfolder.results_folder, offered)))):
        if home.resolve() == results.resolve() or not (theirs := exclusions.read_all(home)):
            continue
        runs = _manifests(runfolder.run_folders(home))
        # They may have loaded runs that were made here, and those are not theirs to judge.
        own, made_there = _made_in(results), _made_in(home)
        arriving = _manifests(folder for folder in offered if runfolder.results_folder(folder) == home)
        for exclusion in theirs:
            if not exclusion.undoes:
                covered = _covered([exclusion], runs)
                if exclusion.campaign and not exclusion.taken_from and covered & made_there.keys():
                    covered = _with_successors(covered & made_there.keys(), runs)
                covered &= arriving.keys() - own.keys()
                lifted = covered & _lifted(exclusion, theirs, runs)
                _carry_over(results, exclusion, covered - lifted, runs)
                _take_back(results, exclusion, lifted, runs)


def _carry_over(results: Path, exclusion: Exclusion, excluded: set[UUID], runs: Runs) -> None:
    """What was carried over once is left alone, even if it was taken back here."""
    if new := excluded - _covered(_copies(exclusions.read_all(results), exclusion), runs):
        if exclusion.run not in new:
            narrowed = {"campaigns": None, "only_runs": tuple(sorted(new)), "taken_from": exclusion.origin}
            exclusion = exclusion.model_copy(update={"exclusion": _id(exclusion.origin, new), **narrowed})
        exclusions.write(results, exclusion)
        log.info("Took over the exclusion %s: %s", exclusion.exclusion, exclusion.reason)


def _take_back(results: Path, exclusion: Exclusion, lifted: set[UUID], runs: Runs) -> None:
    mine = exclusions.read_all(results)
    for copy in _copies(mine, exclusion):
        if back := (lifted & _covered([copy], runs)) - _lifted(copy, mine, runs):
            is_whole = copy.run in back or (copy.taken_from and back.issuperset(copy.only_runs or ()))
            undoing = Exclusion(
                exclusion=_id(f"undo {copy.exclusion}", back),
                reason="taken back where the runs come from",
                undoes=copy.exclusion,
                only_runs=None if is_whole else tuple(sorted(back)),
            )
            exclusions.write(results, undoing)
            log.info("The exclusion %s no longer holds for %d of the runs.", copy.exclusion, len(back))


def _copies(among: list[Exclusion], exclusion: Exclusion) -> list[Exclusion]:
    return [other for other in among if other.origin == exclusion.origin]


def _lifted(exclusion: Exclusion, among: list[Exclusion], runs: Runs) -> set[UUID]:
    undoings = [other for other in among if other.undoes == exclusion.exclusion]
    return set(runs) if any(other.only_runs is None for other in undoings) else _covered(undoings, runs)


def _covered(entries: list[Exclusion], runs: Runs) -> set[UUID]:
    """The runs that the entries name or describe, with their successors."""
    found = {run for entry in entries for run in (entry.run, *(entry.only_runs or ())) if run}
    found |= {run for run, manifest in runs.items() if any(entry.describes(manifest) for entry in entries)}
    return _with_successors(found, runs)


def _with_successors(found: set[UUID], runs: Runs) -> set[UUID]:
    while successors := {run for run, manifest in runs.items() if manifest.supersedes in found} - found:
        found |= successors
    return found


def _manifests(folders: Iterable[Path]) -> Runs:
    found, homes = {}, Homes()
    for folder in folders:
        with suppress(PqtapError):  # Loading reports it.
            manifest = runfolder.read_manifest(folder)
            manifest.campaign_created_at = homes.of(folder).identity(manifest).created_at
            found[manifest.id] = manifest
    return found


def _made_in(results: Path) -> Runs:
    return _manifests(folder for folder in runfolder.run_folders(results) if not Home(folder.parent).adopted)


def _id(origin: str, runs: set[UUID]) -> str:
    """The same in every folder that takes the same runs over, so that a shared database stores it once."""
    return digest(origin, *sorted(map(str, runs)))[:12]
