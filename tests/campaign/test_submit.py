import itertools
import json
import os
from datetime import datetime, timedelta

import pytest

from pqtap_campaign.slurm import core_choices
from pqtap_testbed.planning.request import make_plan
from tests.campaign.slurm import cluster

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(os.geteuid() != 0, reason="Slurm needs root")]

SHORT = ("--testbed", "rack-a.toml", "--kem", "X25519", "--rounds", 1, "--seconds", 0.1)


@pytest.mark.sample
def test_two_testbeds_put_every_run_once_into_one_database(pqtap, tmp_path):
    pqtap.env["PQTAP_DB"] = pqtap("db", "url").stdout.strip()
    plan = ("--kem", "X25519,MLKEM768", "--rounds", "2", "--seconds", "0.1", "--format", "json")

    with cluster(pqtap, tmp_path / "slurm") as slurm:
        refused = slurm.submit(*plan, "--testbed", "rack-a.toml", "--testbed", "rack-c.toml", status=2)
        assert "Licenses=rack-c:1" in refused.stderr
        assert not list(pqtap.results.glob("campaigns/*"))

        start = datetime.now().astimezone() + timedelta(seconds=15)
        both = ("--testbed", "rack-a.toml", "--testbed", "rack-b.toml", "--start-at", start.isoformat())
        submitted = slurm.submit(*plan, *both, "--name", "50%_o'x")
        assert [job["testbed"] for job in json.loads(submitted.stdout)] == ["rack-a", "rack-b"]
        slurm.submit(*plan, "--testbed", "rack-a.toml", "--name", "other")
        slurm.wait_for_jobs()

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


@pytest.mark.alone
@pytest.mark.sample
def test_a_confined_job_has_a_core_for_each_endpoint_unless_the_operator_says_otherwise(pqtap, tmp_path):
    with cluster(pqtap, tmp_path / "slurm", hardware=None) as slurm:
        slurm.submit(*SHORT, "--name", "default")
        slurm.submit(*SHORT, "--name", "one", "--sbatch=--cpus-per-task=1")
        slurm.wait_for_jobs()
    shared = {run["campaign"]: run["hosts"]["server"]["shares_core_with"] for run in pqtap.manifests()}
    assert {name: "client" in tasks for name, tasks in shared.items()} == {"default": False, "one": True}


def test_a_job_asks_for_whole_cores_and_says_when_the_node_has_too_few(pqtap, tmp_path):
    with cluster(pqtap, tmp_path / "slurm", "Sockets=1 CoresPerSocket=3 ThreadsPerCore=2") as slurm:
        assert "offers 'rack-a' 3 of the 4 cores" in slurm.submit(*SHORT, "--sbatch=--hold").stderr
        assert slurm.queue("%c %J") == ["3 1"]  # CPUs, and threads of each core

        refused = slurm.submit(*SHORT, "--set", "load=100", "--set", "server_cores=4", status=2)
        assert "With server_cores=4, a node needs that many cores" in refused.stderr
        assert len(list(pqtap.results.glob("campaigns/*"))) == 1


@pytest.mark.parametrize(
    ("testbed", "keys", "most", "fewest"),
    [
        ("namespaces = true", {}, 4, 1),
        ("namespaces = true", {"load": 100, "server_cores": [1, 3]}, 8, 3),
        ("", {"load": 100, "server_cores": 3}, 1, 1),
    ],
    ids=["namespaces", "under load", "lab"],
)
def test_the_cores_of_a_job_follow_its_plan(tmp_path, testbed, keys, most, fewest):
    plan = make_plan([], {"kem": "X25519", **keys})
    plan.testbed_file = tmp_path / "testbed.toml"
    plan.testbed_file.write_text(f'name = "t"\n{testbed}')
    assert (max(core_choices(plan)), min(core_choices(plan))) == (most, fewest)
