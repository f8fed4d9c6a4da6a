"""`pqtap compare`."""

import logging
from typing import Annotated

import typer

from pqtap.options import DEFAULT_RESULTS, DbOption, Format, FormatOption, ResultsOption


def command(
    a: Annotated[str, typer.Argument(metavar="A", help="The reference: a campaign, or FACTOR=VALUE,...")],
    b: Annotated[
        str, typer.Argument(metavar="B", help="Another campaign, or other values of those factors.")
    ],
    campaign: Annotated[
        list[str] | None,
        typer.Option(
            "--campaign",
            metavar="CAMPAIGN",
            help="Compare factors only in this campaign; by default in all. Repeatable.",
        ),
    ] = None,
    measure: Annotated[
        str | None,
        typer.Option(
            "--measure",
            metavar="MEASURE",
            help="By default the time that fits. Or total, client, ttfb, ttlb, each also as total_p95 or "
            "total_p99; ch_to_sh, sh_to_fin, connect; bytes, client_bytes, server_bytes, round_trips; cpu, "
            "client_cpu, server_cpu; since_due, since_due_p99, capacity.",
        ),
    ] = None,
    margin: Annotated[
        str,
        typer.Option("--margin", metavar="MARGIN", help="What counts as equivalent, such as 2% or 0.05ms."),
    ] = "2%",
    format: FormatOption = Format.TABLE,
    results: ResultsOption = DEFAULT_RESULTS,
    db: DbOption = None,
) -> None:
    """Say how much more B costs than A, with 95 % intervals.

    A and B are two campaigns, or values of factors. The time that fits is that to the last byte with a
    page, the client's with loss or across transports, and else the total at the tap.

    B is "equivalent" if the whole interval lies within the margin; else "slower" or "faster" if the
    interval excludes zero; else "undecided". Where handshakes failed, it is "failing", or "A failing".
    Within a campaign, differences and ratios are medians of paired rounds, so they need not equal those
    of the two medians.

    Example: pqtap compare kem=X25519,sig=ecdsa_p256 kem=X25519MLKEM768,sig=mldsa44
    """
    import pqtap_db
    from pqtap.output import print_dicts, print_grid
    from pqtap_eval.compare import compare

    with pqtap_db.connect_current(results, db) as database:
        found = compare(database, a, b, campaigns=campaign or [], measure=measure, margin=margin)
        rows = found.table() if format is Format.TABLE else found.records()
    for warning in found.warnings:
        logging.getLogger(__name__).warning("%s", warning)
    if isinstance(rows, list):
        print_dicts(rows, format)
    else:
        print_grid(rows)
