"""A campaign's folder: its plan, its runs, and how it stands."""

import json
import logging
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal
from uuid import UUID

from pydantic import AwareDatetime, BaseModel

from pqtap_campaign import clock, consent, ledger
from pqtap_campaign.workloads import WORKLOADS, workload_of
from pqtap_model import runfolder
from pqtap_model.confined import read_regular, refuse_links, remove_links
from pqtap_model.durable import write_atomically
from pqtap_model.errors import PqtapError, UsageError, nearest
from pqtap_model.identity import Home, Homes, Identity
from pqtap_model.locks import try_lock
from pqtap_model.manifest import Manifest
from pqtap_model.runfolder import PLAN
from pqtap_testbed.planning.plan import FORMAT, Plan
from pqtap_testbed.planning.schedule import Slot

log = logging.getLogger(__name__)

_START_ONE = "Start one with `pqtap run`, or name another --results."

Phase = Literal["planned", "waiting", "queued", "running", "finished", "stopped", "interrupted", "failed"]


class State(BaseModel):
    """state.json, for `pqtap status`. The run folders alone say what is done."""

    phase: Phase = "planned"
    note: str = ""
    fault: bool = False
    """It stopped because something is wrong, not because its time was up."""
    expected_end: AwareDatetime | None = None
    since: AwareDatetime | None = None
    """Releases before 0.3 did not say."""

    @property
    def is_over(self) -> bool:
        """Whether nothing more happens unless someone resumes it."""
        return self.phase in ("finished", "stopped", "interrupted", "failed")


class Campaign:
    """A plan and the folder that it is carried out in."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        self.folder, self.plan, self.workload = folder, plan, workload_of(plan)
        self.identity = Identity(plan.name, plan.created_at)
        plan.name = Home(folder).naming(self.identity).name

    @classmethod
    def create(cls, results: Path, plan: Plan) -> "Campaign":
        """Store a new campaign. If its name is taken, nothing is touched."""
        campaign = cls(runfolder.campaign_dir(results, plan.name).absolute(), plan)
        refuse_links(campaign.results, campaign.folder)
        if runfolder.is_bundled(results):
            raise UsageError(f"{results} is a part of a bundle.", "Choose another --results.")
        if plan.series:
            campaign.workload.follow(night.plan for night in cls.of_series(results, plan.series))
        try:
            campaign.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(
                f"Cannot write to {results}: {error.strerror}.", "Choose another --results."
            ) from None
        campaign._refuse_if_taken()
        with campaign._locked():
            campaign._refuse_if_taken()  # by another that began at the same moment
            consent.give(campaign)
            for name, text in plan.experiment_files.items():
                write_atomically(campaign.folder / f"{Path(name).name}.toml", os.fsencode(text))
            campaign.save()
        return campaign

    @classmethod
    def all(cls, results: Path, *, quiet: bool = False) -> list["Campaign"]:
        """The campaigns in a results folder, oldest first."""
        found = []
        for folder in _folders(results):
            try:
                found.append(cls._read(folder / PLAN))
            except PqtapError as error:
                log.log(logging.DEBUG if quiet else logging.WARNING, "%s", error)
        return sorted(found, key=lambda campaign: campaign.plan.created_at)

    @classmethod
    def of_series(cls, results: Path, series: str) -> Iterator["Campaign"]:
        """Its nights, the newest first. Each is read on demand, since there may be years of them."""
        homes = (home for home in Homes().planned(results) if home.series == series)
        for _, folder in sorted(
            ((h.planned and h.planned.created_at, h.folder) for h in homes), reverse=True
        ):
            try:
                yield cls._read(folder / PLAN)
            except PqtapError as error:
                log.warning("%s", error)

    @classmethod
    def open(cls, results: Path, name: str) -> "Campaign":
        """The campaign with that name in its plan, whatever its folder is called by now."""
        usual = runfolder.campaign_dir(results, name).absolute()
        there = cls._read(usual / PLAN) if usual in _folders(results) else None
        if there and there.plan.name == name:
            return there
        named = {campaign.plan.name: campaign for campaign in cls.all(results)}
        if name in named:
            return named[name]
        hint = nearest(name, named) if named else _START_ONE
        if there:
            hint = f"That folder holds the campaign '{there.plan.name}', which is the name to use."
        raise UsageError(f"There is no campaign '{name}' in {results}. {hint}")

    @classmethod
    def at(cls, folder: Path) -> "Campaign":
        """The campaign in a folder, wherever that lies."""
        return cls._read(folder.absolute() / PLAN)

    @classmethod
    def newest_first(cls, results: Path) -> list["Campaign"]:
        """All of them; there must be one."""
        if not (campaigns := cls.all(results)):
            raise UsageError(f"There is no campaign in {results}. {_START_ONE}")
        return campaigns[::-1]

    @property
    def results(self) -> Path:
        """The results folder that it is in."""
        return self.folder.parents[1]

    @property
    def runs(self) -> Path:
        """The folder of its run folders."""
        return self.folder / "runs"

    @property
    def experiment_files(self) -> list[Path]:
        """Those that its plan was made from. Only `pqtap run` has any, from release 0.3 on."""
        return sorted(file for file in self.folder.glob("*.toml") if file.is_file() and not file.is_symlink())

    @property
    def damaged(self) -> Path:
        """Where damaged run folders are set aside."""
        return self.folder / "damaged"

    @property
    def scratch(self) -> Path:
        """For files that a run needs while it lasts."""
        return self.folder / ".scratch"

    @property
    def log(self) -> Path:
        """Where its messages go when no terminal is attached."""
        return self.folder / "log.txt"

    @property
    def _lock(self) -> Path:
        return self.folder / ".lock"

    def successors(self, run: UUID) -> dict[UUID, Path]:
        """The runs that dissecting it anew has made, oldest first."""
        found = {}
        while (folder := self.folder / "redissected" / (run := runfolder.successor_id(run)).hex).exists():
            found[run] = folder
        return found

    def save(self) -> None:
        """Store the plan."""
        stored = self.plan.model_copy(update={"name": self.identity.first_name})
        write_atomically(self.folder / PLAN, stored.model_dump_json(indent=1) + "\n")

    def discard_if_empty(self) -> None:
        """Free the name of a campaign that never measured anything."""
        if not any(self.runs.glob("[!.]*")):
            shutil.rmtree(self.folder)

    def finished(self) -> Iterator[tuple[Slot, Manifest]]:
        """The runs that are stored and sound, valid or not. `Progress` is much faster."""
        for record in ledger.read(self.folder, self.workload):
            if not (record.damage or record.foreign):
                yield Slot.from_folder_name(record.name), runfolder.read_manifest(self.runs / record.name)

    def state(self) -> State:
        """How it stands. One whose process has gone without a word was interrupted."""
        path = self.folder / "state.json"
        try:
            state = State.model_validate_json(read_regular(path)) if path.exists() else State()
        except (ValueError, OSError):
            return State(phase="running" if self.is_held() else "interrupted", note=f"{path.name} is damaged")
        if state.phase in ("waiting", "running") and not self.is_held():
            note = "its process was killed, or the machine went down"
            return State(phase="interrupted", note=note, since=state.since)
        return state

    def set_state(self, state: State) -> None:
        """Tell `pqtap status`, if the disk allows. What had ended already keeps its time."""
        with suppress(OSError):
            if not (state.phase == "finished" == self.state().phase):
                stamped = state.model_copy(update={"since": clock.now()})
                write_atomically(self.folder / "state.json", stamped.model_dump_json() + "\n")

    def is_held(self) -> bool:
        """Whether a process is carrying it out."""
        if self._lock.is_symlink() or not self._lock.is_file():
            return False
        with suppress(FileNotFoundError), self._lock.open() as lock:
            return not try_lock(lock, shared=True)
        return False

    def holder(self) -> int | None:
        """The process that is carrying it out, if that is on this machine."""
        with suppress(OSError, ValueError):
            pid = int(self._lock.read_text())
            for descriptor in Path(f"/proc/{pid}/fd").iterdir():
                with suppress(FileNotFoundError):
                    if descriptor.samefile(self._lock):
                        return pid
        return None

    @contextmanager
    def held(self) -> Iterator[None]:
        """Be the one process that writes here, and clear away what a killed one left."""
        with self._locked():
            runfolder.remove_drafts(self.runs)
            shutil.rmtree(self.scratch, ignore_errors=True)
            try:
                yield
            finally:
                shutil.rmtree(self.scratch, ignore_errors=True)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        refuse_links(self.results, self.runs, self.damaged)
        remove_links(self.folder, self._lock, self.log, self.scratch)
        with self._lock.open("a+") as lock:
            deadline = time.monotonic() + 1  # `pqtap status` takes the lock for a moment
            while not try_lock(lock):
                if time.monotonic() > deadline:
                    raise UsageError(
                        f"The campaign '{self.plan.name}' is running already; see `pqtap status`."
                    )
                time.sleep(0.05)
            with suppress(OSError):  # A full disk must not keep anyone from deleting a campaign.
                os.ftruncate(lock.fileno(), 0)
                os.write(lock.fileno(), b"%d" % os.getpid())
            yield

    def _refuse_if_taken(self) -> None:
        renamed = (each for each in self.all(self.results, quiet=True) if each.plan.name == self.plan.name)
        if (self.folder / PLAN).exists() or self.runs.exists() or any(renamed):
            raise UsageError(
                f"A campaign named '{self.plan.name}' exists.",
                "Choose another --name, or use `pqtap resume`.",
            )

    @classmethod
    def _read(cls, path: Path) -> "Campaign":
        try:
            stored = json.loads(read_regular(path))
            if stored["format"] > FORMAT:
                raise UsageError(f"{path} comes from a newer pqtap. Upgrade pqtap.")
            return cls(
                path.parent, WORKLOADS[stored.get("kind", "handshakes")].plan_type.model_validate(stored)
            )
        except (ValueError, KeyError, TypeError, RecursionError, FileNotFoundError):
            raise PqtapError(
                f"{path} is damaged or missing. Its runs still load with `pqtap load`."
            ) from None
        except OSError as error:
            raise PqtapError(f"Cannot read {path}: {error.strerror}.", "Check its owner and mode.") from None


def _folders(results: Path) -> list[Path]:
    """Those that hold a campaign, or may: one that is just being made has neither a plan nor runs."""
    return [
        folder
        for folder in results.absolute().glob("campaigns/[!.]*/")
        if not os.access(folder, os.R_OK | os.X_OK) or (folder / PLAN).exists() or (folder / "runs").exists()
    ]
