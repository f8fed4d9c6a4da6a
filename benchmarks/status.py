"""`pqtap status`, and a `resume` with nothing to do, on a campaign of 50,000 runs.

One round is measured. The others are copies of it, which go through the real loader.
"""

import tempfile
from pathlib import Path
from uuid import uuid4

from benchmarks.common import PQTAP, measure, pqtap, report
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


def judge(results: Path) -> None:
    """Both have read the campaign before, as they have after a real one. PostgreSQL's memory is apart."""
    status, resume = (measure([PQTAP, word, "many", "--results", results]) for word in ("status", "resume"))
    report(f"status of {RUNS:,} runs", f"{status.seconds:.1f} s", "under 2 s", status.seconds < 2)
    report("resume with nothing to do", f"{resume.seconds:.1f} s", "under 10 s", resume.seconds < 10)
    report("its memory", f"{resume.megabytes:.0f} MB", "under 200 MB", resume.megabytes < 200)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        store(Path(scratch))
        judge(Path(scratch))
