"""`pqtap embedded`."""

from typing import Annotated

import typer

from pqtap import campaign_options as campaign
from pqtap import options

_SEGMENT_BYTES = 1460


@options.grouped
def command(
    kem: Annotated[list[str] | None, options.algorithms("kem", "MLKEM512")] = None,
    sig: Annotated[list[str] | None, options.algorithms("sig", "mldsa44")] = None,
    role: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="The device's role: client, server; by default both."),
    ] = None,
    build: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="The firmware: fast (the default), or small in memory."),
    ] = None,
    auth: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="Who shows a certificate: mutual (the default), or server alone."),
    ] = None,
    ram_kib: Annotated[
        int, typer.Option(min=2, max=2048, metavar="N", help="RAM for static data, stack and heap together.")
    ] = 192,
    stack_kib: Annotated[
        int, typer.Option(min=1, max=1024, metavar="N", help="The part of the RAM that is the stack.")
    ] = 16,
    tcp_window: Annotated[
        int,
        # The emulated Ethernet controller holds six full frames, and drops any more.
        typer.Option(
            min=_SEGMENT_BYTES, max=6 * _SEGMENT_BYTES, metavar="BYTES", help="lwIP's receive window."
        ),
    ] = 2 * _SEGMENT_BYTES,
    samples: Annotated[
        int | None,
        typer.Option(
            min=1,
            max=100_000,
            metavar="N",
            help="Repeats of each handshake and operation; by default 7, or 200 where the device signs "
            "with ML-DSA, whose work is random.",
        ),
    ] = None,
    primitives: Annotated[
        bool, typer.Option("--primitives", help="Print the primitives' rows in place of the handshakes'.")
    ] = False,
    name: options.NameOption = None,
    detach: campaign.Detach = False,
    notify: campaign.Notify = None,
    share_cores: campaign.ShareCores = False,
    *,
    output: options.Output,
) -> None:
    """Measure TLS 1.3 on an emulated Cortex-M4.

    It counts instructions, memory and bytes. Instructions are neither cycles nor time on a board. Without
    --kem and --sig, it measures six pairs: ML-KEM with ML-DSA at each level, a hybrid, ECDSA and RSA.

    Example: pqtap embedded --kem MLKEM768 --sig mldsa65 --build fast,small --ram-kib 96
    """
    from pqtap import campaigns
    from pqtap_campaign.runner import Execution
    from pqtap_campaign.workloads.embedded import EmbeddedPlan
    from pqtap_embedded.bench import Limits
    from pqtap_embedded.request import make_tasks
    from pqtap_testbed.planning.plan import Request

    limits = Limits(ram_kib * 1024, stack_kib * 1024, tcp_window)
    kems, sigs, builds, roles = map(options.split, (kem, sig, build, role))
    tasks = make_tasks(kems, sigs, builds, roles, limits, options.split(auth))
    plan = EmbeddedPlan.of(Request(name=name, share_cores=share_cores, notify=notify), tasks, limits, samples)
    raise typer.Exit(campaigns.begin(plan, Execution(), output, detach=detach, primitives=primitives))
