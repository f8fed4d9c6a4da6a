"""`pqtap run`."""

import typer

from pqtap import campaign_options as campaign
from pqtap import options


def command(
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
    testbed: options.TestbedOption = None,
    profile: campaign.Profile = False,
    emulator: campaign.EmulatorOption = campaign.Emulator.AUTO,
    seed: campaign.Seed = None,
    dry_run: campaign.DryRun = False,
    start_at: campaign.StartAt = None,
    stop_by: campaign.StopBy = None,
    detach: campaign.Detach = False,
    notify: campaign.Notify = None,
    share_cores: campaign.ShareCores = False,
    format: options.FormatOption = options.Format.TABLE,
    results: options.ResultsOption = options.DEFAULT_RESULTS,
    db: options.DbOption = None,
) -> None:
    """Measure handshakes, and show the result.

    Options override the experiment; without one, they define it.

    Example: pqtap run --kem X25519,X25519MLKEM768 --sig rsa:2048,mldsa65 --link "delay 10ms"
    """
    from pqtap_testbed.planning.request import make_plan

    start, stop = campaign.window(start_at, stop_by)
    plan = make_plan(
        experiments or [],
        campaign.overrides(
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
        ),
        name=name,
        testbed_file=testbed,
        emulator=emulator.value,
        share_cores=share_cores,
        seed=seed,
        notify=notify,
    )
    campaign.check_window(plan, start, stop)
    if dry_run:
        from pqtap.dry_run import show

        show(plan, format, start, stop)
        return

    from pqtap import campaigns
    from pqtap.summary.display import Display
    from pqtap_campaign.runner import Execution

    raise typer.Exit(
        campaigns.begin(results, plan, Execution(start, stop), db, Display(format), detach=detach)
    )
