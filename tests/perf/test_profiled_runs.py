import os
import shutil
import subprocess
from pathlib import Path

import pytest

from pqtap_perf.published import read_recording
from tests.support.cli import PROGRAM

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root sees the kernel in a profile")

PROFILED = ("run", "--profile", "--rounds", 1)
PERF = shutil.which("perf")
PARANOID = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())


def with_perf(pqtap, folder, script):
    """An environment in which this script is perf."""
    (folder / "perf").write_text(f"#!/bin/sh\n{script}\n")
    (folder / "perf").chmod(0o755)
    return pqtap.env | {"PATH": f"{folder}:{pqtap.env['PATH']}"}


def shares(pqtap, view, key, **where):
    rows = [row for row in pqtap.sql(f"select * from {view}") if where.items() <= row.items()]
    assert sum(row["share"] for row in rows) == pytest.approx(1)
    return {row[key]: row["share"] for row in rows}


def server_over_client(pqtap, **where):
    rows = pqtap.sql("select * from cpu_profile order by side")
    client, server = (row["cpu_us_per_handshake"] for row in rows if where.items() <= row.items())
    return server / client


@pytest.fixture(scope="module")
def profiled(module_pqtap):
    algorithms = ("--kem", "X25519MLKEM768", "--sig", "rsa:4096,mldsa65", "--set", "min_handshakes=400")
    assert "largest operations" in module_pqtap(*PROFILED, *algorithms).stdout
    return module_pqtap


@pytest.mark.parametrize("side", ["client", "server"])
@pytest.mark.heavy
@pytest.mark.sample
def test_little_is_unknown(profiled, side):
    assert shares(profiled, "cpu_share", "library", sig="mldsa65", side=side).get("unknown", 0) < 0.02
    operations = shares(profiled, "operation_share", "operation", sig="mldsa65", side=side)
    assert operations.get("unknown", 0) < 0.1
    own = {
        "client": {"key generation", "decapsulation", "verification"},
        "server": {"encapsulation", "signing"},
    }
    assert own[side] | {"network stack", "symmetric cryptography"} <= operations.keys()
    assert not own["client" if side == "server" else "server"] & operations.keys()


def test_perfs_time_is_the_processes_own(profiled):
    windows = profiled.sql(
        "select run, side, w.cpu_ns, w.handshakes from store.cpu_windows w join store.runs using (run_key)"
    )
    manifests = {manifest["id"]: manifest for manifest in profiled.manifests()}
    assert len(windows) == 4
    for window in windows:
        manifest, side = manifests[window["run"]], window["side"]
        usage = manifest["usage"][side]
        own_ns = (usage["cpu_user_ns"] + usage["cpu_system_ns"]) * window["handshakes"] / usage["handshakes"]
        # What a hypervisor takes is in perf's time alone, and /proc/stat bounds it.
        taken_ns = manifest["hosts"][side].get("other_work_share", 0) * manifest["profile"][side]["window_ns"]
        assert 0.9 * own_ns <= window["cpu_ns"] <= 1.1 * own_ns + taken_ns


@pytest.mark.heavy
@pytest.mark.sample
def test_time_that_the_process_did_not_use_gets_a_warning(pqtap, tmp_path):
    # The real perf, but each sample of the default 499 a second claims twice its time.
    inflating = f'[ "$1" = script ] || exec {PERF} "$@"\n{PERF} "$@" | sed "s/ 2004008 / 4008016 /"'
    pqtap(*PROFILED, env=with_perf(pqtap, tmp_path, inflating))
    (run,) = pqtap.sql("select warnings from runs where profiled")
    for side in ("client", "server"):
        assert any(f"more time than the {side} used" in text for text in run["warnings"])


def test_rsa_4096_is_the_servers_burden(profiled):
    assert shares(profiled, "cpu_share", "library", sig="rsa:4096", side="server")["libcrypto"] > 0.75
    # With AVX-512 IFMA a signature takes under 2 ms, and the ratio is little over 2.
    assert server_over_client(profiled, sig="rsa:4096") > 1.5
    assert profiled.sql("select cpu_ratio from asymmetry where sig = 'rsa:4096'")[0]["cpu_ratio"] > 1.5


def test_profiled_runs_are_separate_and_say_what_veths_do(profiled):
    assert profiled.sql("select sum(runs) as runs from latency") == [{"runs": 2}]
    warnings = profiled.sql("select warnings from runs where profiled")
    assert [any("on veths" in text for text in row["warnings"]) for row in warnings] == [True, True]


@pytest.mark.heavy
@pytest.mark.sample
def test_the_profile_of_a_program_as_the_server_leaves_out_the_warm_up_and_the_ticket(pqtap):
    pqtap(*PROFILED, "--server", "nginx", "--sig", "rsa:4096", "--set", "mode=resume", "--seconds", 0.3)
    client, server = pqtap.sql("select handshakes from cpu_profile")
    assert client == server
    assert "signing" not in shares(pqtap, "operation_share", "operation", side="server")


def test_without_perf_nothing_starts(pqtap, tmp_path):
    said = pqtap(*PROFILED, status=2, env=with_perf(pqtap, tmp_path, "exit 127")).stderr
    assert "apt-get install linux-perf" in said
    assert not pqtap.run_folders()


def test_where_the_kernel_refuses_perf_nothing_starts(pqtap, tmp_path):
    refusal = "-o /dev/null -e trace=perf_event_open -e inject=perf_event_open:error=EACCES"
    environment = with_perf(pqtap, tmp_path, f'exec strace {refusal} {PERF} "$@"')
    said = pqtap(*PROFILED, status=2, env=environment).stderr
    assert "perf may not record" in said
    assert "perf_event_paranoid=1" in said
    assert not pqtap.run_folders()


@pytest.mark.heavy
@pytest.mark.skipif(PARANOID != 2, reason="kernel.perf_event_paranoid is not Linux's default, 2")
def test_an_ordinary_user_gets_a_profile_of_user_space(pqtap):
    command = ["unshare", "--user", "--map-user=1000", "--map-group=1000", PROGRAM, *map(str, PROFILED)]
    result = subprocess.run(command, env=pqtap.env, capture_output=True, text=True, check=False)
    assert (result.returncode, "user space only" in result.stderr) == (0, True), result.stderr
    assert pqtap.sql("select distinct user_only from cpu_share") == [{"user_only": True}]


@pytest.mark.heavy
def test_a_whole_core_is_recorded_without_its_idle_time(pqtap):
    pqtap(*PROFILED, "--set", "profile_scope=core", "--sig", "rsa:4096")
    assert pqtap.sql("select distinct scope from cpu_share") == [{"scope": "core"}]
    assert "signing" in shares(pqtap, "operation_share", "operation", side="server")
    assert not pqtap.sql(
        "select frames from flame_stacks where frames like '%do_idle%' and frames !~ 'irq|sysvec|interrupt'"
    )


@pytest.mark.heavy
@pytest.mark.sample
def test_the_papers_asymmetries_hold(pqtap):
    on_oqs = (*PROFILED, "--stack", "oqs-0.7.2", "--set", "min_handshakes=100")
    pqtap(*on_oqs, "--kem", "kyber512", "--sig", "sphincsharaka128fsimple")
    assert shares(pqtap, "operation_share", "operation", side="server")["signing"] > 0.85
    pqtap(*on_oqs, "--kem", "bikel1", "--sig", "dilithium2")
    assert server_over_client(pqtap, kem="bikel1") < 1
    assert shares(pqtap, "cpu_share", "library", kem="bikel1", side="client")["liboqs"] > 0.3


def test_a_recording_is_read_from_its_archive_after_the_library_is_gone(tmp_path):
    gone, cache, data = tmp_path / "libcrypto.so.1.1", tmp_path / "cache", tmp_path / "perf.data"
    source = "void spin(void) { for (volatile long i = 0; i < 200000000; i++); } int main(void) { spin(); }"
    subprocess.run(["cc", "-xc", "-Wl,--build-id", "-o", gone, "-"], input=source, text=True, check=True)
    subprocess.run(
        ["perf", "--buildid-dir", cache, "record", "-qg", "-o", data, gone], check=True, capture_output=True
    )
    subprocess.run(["tar", "-cjf", tmp_path / "symbols.bz2", "-C", cache, "."], check=True)
    gone.unlink()
    tables = read_recording("server", data, tmp_path / "symbols.bz2", 10)
    assert tables["cpu_libraries"][0]["library"] == "libcrypto"
    assert tables["cpu_symbols"][0]["symbol"] == "spin"
