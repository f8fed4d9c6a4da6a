"""`pqtap run`."""

from contextlib import nullcontext
from datetime import datetime
from typing import TYPE_CHECKING

import typer

from pqtap.campaign_options import PlanOptions, Profile, RunOptions
from pqtap.options import Output, grouped

if TYPE_CHECKING:
    from pqtap_testbed.planning.plan import HandshakePlan


@grouped
def command(*, what: PlanOptions, profile: Profile = False, how: RunOptions, output: Output) -> None:
    """Measure handshakes, and show the result.

    Options override the experiment; without one, they define it. The defaults below apply where neither
    gives a value. Name a campaign's folder in place of an experiment to measure it again as a new campaign.

    Example: pqtap run --kem X25519,X25519MLKEM768 --sig rsa:2048,mldsa65 --link "delay 10ms"
    """
    measure(what, how, output, profile=profile)


def measure(what: PlanOptions, how: RunOptions, output: Output, *, profile: bool = False) -> None:
    """Make the plan, and carry it out or print it."""
    from pqtap import repeating

    if folder := repeating.folder_among(what.experiments or []):
        raise typer.Exit(repeating.run(folder, what, how, output, profile=profile))
    plan, start, stop = planned(what, how, output, profile=profile)
    if how.dry_run:
        from pqtap.dry_run import show

        show(plan, output.format, start, stop)
        return

    from pqtap import campaigns
    from pqtap_campaign.runner import Execution

    raise typer.Exit(campaigns.begin(plan, Execution(start, stop), output, detach=how.detach))


def planned(
    what: PlanOptions, how: RunOptions, output: Output, *, profile: bool
) -> tuple["HandshakePlan", datetime | None, datetime | None]:
    """The plan, when to start and when to be done."""
    with nullcontext() if how.dry_run else what.starting(output.results):
        plan, start, stop = what.plan(
            profile, testbed_file=how.testbed, emulator=how.emulator.value, share_cores=how.share_cores
        )
    plan.stop_by = stop
    return plan, start, stop
