"""`pqtap status`, and a `resume` with nothing to do, on a campaign of 50,000 runs.

One round is measured. The others are copies of it, which go through the real loader.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from uuid import uuid4

from benchmarks.common import PQTAP, pqtap, report
from pqtap_campaign.store import Campaign
from pqtap_model import runfolder
from pqtap_testbed.planning.schedule import Slot

RUNS = 50_000


def store(results: Path) -> None:
    """The 47 configurations of `all-kem` and `all-sig`, in as many rounds as that takes."""
    short = ("--rounds", "1", "--seconds", "0.001", "--set", "keep_captures=false")
    pqtap("run", "all-kem", "all-sig", *short, "--name", "many", "--results", results)
    campaign = Campaign.open(results, "many")
    measured = [(slot, run) for slot, run in campaign.finished() if run.valid]
    rounds = -(-RUNS // len(measured))
    for slot, run in measured:
        title = campaign.workload.title(slot)
        original = next(campaign.runs.glob(f"{slot.folder_name(title)}*"))
        for number in range(2, rounds + 1):
            (folder := campaign.runs / Slot(number, slot.entry).folder_name(title)).mkdir()
            for name in run.files:
                (folder / name).hardlink_to(original / name)
            copy = run.model_copy(update={"id": uuid4(), "round": number})
            (folder / runfolder.MANIFEST).write_text(copy.model_dump_json(indent=1))
    pqtap("resume", "many", "--rounds", str(rounds), "--results", results)


def cost(results: Path, command: str) -> tuple[float, float]:
    """Seconds and peak megabytes. PostgreSQL's memory is apart."""
    began = time.perf_counter()
    words = [str(PQTAP), command, "many", "--results", str(results)]
    process = subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"pqtap {command} failed.")
    return time.perf_counter() - began, usage.ru_maxrss * 1024 / 1e6


def judge(results: Path) -> None:
    """Both have read the campaign before, as they have after a real one."""
    seconds, _ = cost(results, "status")
    report(f"status of {RUNS:,} runs", f"{seconds:.1f} s", "under 2 s", seconds < 2)
    seconds, megabytes = cost(results, "resume")
    report("resume with nothing to do", f"{seconds:.1f} s", "under 10 s", seconds < 10)
    report("its memory", f"{megabytes:.0f} MB", "under 200 MB", megabytes < 200)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        store(Path(scratch))
        judge(Path(scratch))
