"""What users stored with any release opens, whole, in this one."""

import csv
import gzip
import json
import shutil
import subprocess
from pathlib import Path

import pytest

import pqtap_db
from pqtap_db.server import program
from pqtap_testbed.campaign.store import Campaign
from pqtap_testbed.planning.request import make_plan
from pqtap_testbed.testbeds import name_of_testbed

STORED = Path(__file__).parents[1] / "stored/format-1"


@pytest.fixture
def stored(pqtap):
    shutil.copytree(STORED / "results", pqtap.results)
    return pqtap


@pytest.fixture
def stored_database(pqtap, tmp_path):
    """A shared database, whose run folders are elsewhere."""
    with pqtap_db.connect(tmp_path / "server") as admin:
        admin.query("create database stored")
        pqtap.env["PQTAP_DB"] = dsn = f"{admin.dsn}&dbname=stored"
        dump = gzip.decompress((STORED / "database.sql.gz").read_bytes())
        outdated = b"update store.migrations set digest = null;"  # so that even its own release upgrades it
        psql = [program("psql"), "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", dsn]
        subprocess.run(psql, input=dump + outdated, check=True)
        yield pqtap


@pytest.mark.parametrize("form", ["stored", "stored_database"])
def test_stored_runs_give_the_same_results(request, form):
    stored = request.getfixturevalue(form)
    rows = stored.sql("select label, kem, runs, handshakes, total_ms, server_bytes from latency order by kem")
    assert [tuple(row.values()) for row in rows] == [
        ("plain", "X25519", 2, 4, pytest.approx(6.49812, abs=1e-5), 824),
        ("hybrid", "X25519MLKEM768", 1, 2, pytest.approx(8.31536, abs=1e-5), 1912),
    ]
    (counts,) = stored.sql("""
        select count(*) as runs, count(*) filter (where excluded) as excluded,
            (select count(*) from handshakes) as handshakes, (select count(*) from speed) as speeds,
            (select count(*) from cpu_profile) as profiles
        from runs
    """)
    assert counts == {"runs": 7, "excluded": 1, "handshakes": 18, "speeds": 6, "profiles": 2}


def test_a_stored_campaign_goes_on(stored):
    (status,) = json.loads(stored("status", "--format", "json").stdout)
    assert (status["runs_done"], status["runs_planned"]) == (6, 10)
    stored("resume", "night", "--allow-changes", "--through-round", 3)
    assert stored.sql("select kem, valid from runs where round = 3") == [
        {"kem": "X25519MLKEM768", "valid": True}
    ]


def test_a_stored_experiment_file_means_what_it_meant():
    plan = make_plan([str(STORED / "experiment.toml")], {})
    assert plan.entries == Campaign.open(STORED / "results", "night").plan.entries


def test_a_stored_report_file_draws_what_it_drew(stored):
    stored("report", "--file", STORED / "report.toml")
    for name, kems in {"all": ["X25519MLKEM768", "X25519"], "phases": ["X25519MLKEM768"]}.items():
        with (stored.results / f"report/campaigns/night/{name}.csv").open() as file:
            assert [row["kem"] for row in csv.DictReader(file)] == kems


def test_a_stored_testbed_file_is_read():
    assert name_of_testbed(STORED / "testbed.toml") == "rack-4"
