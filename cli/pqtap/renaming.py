"""Renames a campaign in its results folder, which the database then follows."""

import logging
from contextlib import suppress

from pqtap_campaign import upkeep
from pqtap_campaign.store import Campaign
from pqtap_db import Database, campaigns, catch_up
from pqtap_importing.pool import only_writer
from pqtap_model import runfolder
from pqtap_model.confined import refuse_links
from pqtap_model.errors import PqtapError, UsageError, utf8
from pqtap_model.identity import Homes

log = logging.getLogger(__name__)


def rename(db: Database, old: str, new: str) -> None:
    """`old` is a plan's name, or one that the views have."""
    if not utf8(new).strip():
        raise UsageError("The new name is empty.")
    db.require_writable()
    planned = Campaign.all(db.results, quiet=True)
    if campaigns.is_taken(db, new) or any(each.plan.name == new for each in planned):
        raise UsageError(f"A campaign named '{new}' exists.", "Choose another name.")
    if named := any(each.plan.name == old for each in planned):
        upkeep.rename(Campaign.open(db.results, old), new)
    else:
        _rename_runs(db, campaigns.view_name(db, old), new, planned)
    catch_up(db)
    if named or campaigns.is_taken(db, new):
        log.info("The campaign is now called '%s'.", new)
    else:
        log.info("Your copy is now called '%s'. The shared database keeps its owner's name for it.", new)


def _rename_runs(db: Database, campaign: str, new: str, planned: list[Campaign]) -> None:
    wanted = campaigns.all_runs(db, campaign)
    with only_writer(db.results):
        homes, found = Homes(), set()
        for folder in runfolder.run_folders(db.results):
            with suppress(PqtapError):  # Loading has reported it.
                run = runfolder.read_manifest(folder)
                if run.id in wanted:
                    found.add((home := homes.of(folder), home.identity(run)))
        if not found:
            raise UsageError(
                f"{db.results} has no run of the campaign '{campaign}'.",
                "Rename it in the results folder that it was made in.",
            )
        plans = {each.folder: each for each in planned}
        for home, identity in found:
            if identity == home.planned and home.folder in plans:
                upkeep.rename(plans[home.folder], new)
            else:
                refuse_links(db.results, home.folder)
                home.rename(identity, new)
