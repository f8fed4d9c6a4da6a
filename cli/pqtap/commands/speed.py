"""pqtap speed"""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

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


def measure_and_query(
    measure: Callable[[], list[Path]], results: Path, db: str | None, sql: str, parameters: Mapping[str, Any]
) -> list[dict[str, Any]]:
    """Load the run folders that `measure` writes for `parameters["campaign"]`, and return a query's rows."""
    import pqtap_db
    from pqtap.conduct import refuse_taken_name
    from pqtap_model.errors import PqtapError

    # Current, so that it has forgotten a deleted campaign of this name; first, so that it fails early.
    with pqtap_db.connect_current(results, db) as database:
        database.require_writable()
        refuse_taken_name(results, parameters["campaign"], db)
        folders = measure()
        if pqtap_db.load_runs(database, folders).failed:
            raise PqtapError(f"The results are in {folders[0].parent}, but did not load. Try `pqtap load`.")
        if rows := database.query(sql, parameters):
            return rows
    raise PqtapError(f"The results are in {folders[0].parent}, but are excluded. See `pqtap exclude`.")
