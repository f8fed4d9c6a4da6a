"""`pqtap submit`."""

from pathlib import Path
from typing import Annotated

import typer

from pqtap import campaign_options as campaign
from pqtap import options


def command(
    testbeds: Annotated[
        list[Path],
        typer.Option("--testbed", metavar="FILE", help="Each one gets the whole plan. Repeatable."),
    ],
    experiments: campaign.Experiments = None,
    kem: options.KemOption = None,
    sig: options.SigOption = None,
    link: campaign.Links = None,
    stack: campaign.Stacks = None,
    client: campaign.Clients = None,
    server: campaign.Servers = None,
    assignments: campaign.Assignments = None,
    rounds: campaign.Rounds = None,
    seconds: campaign.Seconds = None,
    name: options.NameOption = None,
    profile: campaign.Profile = False,
    seed: campaign.Seed = None,
    start_at: campaign.StartAt = None,
    stop_by: campaign.StopBy = None,
    notify: campaign.Notify = None,
    sbatch: Annotated[
        list[str] | None,
        typer.Option(
            "--sbatch", metavar="OPTION", help="Passed on, as in --sbatch=--partition=lab. Repeatable."
        ),
    ] = None,
    format: options.FormatOption = options.Format.TABLE,
    results: options.ResultsOption = options.DEFAULT_RESULTS,
    db: options.DbOption = None,
) -> None:
    """Hand a campaign to Slurm, one job for each round.

    With several testbeds, each gets a campaign of its own, named CAMPAIGN@TESTBED.

    Example: pqtap submit all-kem --testbed rack-4.toml --testbed rack-5.toml --start-at 22:00
    """
    from pqtap.campaigns import refuse_taken_name
    from pqtap.output import print_rows
    from pqtap_campaign import slurm
    from pqtap_testbed.planning.request import make_plan

    start, stop = campaign.window(start_at, stop_by)
    given = campaign.overrides(
        assignments,
        link,
        rounds,
        seconds,
        profile,
        kem=kem,
        sig=sig,
        stack=stack,
        client_peer=client,
        server_peer=server,
    )
    plan = make_plan(experiments or [], given, name=name, seed=seed, notify=notify)
    campaign.check_window(plan, start, stop)
    refuse_taken_name(results, plan.name, db)
    jobs = slurm.submit(results, plan, testbeds, slurm.Queueing(start, stop, db, sbatch or []))
    print_rows(("campaign", "testbed", "job"), jobs, format)
