"""Tells what the paths of `pqtap load` are, and makes an import of each run."""

import logging
import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pqtap_importing import dataset
from pqtap_importing.adoption import Adoption
from pqtap_importing.convert import convert
from pqtap_importing.grouping import ServerColumn
from pqtap_importing.pool import Import
from pqtap_importing.source import Source
from pqtap_model import runfolder
from pqtap_model.errors import UsageError
from pqtap_model.factors import Value
from pqtap_model.identity import NAMES, Home, Identity
from pqtap_wire.selection import EVERYTHING, Selection

log = logging.getLogger(__name__)

_CAPTURE_SUFFIX = re.compile(r"\.(pcap|pcapng|cap)(\.gz|\.zst)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Labels:
    """What the user says about captures; None leaves it to the input."""

    campaign: str | None = None
    testbed: str | None = None
    label: str | None = None
    factors: dict[str, Value] = field(default_factory=dict)
    selection: Selection = EVERYTHING
    by: tuple[ServerColumn, ...] = ()


@dataclass
class Inputs:
    """What some paths hold."""

    run_folders: list[Path] = field(default_factory=list)
    experiments: list[Path] = field(default_factory=list)
    captures: list[Path] = field(default_factory=list)


def find(paths: Sequence[Path]) -> Inputs:
    """A file is a capture. A folder is searched for runs and experiments, or failing those for captures."""
    inputs = Inputs()
    # Not `resolve`: a link's own name may be an experiment's.
    for path in map(Path, dict.fromkeys(map(os.path.abspath, paths))):
        if path.is_dir():
            _search(path, inputs)
        elif path.is_file():
            inputs.captures.append(path)
        elif path.exists() or path.name == "-":
            raise UsageError(
                f"{path.name} is a stream, and a run refers to its capture. Save it as a file first."
            )
        else:
            raise UsageError(f"{path} does not exist.")
    return inputs


def imports(inputs: Inputs, results: Path, labels: Labels, *, merge: bool) -> Iterator[Import]:
    """Each brings one run, or one capture's runs, into the results folder."""
    if (inputs.run_folders or inputs.experiments) and (labels.selection != EVERYTHING or labels.by):
        raise UsageError(
            "--server, --server-name, --by and --decode-as apply to captures only. "
            "Load the rest without them."
        )
    if inputs.run_folders and labels != Labels(labels.campaign):
        raise UsageError(
            "A run folder keeps its own labels. Load it without --label, --set and --measured-on."
        )
    if inputs.run_folders:
        yield from Adoption(results, labels.campaign).imports(inputs.run_folders)
    for experiment in inputs.experiments:
        if not dataset.flush(experiment) and "flush" not in labels.factors:
            log.warning(
                "The name of %s does not tell its flush mode. Give it with --set flush=push.", experiment
            )
        several = len(inputs.experiments) > 1
        campaign = f"{labels.campaign}-{experiment.name}" if labels.campaign and several else labels.campaign
        for run in dataset.runs(experiment):
            yield Import(str(run), partial(_import, run.source, labels, campaign, results))
    for captures in [inputs.captures] if merge and inputs.captures else [[file] for file in inputs.captures]:
        name = _CAPTURE_SUFFIX.sub("", min(captures).name)
        source = partial(Source, captures=captures, campaign=name, testbed="unknown", label="", factors={})
        yield Import(str(captures[0]), partial(_import, source, labels, labels.campaign, results))


def _search(root: Path, inputs: Inputs) -> None:
    runs: list[Path] = []
    experiments: list[Path] = []
    captures: list[Path] = []
    for name, subfolders, files in os.walk(root, onerror=lambda error: runs.append(Path(error.filename))):
        folder = Path(name)
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        if folder.match("campaigns/*") and "damaged" in subfolders:
            subfolders.remove("damaged")
        if runfolder.MANIFEST in files or folder.match("campaigns/*/runs/*"):  # Loading names the damaged.
            runs.append(folder)
            subfolders.clear()
        elif dataset.is_experiment(folder):
            experiments.append(folder)
            subfolders.clear()
        else:
            links = filter(Path.is_symlink, map(folder.joinpath, subfolders))  # The walk does not enter them.
            experiments += filter(dataset.is_experiment, links)
            captures += map(folder.joinpath, sorted(filter(_CAPTURE_SUFFIX.search, files)))
    if not (runs or experiments or captures):
        raise UsageError(f"{root} holds no run folder, capture or experiment of the published dataset.")
    if captures and (runs or experiments):
        log.warning(
            "Passed over %d captures, such as %s. Name them to load them.", len(captures), captures[0]
        )
    else:
        inputs.captures += captures
    inputs.run_folders += runs
    inputs.experiments += experiments


def _import(
    describe: Callable[[], Source], labels: Labels, campaign: str | None, results: Path
) -> list[Path]:
    source = describe()
    name = campaign or source.campaign
    # More captures for an import that was renamed.
    namings = (
        each for file in results.glob(f"imported/*/{NAMES}") for each in Home(file.parent).names.values()
    )
    source.campaign = next((each.campaign.first_name for each in namings if each.name == name), name)
    source.testbed = labels.testbed or source.testbed
    source.label = labels.label or source.label
    source.factors |= labels.factors
    source.selection, source.by = labels.selection, labels.by
    target = results / "imported" / runfolder.slug(source.campaign) / source.key().hex
    if not target.exists() and (now := Home(target.parent).naming(Identity(source.campaign)).name) != name:
        raise UsageError(f"the import '{name}' is now called '{now}'.", "Give that as --name, or a new name.")
    try:
        return sorted(target.iterdir()) if target.exists() else convert(source, target, {})
    except OSError:
        if not target.exists():
            raise
        return sorted(target.iterdir())  # Two inputs were the same capture, and the other came first.
