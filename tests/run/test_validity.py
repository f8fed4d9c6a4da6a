import subprocess
from contextlib import contextmanager
from dataclasses import replace

import pytest
from msgspec import structs

import pqtap_wire as wire
from pqtap_testbed import certificates, stacks
from pqtap_wire.records import dissect


@pytest.fixture
def left_out(pqtap):
    """Checks that the only run is invalid in the database too, and gives its reason."""

    def check():
        (row,) = pqtap.sql("select valid, invalid_reason, (select count(*) from latency) as rows from runs")
        assert (row["valid"], row["rows"]) == (False, 0)
        return row["invalid_reason"]

    return check


def test_another_group_on_the_wire_makes_a_run_invalid(run, tamper, left_out):
    tamper(client=["--groups", "P-256"], server=["--groups", "P-256"])
    run(valid=False, kem="X25519")
    assert left_out() == "the wire shows the group P-256, not X25519"


def test_an_unplanned_retry_makes_a_run_invalid(run, tamper, left_out):
    tamper(client=["--groups", "P-256:X25519"])
    run(valid=False, kem="X25519")
    assert left_out() == "the wire shows an unplanned HelloRetryRequest"


def test_dropped_packets_make_a_run_invalid(run, testbed, monkeypatch, left_out):
    monkeypatch.setattr(testbed, "capture", replace(testbed.capture, options=["--ring-kib", "256"]))
    run(valid=False, page_bytes="20MB", offload="on", min_handshakes=3)
    assert "the capture dropped" in left_out()


def test_a_handshake_missing_from_the_capture_makes_a_run_invalid(run, monkeypatch, left_out):
    merge = wire.merge

    def lose_the_first_packets(captures, targets, corrections):
        (target,) = targets.values()
        summary = merge(captures, whole := target.with_name("whole.pcap.zst"), corrections)
        subprocess.run(["editcap", "-F", "nsecpcap", whole, target, "1-12"], check=True)
        whole.unlink()
        return summary

    monkeypatch.setattr(wire, "merge", lose_the_first_packets)
    run(valid=False)
    assert left_out() == "the capture lacks 1 of the handshakes that both ends completed"


def test_another_signature_scheme_makes_a_run_invalid(run, tamper):
    tamper(client=["--sigalgs", "rsa_pss_rsae_sha512"], server=["--sigalgs", "rsa_pss_rsae_sha512"])
    assert "verified the signature scheme 2054" in run(valid=False).manifest.invalid_reason


def test_another_cipher_makes_a_run_invalid(run, tamper):
    tamper(client=["--cipher", "TLS_AES_128_GCM_SHA256"], server=["--cipher", "TLS_AES_128_GCM_SHA256"])
    assert "cipher_id 4865" in run(valid=False).manifest.invalid_reason


def test_failed_handshakes_are_rows_with_the_librarys_reason(run, tamper):
    stranger = certificates.ensure(stacks.ensure("openssl-3.5"), ["ed25519", "ed25519"], 1)
    tamper(client=["--ca", stranger / "ca.pem"])
    made = run(valid=False)
    assert "no handshake completed" in made.manifest.invalid_reason
    assert len(made.rows) >= 5
    assert all(row["status"] == "alert" and "certificate" in row["failure"] for row in made.rows)


def test_an_honest_run_passes_every_check_and_dissecting_it_again_changes_nothing(run, pqtap):
    made = run(auth="mutual", page_bytes=100)
    assert pqtap.sql("select unverified from runs") == [{"unverified": []}]
    assert (made.manifest.expectation.group_id, made.manifest.stalled_ns) == (29, 0)
    assert "0 changed" in pqtap("load", "--redissect").stderr


def test_a_capture_without_the_servers_packets_makes_a_run_invalid(run, monkeypatch, left_out):
    merge = wire.merge
    monkeypatch.setattr(wire, "merge", lambda captures, *rest: merge(captures[:1], *rest))
    run(valid=False)
    assert "the capture lacks" in left_out()


def test_a_run_that_loss_ruins_before_any_server_hello_is_valid_and_infinitely_slow(run, pqtap):
    run(link="down loss 99.9%", timeout="50ms", min_handshakes=3)
    (row,) = pqtap.sql("select unverified, total_ms from runs join latency using (configuration)")
    assert row["total_ms"] == "Infinity"
    assert "hellos" in row["unverified"]


def test_a_run_that_is_dissected_anew_is_judged_anew_and_keeps_what_only_its_ends_could_check(
    run, pqtap, monkeypatch
):
    @contextmanager
    def misreading(*arguments, **options):
        with dissect(*arguments, **options) as (records, summary):
            yield (structs.replace(one, cipher_id=1) for one in records), summary

    monkeypatch.setattr("pqtap_testbed.measure.run.dissect", misreading)
    run(valid=False)
    pqtap("load", "--redissect")
    assert pqtap.sql("select valid, unverified from runs") == [{"valid": True, "unverified": []}]
