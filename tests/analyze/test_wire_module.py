"""Naming groups and merging captures."""

import json
import subprocess

import pytest

import pqtap_wire as wire
from pqtap_model import catalogue
from pqtap_model.errors import UsageError
from pqtap_wire.records import dissect
from tests.analyze import handmade
from tests.analyze.handmade import SECOND, START_NS, handshake
from tests.support import tshark


def only_row(capture):
    [row], _ = handmade.dissect([capture])
    return row


@pytest.fixture
def directions(tmp_path):
    """A file for each direction of a handshake. The second's clock starts 1 s ahead and is 1 % fast."""
    hello, (time, reply), finished = handshake()
    ahead = time + SECOND + (time - START_NS) // 100
    return [
        handmade.write(tmp_path / "up.pcap", [hello, finished]),
        handmade.write(tmp_path / "down.pcap", [(ahead, reply)]),
    ]


@pytest.mark.parametrize(
    ("shares", "name"), [((800, 768), "MLKEM512"), ((9616, 9720), "frodo640aes"), ((800, 700), None)]
)
def test_the_sizes_of_the_key_shares_tell_apart_those_with_one_code_point(tmp_path, shares, name):
    row = only_row(handmade.write(tmp_path / "one.pcap", handshake(group=0x0200, shares=shares)))
    assert (row["group_id"], row["group_name"]) == (512, name)
    assert (row["client_share_bytes"], row["server_share_bytes"]) == shares


@pytest.mark.parametrize(
    ("chosen", "supported", "fell_back"),
    [
        (29, [0x11EC, 29], True),
        (29, [0x7777, 0x0201, 29], True),
        (31, [0x11EC, 31], True),
        (0x11EC, [29, 0x11EC], False),
        (29, [0x0A0A, 29, 22, 260], False),
        (29, [0x7777, 29], None),
        (0x7777, [0x11EC, 0x7777], None),
    ],
)
def test_a_fallback_is_a_classical_choice_from_a_post_quantum_offer(tmp_path, chosen, supported, fell_back):
    packets = handshake(group=chosen, supported=supported)
    assert only_row(handmade.write(tmp_path / "all.pcap", packets))["classical_fallback"] is fell_back
    assert only_row(handmade.write(tmp_path / "hello.pcap", packets[:1]))["classical_fallback"] is None


@pytest.mark.parametrize(
    ("group", "shares", "name", "fell_back"),
    [
        (0x11E9, (865, 833), "SecP256r1MLKEM512", False),
        (0x11EA, (832, 800), "MLKEM512X25519", False),
        (0x11EE, (1249, 1153), "curveSM2MLKEM768", False),
        (0xFE30, (832, 800), "x25519_kyber512", False),
        (31, (65, 65), "brainpoolP256r1tls13", True),
        (41, (65, 65), "curveSM2", True),
        (260, (1024, 1024), "ffdhe8192", True),
    ],
)
def test_groups_that_no_run_has_are_named_too(tmp_path, group, shares, name, fell_back):
    packets = handshake(group=group, shares=shares, supported=[0x11EC, group])
    row = only_row(handmade.write(tmp_path / "one.pcap", packets))
    assert (row["group_name"], row["key_share_groups"], row["classical_fallback"]) == (name, name, fell_back)


def test_the_classical_groups_have_the_code_points_that_tshark_knows():
    values = subprocess.check_output(["tshark", "-G", "values"], text=True, errors="replace").splitlines()
    rows = (line.split("\t") for line in values if "\ttls.handshake.extensions_supported_group\t" in line)
    theirs = {int(codepoint, 0): name for _, _, codepoint, name in rows}
    classical = {codepoint: name for codepoint, name in theirs.items() if 1 <= codepoint < 512}
    assert len(classical) > 30
    for codepoint, name in classical.items():
        assert catalogue.spell(name, "kem") == catalogue.spell(str(codepoint), "kem")


def test_a_known_tap_has_no_copies(tmp_path):
    hello, *rest = handshake()
    capture = handmade.write(tmp_path / "twice.pcap", [hello, hello, *rest])
    for known_tap in (True, False):
        with dissect([capture], known_tap=known_tap) as (records, summary):
            assert ([one.retransmissions for one in records], summary.copies) == (
                [known_tap],
                not known_tap,
            )


def test_a_line_has_the_extended_columns_and_the_flights(tmp_path):
    capture = handmade.write(tmp_path / "one.pcap", packets := handshake())
    with (out := tmp_path / "rows.jsonl").open("w") as file:
        summary = wire.analyze([capture], ["--format=lines"], file)
    [line] = map(json.loads, out.read_text().splitlines())
    assert line.pop("flights") == [
        {"from_client": index != 1, "start_ns": time, "end_ns": time, "bytes": len(data), "packets": 1}
        for index, (time, data) in enumerate(packets)
    ]
    assert (line.pop("offered_post_quantum"), line.pop("chose_post_quantum")) == (True, True)
    assert (line.pop("quic_token"), line.pop("decrypted"), line.pop("early_data")) == (None, False, None)
    assert line == only_row(capture)
    assert (line["t_start_ns"], line["connect_ns"], line["round_trips"]) == (None, None, 1)
    assert summary.inputs[0].senders == []


def test_merging_lists_the_first_senders_of_each_capture(directions, tmp_path):
    time, hello = handshake()[0]
    crowd = [(time, hello[:12] + bytes([10, 0, 1, host]) + hello[16:]) for host in range(40)]
    summary = wire.merge([*directions, handmade.write(tmp_path / "crowd.pcap", crowd)], tmp_path / "all.zst")
    first = [f"10.0.1.{host}" for host in range(16)]
    assert [capture.senders for capture in summary.inputs] == [["10.0.0.1"], ["10.0.0.2"], first]


def test_merging_corrects_offset_and_drift_into_a_file_that_tshark_reads(directions, tmp_path):
    second_later = START_NS + SECOND + SECOND * 101 // 100
    correction = wire.Correction(1, START_NS + SECOND, SECOND, second_later, SECOND * 101 // 100)
    summary = wire.merge(directions, merged := tmp_path / "merged.pcap.zst", [correction])
    assert [capture.packets for capture in summary.inputs] == [2, 1]
    assert only_row(merged)["ch_to_sh_ns"] == 1_000_001
    assert tshark.packet_times(merged) == [time for time, _ in handshake()]


def test_clocks_that_differ_enough_to_be_noticed_get_a_warning(directions):
    [warning] = handmade.dissect(directions)[1].warnings()
    assert "In 1 rows an answer precedes its question" in warning


def test_a_failed_merge_leaves_no_file(directions, tmp_path):
    other = handmade.write(tmp_path / "ethernet.pcap", handshake(), link=1)
    with pytest.raises(UsageError, match="both link types"):
        wire.merge([directions[0], other], tmp_path / "merged.pcap.zst")
    assert not list(tmp_path.glob("merged*"))
