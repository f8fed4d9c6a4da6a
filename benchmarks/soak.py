"""Whether memory, open files and processes stay flat over a long campaign."""

import argparse
import re
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.common import PQTAP, pqtap, report


class Footprint(NamedTuple):
    """What pqtap's own process holds at one moment."""

    memory_mb: float
    open_files: int
    child_processes: int


def footprint(pid: int) -> Footprint:
    """Read it from /proc."""
    process = Path(f"/proc/{pid}")
    resident = re.findall(r"VmRSS:\s*(\d+)", (process / "status").read_text())
    children = (process / f"task/{pid}/children").read_text().split()
    return Footprint(int(resident[0]) / 1000, len(list((process / "fd").iterdir())), len(children))


def main() -> None:
    """Compare the peaks of the campaign's second fifth with those of its last."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    seconds = 60 * parser.parse_args().minutes
    with tempfile.TemporaryDirectory() as results:
        plan = ["--kem=X25519,X25519MLKEM768", "--link=none,5g", "--set=gap=20ms", "--rounds=5000"]
        campaign = subprocess.Popen([PQTAP, "run", *plan, "--results", results], stderr=subprocess.DEVNULL)
        seen, end = [], time.monotonic() + seconds
        while time.monotonic() < end and campaign.poll() is None:
            with suppress(OSError):
                seen.append(footprint(campaign.pid))
            time.sleep(0.25)
        lasted = campaign.poll() is None
        campaign.terminate()
        campaign.wait()
        runs = len(list(Path(results).glob("campaigns/*/runs/0*")))
        pqtap("db", "stop", "--results", results)
    fifth = len(seen) // 5
    for index, name in enumerate(Footprint._fields):
        early, late = (max(item[index] for item in part) for part in (seen[fifth : 2 * fifth], seen[-fifth:]))
        measured = f"{early:.0f} early, {late:.0f} late, over {runs} runs in {seconds / 60:.0f} min"
        report(name, measured, "flat", lasted and late <= 1.1 * early + 1)


if __name__ == "__main__":
    main()
