"""Captures that other projects made, against what tshark finds in them."""

import csv
import statistics
from collections import defaultdict

import pytest

from tests.analyze.handmade import dissect
from tests.support.columns import EXTENDED_COLUMNS

PAPER_COLUMNS = {
    "ch_to_sh_ns": "partAMedian",
    "sh_to_fin_ns": "partBMedian",
    "total_ns": "partAllMedian",
    "client_bytes": "clientServerBytes",
    "server_bytes": "serverClientBytes",
    "ch_packets": "packetsClient",
    "server_pushes": "handshakeServerPushes",
}


@pytest.fixture(scope="module")
def found(shared):
    """Each public capture's rows and summary."""
    return {file.name: dissect([file]) for file in (shared / "captures").glob("*.pcap*")}


@pytest.fixture(scope="module")
def pairs(shared, found):
    """Each row of the truth, with ours."""
    ours = {(name, row["client"], row["server"]): row for name, (rows, _) in found.items() for row in rows}
    with (shared / "captures/truth.csv").open() as file:
        truth = [{key: value or None for key, value in row.items()} for row in csv.DictReader(file)]
    assert len(truth) > 60
    return [(true, ours[true["file"], true["client"], true["server"]]) for true in truth]


def number(text):
    return text and int(text, 0)


def test_every_version_and_hello_is_tsharks_to_the_nanosecond(pairs):
    for true, row in pairs:
        assert row["tls_version"] == true["version"], true
        assert [row["t_ch_ns"], row["t_ch_end_ns"], row["t_sh_ns"]] == [
            number(true[column]) for column in ("ch_ns", "ch_done_ns", "sh_ns")
        ], true
        assert (row["status"] == "not_tls13") == (true["version"] == "1.2"), true


def test_every_group_mode_and_finished_of_tls_13_is_tsharks(pairs):
    for true, row in pairs:
        if (true["version"] or "").startswith("1.3"):
            assert row["group_id"] == number(true["group"]), true
            assert (row["hello_retry"], row["resumed"]) == (true["hrr"] == "yes", true["psk"] == "yes"), true
            # In these captures, Finished shares a packet with whatever record precedes it.
            assert row["t_fin_ns"] == number(true["enc_done_ns"]), true
            assert row["fin_inferred"] == (true["enc_record_bytes"] == "68"), true
            assert row["status"] == ("complete" if true["enc_ns"] else "no_finished"), true


def test_the_only_row_beyond_tsharks_is_the_hello_with_a_missing_part(found, pairs):
    known = [row for _, row in pairs]
    over_tcp = [(name, row) for name, (rows, _) in found.items() for row in rows if row["transport"] == "tcp"]
    beyond = [(name, row["status"]) for name, row in over_tcp if row not in known]
    assert beyond == [("ndpi-missing-client-hello-fragment.pcap", "truncated")]


def test_only_a_retry_or_a_refused_fast_open_adds_a_round_trip(found):
    extra = {
        name: row["round_trips"]
        for name, (rows, _) in found.items()
        for row in rows
        if (row["transport"], row["status"]) == ("tcp", "complete")
        and row["round_trips"] != 1 + row["hello_retry"]
    }
    assert extra == {"suricata-tcp-fast-open.pcap": 2}


def test_a_response_to_early_data_begins_before_finished_and_is_no_part_of_the_handshake(found):
    """tshark shows the server's Finished to end at byte 199, and the response's six segments 172 ms later."""
    _, row = found["zeek-draft19-early-data.pcap"][0]
    assert (row["server_tls_bytes"], row["server_packets"]) == (199, 1)
    assert (row["first_byte_ns"], row["total_ns"], row["last_byte_ns"]) == (345673000, 345755000, 345943000)


def test_a_fallback_is_seen_in_both_versions_of_tls(shared, found):
    rows, _ = dissect([shared / "captures/awkward/own-classical-fallback.pcap"])
    assert {(row["group_name"], row["classical_fallback"]) for row in rows} == {("X25519", True)}
    assert all(row["connect_ns"] == row["t_fin_ns"] - row["t_start_ns"] > row["total_ns"] for row in rows)
    for name, fell_back in [("mercury-geneve-kyber.pcap", True), ("suricata-tls12-mtu300.pcap", False)]:
        older = [row for row in found[name][0] if row["tls_version"] == "1.2"]
        assert {row["classical_fallback"] for row in older} == {fell_back}


def test_rows_have_the_declared_columns_and_types(found, shared):
    seen = defaultdict(set)
    for rows, _ in [*found.values(), dissect([shared / "captures/quic/suricata-quic-retry.pcap"])]:
        for row in rows:
            assert list(row) == list(EXTENDED_COLUMNS)
            for column, value in row.items():
                seen[column].add(type(value))
    assert {column: types - {type(None)} for column, types in seen.items()} == {
        column: {kind} for column, kind in EXTENDED_COLUMNS.items()
    }


def test_the_dataset_sample_gives_the_papers_medians_and_bytes(shared):
    sample = shared / "dataset-sample"
    with (sample / "expected-latencies.csv").open() as file:
        expected = {row["kem"]: row for row in csv.DictReader(file)}
    for run in range(3):
        rows, _ = dissect(sorted(sample.glob(f"*/timestamper/*_run00{run}.pcap.zst")))
        paper = expected.pop(rows[0]["group_name"])
        medians = {column: statistics.median(row[column] for row in rows) for column in PAPER_COLUMNS}
        assert len(rows) == int(paper["connections"])
        for ours, theirs in PAPER_COLUMNS.items():
            if ours.endswith("_ns"):
                assert medians[ours] / 1e6 == pytest.approx(float(paper[theirs]), rel=0.01)
            else:
                assert medians[ours] == int(paper[theirs])
