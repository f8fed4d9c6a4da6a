"""Public captures from real networks that are hard to read, and ordinary ones that a mirror has doubled."""

import subprocess

import pytest

from tests.analyze.handmade import dissect
from tests.support import tshark


@pytest.fixture
def awkward(shared):
    return shared / "captures/awkward"


def times(capture, display_filter):
    """When tshark saw each connection's first packet that passes the filter."""
    firsts = dict(reversed(tshark.fields(capture, "tcp.stream", "frame.time_epoch", where=display_filter)))
    return sorted(map(tshark.nanoseconds, firsts.values()))


@pytest.mark.parametrize(
    ("name", "server", "status", "server_hello"),
    [
        ("pcapflowlab-mpls-gre", "10.30.0.20:443", "no_server_hello", "tls.handshake.type == 2"),
        ("suricata-connect-answer-missing", "10.7.108.210:8080", "not_tls13", "frame.number == 8"),
        ("suricata-sslv2-hello", "10.157.4.11:443", "not_tls13", "tls.handshake.type == 2"),
        ("zeek-gtp-u", "173.194.69.188:5228", "not_tls13", "tcp.payload[0] == 0x16 && tcp.payload[5] == 2"),
    ],
)
def test_the_one_connection_has_its_row(awkward, name, server, status, server_hello):
    [row], _ = dissect([capture := awkward / f"{name}.pcap"])
    assert (row["server"], row["status"]) == (server, status)
    assert [row["t_sh_ns"]] == (times(capture, server_hello) or [None])


def test_the_padding_of_an_ack_hides_no_hello(awkward):
    rows, _ = dissect([capture := awkward / "ndpi-padded-ack.pcap"])
    assert len(rows) == 5
    for column, message in [("t_ch_ns", 1), ("t_sh_ns", 2)]:
        sent = times(capture, f"tcp.payload[0:2] == 16:03 && tcp.payload[5] == {message}")
        assert [row[column] for row in rows] == sent


def test_openvpn_is_named_and_is_no_handshake_without_finished(awkward):
    rows, summary = dissect([awkward / "mercury-openvpn.pcap"])
    assert rows == []
    assert "OpenVPN connections: 1" in summary.describe()


def test_a_browsers_name_and_key_shares_are_read_without_grease(awkward):
    rows, _ = dissect([awkward / "own-chromium.pcap"])
    shown = {(row["status"], row["server_name"], row["key_share_groups"]) for row in rows}
    assert shown == {("complete", "localhost", "X25519MLKEM768:X25519")}


def test_every_public_capture_gives_the_same_rows_when_each_packet_comes_twice(shared, awkward, tmp_path):
    for capture in [*(shared / "captures").glob("*.pcap*"), *awkward.glob("*.pcap")]:
        subprocess.run(["editcap", "-t", "0.000003", capture, copy := tmp_path / "copy"], check=True)
        (plain, _), (rows, summary) = dissect([capture]), dissect([capture, copy])
        assert rows == plain, capture.name
        assert any("are copies" in warning for warning in summary.warnings()), capture.name
