"""The real firmware in QEMU, against the real endpoint."""

import json
import math
from dataclasses import replace

import pytest

from pqtap_embedded import device, flash, handshakes
from pqtap_embedded.bench import ROLES, Limits, prepare
from pqtap_model import catalogue
from pqtap_testbed import certificates
from pqtap_testbed.certificates.credentials import Generated

pytestmark = pytest.mark.heavy

LIMITS = Limits(192 * 1024, 16 * 1024, 2920)
# Tasopoulos et al. 2022, Table 2.
PAPER_BYTES = {("MLKEM512", "mldsa44"): 14_748, ("MLKEM768", "mldsa65"): 20_224}


@pytest.fixture(scope="module")
def bench():
    return prepare("MLKEM512", "mldsa44", "fast", LIMITS)


def shake(bench, role="client", **limits):
    [row] = handshakes.measure(replace(bench, limits=replace(bench.limits, **limits)), role, 1)
    return row


def embedded(pqtap, *arguments):
    return json.loads(pqtap("embedded", *arguments, "--format", "json").stdout)


@pytest.mark.parametrize("role", ROLES)
@pytest.mark.parametrize("pair", PAPER_BYTES, ids="+".join)
def test_a_handshake_fits_in_192_kib_and_has_the_papers_bytes(pair, role):
    row = shake(prepare(*pair, "fast", LIMITS), role)
    assert (row["status"], row["reason"]) == ("complete", None)
    assert row["tls_bytes"] == pytest.approx(PAPER_BYTES[pair], rel=0.05)
    assert row["static_ram_bytes"] + row["peak_stack_bytes"] + row["peak_heap_bytes"] < 192 * 1024


@pytest.mark.parametrize("role", ROLES)
def test_authenticating_only_the_server_saves_a_certificate_and_a_signature(bench, role):
    mutual, (alone,) = shake(bench, role), handshakes.measure(bench, role, 1, "server")
    assert (alone["status"], alone["auth"]) == ("complete", "server")
    saved = len(bench.flash["client"].certificate) + catalogue.lookup("mldsa44").output_bytes
    assert 0 < mutual["tls_bytes"] - alone["tls_bytes"] - saved < 250
    assert alone["flash_bytes"] < mutual["flash_bytes"]


def test_a_client_without_a_certificate_still_checks_the_servers(bench):
    strangers = Generated(certificates.ensure(bench.peer.stack, [bench.sig] * 2, 1))
    (row,) = handshakes.measure(replace(bench, credentials=strangers), "client", 1, "server")
    assert row["reason"].startswith("device: ASN")


def test_both_kinds_of_authentication_get_their_own_rows_and_tables(pqtap):
    options = ["--kem", "MLKEM512", "--role", "client", "--auth", "Server,mutual", "--samples", 1]
    assert [row["auth"] for row in embedded(pqtap, *options, "--name", "m4")] == ["mutual", "server"]
    pqtap("report")
    assert len(list(pqtap.results.glob("report/campaigns/m4/embedded-handshakes*.tex"))) == 2


def test_a_loop_of_known_length_is_counted_to_a_thousandth(bench):
    job = device.Job("kem", 2**20, 2**14, 0, flash.Flash(), samples=0)
    with device.boot(bench.firmware.primitives, job) as board:
        board.run()
    assert board.values["known_loop"] == [pytest.approx(1_000_000, rel=0.001)]


@pytest.mark.parametrize("role", ROLES)
def test_a_peer_from_another_authority_is_rejected(bench, role):
    strangers = Generated(certificates.ensure(bench.peer.stack, [bench.sig] * 2, 1))
    # The device presents a certificate that the peer trusts, so only the device can object.
    accepted = flash.read(bench.peer.stack, bench.sig, strangers, role)
    own = replace(accepted, authority=bench.flash[role].authority)
    row = shake(replace(bench, credentials=strangers, flash={role: own}), role)
    assert row["status"] == "failed"
    assert row["reason"].startswith("device: ASN")
    assert "instructions" not in row


@pytest.mark.parametrize("role", ROLES)
def test_a_handshake_that_the_peer_rejects_has_failed(bench, role):
    strangers = Generated(certificates.ensure(bench.peer.stack, [bench.sig] * 2, 1))
    rejected = flash.read(bench.peer.stack, bench.sig, strangers, role)
    own = replace(rejected, authority=bench.flash[role].authority)
    row = shake(replace(bench, flash={role: own}), role)
    assert row["status"] == "failed"
    assert "peer: certificate verify failed" in row["reason"]


@pytest.mark.parametrize("role", ROLES)
def test_the_reported_memory_is_what_a_handshake_needs_to_the_byte(bench, role):
    row = shake(bench, role)
    needed = row["static_ram_bytes"] + LIMITS.stack_limit_bytes + row["peak_heap_bytes"]
    assert shake(bench, role, ram_limit_bytes=needed)["status"] == "complete"
    assert shake(bench, role, ram_limit_bytes=needed - 1)["status"] == "does_not_fit"


@pytest.mark.parametrize("role", ROLES)
def test_a_stack_overflow_is_reported_as_one(bench, role):
    peak = shake(bench, role)["peak_stack_bytes"]
    enough = 8 * math.ceil(peak / 8)
    assert shake(bench, role, stack_limit_bytes=enough)["status"] == "complete"
    assert shake(bench, role, stack_limit_bytes=enough - 16)["status"] == "stack_overflow"


def test_too_little_ram_is_a_result_and_the_small_build_fits(pqtap):
    rows = embedded(pqtap, "--sig", "mldsa44", "--build", "fast,small", "--ram-kib", 72, "--samples", 1)
    assert {(row["build"], row["status"]) for row in rows} == {
        ("fast", "does_not_fit"),
        ("small", "complete"),
    }
    assert all((row["instructions"] is None) == (row["build"] == "fast") for row in rows)


def test_ram_that_static_data_alone_exceed_does_not_fit(bench):
    assert shake(bench, "server", ram_limit_bytes=20 * 1024)["status"] == "does_not_fit"


@pytest.mark.parametrize("role", ROLES)
def test_a_wider_tcp_window_takes_static_ram_and_changes_no_byte(bench, role):
    narrow = shake(bench, role)
    wide = shake(prepare(bench.kem, bench.sig, "fast", replace(LIMITS, tcp_window_bytes=8760)), role)
    assert wide["tls_bytes"] == narrow["tls_bytes"]
    assert wide["static_ram_bytes"] - narrow["static_ram_bytes"] >= 8760 - 2920


def test_the_rows_go_to_the_database_that_is_named(pqtap, module_pqtap):
    dsn = module_pqtap("db", "url").stdout.strip()
    printed = embedded(pqtap, "--kem", "MLKEM512", "--samples", 1, "--db", dsn)
    assert not (pqtap.results / "postgres").exists()
    query = f"select {', '.join(printed[0])} from embedded order by role"
    assert json.loads(pqtap("sql", query, "--db", dsn, "--format", "json").stdout) == printed


@pytest.mark.sample
def test_the_database_and_the_report_hold_what_the_command_prints(pqtap, tmp_path):
    printed = embedded(pqtap, "--kem", "MLKEM512", "--samples", 4, "--name", "m4")
    assert printed == pqtap.sql(f"select {', '.join(printed[0])} from embedded order by role")
    assert [row["handshakes"] for row in printed] == [4, 4]

    # A client makes a key pair, decapsulates, signs, and verifies a certificate and a signature.
    least = {
        row["operation"]: row["instructions_min"] for row in pqtap.sql("select * from embedded_primitives")
    }
    assert printed[0]["instructions_min"] > least["keygen"] + least["decapsulate"] + 2 * least["verify"]
    pqtap("report", "m4", "--out", tmp_path / "report")
    table = (tmp_path / "report/campaigns/m4/embedded-handshakes.csv").read_text()
    assert all(str(row["instructions"]) in table for row in printed)
    assert "exists" in pqtap("embedded", "--name", "m4", status=2).stderr


@pytest.mark.parametrize(
    ("kem", "sig"),
    [
        ("P-256", "ecdsa_p256"),
        ("X25519MLKEM768", "rsa:2048"),
        ("MLKEM512", "falcon512"),
        ("MLKEM512", "slhdsa_sha2_128f"),
    ],
)
def test_each_family_shakes_hands_and_has_the_catalogues_sizes(pqtap, kem, sig):
    rows = embedded(pqtap, "--kem", kem, "--sig", sig, "--ram-kib", 256, "--samples", 1, "--primitives")
    assert pqtap.sql("select distinct status from embedded") == [{"status": "complete"}]
    for row in rows:
        algorithm = catalogue.lookup(row["algorithm"], row["kind"])
        assert row["instructions"] > 100_000
        assert row["output_bytes"] == pytest.approx(algorithm.output_bytes, rel=0.15)
