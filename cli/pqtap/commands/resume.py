"""`pqtap resume`."""

from typing import Annotated

import typer

from pqtap import campaign_options as campaign
from pqtap import options


@options.grouped
def command(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[CAMPAIGN]...", help="By default, the newest unfinished one; with --rounds, the newest."
        ),
    ] = None,
    rounds: Annotated[
        int | None,
        typer.Option(
            "--rounds", metavar="N", min=1, max=10_000, help="Bring it to N rounds, finished or not."
        ),
    ] = None,
    start_at: campaign.StartAt = None,
    stop_by: campaign.StopBy = None,
    detach: campaign.Detach = False,
    allow_changes: Annotated[
        bool, typer.Option("--allow-changes", help="Go on although a stack or the testbed has changed.")
    ] = False,
    trust: campaign.Trust = False,
    through_round: Annotated[
        int | None, typer.Option("--through-round", metavar="N", min=1, help="Pause after this round.")
    ] = None,
    *,
    output: options.Output,
) -> None:
    """Go on with a campaign. No finished run is repeated; excluded and damaged ones are made up for.

    It keeps its --stop-by until that is past. Several campaigns share the time, as in `pqtap queue`.

    Example: pqtap resume overnight --stop-by 07:00
    """
    from pqtap import campaigns, queueing
    from pqtap_campaign import upkeep
    from pqtap_campaign.runner import Execution
    from pqtap_campaign.status import resumable
    from pqtap_campaign.store import Campaign

    start, stop = campaign.window(start_at, stop_by)
    queue = [Campaign.open(output.results, name) for name in dict.fromkeys(names or [])]
    queue = queue or [Campaign.newest_first(output.results)[0] if rounds else resumable(output.results)]
    if queue[1:]:
        queueing.check_format(output)
    for each in queue:
        campaigns.ask_consent(each, agreed=trust)
        if rounds:
            upkeep.set_rounds(each, rounds)
    if not stop_by:
        stop = upkeep.remembered_stop_by(queue[0], start)
    execution = Execution(start, stop, through_round, allow_changes)
    if queue[1:]:
        raise typer.Exit(queueing.start_all(queue, execution, output, detach=detach))
    raise typer.Exit(campaigns.start(queue[0], execution, output, detach=detach))
