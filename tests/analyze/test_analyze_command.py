"""`pqtap analyze` as a user meets it."""

import csv
import gzip
import json
import lzma
import os
import pty
import subprocess

import pytest

import pqtap as api
from pqtap_model.spreadsheet import spell
from tests.analyze import handmade
from tests.analyze.handmade import START_NS, handshake
from tests.support.cli import PROGRAM


@pytest.fixture
def capture(tmp_path):
    """Two complete handshakes, and between them one that gets no answer."""
    packets = [
        *handshake(1),
        *handshake(2, start_ns=START_NS + 10**7)[:1],
        *handshake(3, start_ns=START_NS + 10**8),
    ]
    return handmade.write(tmp_path / "a capture.txt", packets)


def test_a_pipe_gets_csv_and_the_summary_goes_to_stderr(pqtap, capture):
    result = pqtap("analyze", capture)
    first, unanswered, _ = csv.DictReader(result.stdout.splitlines())
    assert list(first) == handmade.PLAIN_COLUMNS
    assert (first["group_name"], first["hello_retry"]) == ("X25519MLKEM768", "false")
    assert (first["t_ch_ns"], first["ch_to_sh_ns"]) == (str(START_NS), "1000001")
    assert (unanswered["status"], unanswered["total_ns"]) == ("no_server_hello", "")
    assert result.stderr == "Packets: 7. TLS connections: 3.\n"


def test_json_and_the_extended_table_hold_what_csv_holds(pqtap, capture):
    printed = {
        format: pqtap("analyze", capture, "--extended", "--format", format).stdout
        for format in ("csv", "json", "table")
    }
    spelled = [{name: spell(cell) for name, cell in row.items()} for row in json.loads(printed["json"])]
    assert spelled == list(csv.DictReader(printed["csv"].splitlines()))
    records = [
        {line[: line.index(" ")]: line.split()[1] for line in paragraph.splitlines()[1:] if " " in line}
        for paragraph in printed["table"].strip().split("\n\n")
    ]
    rows = csv.DictReader(printed["csv"].splitlines())
    assert records == [{name: cell for name, cell in row.items() if cell} for row in rows]


def test_the_table_fits_a_wide_terminal_and_says_where_the_rest_is(pqtap, capture):
    result = pqtap("analyze", capture, "--format", "table")
    lines = result.stdout.splitlines()
    assert max(map(len, lines)) <= 120
    assert (
        " ".join(lines[2].split())
        == "1 10.0.0.1:1 10.0.0.2:443 1.3 X25519MLKEM768 full complete 3.000 1416 1223 tcp"
    )
    assert "--extended" in result.stderr


def test_a_frame_keeps_every_nanosecond_beside_a_missing_time(capture):
    frame = api.frame(api.analyze(capture))
    assert (frame.t_sh_ns - frame.t_ch_ns).dropna().tolist() == [1_000_001, 1_000_001]
    assert frame.t_sh_ns.isna().tolist() == [False, True, False]
    assert [str(frame[name].dtype) for name in ("t_fin_ns", "t_start_ns", "resumed")] == [
        "Int64",
        "Int64",
        "boolean",
    ]
    assert api.frame([]).empty


@pytest.mark.parametrize(
    ("link", "frame", "words"),
    [
        (147, bytes(60), ["frames of link type 147: 1", "editcap -C N"]),
        (1, bytes(12) + b"\x88\xe5" + bytes(46), ["ethertype 0x88e5 (MACsec): 1", "decrypted"]),
        (101, b"\x45\0\0\x1c\0\0\0\0\x40\x32" + bytes(18), ["IP protocol 50 (ESP): 1", "decrypted"]),
        (105, b"\x08\x41" + bytes(60), ["encrypted 802.11", "airdecap-ng"]),
    ],
)
def test_what_is_passed_over_is_named_with_a_remedy(pqtap, tmp_path, link, frame, words):
    said = pqtap("analyze", handmade.write(tmp_path / "other.pcap", [(START_NS, frame)], link)).stderr
    assert [word for word in words if word not in said] == []


def test_the_remedy_for_an_unknown_link_type_works(tmp_path):
    packets = [(time, bytes(9) + packet) for time, packet in handshake()]
    capture, cut = handmade.write(tmp_path / "other.pcap", packets, 147), tmp_path / "new.pcapng"
    [warning] = handmade.dissect([capture])[1].warnings()
    words = {"N": "9", "FILE": capture, "new.pcapng": cut}
    subprocess.run([words.get(word, word) for word in warning.rpartition(": ")[2].split()], check=True)
    assert api.analyze(cut) == api.analyze(handmade.write(tmp_path / "plain.pcap", handshake()))


@pytest.mark.parametrize("options", [["--format"], ["--format", "xml"], ["--extnded"]])
def test_a_mistyped_option_is_refused(pqtap, capture, options):
    assert options[-1] in pqtap("analyze", capture, *options, status=2).stderr


def test_a_terminal_gets_a_summary_by_group(capture):
    ours, theirs = pty.openpty()
    subprocess.run([PROGRAM, "analyze", capture], stdout=theirs, stderr=theirs, check=True)
    os.close(theirs)
    shown = ""
    with os.fdopen(ours) as terminal, pytest.raises(OSError, match="Input/output"):
        while True:
            shown += terminal.readline()
    assert "1.3 X25519MLKEM768 full 2 1.000 2.000 3.000" in " ".join(shown.split())
    assert "1 no_server_hello" in shown
    assert "--ladder 1" in shown


def test_a_ladder_draws_the_chosen_connection(pqtap, capture):
    title, ends, *steps, times = pqtap("analyze", capture, "--ladder", 3).stdout.splitlines()
    assert title == "TLS 1.3, X25519MLKEM768, complete"
    assert ends.split() == ["ms", "10.0.0.1:3", "10.0.0.2:443"]
    assert [step.replace("-", "").split() for step in steps] == [
        ["0.000", "|", "ClientHello", "(1,278", "B)", ">|"],
        ["1.000", "|<", "ServerHello", "(1,183", "B)", "|"],
        ["3.000", "|", "Finished", "(58", "B)", ">|"],
    ]
    assert times.endswith("total 3.000 ms")
    assert "the input has 3" in pqtap("analyze", capture, "--ladder", 4, status=2).stderr


def test_standard_input_and_a_shells_process_substitution_are_read(pqtap, capture, tmp_path):
    expected = pqtap("analyze", capture).stdout
    (packed := tmp_path / "packed").write_bytes(gzip.compress(capture.read_bytes()))
    for script in ('cat "$1" | "$0" analyze -', '"$0" analyze <(cat "$1")'):
        assert subprocess.check_output(["bash", "-c", script, PROGRAM, packed], text=True) == expected


def test_a_damaged_tail_costs_only_the_tail_and_is_named(pqtap, capture):
    capture.write_bytes(capture.read_bytes()[:-20])
    result = pqtap("analyze", capture, "--format", "json")
    statuses = [row["status"] for row in json.loads(result.stdout)]
    assert statuses == ["complete", "no_server_hello", "no_finished"]
    assert f"warning: {capture} is damaged: it ends within a packet. The 6 packets" in result.stderr


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda path: path.touch(), "it is empty"),
        (lambda path: path.write_text("Dear reader,\n" * 9), "not a capture"),
        (lambda path: path.write_bytes(gzip.compress(b"Dear reader,\n")), "not a capture"),
        (lambda path: path.write_bytes(lzma.compress(b"")), "xzcat FILE | pqtap analyze -"),
        (lambda path: path.write_bytes(b"snoop\0\0\0" + bytes(8)), "editcap -F pcapng"),
        (lambda path: path.mkdir(), "it is a folder"),
        (lambda path: None, "no such file"),
    ],
)
def test_what_is_no_capture_gets_one_line_and_status_2(pqtap, capture, tmp_path, make, words):
    make(path := tmp_path / "input.pcap")
    result = pqtap("analyze", capture, path, status=2)
    [line] = result.stderr.splitlines()
    assert str(path) in line
    assert words in line
    assert result.stdout == ""


def test_a_capture_given_twice_is_refused_rather_than_counted_twice(pqtap, capture):
    assert "given twice" in pqtap("analyze", capture, capture, status=2).stderr


def test_a_reader_that_stops_early_causes_no_complaint(pqtap, tmp_path):
    packets = [packet for port in range(1, 2000) for packet in handshake(port, start_ns=port * 10**7)]
    with pqtap.start("analyze", handmade.write(tmp_path / "many.pcap", packets)) as process:
        assert process.stdout.readline().startswith("client,server,")
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 0)
