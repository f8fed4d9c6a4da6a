"""Hands campaigns to Slurm: an array of one job for each round, and a licence for each testbed."""

import shlex
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from pqtap_campaign import background, clock, runner
from pqtap_campaign.store import Campaign, State
from pqtap_model.errors import PqtapError, UsageError
from pqtap_model.runfolder import slug
from pqtap_testbed.planning.plan import HandshakePlan
from pqtap_testbed.planning.stopping import most_rounds
from pqtap_testbed.testbeds import name_of_testbed


@dataclass(frozen=True)
class JobOptions:
    """When the jobs may run, where they load, and the operator's own options for `sbatch`."""

    start_at: datetime | None
    stop_by: datetime | None
    dsn: str | None
    sbatch: Sequence[str]


def submit(
    results: Path, plan: HandshakePlan, files: Sequence[Path], job: JobOptions
) -> list[tuple[str, str, str]]:
    """Queue the plan on each testbed, or on none if one fails. Returns campaigns, testbeds and jobs."""
    if not shutil.which("sbatch"):
        raise UsageError("Slurm's `sbatch` is missing. Install slurm-client, or use `pqtap run --detach`.")
    testbeds = {name_of_testbed(file): file.absolute() for file in files}
    if len(testbeds) < len(files):
        raise UsageError("Two of the testbed files have the same `name`. Give each its own.")
    rounds = max(most_rounds(entry.settings) for entry in plan.entries)
    campaigns: dict[str, Campaign] = {}
    try:
        for testbed, file in testbeds.items():
            name = f"{plan.name}@{testbed}" if len(testbeds) > 1 else plan.name
            own = plan.model_copy(
                update={"name": name, "testbed_file": file, "stop_by": job.stop_by}, deep=True
            )
            campaign = campaigns[testbed] = Campaign.create(results, own)
            _sbatch(campaign, testbed, rounds, job, "--test-only")
            runner.check(campaign)
    except PqtapError:
        for campaign in campaigns.values():
            campaign.discard_if_empty()
        raise
    jobs = []
    for testbed, campaign in campaigns.items():
        start = job.start_at
        campaign.set_state(State(phase="queued", note=f"starts at {clock.spell(start)}" if start else ""))
        jobs.append((campaign.plan.name, testbed, _sbatch(campaign, testbed, rounds, job, "--parsable")))
    return jobs


def job_name(campaign: Campaign) -> str:
    """What Slurm calls the campaign's jobs."""
    return f"pqtap-{slug(campaign.plan.name)}"


def _sbatch(campaign: Campaign, testbed: str, rounds: int, job: JobOptions, mode: str) -> str:
    start = job.start_at or clock.now()
    resume = shlex.join(background.resume_command(campaign, start, job.stop_by))
    options = [
        f"--job-name={job_name(campaign)}",
        f"--array=1-{rounds}%1",
        f"--licenses={slug(testbed)}:1",
        f"--begin=now+{max(0, round((start - clock.now()).total_seconds()))}",
        f"--chdir={campaign.folder}",
        f"--output={campaign.log.name}",
        "--open-mode=append",
    ]
    result = subprocess.run(
        ["sbatch", mode, *options, *job.sbatch],
        # A job also makes what earlier ones left undone, so a lost job loses no round.
        input=f'#!/bin/sh\nexec {resume} --through-round "$SLURM_ARRAY_TASK_ID"\n',
        capture_output=True,
        text=True,
        env=background.environment(campaign, job.dsn),
        check=False,
    )
    if result.returncode:
        remedy = f" Add `Licenses={slug(testbed)}:1` to slurm.conf." if "license" in result.stderr else ""
        raise UsageError(f"Slurm refused the campaign: {result.stderr.strip()}.{remedy}")
    return result.stdout.strip().split(";")[0]
