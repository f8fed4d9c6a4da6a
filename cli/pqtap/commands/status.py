"""`pqtap status`."""

import logging
from typing import Annotated

import typer

from pqtap import options
from pqtap_model.errors import PqtapError, UsageError

log = logging.getLogger(__name__)

COLUMNS = (
    "campaign",
    "state",
    "runs_done",
    "runs_planned",
    "runs_invalid",
    "expected_end",
    "note",
    "runs_excluded",
    "runs_damaged",
    "stop_by",
    "began",
    "ended",
    "series",
)


def command(
    name: Annotated[
        str | None,
        typer.Argument(
            metavar="[CAMPAIGN]", help="Only this one, with its failures and warnings; by default all."
        ),
    ] = None,
    format: options.FormatOption = options.Format.TABLE,
    results: options.ResultsOption = options.DEFAULT_RESULTS,
) -> None:
    """Show how campaigns stand. Needs no database.

    Example: pqtap status overnight
    """
    from pqtap.output import print_rows
    from pqtap_campaign.nights import false_starts
    from pqtap_campaign.status import status_of
    from pqtap_campaign.store import Campaign

    timed = [(each.at, each.status) for each in false_starts(results).values() if name in (None, each.name)]
    if name:
        try:
            timed = [((one := Campaign.open(results, name)).plan.created_at, status_of(one))]
        except UsageError:
            if not timed:
                raise
    for campaign in () if name else Campaign.all(results):
        try:
            timed.append((campaign.plan.created_at, status_of(campaign)))
        except (PqtapError, OSError) as error:
            log.warning("The campaign '%s' is left out: %s", campaign.plan.name, error)
    statuses, rows = [status for _, status in sorted(timed, key=lambda each: each[0])], []
    for status in statuses:
        state, counts = status.state, (status.done, status.planned, status.invalid)
        end, *times = (
            time and time.astimezone().isoformat(timespec="seconds")
            for time in (state.expected_end, status.stop_by, status.began, status.ended)
        )
        others = (status.excluded, status.damaged, *times, status.series)
        rows.append((status.name, state.phase, *counts, end, state.note, *others))
    print_rows(COLUMNS, rows, format)
    if not statuses:
        log.info(
            "There is no campaign in %s. Start one with `pqtap run`, or name another --results.", results
        )
    for remark in statuses[0].remarks if name else []:
        log.info("%s", remark)
