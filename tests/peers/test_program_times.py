"""How a peer file says where its program prints times, and which connection they belong to."""

from pathlib import Path

import pytest

from pqtap_model.errors import UsageError
from pqtap_model.observation import EndpointRecord, WireRecord, join
from pqtap_testbed.peers import PeerFile, files
from pqtap_testbed.peers.times import Times

CURL = files.built_in()["curl"].times
CLIENT = 'name = "mine"\nrole = "client"\ncommand = ["visit", "{{ address }}:{{ port }}"]\n'


def printing(output):
    return EndpointRecord("ok", start_ns=0, end_ns=10**9, output=output)


def read(tmp_path, text):
    (path := tmp_path / "mine.toml").write_text(text)
    return PeerFile.read(Path(path))


def test_curls_times_count_from_its_connect():
    made = CURL.read(printing("port 40000, times 0.000100 0.120100 0.180100 0.240100\nstatus 200, 9 bytes"))
    assert (made.port, made.client_ns, made.ttfb_ns, made.ttlb_ns) == (40000, 120e6, 180e6, 240e6)


def test_the_last_match_counts_and_what_is_not_named_stays_unknown():
    made = Times(pattern=r"took (?P<ttlb>\S+)", unit="ms").read(printing("took 1\ntook 2.5"))
    assert (made.client_ns, made.ttfb_ns, made.ttlb_ns) == (None, None, 2_500_000)


@pytest.mark.parametrize(
    ("numbers", "reason"),
    [
        ("0 0.1", "does not match"),
        ("0 0,1 0,2 0,3", "no number"),
        ("0 0.1 nan inf", "no number"),
        ("0 0.2 0.1 0.3", "not in the order"),
        ("0.2 0.1 0.3 0.4", "not in the order"),
        ("0 100 200 300", "check times.unit"),
    ],
)
def test_times_that_cannot_be_right_are_refused(numbers, reason):
    with pytest.raises(ValueError, match=reason):
        CURL.read(printing(f"port 1, times {numbers}"))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("times = 'ttlb'", "times must be a table"),
        ("[times]\npattern = '(?P<ttlb>.*)'", "times.unit is missing"),
        ("[times]\npattern = '(?P<ttlb>.*)'\nunit = 'min'", "times.unit: 'min' is not 's', 'ms'"),
        ("[times]\npattern = '(?P<ttlb>'\nunit = 's'", "times.pattern: it is no regular expression"),
        ("[times]\npattern = '(?P<total>.*)'\nunit = 's'", "the group 'total' is none of connect, client"),
        ("[times]\npattern = '(?P<port>.*)'\nunit = 's'", "needs a group named client, ttfb or ttlb"),
    ],
)
def test_a_wrong_table_is_explained(tmp_path, table, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path, CLIENT + table)


def test_a_server_reports_no_times(tmp_path):
    server = CLIENT.replace("client", "server").replace("address", "chain")
    with pytest.raises(UsageError, match="times is for a client"):
        read(tmp_path, server + "[times]\npattern = '(?P<ttlb>.*)'\nunit = 's'")


def test_a_file_without_the_table_keeps_the_text_whose_hash_decides_its_pool(tmp_path):
    assert read(tmp_path, CLIENT).model_dump_json(exclude_defaults=True) == (
        '{"name":"mine","role":"client","command":["visit","{{ address }}:{{ port }}"]}'
    )


def seen(port, t_ch_ns=None, status="complete"):
    times = {"t_start_ns": port, "t_ch_ns": t_ch_ns or port}
    return WireRecord(client=f"10.0.0.1:{port}", client_random=str(port), status=status, **times)


def randoms(records, wire):
    return [one.wire.client_random for one in join(records, [], wire, knows_randoms=False)]


def test_a_timeout_that_sent_no_hello_does_not_take_the_next_connection():
    records = [
        EndpointRecord("timeout"),
        EndpointRecord("ok", port=2),
        EndpointRecord("timeout"),
        EndpointRecord("ok", port=4),
    ]
    assert randoms(records, [seen(2), seen(3), seen(4)]) == [None, "2", "3", "4"]


def test_a_hello_that_is_repeated_after_its_program_has_ended_keeps_its_place():
    wire = [seen(2), seen(1, t_ch_ns=3, status="no_finished")]
    assert randoms([EndpointRecord("timeout"), EndpointRecord("ok")], wire) == ["1", "2"]
