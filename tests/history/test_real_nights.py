"""Series of real campaigns, and what an operator does with them."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from pqtap_testbed import stacks
from pqtap_testbed.local import machine
from tests.support.processes import started_by, wait_for

pytestmark = pytest.mark.heavy

ROOT = Path(__file__).parents[2]
SHORT = ("--rounds", 2, "--seconds", 0.03)
NIGHT = ("run", "--kem", "X25519MLKEM768", "--sig", "ecdsa_p256", "--series", "nightly", *SHORT)


def alarms(pqtap, series="nightly"):
    return pqtap("history", series, "--check", status=1).stderr.splitlines()


@pytest.fixture
def mail(tmp_path):
    """The option, and the file that it fills."""
    file = tmp_path / "mail"
    return ("--notify", f'{{ echo "$PQTAP_STATE/$PQTAP_REGRESSIONS"; cat; }} > {file}'), file


@pytest.mark.sample
def test_a_hundred_more_bytes_are_in_the_mornings_mail(pqtap, mail):
    option, file = mail
    pqtap(*NIGHT, "--name", "first", *option)
    assert file.read_text().startswith("finished/0\n")
    assert "Too little history" in pqtap("history", "nightly", "--check").stdout
    pqtap(*NIGHT, "--name", "second", "--set", "extra_bytes=100", *option)
    (line,) = alarms(pqtap)
    assert re.search(r"server_tls_bytes \+(9[5-9]|10[0-5]) bytes .* since second.* extra_bytes 0 → 100", line)
    assert file.read_text().startswith("finished/1\n")
    assert re.search(
        r"server_tls_bytes .* regression.*\n(.*\n)+X25519MLKEM768 +ecdsa_p256 +\d", file.read_text()
    )
    assert pqtap.sql(
        "select count(distinct reference), count(relative) as nights from history where measure = 'total'"
    ) == [{"count": 1, "nights": 2}]
    assert pqtap.sql("select count(*) from latency") == [{"count": 2}]
    first, second = pqtap.statuses().values()
    assert first["began"] <= first["ended"] <= second["began"] <= second["ended"]
    pqtap("resume", "first")
    assert pqtap.statuses()["first"] == first


def test_a_server_that_loses_ml_kem_is_named(pqtap, mail, tmp_path):
    option, file = mail
    text = (ROOT / "docs/peers/s_server.toml").read_text()
    (peer := tmp_path / "server.toml").write_text(text)
    night = (*NIGHT, "--kem", "X25519", "--server", peer, *option)
    pqtap(*night, "--name", "first")
    peer.write_text(text.replace("{{ groups }}", "X25519"))
    pqtap(*night, "--name", "second", status=1)
    (line,) = alarms(pqtap)
    assert re.search(
        r"X25519MLKEM768 ecdsa_p256: failures \+100 .* since second.*handshake.*s_server peer file", line
    )
    assert file.read_text().startswith("invalid/1\n")


def test_a_new_stack_that_is_slower_continues_the_line(pqtap):
    night = (
        "run",
        "--kem",
        "P-521",
        "--sig",
        "ecdsa_p256",
        "--series",
        "nightly",
        "--rounds",
        4,
        "--seconds",
        0.1,
    )
    for number, stack in enumerate(["openssl-distro"] * 4 + ["openssl-3.5"] * 2, 1):
        pqtap(*night, "--stack", stack, "--name", f"night-{number}")
    (line,) = (line for line in alarms(pqtap) if ": total +" in line)
    assert "since night-5" in line and "stack openssl-distro → openssl-3.5" in line


def test_a_users_library_that_is_built_anew_is_measured_against_its_first_build(pqtap, tmp_path):
    prefix = tmp_path / "openssl"
    shutil.copytree(stacks.ensure("openssl-distro").prefix, prefix, symlinks=True)
    night = ("run", "--kem", "P-521", "--sig", "ecdsa_p256", "--series", "nightly", "--stack", prefix, *SHORT)
    pqtap(*night, "--name", "first")
    shutil.rmtree(prefix)
    shutil.copytree(stacks.ensure("openssl-3.5").prefix, prefix, symlinks=True)
    pqtap(*night, "--name", "second")
    first, second = pqtap.sql("select relative from history where measure = 'total' order by started_at")
    assert second["relative"] > 2 * first["relative"]


@pytest.mark.sample
def test_a_killed_night_and_one_that_could_not_start_fail_the_check(pqtap, mail):
    option, file = mail
    process = pqtap.start(*NIGHT, "--rounds", 500, "--name", "killed")
    wait_for(pqtap.run_folders)
    os.kill(process.pid, signal.SIGKILL)
    process.communicate()
    wait_for(lambda: not started_by(pqtap))
    assert "The last night, 'killed', was interrupted: its process was killed" in alarms(pqtap)[-1]

    pqtap(*NIGHT, "--stack", "/gone/openssl", "--name", "next", *option, status=2)
    assert re.search("'next', failed: it could not start: .*no folder /gone/openssl", alarms(pqtap)[-1])
    assert file.read_text().startswith("failed/\n") and "/gone/openssl" in file.read_text()
    assert pqtap.statuses()["next"]["state"] == "failed"
    pqtap(*NIGHT, "--name", "next")
    pqtap("history", "nightly", "--check")


def test_a_night_whose_trial_fails_is_told_once_and_leaves_its_name_free(pqtap, tmp_path):
    (peer := tmp_path / "server.toml").write_text(
        'name = "mine"\nrole = "server"\ncommand = ["/gone/server", "{{ [socket, groups, chain, key] }}"]'
    )
    pqtap(
        *NIGHT,
        "--server",
        peer,
        "--name",
        "first",
        "--notify",
        f"echo $PQTAP_STATE >> {tmp_path}/told",
        status=2,
    )
    assert (tmp_path / "told").read_text() == "failed\n"
    assert "mine does not run" in alarms(pqtap)[0]
    assert not list(pqtap.results.glob("campaigns/*"))
    pqtap("campaign", "delete", "first", "--yes")
    assert pqtap.statuses() == {}


def test_campaigns_are_gathered_pruned_and_deleted_by_pattern_and_age(pqtap):
    plain = ("run", "--kem", "X25519", "--rounds", 1, "--seconds", 0.03)
    pqtap(*plain, "--name", "old-1")
    pqtap(*plain, "--name", "old-[2]", "--set", "extra_bytes=300")
    pqtap("campaign", "gather", "nightly", "old-*")
    assert "own scatter" in pqtap("history", "nightly").stdout
    assert "since old-[2]" in alarms(pqtap)[0]
    assert "'old-1' stays in the series 'nightly'" in pqtap("campaign", "gather", "other", "old-*").stderr
    assert "no campaign 'old-[1]'" in pqtap("campaign", "delete", "old-[1]", "--yes", status=2).stderr
    (pqtap.results / "false-starts").mkdir()
    (pqtap.results / "false-starts/damaged.json").touch()
    pqtap(
        *plain,
        "--name",
        "new",
        "--rounds",
        2,
        "--start-at",
        (datetime.now(UTC) + timedelta(hours=1)).isoformat(),
        "--detach",
    )
    try:
        time.sleep(1)
        pqtap("campaign", "prune", "--older-than", "1d")
        assert len(list(pqtap.results.glob("campaigns/*/runs/*/capture.pcap.zst"))) == 2
        pqtap("campaign", "prune", "old-[2]", "--older-than", "1s")
        assert [path.parts[-4] for path in pqtap.results.glob("campaigns/*/runs/*/capture.pcap.zst")] == [
            "old-1"
        ]
        assert "Say which" in pqtap("campaign", "delete", "--yes", status=2).stderr
        pqtap("campaign", "delete", "--older-than", "1s", input="n\n", status=1)
        assert len(pqtap.statuses()) == 3
        pqtap("campaign", "delete", "--older-than", "1s", "--yes")
        assert list(pqtap.statuses()) == ["new"]
        assert pqtap.sql("table history") == []
    finally:
        pqtap("campaign", "stop", "new")


def experiments(folder, rounds):
    for name, kem in (("a", "X25519"), ("b", "MLKEM768"), ("broken", "nonsense")):
        (folder / f"{name}.toml").write_text(f'kem = "{kem}"\nrounds = {rounds}\nseconds = 0.2')
    return [folder / f"{name}.toml" for name in ("a", "broken", "b")]


def test_a_queue_shares_a_short_night_and_goes_on_past_a_broken_experiment(pqtap, tmp_path):
    stop = datetime.now(UTC) + timedelta(seconds=25)
    told = ("--notify", f"echo $PQTAP_CAMPAIGN $PQTAP_STATE >> {tmp_path}/told")
    pqtap("queue", *experiments(tmp_path, 500), "--name", "n", "--stop-by", stop.isoformat(), *told, status=2)
    found = pqtap.statuses()
    assert {name: (row["state"], row["series"]) for name, row in found.items()} == {
        "n-a": ("stopped", "a"),
        "n-broken": ("failed", "broken"),
        "n-b": ("stopped", "b"),
    }
    assert 1 / 3 < found["n-a"]["runs_done"] / found["n-b"]["runs_done"] < 3
    assert max(datetime.fromisoformat(run["started_at"]) for run in pqtap.manifests()) < stop
    assert sorted((tmp_path / "told").read_text().splitlines()) == [
        "n-a stopped",
        "n-b stopped",
        "n-broken failed",
    ]
    pqtap("history", "b", "--check")
    assert "nonsense" in alarms(pqtap, "broken")[0]


def test_a_detached_queue_that_is_killed_shows_so_in_all_its_campaigns_and_resumes(pqtap, tmp_path):
    a, _, b = experiments(tmp_path, 1)
    (tmp_path / "c.toml").write_text('extends = "b.toml"\nseries = "a"')
    assert "have the series 'a'" in pqtap("queue", a, tmp_path / "c.toml", status=2).stderr
    later = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    pqtap("queue", a, b, "--name", "n", "--series", "lab", "--start-at", later, "--detach")
    wait_for(lambda: [row["state"] for row in pqtap.statuses().values()] == ["waiting"] * 2)
    (waiting,) = started_by(pqtap)
    os.kill(waiting, signal.SIGKILL)
    wait_for(lambda: not started_by(pqtap))
    assert "was interrupted" in alarms(pqtap, "lab-b")[0]
    pqtap("resume", "n-a", "n-b")
    assert [row["state"] for row in pqtap.statuses().values()] == ["finished"] * 2


def test_the_doctor_goes_on_while_the_cores_are_busy(pqtap):
    with machine.holding(machine.spread_over_cores()):
        rows = {row["check"]: row for row in json.loads(pqtap("doctor", "--format", "json").stdout)}
    assert (rows["namespaces"]["status"], rows["tools"]["status"]) == ("ok", "ok")
    assert rows["handshakes"]["status"] == "warning"
    assert f"process {os.getpid()}" in rows["handshakes"]["finding"]
    assert "--share-cores" not in json.dumps(rows)


def test_a_labs_dry_run_says_what_it_could_not_check(pqtap):
    lab = ROOT / "docs/testbeds/kernel.toml"
    assert "could not check" in pqtap("run", "quick", "--testbed", lab, "--dry-run").stderr
    assert "could not check" not in pqtap("run", "quick", "--dry-run").stderr


def test_the_commands_of_the_manual_lead_from_the_timer_to_the_mail(pqtap, tmp_path):
    """With short experiments in place of the long ones, and a `mail` of its own."""
    page = (ROOT / "docs/campaigns.md").read_text()
    blocks = re.findall(
        r"```sh\n(.*?)```",
        page[page.index("## Every night") : page.index("## When things go wrong")],
        re.DOTALL,
    )
    night, queue, morning, check, accept, gather = (
        re.sub(r"\b(standards|web)\b(?!-)", r"\1.toml", each) for each in blocks
    )
    (tmp_path / "mail").write_text('#!/bin/sh\n{ echo "$2"; cat; } >> inbox')
    (tmp_path / "mail").chmod(0o755)
    environment = pqtap.env | {
        "PATH": f"{tmp_path}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "USER": "ops",
    }

    def shell(script, extra_bytes=0):
        for name in ("standards", "web"):
            (tmp_path / f"{name}.toml").write_text(f"rounds = 1\nseconds = 0.03\nextra_bytes = {extra_bytes}")
        return subprocess.run(["sh", "-ec", script], cwd=tmp_path, env=environment, check=False).returncode

    assert [shell(each) for each in (night, morning, check)] == [0, 0, 0]
    assert shell(night.replace("--series", "--name night-7 --series", 1), 500) == 0
    assert shell(check) == 1
    assert [shell(each) for each in (accept, check, queue, gather, morning)] == [0] * 5
    subjects = re.findall(
        r"^pqtap: .*|^(?:standards|web)-.*: .*", (tmp_path / "inbox").read_text(), re.MULTILINE
    )
    assert subjects[:2] == ["pqtap: finished, 0 regressions", "pqtap: finished, 1 regressions"]
    assert len(subjects) == 4
    assert 'pqtap_series_alarm{series="nightly"} 0.0' in (tmp_path / "pqtap.prom").read_text()
