"""A campaign's folder: its plan, its runs, and how it stands."""

import fcntl
import json
import logging
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import AwareDatetime, BaseModel

from pqtap_model import runfolder
from pqtap_model.errors import PqtapError, UsageError, nearest
from pqtap_model.manifest import Manifest
from pqtap_testbed.planning.plan import FORMAT, Plan
from pqtap_testbed.planning.schedule import Slot

_PLAN = "campaign.json"
_START_ONE = "Start one with `pqtap run`, or name another --results."

Phase = Literal["planned", "waiting", "queued", "running", "finished", "stopped", "interrupted", "failed"]


class State(BaseModel):
    """state.json, for `pqtap status`. The run folders alone say what is done."""

    phase: Phase = "planned"
    note: str = ""
    fault: bool = False
    """It stopped because something is wrong, not because its time was up."""
    expected_end: AwareDatetime | None = None


@dataclass
class Campaign:
    """A plan and the folder that it is carried out in."""

    folder: Path
    plan: Plan

    @classmethod
    def create(cls, results: Path, plan: Plan) -> "Campaign":
        """Store a new campaign."""
        campaign = cls(runfolder.campaign_dir(results, plan.name).absolute(), plan)
        try:
            campaign.folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(
                f"Cannot write to {results}: {error.strerror}. Choose another --results."
            ) from None
        with campaign.held():
            if (campaign.folder / _PLAN).exists() or campaign.runs.exists():
                raise UsageError(
                    f"A campaign named '{plan.name}' exists. Choose another --name, or use `pqtap resume`."
                )
            campaign.save()
        return campaign

    @classmethod
    def all(cls, results: Path) -> list["Campaign"]:
        """The campaigns in a results folder, oldest first."""
        found = []
        for path in results.absolute().glob(f"campaigns/*/{_PLAN}"):
            try:
                found.append(cls._read(path))
            except PqtapError as error:
                logging.getLogger(__name__).warning("%s", error)
        return sorted(found, key=lambda campaign: campaign.plan.created_at)

    @classmethod
    def open(cls, results: Path, name: str) -> "Campaign":
        """The campaign with that name."""
        if (path := runfolder.campaign_dir(results, name).absolute() / _PLAN).exists():
            return cls._read(path)
        names = [campaign.plan.name for campaign in cls.all(results)]
        hint = nearest(name, names) if names else _START_ONE
        raise UsageError(f"There is no campaign '{name}' in {results}. {hint}")

    @classmethod
    def newest_unfinished(cls, results: Path) -> "Campaign":
        """The campaign that `pqtap resume` means without a name; if all are finished, the newest."""
        if not (campaigns := cls.all(results)):
            raise UsageError(f"There is no campaign in {results}. {_START_ONE}")
        return next((item for item in campaigns[::-1] if item.state().phase != "finished"), campaigns[-1])

    @property
    def results(self) -> Path:
        """The results folder that it is in."""
        return self.folder.parents[1]

    @property
    def runs(self) -> Path:
        """The folder of its run folders."""
        return self.folder / "runs"

    @property
    def scratch(self) -> Path:
        """For files that a run needs while it lasts."""
        return self.folder / ".scratch"

    @property
    def log(self) -> Path:
        """Where its messages go when no terminal is attached."""
        return self.folder / "log.txt"

    def save(self) -> None:
        """Store the plan."""
        runfolder.write_atomically(self.folder / _PLAN, self.plan.model_dump_json(indent=1) + "\n")

    def discard_if_empty(self) -> None:
        """Free the name of a campaign that never measured anything."""
        if not any(self.finished()):
            shutil.rmtree(self.folder)

    def finished(self) -> Iterator[tuple[Slot, Manifest]]:
        """The runs that are stored, valid or not."""
        for folder in runfolder.find(self.runs):
            manifest = runfolder.read_manifest(folder)
            if manifest.kind == "handshakes" and not manifest.supersedes and not manifest.imported_from:
                try:
                    slot = Slot.from_folder_name(folder.name)
                except ValueError:
                    raise UsageError(
                        f"{folder} was renamed. Undo that; `pqtap exclude` leaves a run out."
                    ) from None
                yield slot, manifest

    def state(self) -> State:
        """How it stands. One whose process has gone without a word was interrupted."""
        path = self.folder / "state.json"
        state = State.model_validate_json(path.read_bytes()) if path.exists() else State()
        if state.phase in ("waiting", "running") and not self.is_held():
            return State(phase="interrupted", note="its process was killed, or the machine went down")
        return state

    def set_state(self, state: State) -> None:
        """Tell `pqtap status`, if the disk allows."""
        try:
            runfolder.write_atomically(self.folder / "state.json", state.model_dump_json() + "\n")
        except OSError:
            return

    def is_held(self) -> bool:
        """Whether a process is carrying it out."""
        try:
            with (self.folder / ".lock").open() as lock:
                fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except (BlockingIOError, FileNotFoundError) as error:
            return isinstance(error, BlockingIOError)
        return False

    @contextmanager
    def held(self) -> Iterator[None]:
        """Be the one process that writes here, and clear away what a killed one left."""
        with (self.folder / ".lock").open("a") as lock:
            for _attempt in range(20):  # `pqtap status` takes the lock for a moment
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    break
                except BlockingIOError:
                    time.sleep(0.05)
            else:
                raise UsageError(f"The campaign '{self.plan.name}' is running already; see `pqtap status`.")
            runfolder.remove_drafts(self.runs)
            shutil.rmtree(self.scratch, ignore_errors=True)
            try:
                yield
            finally:
                shutil.rmtree(self.scratch, ignore_errors=True)

    @classmethod
    def _read(cls, path: Path) -> "Campaign":
        try:
            stored = json.loads(path.read_bytes())
            if stored["format"] > FORMAT:
                raise UsageError(f"{path} comes from a newer pqtap. Upgrade pqtap.")
            return cls(path.parent, Plan.model_validate(stored))
        except (ValueError, KeyError, TypeError):
            raise PqtapError(f"{path} is damaged. Its runs still load with `pqtap load`.") from None


def free_name(results: Path, name: str | None, command: str) -> str:
    """The name for a new campaign that stores no plan: `name`, or else the command with the time."""
    name = f"{command}-{datetime.now().astimezone():%Y%m%d-%H%M%S}" if name is None else name
    if not (name.strip() and name.isprintable()):
        raise UsageError(f"{name!r} cannot name a campaign: use printable text.")
    folder = runfolder.campaign_dir(results, name)
    # A campaign that waits for its night has a plan, but no run yet.
    if (folder / _PLAN).exists() or any(runfolder.find(folder)):
        raise UsageError(f"A campaign named '{name}' exists. Choose another --name.")
    return name
