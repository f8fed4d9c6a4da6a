"""`pqtap embedded`."""

import logging
from typing import Annotated

import typer

from pqtap import options

log = logging.getLogger(__name__)

_SEGMENT_BYTES = 1460
_HANDSHAKES = """
SELECT role, kem, sig, build, ram_limit_bytes, stack_limit_bytes, tcp_window_bytes, status, handshakes,
       instructions, instructions_min, instructions_max, tls_bytes,
       peak_heap_bytes, peak_stack_bytes, static_ram_bytes, flash_bytes, reason
FROM embedded WHERE campaign = %(campaign)s
ORDER BY array_position(%(order)s, kem), array_position(%(order)s, sig), build, role
"""
_PRIMITIVES = """
SELECT algorithm, kind, operation, build, status, samples,
       instructions, instructions_min, instructions_max, public_key_bytes, output_bytes, reason
FROM embedded_primitives WHERE campaign = %(campaign)s
ORDER BY kind, level, algorithm, build,
         array_position(ARRAY['keygen', 'encapsulate', 'decapsulate', 'sign', 'verify'], operation)
"""
_ADVICE = {
    "does_not_fit": "Some handshakes do not fit. Try `--build small`, a lower --stack-kib or more --ram-kib.",
    "stack_overflow": "Some handshakes overflow the stack. Try a higher --stack-kib, or `--build small`.",
}


def command(
    kem: options.KemOption = None,
    sig: options.SigOption = None,
    role: Annotated[
        list[str] | None,
        typer.Option(metavar="A,B", help="The device's role: client, server; by default both."),
    ] = None,
    build: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="fast (the default), or small in memory.")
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
        typer.Option(min=_SEGMENT_BYTES, max=6 * _SEGMENT_BYTES, metavar="BYTES", help="lwIP's TCP_WND."),
    ] = 2 * _SEGMENT_BYTES,
    samples: Annotated[
        int, typer.Option(min=1, max=100_000, metavar="N", help="Of each handshake and each primitive.")
    ] = 25,
    primitives: Annotated[
        bool, typer.Option("--primitives", help="Print the primitives' rows in place of the handshakes'.")
    ] = False,
    name: options.NameOption = None,
    format: options.FormatOption = options.Format.TABLE,
    results: options.ResultsOption = options.DEFAULT_RESULTS,
    db: options.DbOption = None,
) -> None:
    """Count the instructions, memory and bytes of TLS 1.3 on an emulated Cortex-M4.

    Handshakes are mutually authenticated. Instructions are neither cycles nor time on a board.

    Example: pqtap embedded --kem MLKEM768 --sig mldsa65 --build fast,small --ram-kib 96
    """
    from pqtap.conduct import measure_and_query
    from pqtap.output import print_rows
    from pqtap_embedded import campaign
    from pqtap_embedded.bench import Limits
    from pqtap_embedded.request import make_request

    limits = Limits(ram_kib * 1024, stack_kib * 1024, tcp_window)
    kems, sigs, builds, roles = map(options.split, (kem, sig, build, role))
    request = make_request(kems, sigs, builds, roles, limits, samples)
    job = campaign.plan(request, results, name)
    parameters = {"campaign": job.name, "order": [algorithm for pair in request.pairs for algorithm in pair]}
    rows = measure_and_query(job.run, results, db, _PRIMITIVES if primitives else _HANDSHAKES, parameters)

    # The limits are the same in every row, and would push the results off a terminal.
    columns = [column for column in rows[0] if format != options.Format.TABLE or column not in vars(limits)]
    print_rows(columns, ([row[column] for column in columns] for row in rows), format)
    log.info("Stored as the campaign '%s'. Instructions in an emulator are not cycles or time.", job.name)
    for status in sorted(_ADVICE.keys() & job.statuses):
        log.info(_ADVICE[status])
    if "failed" in job.statuses:
        raise typer.Exit(1)
