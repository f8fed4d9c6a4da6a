"""A plan may name programs. They run only if this user made the plan in this place, or has agreed."""

import logging
import os
from contextlib import suppress
from typing import TYPE_CHECKING

from pqtap_model import runfolder, trust
from pqtap_model.errors import PqtapError
from pqtap_model.hashing import digest
from pqtap_model.text import one_line
from pqtap_testbed import stacks

if TYPE_CHECKING:
    from pqtap_campaign.store import Campaign

log = logging.getLogger(__name__)


def would_run(campaign: "Campaign") -> list[str]:
    """A line for each thing that carrying it out would run, besides pqtap itself."""
    plan, workload = campaign.plan, campaign.workload
    own_stacks = (name for name in workload.stacks if name not in stacks.names())
    file = plan.testbed_file
    lines = [
        *([f"the shell command: {plan.notify}"] if plan.notify else []),
        *([f"ssh and the programs that the testbed file {file} names"] if file else []),
        *(f"the libraries in {name}" for name in own_stacks),
        *workload.would_run(),
    ]
    return list(dict.fromkeys(map(one_line, lines)))


def is_given(campaign: "Campaign") -> bool:
    """Whether it may go on unattended."""
    if not (lines := would_run(campaign)) or trust.is_recorded(trust.place(campaign.folder), *lines):
        return True
    if passed_on(campaign).items() <= os.environ.items():
        return True
    if is_own := _was_made_here(campaign):
        give(campaign)
    return is_own


def give(campaign: "Campaign") -> None:
    """For these programs, in this place."""
    if lines := would_run(campaign):
        try:
            trust.record(trust.place(campaign.folder), *lines)
        except OSError as error:
            log.warning(
                "`pqtap resume` may need --trust: cannot write %s: %s.", error.filename, error.strerror
            )


def passed_on(campaign: "Campaign") -> dict[str, str]:
    """For the environment of a job, whose node may have another home folder, without the record."""
    return {"PQTAP_AGREED": digest(*map(ascii, would_run(campaign)))}


def _was_made_here(campaign: "Campaign") -> bool:
    """Releases before 0.3 kept no record. A run's folder is made just after the time in its manifest."""
    folder = campaign.folder
    with suppress(PqtapError, OSError):
        if not trust.is_as_written(folder / runfolder.PLAN):
            return False
        if run := min(campaign.runs.glob("[!.]*/"), default=None):
            return trust.was_made_at(runfolder.read_manifest(run).started_at.timestamp(), run, after=folder)
        return trust.was_made_at(campaign.plan.created_at.timestamp(), folder)
    return False
