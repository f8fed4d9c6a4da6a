"""QUIC in captures that other projects and libraries made."""

import csv
import json
import subprocess

import pytest

from tests.analyze.handmade import PLAIN_COLUMNS


@pytest.fixture
def folder(shared):
    return shared / "captures/quic"


def analyze(pqtap, *arguments):
    return json.loads(pqtap("analyze", "--format", "json", "--extended", *arguments).stdout)


def test_every_cell_of_the_truth_is_found_without_keys(pqtap, folder):
    with (folder / "truth.csv").open() as file:
        truth = list(csv.DictReader(file))
    found = {
        name: analyze(pqtap, folder / name, "--transport", "quic")
        for name in {true["file"] for true in truth}
    }
    assert len(truth) > 35
    for true in truth:
        (row,) = (
            row
            for row in found[true["file"]]
            if (row["client"], row["server"]) == (true["client"], true["server"])
        )
        assert (row["quic_retry"], row["hello_retry"]) == (true["retry"] == "yes", true["hrr"] == "yes"), true
        names = {"group_id": "group_id", "ch_ns": "t_ch_ns", "sh_ns": "t_sh_ns", "fin_ns": "t_fin_ns"}
        known = {ours: int(true[theirs]) for theirs, ours in names.items() if true[theirs]}
        assert {name: row[name] for name in known} == known, true


def test_keys_confirm_the_rule_and_its_round_trips(pqtap, folder):
    logs = sorted(folder.glob("*.keylog"))
    assert len(logs) == 6
    for log in logs:
        capture = log.with_suffix(".pcap")
        for plain, keyed in zip(
            analyze(pqtap, capture), analyze(pqtap, capture, "--keylog", log), strict=True
        ):
            assert (plain["t_fin_ns"], keyed["fin_inferred"]) == (keyed["t_fin_ns"], False)
            assert plain["round_trips"] == (None if "loss" in log.name else keyed["round_trips"])
            assert (plain["server_tls_bytes"], keyed["server_tls_bytes"] > 1500) == (None, True)


@pytest.mark.parametrize(
    ("name", "waits"),
    [
        ("quicgo-ecdsa-noretry", (1, 0, 0)),
        ("ngtcp2-mldsa44-noretry", (2, 1, 0)),
        ("ngtcp2-mldsa44-retry", (2, 0, 0)),
        ("quinn-mldsa87-noretry", (2, 1, 0)),
        ("ngtcp2-hqc256-falcon512-noretry", (2, 0, 1)),
    ],
)
def test_each_extra_round_trip_has_its_cause(pqtap, folder, name, waits):
    rows = analyze(pqtap, folder / f"{name}-rtt50.pcap")
    assert {(row["round_trips"], row["amplification_waits"], row["window_waits"]) for row in rows} == {waits}


def test_secrets_come_from_a_pcapng_and_from_a_key_log_as_editors_save_it(pqtap, folder, tmp_path):
    capture, log = (folder / f"ngtcp2-mldsa44-noretry-rtt50.{suffix}" for suffix in ("pcap", "keylog"))
    expected = analyze(pqtap, capture, "--keylog", log)
    subprocess.run(
        ["editcap", "--inject-secrets", f"tls,{log}", capture, tmp_path / "keyed.pcapng"], check=True
    )
    assert analyze(pqtap, tmp_path / "keyed.pcapng") == expected
    (saved := tmp_path / "saved").write_text(log.read_text().upper(), encoding="utf-8-sig", newline="\r\n")
    assert analyze(pqtap, capture, "--keylog", saved) == expected
    saved.write_text(log.read_text(), encoding="utf-16")
    assert analyze(pqtap, capture, "--keylog", saved) == expected
    saved.write_text(log.read_text() + "CLIENT_TRAFFIC_SECRET_0 4f")
    assert "1 lines of the key log are cut" in pqtap("analyze", capture, "--keylog", saved).stderr
    assert analyze(pqtap, capture, "--keylog", saved) == expected
    saved.write_text("CLIENT_RANDOM 4f 4f")
    assert "no whole secret of TLS 1.3" in pqtap("analyze", capture, "--keylog", saved, status=2).stderr
    other = folder / "quicgo-ecdsa-noretry-rtt50.keylog"
    assert "fits no handshake" in pqtap("analyze", capture, "--keylog", other).stderr


def test_the_transports_are_chosen_and_never_pooled(pqtap, folder):
    capture = folder / "hotplace-http3.pcapng"
    header, *rows = pqtap("analyze", capture).stdout.splitlines()
    assert header.split(",") == PLAIN_COLUMNS
    assert {row.rpartition(",")[2] for row in rows} == {"tcp", "quic"}
    assert {row["transport"] for row in analyze(pqtap, capture, "--transport", "TCP")} == {"tcp"}
    summary = json.loads(pqtap("analyze", capture, "--summary", "--format", "json").stdout)
    assert [row["complete"] for row in summary if row["transport"] == "quic"] == [1]
    ladder = pqtap("analyze", capture, "--transport", "quic", "--ladder", 1).stdout
    assert ladder.startswith("QUIC, TLS 1.3, X25519, complete")
    assert "Finished, 1-RTT" in ladder
    pqtap("load", capture)
    loaded = pqtap.sql(
        "select transport, count(distinct run) as runs, count(quic_retry) as quic from handshakes group by 1"
    )
    assert {row["transport"]: row["quic"] for row in loaded} == {"tcp": 0, "quic": 1}


def test_retries_and_the_shares_of_each_transport_stay_apart(pqtap, folder):
    captures = [folder / f"ngtcp2-mldsa44-{kind}-rtt50.pcap" for kind in ("retry", "noretry")]
    text = pqtap("analyze", *captures, folder.parent / "zeek-hrr.pcap", "--summary").stdout
    assert "Over QUIC:\nOf 6 connections, 6 (100.0 %) offered" in text
    assert "Over TCP:\nOf 1 connections, 0 (0.0 %) offered" in text
    assert [line.split()[2:4] for line in text.splitlines() if line.endswith("quic")] == [
        ["retry", "3"],
        ["full", "3"],
    ]
    pqtap("load", *captures, "--merge")
    rows = pqtap.sql("select address_validation, amplification_waits from latency order by 1")
    assert [tuple(row.values()) for row in rows] == [("off", 1), ("on", 0)]
