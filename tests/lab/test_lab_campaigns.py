"""Whole campaigns, as an operator starts them."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest

from pqtap_model import runfolder
from tests.lab.rack import CPUS
from tests.support import pki
from tests.support.processes import wait_for

pytestmark = pytest.mark.heavy

QUICK = ["--rounds", "1", "--seconds", "0.05"]
EXPERIMENT = ["--kem", "X25519MLKEM768", "--sig", "mldsa65", *QUICK]
COUNTS = (
    "client_tls_bytes",
    "server_tls_bytes",
    "client_packets",
    "server_packets",
    "ch_packets",
    "group_id",
)


def counts(program):
    """By campaign, each different account that the wire gives of a handshake."""
    found = {}
    for folder, manifest in zip(program.run_folders(), program.manifests(), strict=True):
        assert manifest["invalid_reason"] is None
        rows = runfolder.read_table(folder, "handshakes")
        found.setdefault(manifest["campaign"], set()).update(
            tuple(int(row[column]) for column in COUNTS) for row in rows if row["retransmissions"] == "0"
        )
    return found


@pytest.mark.sample
def test_a_lab_with_awkward_names_counts_what_the_local_testbed_counts(build_rack, pqtap):
    rack = build_rack(wire="a'b\";c$d", ports=("t'0;", 't"1`'), store='it\'s a "folder"; $(x)')
    pqtap.env["PATH"], before = rack.path, rack.settings()
    pqtap("run", *EXPERIMENT, "--name", "lab", "--testbed", rack.file())
    pqtap("run", *EXPERIMENT, "--name", "local")
    found = counts(pqtap)
    assert len(found["lab"]) == 1
    assert found["lab"] == found["local"]
    lab = pqtap.manifests()[0]
    assert (lab["testbed"], lab["capture"]["backend"], lab["capture"]["stamps"]) == (
        "rack",
        "kernel",
        "software",
    )
    assert [facts["hostname"] for facts in lab["hosts"].values()] == ["client", "server", "timestamper"]
    assert rack.settings() == before
    wait_for(lambda: not rack.processes())


@pytest.mark.sample
def test_a_lab_has_ipv6_early_data_and_the_clients_window(lab_pqtap, rack):
    before = rack.settings()
    keys = [
        "--set",
        "ip=4,6",
        "--set",
        "mode=early",
        "--set",
        "client_initcwnd=24",
        "--set",
        "page_bytes=100",
    ]
    lab_pqtap("run", *EXPERIMENT, *keys, "--testbed", rack.file())
    for run in lab_pqtap.manifests():
        assert (run["invalid_reason"], run["checks"]["early_data"]["result"]) == (None, "pass")
        assert [run["hosts"][side]["initcwnd"] for side in ("client", "server")] == [24, 10]
    four, six = lab_pqtap.sql("select client_bytes, client_packets from latency order by ip")
    assert six["client_bytes"] - four["client_bytes"] >= 20 * four["client_packets"] > 0
    assert rack.settings() == before


@pytest.mark.sample
@pytest.mark.alone
def test_a_lab_runs_under_load(lab_pqtap, rack):
    keys = ["--set", "load=100", "--seconds", "0.5", "--server", "stack,nginx"]
    lab_pqtap("run", "--rounds", "1", *keys, "--testbed", rack.file())
    rows = lab_pqtap.sql("select connections > 20 as enough, failures, backlog_overflows from load")
    assert rows == [{"enough": True, "failures": 0, "backlog_overflows": 0}] * 2
    wait_for(lambda: not rack.processes())


@pytest.mark.parametrize(
    ("role", "victims"),
    [("client", "sshd:"), ("timestamper", "sshd:"), ("server", "")],
    ids=["client's connection", "timestamper's connection", "all on the server"],
)
def test_a_death_in_mid_run_costs_that_try_only(rack, lab_pqtap, role, victims):
    before = rack.settings()
    with lab_pqtap.start(
        "run", "--kem", "X25519", "--rounds", "2", "--seconds", "2", "--testbed", rack.file()
    ) as run:
        wait_for(lambda: run.poll() is not None or "--seconds 2" in str(rack.processes()), 600)
        rack.hosts[role].kill(victims)
        _, said = run.communicate()
    assert run.returncode == 0, said
    manifests = lab_pqtap.manifests()
    assert [manifest["invalid_reason"] for manifest in manifests] == [None, None]
    assert sum(len(manifest["failed_attempts"]) for manifest in manifests) == 1
    wait_for(lambda: not rack.processes())
    assert rack.settings() == before


@pytest.mark.sample
def test_both_ends_are_profiled_over_ssh(rack, lab_pqtap):
    lab_pqtap(
        "run", "--kem", "X25519", "--rounds", "1", "--seconds", "1", "--profile", "--testbed", rack.file()
    )
    shares = lab_pqtap.sql("SELECT side, share FROM cpu_share WHERE library = 'libcrypto'")
    assert {row["side"] for row in shares if row["share"] > 0.1} == {"client", "server"}
    wait_for(lambda: not rack.processes())


def test_hardware_stamps_on_veths_are_refused_before_any_run(rack, lab_pqtap):
    file = rack.file(timestamper={"stamps": "hardware"})
    assert (
        "no hardware receive timestamps" in lab_pqtap("run", *EXPERIMENT, "--testbed", file, status=2).stderr
    )
    assert not lab_pqtap.run_folders()


def test_a_user_with_sudo_can_run_and_one_without_is_told(rack, lab_pqtap, tmp_path):
    subprocess.run(["apt-get", "update"], capture_output=True, check=True)
    subprocess.run(["apt-get", "download", "sudo"], cwd=tmp_path, capture_output=True, check=True)
    subprocess.run(["dpkg-deb", "--extract", *tmp_path.glob("sudo*.deb"), tmp_path / "sudo"], check=True)
    for host in rack.hosts.values():
        # Seen by this host alone: the machine's own accounts and sudoers stay as they are.
        host.sh(
            'cp -a "$1" /run/sudo-files; cd /run/sudo-files; cp /etc/passwd /etc/shadow etc;'
            "echo 'Defaults !fqdn\noperator ALL=(ALL) NOPASSWD: ALL' > etc/sudoers;"
            "for top in usr etc; do mount -t overlay -o lowerdir=$PWD/$top:/$top overlay /$top; done",
            tmp_path / "sudo",
        )
    before = rack.settings()
    refusal = lab_pqtap("run", *EXPERIMENT, "--testbed", rack.file("guest"), status=1).stderr
    assert "run `sudo` without a password" in refusal
    lab_pqtap("run", *EXPERIMENT, "--name", "sudo", "--testbed", rack.file("operator"))
    assert counts(lab_pqtap)["sudo"]
    wait_for(lambda: not rack.processes())
    assert rack.settings() == before


@pytest.mark.skipif("PQTAP_TEST_MOONGEN" not in os.environ, reason="PQTAP_TEST_MOONGEN names no MoonGen")
@pytest.mark.alone
@pytest.mark.parametrize("ip", [4, 6])
def test_a_real_moongen_counts_what_the_kernel_backend_counts(build_rack, pqtap, ip):
    rack = build_rack(ports=("t'0;", 't"1`'), store='it\'s a "folder"; $(x)')
    pqtap.env["PATH"] = rack.path
    # It stamps when it polls, so it needs its core to itself, as it would have in a lab.
    real = shlex.quote(str(Path(os.environ["PQTAP_TEST_MOONGEN"]).resolve()))
    (program := rack.folder / "Moon Gen").write_text(f'#!/bin/sh\nexec chrt --fifo 1 {real} "$@"\n')
    program.chmod(0o755)
    ends = {side: {"cpu": CPUS[0]} for side in ("client", "server")}
    moongen = {"capture": "moongen", "moongen": str(program), "cpu": CPUS[-1]}
    run = ["run", *EXPERIMENT, "--set", f"ip={ip}"]
    pqtap(*run, "--name", "moongen", "--testbed", rack.file(**ends, timestamper=moongen))
    pqtap(*run, "--name", "kernel", "--testbed", rack.file(**ends))
    found = counts(pqtap)
    assert found["moongen"] == found["kernel"] != set()
    assert [manifest["capture"]["backend"] for manifest in pqtap.manifests()] == ["kernel", "moongen"]
    wait_for(lambda: not rack.processes())


def test_speed_runs_on_the_labs_server(rack, lab_pqtap):
    before = rack.settings()
    lab_pqtap("speed", "--kem", "X25519", "--sig", "ed25519", *QUICK, "--testbed", rack.file())
    (run,) = lab_pqtap.manifests()
    assert (run["testbed"], run["hosts"]["host"]["hostname"]) == ("rack", "server")
    assert run["hosts"]["host"]["pinned_to"] in CPUS
    assert lab_pqtap.sql("select count(*) from speed where operations_per_s > 0") == [{"count": 6}]
    assert rack.settings() == before


def test_more_runs_take_turns_than_sshd_allows_sessions(rack, lab_pqtap):
    before, pages = rack.settings(), ",".join(map(str, range(1, 13)))
    lab_pqtap("run", "--set", f"page_bytes={pages}", *QUICK, "--testbed", rack.file())
    runs = lab_pqtap.manifests()
    assert [(run["turns"]["runs"], run["failed_attempts"]) for run in runs] == [(12, [])] * 12
    wait_for(lambda: not rack.processes())
    assert rack.settings() == before


def test_a_users_key_goes_to_the_server_alone_and_leaves_when_pqtap_is_killed(rack, lab_pqtap, tmp_path):
    folder = pki.make(tmp_path / "mine", [pki.P256] * 3)

    def holders():
        search = ('grep -rlsF -e "$1" /run "$2" || :', pki.secret(folder).decode(), rack.store)
        return [role for role, host in rack.hosts.items() if host.sh(*search)]

    options = ("--set", f"certificates={folder}", "--rounds", 500, "--seconds", 0.05)
    with lab_pqtap.start("run", *options, "--testbed", rack.file()) as run:
        wait_for(lambda: run.poll() is not None or lab_pqtap.run_folders(), 600)
        during = holders()
        run.kill()
    assert (during, lab_pqtap.manifests()[0]["invalid_reason"]) == (["server"], None)
    wait_for(lambda: not holders())


def test_compression_brings_its_libraries_to_the_hosts(rack, lab_pqtap):
    lab_pqtap(
        "run", *QUICK, "--set", "compression=brotli", "--set", "hello=browser", "--testbed", rack.file()
    )
    assert lab_pqtap.manifests()[0]["checks"]["compression"]["result"] == "pass"
    assert rack.hosts["client"].sh('find "$1" -name "libbrotlidec.so*"', rack.store)


def test_a_folder_that_the_loader_would_split_is_refused(build_rack, pqtap):
    rack = build_rack(store="one;two")
    pqtap.env["PATH"] = rack.path
    arguments = ["--kem", "X25519", "--sig", "ecdsa_p256", "--server", "nginx", "--testbed", rack.file()]
    assert "whose path has a ':' or a ';'" in pqtap("run", *arguments, *QUICK, status=2).stderr


def test_programs_and_other_libraries_run_in_a_lab(build_rack, pqtap):
    rack = build_rack(store='it\'s a "folder" $(x)')
    pqtap.env["PATH"] = rack.path
    peers = ["--client", "curl,rustls", "--server", "nginx,caddy,boringssl,go", "--set", "page_bytes=1000"]
    pqtap("run", "--kem", "X25519MLKEM768", "--sig", "ecdsa_p256", *peers, *QUICK, "--testbed", rack.file())
    assert [run["invalid_reason"] for run in pqtap.manifests()] == [None] * 8
    wait_for(lambda: not rack.processes())


def test_quic_runs_in_a_lab_and_leaves_no_secret(rack, pqtap):
    pqtap.env["PATH"] = rack.path
    factors = [
        "--kem",
        "X25519MLKEM768",
        "--sig",
        "mldsa44",
        "--set",
        "transport=quic",
        "--set",
        "auth=mutual",
    ]
    pqtap("run", *factors, *QUICK, "--testbed", rack.file())
    (run,) = pqtap.manifests()
    assert (run["invalid_reason"], run["checks"]["quic"]["result"]) == (None, "pass")
    assert rack.hosts["client"].sh('find /run "$1" -name "*.keylog"', rack.store) == ""
