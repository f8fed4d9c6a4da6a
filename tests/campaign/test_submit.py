import itertools
import json
import os
import subprocess
from datetime import datetime, timedelta

import pytest

from tests.campaign.slurm import cluster
from tests.support.cli import PROGRAM
from tests.support.processes import wait_for

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(os.geteuid() != 0, reason="Slurm needs root")]


@pytest.mark.sample
def test_two_testbeds_put_every_run_once_into_one_database(pqtap, tmp_path):
    for name in ("rack-a", "rack-b", "rack-c"):
        (tmp_path / f"{name}.toml").write_text(f'name = "{name}"\nnamespaces = true\n')
    pqtap.env["PQTAP_DB"] = pqtap("db", "url").stdout.strip()
    plan = ("--kem", "X25519,MLKEM768", "--rounds", "2", "--seconds", "0.1", "--format", "json")

    with cluster(tmp_path / "slurm", "rack-a:1,rack-b:1") as inside:

        def slurm(*command):
            return subprocess.run(
                [*inside, *command], capture_output=True, text=True, env=pqtap.env, cwd=tmp_path, check=False
            )

        refused = slurm(PROGRAM, "submit", *plan, "--testbed", "rack-a.toml", "--testbed", "rack-c.toml")
        assert (refused.returncode, "Licenses=rack-c:1" in refused.stderr) == (2, True), refused.stderr
        assert not list(pqtap.results.glob("campaigns/*"))

        start = datetime.now().astimezone() + timedelta(seconds=15)
        both = ("--testbed", "rack-a.toml", "--testbed", "rack-b.toml", "--start-at", start.isoformat())
        submitted = slurm(PROGRAM, "submit", *plan, *both, "--name", "50%_o'x")
        assert submitted.returncode == 0, submitted.stderr
        assert [job["testbed"] for job in json.loads(submitted.stdout)] == ["rack-a", "rack-b"]
        assert slurm(PROGRAM, "submit", *plan, "--testbed", "rack-a.toml", "--name", "other").returncode == 0
        wait_for(lambda: not slurm("squeue", "--noheader").stdout, 600)

    # From a folder that has no runs, so that only the jobs can have loaded them.
    query = ("sql", "select * from runs where valid order by started_at", "--format", "json")
    runs = json.loads(pqtap(*query, "--results", tmp_path / "elsewhere").stdout)
    campaigns = [("50%_o'x@rack-a", "rack-a"), ("50%_o'x@rack-b", "rack-b"), ("other", "rack-a")]
    assert sorted((run["campaign"], run["testbed"], run["round"], run["kem"]) for run in runs) == [
        (*campaign, number, kem)
        for campaign in campaigns
        for number in (1, 2)
        for kem in ("MLKEM768", "X25519")
    ]
    assert all(
        datetime.fromisoformat(run["started_at"]) >= start for run in runs if run["campaign"] != "other"
    )
    on_rack_a = [(run["campaign"], run["round"]) for run in runs if run["testbed"] == "rack-a"]
    assert len(list(itertools.groupby(on_rack_a))) == 4, "two jobs used one testbed at once"
    assert {row["state"] for row in json.loads(pqtap("status", "--format", "json").stdout)} == {"finished"}
