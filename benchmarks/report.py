"""The report's time and size on many small campaigns and on a long sweep, and its memory on many runs.

The runs are synthetic. They go through run folders and the real loader.
"""

import argparse
import itertools
import random
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchmarks.common import PQTAP, measure, pqtap, report
from pqtap_model import catalogue, runfolder
from pqtap_model.factors import Value
from pqtap_model.manifest import Check, Manifest, Usage

SIDES = ("client", "server")
RELEASE = "f809b97"
"""0.2, whose report is the peer."""
QUICK: dict[str, Sequence[Value]] = {
    "kem": ["X25519", "X25519MLKEM768", "MLKEM768"],
    "sig": ["rsa:2048", "ecdsa_p256", "mldsa65"],
}
SWEEP: dict[str, Sequence[Value]] = {
    "kem": ["X25519", "X25519MLKEM768", "MLKEM768"],
    "sig": ["rsa:2048", "mldsa65"],
    "mtu": range(576, 576 + 125 * 8, 8),
}
MANY: dict[str, Sequence[Value]] = {
    "kem": [algorithm.name for algorithm in catalogue.algorithms("kem")[:20]],
    "sig": [algorithm.name for algorithm in catalogue.algorithms("sig")[:25]],
    "link": ["none", "delay 5ms", "delay 10ms", "delay 20ms", "delay 50ms"],
    "chain": ["sig/sig", "sig/sig/sig"],
}
"""5,000 configurations."""


def write_round(
    results: Path, matrix: Mapping[str, Sequence[Value]], index: int, campaign: str = "bench"
) -> None:
    """A run of each configuration, with as much in its manifest as a real one has."""
    dice = random.Random(f"{campaign} {index}")
    for number, values in enumerate(itertools.product(*matrix.values())):
        size = random.Random(number).randrange(2000, 20_000)
        totals = (round(200 * size * dice.lognormvariate(0, 0.1)) for _ in range(10))
        rows = [
            {"status": "complete", "warmup": False, "client_bytes": 700, "server_bytes": size}
            | {"ch_to_sh_ns": ns // 4, "sh_to_fin_ns": ns - ns // 4, "total_ns": ns, "client_ns": ns + 10**5}
            for ns in totals
        ]
        host = {f"setting {n}": f"value {n}" for n in range(25)} | {
            "other_work_share": round(dice.random(), 2)
        }
        usage = Usage(handshakes=10, cpu_user_ns=1000 * size, cpu_system_ns=10**6, peak_rss_bytes=10**7)
        manifest = Manifest(
            campaign=campaign,
            testbed="t",
            factors=dict(zip(matrix, values, strict=True)),
            round=index,
            measured_ns=3000 * size,
            hosts={side: {**host} for side in SIDES},
            usage=dict.fromkeys(SIDES, usage),
            checks={f"check {n}": Check(result="pass") for n in range(9)},
            warnings=["other work kept the client's core busy, so times may be too long"],
        )
        with runfolder.draft(runfolder.runs_dir(results, campaign) / f"{index}-{number}") as draft:
            draft.write_tables({"handshakes": rows})
            draft.publish(manifest)


def store(results: Path, matrix: Mapping[str, Sequence[Value]], rounds: int) -> None:
    """Write and load the runs, so that the report does not have to."""
    for index in range(1, rounds + 1):
        write_round(results, matrix, index)
    pqtap("sql", "select 1", "--results", results)


def make_report(results: Path) -> tuple[float, float, str]:
    """The seconds and the peak megabytes of `pqtap report`, and what it made. PostgreSQL is apart."""
    cost = measure([PQTAP, "report", "--results", results])
    [counts] = pqtap("sql", "select count(*) from runs", "--format", "csv", "--results", results).split()[1:]
    files = sum(path.is_file() for path in (results / "report").rglob("*"))
    return cost.seconds, cost.megabytes, f"{int(counts):,} runs, {files} files"


def small_campaigns(scratch: Path) -> None:
    """16 campaigns of the shape of `quick`."""
    ours, theirs, release = (scratch / name for name in ("ours", "theirs", "release"))
    for night, index in itertools.product(range(16), range(1, 7)):
        write_round(ours, QUICK, index, f"night-{night}")
    shutil.copytree(ours, theirs)
    subprocess.run(["git", "archive", "--output", f"{release}.tar", RELEASE], check=True)
    shutil.unpack_archive(f"{release}.tar", release)
    packages = ":".join(map(str, release.iterdir()))
    programs: dict[Path, list[str | Path]] = {
        ours: [PQTAP],
        theirs: ["env", f"PYTHONPATH={packages}", sys.executable, "-m", "pqtap"],
    }
    for results, program in programs.items():
        measure([*program, "sql", "select 1", "--results", results])
    now, then = (measure([*each, "report", "--results", at]).cpu_seconds for at, each in programs.items())
    text = f"{now / then:.2f} times 0.2's CPU time ({now:.1f} s against {then:.1f} s)"
    report("16 small campaigns", text, "0.25 at most", now <= then / 4)
    now, then = ((results / "report/index.html").stat().st_size / 1e6 for results in programs)
    report("their page", f"{now:.2f} MB, against {then:.2f}", "under 3 MB", now < 3)


def sweep(results: Path) -> None:
    """125 values of one factor."""
    seconds, _, made = make_report(results)
    megabytes = (results / "report/index.html").stat().st_size / 1e6
    report("a sweep of 125 MTUs", f"{seconds:.1f} s ({made})", "under 20 s", seconds < 20)
    report("its page", f"{megabytes:.2f} MB", "under 3 MB", megabytes < 3)


def many(results: Path) -> None:
    """Many runs of many configurations."""
    seconds, megabytes, made = make_report(results)
    report("memory", f"{megabytes:.0f} MB ({made}, {seconds:.0f} s)", "under 400 MB", megabytes < 400)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10, help="of 5,000 configurations (default: 10)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        small_campaigns(Path(scratch))
    for matrix, rounds, judge in ((SWEEP, 6, sweep), (MANY, options.rounds, many)):
        with tempfile.TemporaryDirectory() as scratch:
            store(Path(scratch), matrix, rounds)
            judge(Path(scratch))
