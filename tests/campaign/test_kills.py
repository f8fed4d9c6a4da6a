"""kill -9 at seeded moments, for pqtap, its endpoints and its database's processes."""

import os
import random
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.processes import started_by, wait_for

KILLS = int(os.environ.get("PQTAP_TEST_KILLS", "12"))
KEMS = ("X25519", "MLKEM768")
PATIENCE = 55
"""Less than pqtap waits for a database that hangs."""


def endpoints(pqtap):
    return [pid for pid, words in started_by(pqtap).items() if words[0].endswith("/pqtap-endpoint")]


def database(pqtap):
    """Its processes and its keeper, which all work in its folder."""
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            if link.readlink().is_relative_to(pqtap.results / "postgres"):
                found.append(int(link.parent.name))
    return found


@pytest.mark.heavy
@pytest.mark.timeout(60 * KILLS)
def test_it_ends_with_exactly_the_planned_runs_and_no_command_hangs(pqtap):
    dice, killed, rounds = random.Random(KILLS), Counter(), 1
    options = ("--kem", ",".join(KEMS), "--sig", "ed25519", "--seconds", 0.1, "--set", "retries=10")
    pqtap("run", *options, "--rounds", rounds, "--name", "n")
    while killed.total() < KILLS:
        program = pqtap.start("resume", "--rounds", rounds := rounds + 1, stdout=subprocess.DEVNULL)
        kind = min(("pqtap", "endpoints", "database"), key=killed.__getitem__)
        find = {"pqtap": lambda _, pid=program.pid: [pid], "endpoints": endpoints, "database": database}[kind]
        wait_for(lambda find=find, program=program: find(pqtap) or program.poll() is not None)
        time.sleep(dice.uniform(0, {"pqtap": 3, "endpoints": 0.15, "database": 0.5}[kind]))
        if program.poll() is None and (victims := find(pqtap)):
            with suppress(ProcessLookupError):
                os.kill(dice.choice(sorted(victims)), signal.SIGKILL)
                killed[kind] += 1
        assert "Traceback" not in program.communicate(timeout=PATIENCE)[1]
    pqtap("resume", "--rounds", rounds, timeout=PATIENCE)

    planned = sorted((number + 1, kem) for number in range(rounds) for kem in KEMS)
    assert (
        sorted(tuple(row.values()) for row in pqtap.sql("select round, kem from runs where valid")) == planned
    )
    assert all("froze" in run["invalid_reason"] for run in pqtap.manifests() if run["invalid_reason"])
    pqtap("db", "check", timeout=PATIENCE)
    wait_for(lambda: not (started_by(pqtap) or database(pqtap)))
