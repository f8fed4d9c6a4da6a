"""`pqtap speed`."""

from typing import Annotated

import typer

from pqtap import campaign_options as campaign
from pqtap import options


@options.grouped
def command(
    kem: Annotated[list[str] | None, options.algorithms("kem", "all, unless --sig is given")] = None,
    sig: Annotated[list[str] | None, options.algorithms("sig", "all, unless --kem is given")] = None,
    stack: Annotated[
        str | None,
        typer.Option(metavar="NAME|PREFIX", help="The TLS library; by default, the first with all of them."),
    ] = None,
    provider: options.ProviderOption = None,
    rounds: Annotated[int, typer.Option(min=1, metavar="N", help="Rounds; an interval needs six.")] = 6,
    seconds: Annotated[float, typer.Option(metavar="S", help="Time for each operation in a round.")] = 0.1,
    name: options.NameOption = None,
    testbed: options.TestbedOption = None,
    start_at: campaign.StartAt = None,
    stop_by: campaign.StopBy = None,
    detach: campaign.Detach = False,
    notify: campaign.Notify = None,
    share_cores: campaign.ShareCores = False,
    *,
    output: options.Output,
) -> None:
    """Time each algorithm's operations on one core.

    These are key generation, encapsulation, decapsulation, signing and verification. It runs on this
    machine, or on a lab's server. Without --kem and --sig, it times all algorithms of the provider or the
    stack, but for those whose keys take long to make. The view `speed` keeps the results.

    Example: pqtap speed --kem X25519,MLKEM768 --sig rsa:2048,mldsa65
    """
    from pqtap import campaigns
    from pqtap_campaign.runner import Execution
    from pqtap_campaign.workloads.speed import SpeedPlan
    from pqtap_testbed.planning.plan import Request

    execution = Execution(*campaign.window(start_at, stop_by))
    request = Request(name=name, testbed_file=testbed, share_cores=share_cores, notify=notify)
    plan = SpeedPlan.of(request, options.split(kem), options.split(sig), stack, rounds, seconds, provider)
    raise typer.Exit(campaigns.begin(plan, execution, output, detach=detach))
