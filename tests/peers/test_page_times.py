"""The client's own times to a page's first and last byte, and what a close that never comes does to them."""

import sys
from pathlib import Path

import pytest

from pqtap_testbed.peers import Endpoint

MS = 10**6
HEAVY = pytest.mark.heavy
CHEAP = {"kem": "X25519", "sig": "ecdsa_p256"}


@pytest.fixture
def halting(peer_file):
    variables = [f"{{{{ {name} }}}}" for name in ("address", "port", "chain", "key", "page_bytes")]
    return peer_file(command=[sys.executable, str(Path(__file__).with_name("halting_server.py")), *variables])


def times(row):
    return [int(row[f"{name}_ns"]) for name in ("client", "ttfb", "ttlb")]


def assert_in_order(made):
    assert made.rows
    for row in made.rows:
        client, ttfb, ttlb = times(row)
        assert 0 < client <= ttfb <= ttlb
        assert ttlb > int(row["last_byte_ns"])


@pytest.mark.parametrize(
    "client", ["stack", *(pytest.param(name, marks=HEAVY) for name in ("rustls", "go", "curl"))]
)
def test_each_row_has_its_own_connections_first_and_last_byte(run, halting, client):
    made = run(client_peer=client, server_peer=halting, page_bytes=3000, min_handshakes=3, **CHEAP)
    assert list(made.rows[0])[-2:] == ["ttfb_ns", "ttlb_ns"]
    for number, row in enumerate(made.rows, 1):
        _, ttfb, ttlb = times(row)
        at_tap = int(row["t_ch_ns"]) - int(row["t_start_ns"]) + int(row["last_byte_ns"])
        assert ttfb > 40 * MS * number
        assert ttlb - ttfb > 40 * MS * (number - 0.5)
        assert at_tap - MS < ttlb < at_tap + 35 * MS  # It does not hold the 50 ms of waiting for a close.


@pytest.mark.parametrize(
    "keys",
    [
        {"transport": "quic"},
        {"link": "delay 5ms", "overlap": 3},
        {"load": 50},
        pytest.param({"stack": "rustls", "transport": "quic"}, marks=HEAVY),
        pytest.param({"stack": "go", "transport": "quic"}, marks=HEAVY),
    ],
    ids=lambda keys: "-".join(map(str, keys.values())),
)
def test_a_page_comes_after_the_handshake(run, keys):
    assert_in_order(run(page_bytes=30_000, **CHEAP, **keys))


def test_the_empty_response_over_quic_is_no_page(run):
    made = run(transport="quic", **CHEAP)
    assert {(row["ttfb_ns"], row["ttlb_ns"]) for row in made.rows} == {("", "")}


@HEAVY
def test_times_outlast_turns_redissection_and_pruning(pqtap):
    keys = ("--kem", "X25519,P-256", "--sig", "ecdsa_p256", "--set", "page_bytes=3000")
    pqtap("run", "--name", "pages", *keys, "--rounds", 1, "--seconds", 0.05)
    query = "select client_random, client_ns, ttfb_ns, ttlb_ns, last_byte_ns from handshakes order by 1"
    rows = pqtap.sql(query)
    assert rows and all(row["client_ns"] <= row["ttfb_ns"] <= row["ttlb_ns"] for row in rows)
    assert "0 changed" in pqtap("load", "--redissect").stderr
    pqtap("campaign", "prune", "pages")
    pqtap("db", "rebuild")
    assert pqtap.sql(query) == rows


def test_a_whole_page_is_no_timeout_if_the_close_does_not_come(run, halting, monkeypatch):
    planned = Endpoint.command  # The client now counts on a close, as with our own server.
    monkeypatch.setattr(Endpoint, "command", lambda *given: [w for w in planned(*given) if w != "--foreign"])
    made = run(server_peer=halting, page_bytes=3000, min_handshakes=2, timeout=0.5, **CHEAP)
    assert [(row["status"], row["failure"]) for row in made.rows] == [("complete", "")] * 2
    assert_in_order(made)
    assert made.values("ttlb_ns")[-1] < 400 * MS


def test_a_page_that_the_deadline_cuts_has_no_last_byte(run, halting):
    made = run(False, server_peer=halting, page_bytes=3000, min_handshakes=1, timeout=0.06, **CHEAP)
    assert [(row["status"], row["ttlb_ns"], row["last_byte_ns"]) for row in made.rows] == [
        ("timeout", "", "")
    ]


def test_a_client_whose_output_does_not_match_has_no_times_and_a_warning(run, peer_file):
    visit = (
        "import socket, ssl; context = ssl._create_unverified_context(); context.set_ecdh_curve('X25519');"
        "context.wrap_socket(socket.create_connection(('{{ address }}', {{ port }}))); print('took a while')"
    )
    file = Path(peer_file(role="client", command=[sys.executable, "-c", visit]))
    file.write_text(file.read_text() + "[times]\npattern = 'took (?P<client>\\d+)'\nunit = 'ms'\n")
    made = run(client_peer=str(file), min_handshakes=1, **CHEAP)
    assert made.values("client_ns") == []
    assert any("does not match times.pattern" in text for text in made.manifest.warnings)
