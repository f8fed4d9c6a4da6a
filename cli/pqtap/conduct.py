"""Wires a campaign to the database, the operator's message and the closing table."""

import logging
import shlex
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import pqtap_db
from pqtap import console, summary
from pqtap.options import Format
from pqtap_model.errors import PqtapError, UsageError
from pqtap_testbed.campaign import background, clock, runner
from pqtap_testbed.campaign.account import Account, notify, take_account
from pqtap_testbed.campaign.runner import Execution
from pqtap_testbed.campaign.store import Campaign
from pqtap_testbed.planning.plan import Plan

log = logging.getLogger(__name__)

_LOAD_EVERY_SECONDS = 60


@contextmanager
def new_campaign(results: Path, plan: Plan, dsn: str | None) -> Iterator[Campaign]:
    """Store a campaign. A mistake that shows before its first run leaves its name free."""
    refuse_taken_name(results, plan.name, dsn)
    campaign = Campaign.create(results, plan)
    try:
        yield campaign
    except PqtapError:
        if not campaign.plan.conditions:
            campaign.discard_if_empty()
        raise


def measure_and_query(
    measure: Callable[[], list[Path]], results: Path, db: str | None, sql: str, parameters: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """Load the run folders that `measure` writes for `parameters["campaign"]`, and return a query's rows."""
    # Current, so that it has forgotten a deleted campaign of this name; first, so that it fails early.
    with pqtap_db.connect_current(results, db) as database:
        database.require_writable()
        refuse_taken_name(results, parameters["campaign"], db)
        folders = measure()
        if pqtap_db.load_runs(database, folders).failed:
            raise PqtapError(f"The results are in {folders[0].parent}, but did not load. Try `pqtap load`.")
        if rows := database.query(sql, parameters):
            return rows
    raise PqtapError(f"The results are in {folders[0].parent}, but are excluded. See `pqtap exclude`.")


def refuse_taken_name(results: Path, name: str, dsn: str | None) -> None:
    """A shared database would pool two campaigns of one name, wherever their folders are."""
    if not dsn:
        return
    try:
        with pqtap_db.connect(results, dsn) as db:
            taken = db.query(
                "select 1 from runs where %s in (campaign, split_part(campaign, '@', 1)) limit 1", [name]
            )
    except PqtapError as error:
        log.warning("Measuring goes on, but nothing can be loaded for now. %s", error)
        return
    if taken:
        raise UsageError(f"The database has a campaign named '{name}'. Choose another --name.")


def start(campaign: Campaign, execution: Execution, dsn: str | None, format: Format, *, detach: bool) -> int:
    """Carry out a campaign here or in the background, and return the exit status."""
    if detach or (execution.start_at and execution.start_at > clock.now()):
        runner.check(campaign, allow_changes=execution.allow_changes)
    name = shlex.quote(campaign.plan.name)
    if detach:
        pid = background.detach(campaign, execution, dsn)
        log.info(
            "Process %d carries on; its log is %s\nFollow it with: pqtap status %s", pid, campaign.log, name
        )
        return 0
    try:
        with console.progress() as report:
            account = carry_out(campaign, replace(execution, on_progress=report), dsn)
    except KeyboardInterrupt:
        log.warning("Interrupted. No finished run is lost; go on with: pqtap resume %s", name)
        return 130
    if account.state.phase == "queued":
        return 0
    log.info("%s", account)
    if account.state.phase == "stopped":
        log.info("Go on with: pqtap resume %s", name)
    if account.done:
        try:
            summary.show(campaign, dsn, format)
        except PqtapError as error:
            raise PqtapError(f"{error} The runs are safe, and load when the database is back.") from None
    return int(account.invalid > 0 or account.state.fault)


def carry_out(campaign: Campaign, execution: Execution, dsn: str | None) -> Account:
    """Make the missing runs and load them. The operator's command hears once of each end."""
    loader = _Loader(campaign, dsn)
    before = campaign.state(), sum(1 for _ in campaign.finished())
    try:
        runner.execute(campaign, replace(execution, on_round=loader.load_if_due))
        loader.load()
    finally:
        account = take_account(campaign)
        over = account.state.phase not in ("queued", "running", "waiting")
        if campaign.plan.notify and over and (account.state, account.done) != before:
            notify(campaign.plan.notify, account)
    return account


class _Loader:
    """Loads between rounds, so that the database's work disturbs no run."""

    def __init__(self, campaign: Campaign, dsn: str | None) -> None:
        self._campaign, self._dsn = campaign, dsn
        self._last, self._down = time.monotonic(), False

    def load_if_due(self) -> None:
        if time.monotonic() - self._last > _LOAD_EVERY_SECONDS:
            self.load()

    def load(self) -> None:
        try:
            with pqtap_db.connect_current(self._campaign.results, self._dsn):
                self._down = False
        except (PqtapError, OSError) as error:
            if not self._down:
                log.warning("Runs are kept in their folders until the database is back. %s", error)
            self._down = True
        self._last = time.monotonic()
