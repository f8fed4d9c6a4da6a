"""Series in the database, and `pqtap history` on them."""

import json
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from random import Random
from uuid import uuid4

import pytest

import pqtap_db
from pqtap_builds.cache import build_once, run_step
from pqtap_db import seals
from pqtap_model import runfolder
from pqtap_model.manifest import Check, Turns, Usage
from tests.db.folders import complete, write_load, write_run, write_search

HOSTILE = 'a "b" \\ {c}'


def night(results, number, *, slower=1, size=1300, machine=1, count=8, label="", rounds=6, **manifest):
    """Two configurations, of which MLKEM768 may change, and their references."""
    random, started = Random(number), datetime.now(UTC) - timedelta(days=20 - number)
    for round_ in range(1, rounds + 1):
        turns, drift = (
            Turns(group=uuid4(), runs=4, turn_ns=1, taken=1, longest_ns=1),
            machine * random.uniform(0.9, 1.1),
        )
        for position, kem in enumerate(["X25519", "MLKEM768"] * 2):
            ms = drift * random.gauss(1, 0.002) * (slower if position == 1 else 1)
            tls = {"server_tls_bytes": size if position == 1 else 1300}
            write_run(
                results,
                [complete(ms * (1 + index / 1000), **tls) for index in range(count)],
                campaign=f"night-{number}",
                series="nightly",
                started_at=started,
                round=round_,
                position=position,
                turns=turns,
                factors={"kem": kem},
                label=f"reference {position - 2}" if position > 1 else label,
                reference_of=position - 2 if position > 1 else None,
                usage={
                    "server": Usage(
                        handshakes=2, cpu_user_ns=round(drift * 1e6), cpu_system_ns=0, peak_rss_bytes=1
                    )
                },
                **manifest,
            )


def rows(cli, *options, status=0):
    return json.loads(cli("history", "nightly", "--format", "json", *options, status=status).stdout)


def test_the_view_has_the_values_of_latency_and_their_ratios_to_the_reference(db, ask):
    night(db.results, 1, slower=1.2, count=60)
    own = {row["measure"]: row for row in ask("select * from history where kem = 'MLKEM768'")}
    (latency,) = ask("select * from latency where kem = 'MLKEM768'")
    for measure in ("total", "ch_to_sh", "sh_to_fin", "total_p95", "total_p99"):
        assert own[measure]["value"] == pytest.approx(latency[f"{measure}_ms"])
        assert own[measure]["relative"] == pytest.approx(1.2, rel=0.02)
    assert own["total"]["relative_ci_low"] < own["total"]["relative"] < own["total"]["relative_ci_high"]
    assert own["server_cpu"]["relative"] == 1
    assert (own["server_bytes"]["value"], own["server_bytes"]["relative"]) == (latency["server_bytes"], None)
    assert (own["total"]["series"], own["total"]["started_at"], own["total"]["pool"]) == (
        "nightly",
        latency["started_at"],
        latency["pool"],
    )


def test_references_are_among_the_runs_and_in_no_result(db, ask):
    night(db.results, 1, rounds=1)
    assert ask("select series, count(*) from runs where is_reference group by 1") == [
        {"series": "nightly", "count": 2}
    ]
    for view in ("latency", "run_latency", "handshakes", "cost", "cpu", "headroom", "history"):
        assert ask(f"select distinct label from {view}") == [{"label": ""}], view


def test_loads_and_capacities_have_a_history_of_their_own(db, ask):
    write_load(db.results, 100, 1, series="nightly", round=1)
    write_search(db.results, 1, series="nightly", round=1)
    values = {row["measure"]: row["value"] for row in ask("select * from history where relative is null")}
    ((load,), (capacity,)) = ask("table load"), ask("table capacity")
    assert (values["since_due"], values["since_due_p99"]) == (load["since_due_ms"], load["since_due_p99_ms"])
    assert values["capacity"] == capacity["capacity_per_s"]


def test_a_spoiled_run_is_no_failure_and_an_invalid_one_is(db, ask):
    for campaign, checks in (("spoiled", {"drops": Check(result="fail")}), ("invalid", {})):
        write_run(db.results, [1], campaign=campaign, series="nightly")
        for _ in range(2):
            write_run(
                db.results, [1], campaign=campaign, series="nightly", invalid_reason="why", checks=checks
            )
    failures = ask("select campaign, value from history where measure = 'failures'")
    assert {row["campaign"]: row["value"] for row in failures} == {
        "spoiled": 0,
        "invalid": pytest.approx(200 / 3),
    }


def test_two_crashes_in_six_runs_are_a_regression_and_one_is_not(db, cli):
    for number, (campaign, crashes) in enumerate(
        {"a": 0, "b": 0, "c": 0, "one": 1, "d": 0, "two": 2}.items()
    ):
        for run in range(6):
            why = "the server crashed" if run < crashes else None
            write_run(db.results, [1] * 50, campaign=campaign, series="nightly", invalid_reason=why)
        if number >= 3:
            pqtap_db.catch_up(db)
            found = rows(cli, "--check", status=int(crashes == 2))
    assert [(row["measure"], row["since"], row["changed"]) for row in found] == [
        ("failures", "two", "the server crashed")
    ]


def test_a_browsers_random_padding_is_no_change(db, cli):
    for number, usual in enumerate([2031] * 4 + [2063] * 4):
        sizes = [1999, 2031, 2063, 2095, usual] * 4
        write_run(
            db.results,
            [complete(1, client_tls_bytes=x) for x in sizes],
            campaign=str(number),
            series="nightly",
        )
    pqtap_db.catch_up(db)
    assert rows(cli, "--check") == []


def test_a_series_that_never_worked_fails_the_check_although_its_reference_does(db, cli):
    write_run(db.results, [1], series="nightly", label="reference 0", reference_of=0)
    write_run(db.results, series="nightly", position=0, invalid_reason="no shared group")
    pqtap_db.catch_up(db)
    assert "has no valid run: no shared group" in cli("history", "nightly", "--check", status=1).stderr


def test_a_slower_library_is_found_on_a_machine_whose_speed_varies_by_half(db, cli):
    for number, machine in enumerate([1, 1.5, 0.9, 1.3, 1, 1.4, 0.9, 1.2], 1):
        version = {"openssl": "3.5.9" if number < 7 else "3.6.0"}
        night(db.results, number, slower=1.03 if number >= 7 else 1, machine=machine, versions=version)
    pqtap_db.catch_up(db)
    found = rows(cli, "--check", status=1)
    assert {(row["kem"], row["since"], row["verdict"], row["changed"]) for row in found} == {
        ("MLKEM768", "night-7", "regression", "openssl version 3.5.9 → 3.6.0")
    }
    (total,) = (row for row in found if row["measure"] == "total")
    assert 2 < total["percent_ci_low"] < total["percent"] < total["percent_ci_high"] < 4
    assert rows(cli, "--check", "--only", "kem=x25519") == []

    cli("report", "nightly")
    page = (db.results / "report/index.html").read_text()
    assert page.index('id="campaigns/night-8/history"') == page.index('id="campaigns/')
    assert "<li>Regression in MLKEM768 rsa:2048" in page
    assert "Not fit to print" not in page
    steps = (db.results / "report/campaigns/night-8/history.csv").read_text().splitlines()
    assert {line.split(",")[3] for line in steps if line.lower().endswith("true")} == {"night-7"}


@pytest.mark.heavy
@pytest.mark.sample
def test_a_change_is_accepted_taken_back_and_excluded(db, cli):
    for number in (1, 2):
        night(db.results, number, size=1200 + 100 * number, rounds=1)
    pqtap_db.catch_up(db)
    said = cli("history", "nightly", "--check", status=1).stderr
    assert "MLKEM768 rsa:2048: server_tls_bytes +100 bytes (from 1,300 to 1,400) since night-2" in said
    assert (
        "Did you mean night-2"
        in cli("history", "nightly", "--accept", "night2", "--reason", "x", status=2).stderr
    )
    cli("history", "nightly", "--accept", "night-2", "--reason", HOSTILE)
    cli("campaign", "rename", "night-2", "second")
    assert [(row["since"], row["verdict"], row["reason"]) for row in rows(cli, "--check")] == [
        ("second", "accepted", HOSTILE)
    ]
    cli("history", "nightly", "--undo", "second", "--check", status=1)
    cli("exclude", "--campaign", "second", "--reason", "a wrong chain")
    assert rows(cli, "--check") == []


def test_too_little_history_passes_and_a_missing_night_does_not(db, cli):
    night(db.results, 18, rounds=1)
    pqtap_db.catch_up(db)
    assert "Too little history" in cli("history", "nightly", "--check", "--max-age", "3 days").stdout
    said = cli("history", "nightly", "--check", "--max-age", "26h", status=1).stderr
    assert "A night is missing" in said and "'night-18', began 48 h" in said


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["nighty"], "Did you mean nightly"),
        (["\udcff"], "not UTF-8"),
        (["nightly", "--max-age", "26"], "such as 26h"),
        (["nightly", "--accept", "night-1"], "together"),
        (["nightly", "--only", "kem=P-256"], "No configuration"),
        (["nightly", "--measure", "totl"], "Did you mean total"),
    ],
)
def test_a_mistake_is_named(db, cli, arguments, message):
    night(db.results, 1, rounds=1)
    pqtap_db.catch_up(db)
    assert message in cli("history", *arguments, status=2).stderr


def unpack_promtool(folder):
    """Debian has it in one package with the server, which installing would start."""
    run_step(["apt-get", "update"])
    run_step(["apt-get", "download", "prometheus"], cwd=folder)
    run_step(["dpkg-deb", "--extract", *folder.glob("prometheus_*.deb"), folder])


@pytest.mark.heavy
@pytest.mark.sample
def test_promtool_accepts_the_metrics(db, cli, tmp_path):
    for number in (1, 2):
        night(db.results, number, size=1200 + 100 * number, label=HOSTILE * (number - 1), rounds=1)
    night(db.results, 3, size=1500, label=HOSTILE, rounds=1)
    write_search(db.results, 1, series="nightly", campaign="night-3")
    pqtap_db.catch_up(db)
    cli("history", "nightly", "--format", "prometheus", "--out", file := tmp_path / "pqtap.prom")
    promtool = (
        shutil.which("promtool") or build_once("promtool", "debian", unpack_promtool) / "usr/bin/promtool"
    )
    checked = subprocess.run(
        [promtool, "check", "metrics"], input=file.read_bytes(), capture_output=True, check=False
    )
    assert (checked.returncode, checked.stdout + checked.stderr) == (0, b"")
    lines = file.read_text().splitlines()
    assert 'pqtap_series_alarm{series="nightly"} 1.0' in lines
    assert [line for line in lines if "server_tls_bytes" in line and line.endswith(" 1500.0")]
    assert file.stat().st_mode & 0o004  # node_exporter is another user.


def test_a_quick_look_notices_runs_that_come_and_go(pqtap, monkeypatch):
    monkeypatch.setattr(seals, "_SETTLED_NS", 0)
    first = write_run(pqtap.results, [1])
    home, away = first.parents[1], pqtap.results / "away"
    (home / runfolder.PLAN).write_text(json.dumps({"name": "c", "created_at": "2020-01-01T00:00:00Z"}))
    with pqtap_db.connect(pqtap.results) as db:

        def runs():
            pqtap_db.catch_up(db, quick=True)
            return db.column("select count(*) from runs")[0]

        assert (runs(), runs(), db.column("select folder from store.seals")) == (1, 1, ["c"])
        write_run(pqtap.results, [2])
        assert runs() == 2
        home.rename(away)
        assert runs() == 0
        away.rename(home)
        assert runs() == 2
        shutil.rmtree(first)
        assert runs() == 1
