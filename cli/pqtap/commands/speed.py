"""pqtap speed"""

from pathlib import Path
from typing import Annotated

import typer

from pqtap import options
from pqtap.options import DbOption, Format, FormatOption, KemOption, NameOption, ResultsOption, SigOption

_RESULT = """
SELECT algorithm, kind, level, broken, operation, rounds,
       operations_per_s, operations_per_s_ci_low, operations_per_s_ci_high, median_us,
       public_key_bytes, output_bytes, certificate_bytes, implementation
FROM speed WHERE campaign = %(campaign)s
ORDER BY kind, level, algorithm,
         array_position(ARRAY['keygen', 'encapsulate', 'decapsulate', 'sign', 'verify'], operation)
"""


def command(
    kem: KemOption = None,
    sig: SigOption = None,
    stack: Annotated[
        str | None,
        typer.Option(metavar="NAME|PREFIX", help="The TLS library; by default, the first with all of them."),
    ] = None,
    rounds: Annotated[int, typer.Option(min=1, metavar="N", help="Rounds; an interval needs six.")] = 6,
    seconds: Annotated[float, typer.Option(metavar="S", help="Time for each operation in a round.")] = 0.1,
    name: NameOption = None,
    format: FormatOption = Format.TABLE,
    results: ResultsOption = options.DEFAULT_RESULTS,
    db: DbOption = None,
) -> None:
    """Time key generation, encapsulation, decapsulation, signing and verification on this machine.

    Without --kem and --sig, all algorithms of the stack are timed. The view `speed` keeps the results.

    Example: pqtap speed --kem X25519,MLKEM768 --sig rsa:2048,mldsa65
    """
    from pqtap.conduct import measure_and_query
    from pqtap.console import progress
    from pqtap.output import print_rows
    from pqtap_testbed import speed

    kems, sigs = options.split(kem), options.split(sig)
    job = speed.plan(results, kems, sigs, stack=stack, rounds=rounds, seconds=seconds, name=name)

    def measure() -> list[Path]:
        with progress() as report:
            return speed.measure(job, results, lambda done, total, what: report(done, total, what, None))

    rows = measure_and_query(measure, results, db, _RESULT, {"campaign": job.campaign})
    print_rows(list(rows[0]), [list(row.values()) for row in rows], format)
