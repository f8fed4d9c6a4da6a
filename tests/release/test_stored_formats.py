"""What users stored with any release opens, whole, in this one."""

import csv
import gzip
import json
import re
import shutil
from operator import itemgetter
from pathlib import Path

import msgspec
import pytest

from pqtap_builds import commit
from pqtap_campaign.store import Campaign
from pqtap_model.causes.account import Account
from pqtap_model.ladder import Connection
from pqtap_testbed.local.machine import Machine
from pqtap_testbed.planning.request import make_plan
from pqtap_testbed.testbeds import name_of_testbed
from pqtap_wire import explaining

STORED = Path(__file__).parents[1] / "stored/format-1"
DEPLOYMENTS = STORED.with_name("format-2") / "deployments"


@pytest.fixture
def sample():
    return STORED


@pytest.mark.parametrize("form", ["stored", "stored_database"])
def test_stored_runs_give_the_same_results(request, form):
    stored = request.getfixturevalue(form)
    rows = stored.sql("select label, kem, runs, handshakes, total_ms, server_bytes from latency order by kem")
    assert [tuple(row.values()) for row in rows] == [
        ("plain", "X25519", 2, 4, pytest.approx(6.49812, abs=1e-5), 824),
        ("hybrid", "X25519MLKEM768", 1, 2, pytest.approx(8.31536, abs=1e-5), 1912),
    ]
    mean = """
        select 1e9 / avg(client_ns) from handshakes h
        where h.pool = l.pool and valid and not (warmup or profiled)"""
    rates = stored.sql(f"select connections_per_s as ours, ({mean})::float8 as wanted from latency l")
    assert [row["ours"] for row in rates] == pytest.approx([row["wanted"] for row in rates])
    (counts,) = stored.sql("""
        select count(*) as runs, count(*) filter (where excluded) as excluded,
            (select count(*) from handshakes) as handshakes, (select count(*) from speed) as speeds,
            (select count(*) from cpu_profile) as profiles
        from runs
    """)
    assert counts == {"runs": 7, "excluded": 1, "handshakes": 18, "speeds": 6, "profiles": 2}


def test_a_stored_campaign_goes_on(stored):
    (status,) = json.loads(stored("status", "--format", "json").stdout)
    assert (status["runs_done"], status["runs_planned"]) == (6, 16)
    stored("resume", "night", "--allow-changes", "--through-round", 3)
    assert stored.sql(
        "select kem, valid, conditions ->> 'method' as method, turn_group from runs where round = 3"
    ) == [{"kem": "X25519MLKEM768", "valid": True, "method": None, "turn_group": None}]


def test_a_stored_campaign_goes_on_under_a_new_name(stored):
    until = sorted(run["started_at"] for run in stored.manifests() if run["campaign"] == "night")[2]
    stored("exclude", "--campaign", "night", "--until", until, "--reason", "warm")
    counts = "select campaign, count(*), sum(excluded::int) from runs where kind = 'handshakes' group by 1"
    (before,) = stored.sql(counts)
    stored("campaign", "rename", "night", "day")
    assert stored.sql(counts) == [before | {"campaign": "day"}]
    assert "There is no campaign 'night'" in stored("resume", "night", status=2).stderr
    stored("resume", "day", "--allow-changes", "--through-round", 3)
    stored("db", "rebuild")
    (after,) = stored.sql(counts)
    assert (after["campaign"], after["sum"]) == ("day", before["sum"])
    assert after["count"] > before["count"]
    assert stored.sql("select distinct pqtap_commit from runs where round = 3") == [
        {"pqtap_commit": commit.of_pqtap()}
    ]


def as_if_begun_here(stored):
    file = stored.results / "campaigns/night/campaign.json"
    plan = json.loads(file.read_text())
    here = Machine(name_of_testbed(None), stored.results.parent).identity()
    plan["conditions"] |= {f"testbed's {key}": value for key, value in here.items()}
    file.write_text(json.dumps(plan))


def test_an_upgrade_alone_is_no_change_that_a_campaign_refuses(stored):
    as_if_begun_here(stored)
    stored("resume", "night", "--through-round", 3)
    (run,) = stored.sql("select valid, warnings from runs where round = 3")
    assert run["valid"]
    assert "the stack openssl-3.5 was built anew since the campaign began" in run["warnings"]


def test_a_stored_campaign_refuses_another_library_than_its_runs_had(stored):
    as_if_begun_here(stored)
    for folder, manifest in zip(stored.run_folders(), stored.manifests(), strict=True):
        (folder / "manifest.json").write_text(json.dumps(manifest | {"versions": {"openssl": "3.5.0"}}))
    assert "openssl version of openssl-3.5 changed from 3.5.0" in stored("resume", "night", status=2).stderr


def test_stored_runs_are_dissected_anew_and_judged_as_far_as_their_evidence_goes(stored):
    same = "select kem, runs, handshakes, total_ms, client_ms, server_bytes from latency order by kem"
    before = stored.sql(same)
    assert stored.sql("select distinct unverified, connect_ns from runs join handshakes using (run)") == [
        {"unverified": None, "connect_ns": None}
    ]
    stored("load", "--redissect")
    assert stored.sql(same) == before
    assert stored.sql("select distinct round_trips, connect_ms > total_ms as later from latency") == [
        {"round_trips": 1, "later": True}
    ]
    assert stored.sql("select distinct unverified from runs where kind = 'handshakes'") == [
        {"unverified": ["continuity", "signature"]}
    ]
    assert "0 changed" in stored("load", "--redissect").stderr


def test_stored_campaigns_of_speed_and_embedded_open_and_go_on(pqtap):
    shutil.copytree(STORED.with_name("format-2") / "results", pqtap.results)
    rows = json.loads(pqtap("status", "--format", "json").stdout)
    assert [(row["campaign"], row["runs_done"], row["runs_planned"]) for row in rows] == [
        ("primitives", 1, 2),
        ("m4", 3, 3),
    ]
    assert pqtap.sql("select role, auth, status from embedded") == [
        {"role": "client", "auth": "mutual", "status": "complete"}
    ]
    assert len(json.loads(pqtap("resume", "primitives", "--allow-changes", "--format", "json").stdout)) >= 3
    assert pqtap.sql("select count(*) from runs where kind = 'speed' and valid") == [{"count": 2}]


def test_a_stored_experiment_file_means_what_it_meant():
    plan = make_plan([str(STORED / "experiment.toml")], {})
    stored = Campaign.open(STORED / "results", "night").plan.entries
    alike = [entry.measured(interleave=False) for entry in plan.entries]  # New plans take turns.
    assert [(e.configuration, e.settings) for e in alike] == [(e.configuration, e.settings) for e in stored]


def test_a_stored_report_file_draws_what_it_drew(stored):
    stored("report", "--file", STORED / "report.toml")
    for name, kems in {"all": ["X25519MLKEM768", "X25519"], "phases": ["X25519MLKEM768"]}.items():
        with (stored.results / f"report/campaigns/night/{name}.csv").open() as file:
            assert [row["kem"] for row in csv.DictReader(file)] == kems


def test_a_stored_testbed_file_is_read():
    assert name_of_testbed(STORED / "testbed.toml") == "rack-4"


@pytest.mark.parametrize("sample", [DEPLOYMENTS], ids=["deployments"])
class TestDeployments:
    @pytest.mark.parametrize("form", ["stored", "stored_database"])
    def test_their_runs_give_the_same_results(self, request, form, sample):
        stored = request.getfixturevalue(form)
        rows = stored.sql("""
            select label, total_ms, server_bytes, round_trips, conditions ->> 'method' from latency
            order by label, kem""")
        assert [tuple(row.values()) for row in rows] == [
            ("peer file", pytest.approx(0.8838375), 1860, 1, "turns"),
            ("quic", pytest.approx(2.507212), 5150, 3, "turns"),
            ("turns", pytest.approx(0.7508775), 824, 1, "turns"),
            ("turns", pytest.approx(0.8565355), 1912, 1, "turns"),
            ("web", pytest.approx(0.9734755), 4011, 1, "turns"),
        ]
        (others,) = stored.sql("""
            select count(*) as runs, count(replaces) as later, count(*) filter (where excluded) as excluded,
                (select since_due_ms from load), (select capacity_per_s from capacity)
            from runs""")
        assert list(others.values()) == pytest.approx([8, 1, 1, 1.14313, 196.734], abs=1e-3)

    @pytest.mark.parametrize("form", ["stored", "stored_database"])
    def test_their_runs_keep_their_configuration_and_pool(self, request, form, sample):
        dump = gzip.decompress((sample / "database.sql.gz").read_bytes()).decode()
        columns, table = re.search(
            r"^COPY store\.runs \((.*?)\) .*?\n(.*?)\n\\\.", dump, re.M | re.S
        ).groups()
        then = [dict(zip(columns.split(", "), line.split("\t"), strict=True)) for line in table.split("\n")]
        keys = itemgetter("run", "configuration", "pool")
        now = request.getfixturevalue(form).sql("select run, configuration, pool from runs")
        assert sorted(map(keys, now)) == sorted(map(keys, then))

    @pytest.mark.alone
    def test_their_campaign_goes_on_without_its_peer_file(self, stored):
        stored("resume", "deployments", "--allow-changes", "--trust")
        assert stored.sql("select count(distinct label) from runs where round = 2") == [{"count": 5}]
        assert stored.sql("select label from runs where not valid and round = 2") == []

    def test_their_typed_files_mean_what_they_meant(self, stored):
        plan = make_plan([str(DEPLOYMENTS / "experiment.toml")], {"flush_alike": False, "scts": "issuer"})
        then = Campaign.open(stored.results, "deployments").plan
        assert [entry.configuration for entry in plan.entries] == [e.configuration for e in then.entries]
        stored("report", "--file", DEPLOYMENTS / "report.toml")
        assert ">Hybrid<" in (stored.results / "report/campaigns/deployments/plot.svg").read_text()


@pytest.mark.parametrize("sample", [STORED, DEPLOYMENTS], ids=lambda path: path.name)
def test_stored_handshakes_can_be_explained(sample):
    captures = list(sample.glob("results/campaigns/*/runs/*/capture.pcap.zst"))
    assert captures
    for capture in captures:
        (one,) = explaining.of_run(capture.parent, [1])
        assert one.account.ns == one.account.times_ns[one.account.measure] > 0


def test_a_stored_ladder_keeps_its_causes():
    one = msgspec.json.decode(DEPLOYMENTS.with_name("ladder.json").read_bytes(), type=Connection)
    causes = Account(one, one.status, {"total": one.total_ns}).causes_ns
    assert (causes["travel"], causes["amplification"]) == pytest.approx((50e6, 50e6), rel=0.1)
