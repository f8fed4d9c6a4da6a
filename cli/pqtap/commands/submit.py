"""`pqtap submit`."""

from pathlib import Path
from typing import Annotated

import typer

from pqtap.campaign_options import PlanOptions, Profile
from pqtap.options import Output, grouped


@grouped
def command(
    *,
    testbeds: Annotated[
        list[Path],
        typer.Option(
            "--testbed", metavar="FILE", help="A testbed file. Each gets the whole plan. Repeatable."
        ),
    ],
    what: PlanOptions,
    profile: Profile = False,
    sbatch: Annotated[
        list[str] | None,
        typer.Option(
            "--sbatch", metavar="OPTION", help="Passed to sbatch, as in --sbatch=--partition=lab. Repeatable."
        ),
    ] = None,
    output: Output,
) -> None:
    """Hand a campaign to Slurm, one job for each round.

    With several testbeds, each gets a campaign of its own, named CAMPAIGN@TESTBED.

    Example: pqtap submit all-kem --testbed rack-4.toml --testbed rack-5.toml --start-at 22:00
    """
    from pqtap.campaigns import refuse_taken_name
    from pqtap.output import print_rows
    from pqtap_campaign import slurm

    with what.starting(output.results):
        plan, start, stop = what.plan(profile)
        refuse_taken_name(output.results, plan.name, output.db)
        jobs = slurm.submit(
            output.results, plan, testbeds, slurm.JobOptions(start, stop, output.db, sbatch or [])
        )
    print_rows(("campaign", "testbed", "job"), jobs, output.format)
