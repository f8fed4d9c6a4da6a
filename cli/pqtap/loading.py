"""Wires imports to the database, which gets each run folder as it appears."""

import logging
import time
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

from pqtap.console import Report
from pqtap_db import Database, Loaded, campaigns, catch_up, takeover
from pqtap_db.load import load_run
from pqtap_importing import inputs, redissect
from pqtap_importing.pool import Import, importing
from pqtap_model import runfolder
from pqtap_model.errors import PqtapError, UsageError

log = logging.getLogger(__name__)


def load_inputs(
    db: Database, found: inputs.Inputs, labels: inputs.Labels, report: Report, *, merge: bool
) -> Loaded:
    """Load what was found, and whatever else of the results folder the database lacks."""
    imports = list(inputs.imports(found, db.results, labels, merge=merge))
    takeover.take_over(db.results, found.run_folders)
    return catch_up(db, _load_each(db, imports, report) if imports else None)


def dissect_again(db: Database, campaign: str | None, report: Report) -> Loaded:
    """Dissect the captures of a campaign, or of all, and load the runs whose rows have changed."""
    catch_up(db)
    imports = list(redissect.imports(db.results, campaigns.handshake_runs(db, campaign)))
    return catch_up(db, _load_each(db, imports, report))


def _load_each(db: Database, imports: Sequence[Import], report: Report) -> Loaded:
    """One that fails is reported, and the others go on."""
    db.require_writable()
    loaded, began = Loaded(), time.monotonic()
    with importing(db.results, imports) as ended:
        for done, (name, future) in enumerate(ended, 1):
            try:
                folders = future.result()
            except (PqtapError, OSError, ValueError) as error:
                message = str(error) if name in str(error) else f"{name} was not loaded: {error}"
                if len(imports) == 1 and isinstance(error, UsageError):
                    raise UsageError(message) from None
                loaded.fail(message)
            else:
                _load(db, folders, name, loaded)
            left = (time.monotonic() - began) / done * (len(imports) - done)
            report(done, len(imports), name, timedelta(seconds=left))
    return loaded


def _load(db: Database, folders: list[Path], name: str, loaded: Loaded) -> None:
    messages: list[str] = []
    for folder in folders:
        if load_run(db, folder, loaded) and (manifest := runfolder.read_manifest(folder)).imported_from:
            messages += filter(None, [manifest.invalid_reason, *manifest.warnings])
    # What concerns the capture is in each of its runs.
    for message in dict.fromkeys(messages):
        log.warning("%s: %s", name, message)
