import csv
import io
import json
import os
import pty
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

import pqtap as api
from tests.support.cli import PROGRAM
from tests.support.processes import endpoint, started_by, wait_for

SHORT = ("--rounds", 1, "--seconds", 0.05)


@pytest.fixture(scope="module")
def campaign(module_pqtap):
    algorithms = ("--kem", "X25519,X25519MLKEM768", "--sig", "rsa:2048,mldsa65")
    return module_pqtap("run", *algorithms, "--rounds", 6, "--seconds", 0.1, "--name", "four")


def test_four_configurations_give_four_rows_with_intervals(campaign, module_pqtap):
    rows = module_pqtap.sql("select * from latency order by sig, kem")
    assert [(row["runs"], row["failures"]) for row in rows] == [(6, 0)] * 4
    assert all(0 < row["total_ci_low_ms"] <= row["total_ms"] <= row["total_ci_high_ms"] for row in rows)
    assert [b["server_tls_bytes"] - a["server_tls_bytes"] for a, b in (rows[:2], rows[2:])] == [1088, 1088]


def test_the_command_ends_with_the_table_and_a_figure(campaign, module_pqtap):
    (row,) = module_pqtap.sql("select * from latency where kem = 'X25519MLKEM768' and sig = 'mldsa65'")
    line = next(
        line for line in campaign.stdout.splitlines() if "X25519MLKEM768" in line and "mldsa65" in line
    )
    assert {f"{row['total_ms']:.3f}", str(row["server_bytes"])} <= set(line.split())
    assert Path(campaign.stdout.split("Figure: ")[1].strip()).stat().st_size > 0
    assert "[20/24] round 6: X25519 rsa:2048 and 3 more" in campaign.stderr
    assert "\x1b" not in campaign.stderr


def test_a_run_records_its_circumstances_and_no_key(campaign, module_pqtap):
    for folder, manifest in zip(module_pqtap.run_folders(), module_pqtap.manifests(), strict=True):
        assert {file.name for file in folder.iterdir()} == {
            "manifest.json",
            "capture.pcap.zst",
            "handshakes.csv.gz",
        }
        assert (manifest["capture"]["stamps"], manifest["emulation"]["emulator"]) == ("software", "none")
        server = manifest["hosts"]["server"]
        assert (server["kernel"], server["initcwnd"], server["offloads"]["tso"]) == (
            os.uname().release,
            10,
            "off",
        )
        assert "3.5" in server["openssl"]
        assert manifest["usage"]["server"]["cpu_user_ns"] + manifest["usage"]["server"]["cpu_system_ns"] > 0


def test_the_schedule_and_the_database_agree_on_each_runs_median(campaign, module_pqtap):
    stored = {
        row["run"]: row["total_ms"] for row in module_pqtap.sql("select run, total_ms from run_latency")
    }
    assert stored == pytest.approx(
        {run["id"]: run["median_total_ns"] / 1e6 for run in module_pqtap.manifests()}
    )


def test_a_name_is_used_once(campaign, module_pqtap):
    assert "pqtap resume" in module_pqtap("run", "quick", "--name", "four", status=2).stderr
    assert len(module_pqtap.run_folders()) == 24


@pytest.mark.heavy
@pytest.mark.sample
def test_a_terminal_shows_the_time_remaining(pqtap):
    ours, theirs = pty.openpty()
    program = pqtap.start("run", "--kem", "X25519", *SHORT, stderr=theirs, env=pqtap.env | {"TERM": "xterm"})
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
    program.communicate()
    assert b"s left" in shown
    assert b"\x1b[" in shown


@pytest.mark.heavy
@pytest.mark.sample
def test_an_ordinary_user_can_run_even_without_a_name(pqtap):
    user = ["unshare", "--user", "--map-user=54321", "--map-group=54321"]
    links = ["--link", "none", "--link", "delay 1ms"]
    command = [*user, PROGRAM, "run", *links, *map(str, SHORT), "--format", "csv"]
    environment = pqtap.env | {"PATH": "/usr/bin:/bin"}
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert [row["failures"] for row in csv.DictReader(io.StringIO(result.stdout))] == ["0", "0"]


@pytest.mark.parametrize(
    ("ending", "status", "offers_resume"),
    [(signal.SIGINT, 130, True), (signal.SIGTERM, 130, True), (signal.SIGKILL, -9, False)],
)
def test_nothing_is_left_behind(pqtap, ending, status, offers_resume):
    program = pqtap.start("run", "--link", "delay 1ms", "--seconds", 60, "--emulator", "relay")
    wait_for(lambda: any("relay" in words[1:2] for words in started_by(pqtap).values()))
    wait_for(lambda: endpoint(pqtap, "client"))
    namespaces = {str(Path(f"/proc/{pid}/ns/net").readlink()) for pid in started_by(pqtap)}
    namespaces.remove(str(Path("/proc/self/ns/net").readlink()))
    assert len(namespaces) == 3
    program.send_signal(ending)
    _, said = program.communicate()
    assert "Traceback" not in said
    assert (program.returncode, "pqtap resume" in said) == (status, offers_resume)
    wait_for(lambda: not started_by(pqtap), seconds=20)
    left = subprocess.run(["lsns", "--type", "net", "-no", "NS"], capture_output=True, text=True, check=True)
    assert not {f"net:[{number}]" for number in left.stdout.split()} & namespaces


def test_a_failing_trial_stops_the_campaign_in_the_evening_and_frees_its_name(pqtap):
    said = pqtap("run", "--set", "congestion=nosuch", "--name", "night", status=1).stderr
    assert "Nothing was measured" in said
    assert "nosuch" in said
    assert not list(pqtap.results.glob("campaigns/*"))


@pytest.mark.parametrize("link", ["loss 150%", "delay 50", "rate fast"])
def test_a_senseless_link_is_refused_before_anything_runs(pqtap, link):
    assert "delay 50ms loss 1% rate 1mbit" in pqtap("run", "--link", link, status=2).stderr
    assert not pqtap.results.exists()


def test_a_dry_run_prints_the_plan_and_touches_nothing(pqtap):
    said = pqtap("run", "quick", "--dry-run").stdout
    assert all(words in said for words in ("Runs: 54", "Builds needed", "Expected duration", "Disk space"))
    rows = json.loads(pqtap("run", "quick", "--link", "none,5g", "--dry-run", "--format", "json").stdout)
    assert len(rows) == 18
    assert not pqtap.results.exists()


def test_the_python_api_runs_analyzes_and_queries(pqtap):
    (row,) = api.run(kem="ML-KEM-768", rounds=1, seconds=0.05, name="o'x", results=pqtap.results)
    assert (row["campaign"], row["kem"], row["failures"]) == ("o'x", "MLKEM768", 0)
    stored = api.query(
        "select total_ns from handshakes where campaign = %s order by t_ch_ns", ["o'x"], results=pqtap.results
    )
    analyzed = api.analyze(pqtap.run_folders()[0] / "capture.pcap.zst")
    assert [row["total_ns"] for row in analyzed] == [row["total_ns"] for row in stored]
    with pytest.raises(api.UsageError, match="Did you mean"):
        api.run(kem="MLKEM769", results=pqtap.results)
