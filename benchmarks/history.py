"""Whether a series finds a small slowdown, keeps quiet without one, and answers quickly after a year."""

import json
import math
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from datetime import timedelta
from pathlib import Path
from typing import Any
from unittest.mock import patch
from uuid import uuid4

import pqtap
from benchmarks import common
from benchmarks.common import PQTAP, report
from pqtap_campaign.runner import Execution, execute
from pqtap_campaign.store import Campaign
from pqtap_model import runfolder
from pqtap_testbed.measure.planned import PlannedRun
from pqtap_testbed.peers import Assignment, Endpoint
from pqtap_testbed.planning.request import make_plan
from pqtap_testbed.seams.node import Node

SERIES = "nightly"
SLOWED = """
kem = "X25519MLKEM768"
sig = "ecdsa_p256"
seconds = 0.3
matrix = [{ label = "0" }, { label = "1" }, { label = "3" }]
"""
"""Each label is the percentage by which its server becomes slower."""
UNCHANGED = """
seconds = 0.13
matrix = [
    { kem = ["X25519", "X25519MLKEM768"], sig = ["ecdsa_p256", "rsa:2048"] },
    { kem = "X25519MLKEM768", sig = "rsa:2048", server_peer = "nginx" },
]
"""
BUSY_NIGHTS = (3, 9, 10, 15, 20)
NEIGHBOUR = "import os, time\nwhile True: bytes(8 << 20).count(1); time.sleep(os.urandom(1)[0] / 1e5)"


def night(results: Path, experiment: str, number: int) -> Campaign:
    """Measure one."""
    (file := results / "experiment.toml").write_text(experiment)
    plan = make_plan([str(file)], {"keep_captures": False}, name=f"night-{number}", series=SERIES)
    execute(campaign := Campaign.create(results, plan), Execution())
    return campaign


def regressions(results: Path) -> list[dict[str, Any]]:
    """Those that stand."""
    return [row for row in pqtap.history(SERIES, results=results) if row["verdict"] == "regression"]


@contextmanager
def holding_up(libraries: Mapping[str, Path]) -> Iterator[None]:
    """Preload a library into the servers of some labels."""
    assign, spell, preloads = PlannedRun.assignment, Endpoint.command, dict[int, list[str]]()

    def assignment(planned: PlannedRun, *arguments: Any) -> Assignment:
        own = assign(planned, *arguments)
        library = libraries.get(planned.settings.label)
        preloads[own.port] = ["env", f"LD_PRELOAD={library}"] if library and own.side == "server" else []
        return own

    def command(endpoint: Endpoint, node: Node, own: Assignment) -> list[str]:
        return [*preloads[own.port], *spell(endpoint, node, own)]

    with patch.object(PlannedRun, "assignment", assignment), patch.object(Endpoint, "command", command):
        yield


def slowdown(results: Path) -> None:
    """From the seventh night on, two servers compute for longer before their ServerHello."""
    totals: list[float] = []
    began = time.monotonic()
    for number in range(1, 7):
        totals += [run.median_total_ns or 0 for _, run in night(results, SLOWED, number).finished()]
    print(f"        a night takes {(time.monotonic() - began) / 6:.0f} s")
    delays = {label: round(statistics.median(totals) * int(label) / 100) for label in "13"}
    found: dict[str, dict[int, list[dict[str, Any]]]] = {label: {} for label in "013"}
    with holding_up({label: common.delay_library(results, ns) for label, ns in delays.items()}):
        for number in range(7, 13):
            night(results, SLOWED, number)
            for row in regressions(results):
                found[row["label"]].setdefault(number, []).append(row)
    for label, target in (("3", "by night 8"), ("1", "aim: by night 8")):
        first, rows = next(iter(found[label].items()), (math.inf, []))
        sizes = ", ".join(f"{row['measure']} {row['percent']:+.1f} % since {row['since']}" for row in rows)
        phases = {row["measure"] for row in rows} & {"ch_to_sh", "sh_to_fin"}
        is_right = phases == {"ch_to_sh"} and {row["since"] for row in rows} == {"night-7"}
        measured = f"found on night {first}: {sizes}" if rows else "not found in twelve nights"
        met = is_right and first <= 8 and 12 in found[label]
        report(f"a slowdown of {label} %", measured, f"{target}, since night-7, in ch_to_sh", met)
    report("nights with an alarm for the server beside them", str(len(found["0"])), "none", not found["0"])


@contextmanager
def busy_neighbour() -> Iterator[None]:
    """One for each core, which computes and sleeps by turns."""
    neighbours = [subprocess.Popen([sys.executable, "-c", NEIGHBOUR]) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for each in neighbours:
            each.kill()
            each.wait()


def unchanged(results: Path) -> None:
    """And how well other references would have cancelled the machine's speed."""
    alarms, nights = 0, []
    for number in range(1, 21):
        with busy_neighbour() if number in BUSY_NIGHTS else nullcontext():
            nights.append(night(results, UNCHANGED, number))
        alarms += bool(regressions(results))
    report(
        f"alarms in 20 nights, {len(BUSY_NIGHTS)} beside a busy neighbour", str(alarms), "none", not alarms
    )
    medians = [
        {(s.entry, s.round): run.median_total_ns or math.nan for s, run in each.finished()} for each in nights
    ]

    def scatter(own: int, reference: int | None) -> float:
        ratios = ([its[own, n] / its.get((reference or -1, n), 1) for n in range(1, 7)] for its in medians)
        return 100 * statistics.stdev(math.log(statistics.median(each)) for each in ratios)

    # The hybrid with RSA, on our server and on nginx. References follow the five configurations.
    others = {"none": None, "X25519 with ECDSA": 5, "X25519 with RSA": 6, "its twin": 8}
    for own, server in ((3, "stack"), (4, "nginx")):
        sql = (
            "select 100 * stddev(ln(relative)) as percent from history"
            " where (measure, kem, sig, server_peer) = ('total', 'X25519MLKEM768', 'rsa:2048', %s)"
        )
        [judged] = pqtap.query(sql, [server], results=results)
        each = ", ".join(f"{name} {scatter(own, place):.1f} %" for name, place in others.items())
        print(f"        scatter between nights of the server '{server}', by reference: {each}", end="")
        print(f"; as history judges it, {judged['percent']:.1f} %")


def year(results: Path) -> None:
    """One night of one round is measured. The others are copies of it, which go through the real loader."""
    sizes = json.dumps(list(range(0, 5000, 100)))
    first = night(results, f"extra_bytes = {sizes}\nrounds = 1\nseconds = 0.02\nsig = 'ecdsa_p256'", 365)
    runs = {folder: runfolder.read_manifest(folder) for folder in sorted(first.runs.iterdir())}
    for number in range(1, 365):
        ago, name, group = timedelta(days=365 - number), f"night-{number}", uuid4()
        plan = first.plan.model_copy(update={"name": name, "created_at": first.plan.created_at - ago})
        (copy := Campaign(runfolder.campaign_dir(results, name), plan)).runs.mkdir(parents=True)
        copy.save()
        for original, run in runs.items():
            (folder := copy.runs / original.name).mkdir()
            for file in run.files:
                (folder / file).hardlink_to(original / file)
            assert run.turns
            own = {"id": uuid4(), "campaign": name, "campaign_created_at": plan.created_at}
            own |= {
                "started_at": run.started_at - ago,
                "turns": run.turns.model_copy(update={"group": group}),
            }
            (folder / runfolder.MANIFEST).write_text(run.model_copy(update=own).model_dump_json())
    common.pqtap("load", "--results", results)
    common.pqtap("db", "stop", "--results", results)
    seconds = common.measure([PQTAP, "history", SERIES, "--check", "--results", results]).seconds
    report("history of 365 nights of 50 configurations", f"{seconds:.1f} s", "under 5 s", seconds < 5)


PARTS = {part.__name__: part for part in (slowdown, unchanged, year)}

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["XDG_STATE_HOME"] = scratch  # One for all parts: this process remembers the pinned builds.
        for chosen in sys.argv[1:] or PARTS:
            (results := Path(scratch, chosen)).mkdir()
            PARTS[chosen](results)
            common.pqtap("db", "stop", "--results", results)
