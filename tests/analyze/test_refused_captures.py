"""Captures in a tunnel, out of order, cut, with late secrets or in a vendor's version of QUIC."""

import gzip
import json
import subprocess

import pytest

from tests.support.cli import PROGRAM


@pytest.fixture
def folder(shared):
    return shared / "captures/refused"


def analyze(pqtap, *arguments):
    result = pqtap("analyze", "--format", "json", "--extended", *arguments)
    return json.loads(result.stdout), result.stderr


@pytest.mark.parametrize(
    ("name", "options", "group", "total_ns"),
    [
        ("own-tzsp.pcap", [], "X25519MLKEM768", 7_904_000),
        ("own-vxlan-14789.pcap", ["--decode-as", "14789=vxlan"], "X25519MLKEM768", 7_904_000),
        ("own-quic-written-early.pcap", [], "X25519MLKEM768", 5_941_000),
        ("own-secrets-late.pcapng", [], "X25519MLKEM768", 15_322_000),
        ("ndpi-quic-mvfst.pcapng", [], "X25519", 49_888_000),
    ],
)
def test_the_one_connection_is_complete(pqtap, folder, name, options, group, total_ns):
    [row], said = analyze(pqtap, folder / name, *options)
    assert (row["status"], row["group_name"], row["total_ns"]) == ("complete", group, total_ns)
    assert not row["fin_inferred"]
    assert "warning" not in said
    assert "Passed over" not in said


def test_a_tunnel_on_another_port_gets_a_hint(pqtap, folder):
    rows, said = analyze(pqtap, folder / "own-vxlan-14789.pcap")
    assert rows == []
    assert "add --decode-as 14789=vxlan" in said


def test_disorder_gives_the_row_that_reordercap_does(pqtap, folder, tmp_path):
    capture = folder / "own-quic-written-early.pcap"
    subprocess.run(["reordercap", capture, tmp_path / "sorted.pcap"], check=True)
    assert analyze(pqtap, capture) == analyze(pqtap, tmp_path / "sorted.pcap")


def test_every_snapped_datagram_is_counted(pqtap, folder):
    assert "The snap length cut 10 packets" in analyze(pqtap, folder / "own-quic-snapped.pcap")[1]


def test_late_secrets_serve_in_a_compressed_file_and_in_a_pipe(pqtap, folder, tmp_path):
    capture = folder / "own-secrets-late.pcapng"
    (packed := tmp_path / "packed").write_bytes(gzip.compress(capture.read_bytes()))
    expected = pqtap("analyze", capture).stdout
    for script in ('"$0" analyze "$1"', 'cat "$1" | "$0" analyze -', '"$0" analyze <(cat "$1")'):
        assert subprocess.check_output(["bash", "-c", script, PROGRAM, packed], text=True) == expected


def test_an_accepted_ech_is_decrypted(pqtap, folder):
    [row], said = analyze(
        pqtap, folder / "go_ech-accepted.pcap", "--keylog", folder / "go_ech-accepted.keylog"
    )
    assert (row["total_ns"], said) == (2_593_000, "Packets: 14. TLS connections: 1. Decrypted: 1.\n")
