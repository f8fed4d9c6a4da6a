"""What `analyze` says of tunnels, of QUIC's versions and of clocks, and what `load` makes of the same."""

import json

import pytest

import pqtap as api
from pqtap_model.capture_summary import TUNNELS
from tests.analyze import handmade
from tests.analyze.handmade import SECOND, START_NS, handshake, in_vxlan, udp


@pytest.fixture
def tunnelled(tmp_path):
    return handmade.write(tmp_path / "tunnelled.pcap", in_vxlan(14789, handshake()))


@pytest.mark.parametrize(
    "rule",
    ["14789=vxlan", " 14789 = VXLAN ", "udp.port==14789,vxlan", "9=gre,14789=vxlan", ["14789=vxlan"] * 2],
    ids=str,
)
def test_a_named_port_gives_the_plain_rows(tunnelled, tmp_path, rule):
    plain = handmade.write(tmp_path / "plain.pcap", handshake())
    assert api.analyze(tunnelled, decode_as=rule) == api.analyze(plain)


def test_every_tunnel_can_be_named_and_every_output_takes_it(pqtap, tunnelled):
    others = [f"--decode-as={port}={tunnel}" for port, tunnel in enumerate(TUNNELS, 1)]
    for output in (["--summary"], ["--ladder", 1], ["--format", "table"]):
        assert "3.000" in pqtap("analyze", tunnelled, "--decode-as", "14789=vxlan", *others, *output).stdout


@pytest.mark.parametrize(
    ("rule", "remedy"),
    [
        ("", "as in 14789=vxlan"),
        ("vxlan=14789", "as in 14789=vxlan"),
        ("70000=vxlan", "from 1 to 65535"),
        ("14789=vxlna", "Did you mean vxlan?"),
        ("14789=vxlan,14789=gre", "both vxlan and gre"),
    ],
)
def test_a_bad_rule_is_refused_with_a_remedy(pqtap, tunnelled, rule, remedy):
    assert remedy in pqtap("analyze", tunnelled, "--decode-as", rule, status=2).stderr


def test_only_a_capture_without_rows_that_is_mostly_udp_gets_the_hint(pqtap, tunnelled, tmp_path):
    def said(packets, *options):
        return pqtap("analyze", handmade.write(tmp_path / "other.pcap", packets), *options).stderr

    assert "add --decode-as 14789=vxlan." in pqtap("analyze", tunnelled).stderr
    assert "add --decode-as 14789=vxlan." in pqtap("load", tunnelled, status=2).stderr
    noise = [(START_NS + number, udp(5000, bytes([number]) * 100)) for number in range(9)]
    assert "9 packets to port 5000. If that is a tunnel, add --decode-as 5000=TUNNEL" in said(noise)
    assert "--decode-as" not in said([*noise, *handshake()])
    assert "--decode-as" not in said([*noise, *handshake()], "--server", ":1")
    assert "--decode-as" not in said([*noise[:1], *handshake()[1:]])


@pytest.mark.heavy
@pytest.mark.sample
def test_a_run_that_was_loaded_with_a_tunnel_is_dissected_again_with_it(pqtap, tmp_path):
    packets = [*in_vxlan(14789, handshake(1)), *handshake(2, start_ns=START_NS + SECOND)]
    capture = handmade.write(tmp_path / "mixed.pcap", packets)
    pqtap("load", capture)
    assert "1 new" in pqtap("load", capture, "--decode-as", "14789=vxlan").stderr
    assert "0 new" in pqtap("load", capture, "--decode-as", "udp.port==14789,VXLAN").stderr
    assert "0 changed, 0 failed" in pqtap("load", "--redissect").stderr
    rows = pqtap.sql("select label, handshakes from latency order by 1")
    assert [tuple(row.values()) for row in rows] == [("", 1), ("14789=vxlan", 2)]
    assert "takes only --name" in pqtap("load", "--redissect", "--decode-as", "1=gre", status=2).stderr


@pytest.mark.parametrize(
    ("version", "words"),
    [
        (b"\x12\x34\x56\x78", "version 0x12345678 were"),
        (b"\xff\0\0\x0e", "version 0xff00000e (draft 14) were"),
        (b"Q046", "version 0x51303436 (Google's Q046, which has no TLS) were"),
    ],
)
def test_a_version_of_quic_that_cannot_be_read_is_named(pqtap, tmp_path, version, words):
    packet = udp(443, b"\xc0" + version + b"\x08" + bytes(1200))
    said = pqtap("analyze", handmade.write(tmp_path / "one.pcap", [(START_NS, packet)])).stderr
    assert f"warning: 1 QUIC packets of {words} passed over" in said
    assert "without a ClientHello" not in said


def stepped(port, **fields):
    """The clock steps back by half a second after the ClientHello."""
    hello, *rest = handshake(port, start_ns=START_NS + port * SECOND, **fields)
    return [hello, *((time - SECOND // 2, packet) for time, packet in rest)]


@pytest.mark.parametrize(("steady", "medians"), [(0, []), (1, []), (2, [(3, 3.0)])])
@pytest.mark.heavy
@pytest.mark.sample
def test_the_summary_has_the_medians_that_load_has_after_a_step_of_the_clock(
    pqtap, tmp_path, steady, medians
):
    others = (handshake(port, start_ns=START_NS + port * SECOND) for port in range(2, 2 + steady))
    capture = handmade.write(tmp_path / "step.pcap", [*stepped(1), *(one for each in others for one in each)])
    [group] = json.loads(pqtap("analyze", capture, "--summary", "--format", "json").stdout)
    pqtap("load", capture)
    assert [tuple(row.values()) for row in pqtap.sql("select handshakes, total_ms from latency")] == medians
    assert [(group["complete"], group["total_ms"])] == (medians or [(0, None)])
    assert group["others"] == (None if medians else f"{1 + steady} with a bad clock")


def test_the_remarks_count_only_the_selected_rows(pqtap, tmp_path):
    packets = [*stepped(1), *stepped(2, host=3), *handshake(3, start_ns=START_NS + 3 * SECOND, host=4)]
    capture = handmade.write(tmp_path / "step.pcap", packets)
    assert "In 2 rows an answer precedes" in pqtap("analyze", capture).stderr
    assert "In 1 rows an answer precedes" in pqtap("analyze", capture, "--server", "10.0.0.3").stderr
    assert "warning" not in pqtap("analyze", capture, "--server", "10.0.0.4").stderr


@pytest.mark.parametrize(("connections", "gives_up"), [(2, False), (230, True)])
def test_ech_is_named_where_there_are_too_many_secrets_to_try(pqtap, tmp_path, connections, gives_up):
    lines = (f"CLIENT_HANDSHAKE_TRAFFIC_SECRET {number:064x} {number:096x}\n" for number in range(1, 5000))
    (log := tmp_path / "keys.log").write_text("".join(lines))
    packets = [
        one for port in range(connections) for one in handshake(port, start_ns=port * SECOND, ech=True)
    ]
    said = pqtap("analyze", handmade.write(tmp_path / "ech.pcap", packets), "--keylog", log).stderr
    assert (f"{connections} connections offer ECH and were not decrypted" in said) == gives_up
