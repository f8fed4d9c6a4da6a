"""How little time a campaign spends not measuring."""

import tempfile
import time
from pathlib import Path

from benchmarks.common import pqtap, report
from pqtap_model import runfolder

PAPER_MINUTES = 74
"""Sosnowski et al.'s scripts, for one round of 60 s."""


def main() -> None:
    """Run all key agreements and signatures in six rounds of a second, with builds and keys made before."""
    both = ("run", "all-kem", "all-sig", "--rounds", "6")
    with tempfile.TemporaryDirectory() as results:
        pqtap(*both, "--seconds", "0.001", "--set", "min_handshakes=1", "--results", results)
        started = time.monotonic()
        pqtap(*both, "--seconds", "1", "--results", results, "--name", "timed")
        minutes = (time.monotonic() - started) / 60
        pqtap("db", "stop", "--results", results)
        runs = list(map(runfolder.read_manifest, runfolder.find(runfolder.runs_dir(Path(results), "timed"))))
    pause = 60 * minutes / len(runs) - 1
    report("time beyond a run's second", f"{pause:.3f} s on average", "0.3 s", pause <= 0.3)
    measured = (
        f"{len(runs)} runs in {minutes:.1f} min; the paper's scripts take {PAPER_MINUTES} for one round"
    )
    report("all-kem and all-sig, six rounds", measured, "under 5.5 min", minutes < 5.5)


if __name__ == "__main__":
    main()
