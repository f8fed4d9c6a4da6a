"""The views' speed with many handshakes stored.

The handshakes are synthetic and fill every column. They go through run folders and the real loader.
"""

import argparse
import itertools
import math
import random
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import pqtap_db
from benchmarks.common import report
from pqtap_model import catalogue, runfolder
from pqtap_model.manifest import Manifest
from pqtap_model.observation import COLUMNS
from tests.support.columns import EXTENDED_COLUMNS

HANDSHAKES_PER_RUN = 10_000  # as in the published dataset
ROUNDS = 6
TARGET_S = 1


def handshakes() -> Iterator[dict[str, object]]:
    """The rows of one run."""
    dice = random.Random(0)
    filler = {
        name: 1000 if kind is int else False for name, kind in EXTENDED_COLUMNS.items() if name in COLUMNS
    }
    for number in range(HANDSHAKES_PER_RUN):
        start = 1_700_000_000 * 10**9 + number * 6_000_000
        first, second = (round(dice.lognormvariate(13, 0.3)) for _ in range(2))
        yield filler | {
            "client": f"10.0.0.1:{32768 + number}",
            "server": "10.0.0.2:4433",
            "tls_version": "1.3",
            "group_name": "X25519MLKEM768",
            "status": "complete",
            "client_random": dice.randbytes(8).hex(),
            "t_ch_ns": start,
            "t_ch_end_ns": start,
            "t_sh_ns": start + first,
            "t_fin_ns": start + first + second,
            "ch_to_sh_ns": first,
            "sh_to_fin_ns": second,
            "total_ns": first + second,
            "warmup": number < 100,
            "client_ns": first + second + 100_000,
            "client_retransmissions": 0,
            "server_retransmissions": 0,
        }


def write_runs(results: Path, configurations: int) -> None:
    """Interleaved rounds, as a campaign writes them. All runs share one table on the disk."""
    rows = list(handshakes())
    runfolder.Draft(results, results).write_table("handshakes", list(rows[0]), rows)
    table = results / f"handshakes{runfolder.TABLE_SUFFIX}"
    pairs = itertools.product(catalogue.algorithms("sig"), catalogue.algorithms("kem")[:20])
    plan = itertools.product(range(1, ROUNDS + 1), itertools.islice(pairs, configurations))
    for number, (round_, (sig, kem)) in enumerate(plan):
        with runfolder.draft(runfolder.runs_dir(results, "many") / f"{number:06}") as draft:
            (draft.path / table.name).hardlink_to(table)
            draft.publish(
                Manifest(
                    campaign="many", testbed="t", factors={"kem": kem.name, "sig": sig.name}, round=round_
                )
            )


def time_query(db: pqtap_db.Database, what: str, sql: str, parameters: dict[str, str] | None = None) -> None:
    """The median of three times, each until all rows have reached the client."""
    times = []
    with db.cursor() as cursor:
        for _ in range(3):
            start = time.perf_counter()
            cursor.execute(sql, parameters)
            times.append(time.perf_counter() - start)
        seconds = statistics.median(times)
        measured = f"{seconds:.2f} s for {cursor.rowcount:,} rows (the first time {times[0]:.2f} s)"
    report(what, measured, f"under {TARGET_S} s", seconds < TARGET_S)


def measure(results: Path, millions: float) -> None:
    """Store the handshakes, then ask."""
    write_runs(results, math.ceil(millions * 10**6 / (ROUNDS * HANDSHAKES_PER_RUN)))
    start = time.perf_counter()
    with pqtap_db.connect_current(results) as db:
        seconds = time.perf_counter() - start
        db.query("checkpoint")  # Writing back must not compete with what is timed.
        stored = db.column("select count(*) from runs")[0] * HANDSHAKES_PER_RUN
        assert stored >= millions * 10**6, "Some runs were not loaded."
        [size] = db.column("select pg_size_pretty(pg_database_size(current_database()))")
        print(f"{stored:,} handshakes, loaded in {seconds:.0f} s, take {size}")
        time_query(db, "select * from latency", "select * from latency")
        [one] = db.query("select campaign, kem, sig from latency order by configuration limit 1")
        condition = "campaign = %(campaign)s and kem = %(kem)s and sig = %(sig)s"
        time_query(db, "one configuration's handshakes", f"select * from handshakes where {condition}", one)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--millions", type=float, default=20, help="handshakes to store (default: 20, in 7 GB)"
    )
    with tempfile.TemporaryDirectory() as scratch:
        measure(Path(scratch), parser.parse_args().millions)
