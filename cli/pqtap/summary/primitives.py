"""The tables that `pqtap speed` and `pqtap embedded` end with."""

import logging

from pqtap.options import Format
from pqtap.output import print_dicts, print_rows
from pqtap.summary.display import Display
from pqtap_campaign.store import Campaign
from pqtap_campaign.workloads.embedded import EmbeddedPlan
from pqtap_db import Database, campaigns

log = logging.getLogger(__name__)

_ADVICE = {
    "does_not_fit": "Some handshakes do not fit. Try `--build small`, a lower --stack-kib or more --ram-kib.",
    "stack_overflow": "Some handshakes overflow the stack. Try a higher --stack-kib, or `--build small`.",
}
_IN_A_TABLE = {"instructions_min": "instructions_ci_low", "instructions_max": "instructions_ci_high"}


def show_speed(db: Database, campaign: Campaign, display: Display) -> bool:
    """A row for each operation."""
    if rows := campaigns.speed(db, campaigns.name_of(db, campaign.identity)):
        print_dicts(rows, display.format)
    return bool(rows)


def show_embedded(db: Database, campaign: Campaign, display: Display) -> bool:
    """A row for each handshake, or for each operation."""
    plan = campaign.plan
    assert isinstance(plan, EmbeddedPlan)
    order = [name for task in plan.tasks for name in (task.kem, task.sig)]
    name = campaigns.name_of(db, campaign.identity)
    handshakes, primitives = campaigns.embedded(db, name, order), campaigns.embedded_primitives(db, name)
    if rows := primitives if display.primitives else handshakes:
        columns = list(rows[0])
        if display.format is Format.TABLE:  # A terminal has no room for the limits and the extremes.
            shown = (_IN_A_TABLE.get(name, name) for name in columns if name not in vars(plan.limits))
            columns = list(dict.fromkeys(shown))
        print_rows(columns, ([row[name] for name in columns] for row in rows), display.format)
    log.info("Instructions in an emulator are not cycles or time.")
    statuses = {row["status"] for row in (*handshakes, *primitives)}
    for status in sorted(_ADVICE.keys() & statuses):
        log.info(_ADVICE[status])
    return bool(rows) and "failed" not in statuses
