"""Loading a capture that holds several services."""

import pytest

from tests.analyze import handmade
from tests.analyze.handmade import handshake

SIZES = "select label, handshakes, server_bytes from latency order by server_bytes, label"


@pytest.fixture
def two_servers(shared):
    return shared / "captures/awkward/own-two-servers.pcap"


def table(db, sql):
    return [tuple(row.values()) for row in db.query(sql)]


def test_pooled_servers_get_a_warning_that_stays_with_the_run(cli, db, two_servers):
    assert "pool 2 servers" in cli("load", two_servers).stderr
    assert table(db, SIZES) == [("", 20, 2623)]
    assert "--by server" in db.column("select warnings::text from runs")[0]


def test_each_server_gets_its_own_row_once(cli, db, two_servers):
    assert "warning" not in cli("load", two_servers, "--by", "server").stderr
    assert "0 new, 2 already loaded" in cli("load", two_servers, "--by", "Server").stderr
    assert "0 changed" in cli("load", "--redissect").stderr
    assert table(db, SIZES) == [("127.0.0.1:8441", 10, 2622), ("127.0.0.1:8442", 10, 22752)]


def test_a_choice_of_servers_is_never_pooled_with_another(cli, db, two_servers):
    for server in (":8442", "8442", "127.0.0.1:8441"):
        cli("load", two_servers, "--server", server)
    assert table(db, SIZES) == [("only 127.0.0.1:8441", 10, 2622), ("only :8442", 10, 22752)]
    refusal = cli("load", two_servers, "--server-name", "example.org", status=2).stderr
    assert "no TLS connection with example.org" in refusal


def test_names_that_look_alike_as_folders_get_runs_of_their_own(cli, db, tmp_path):
    names = [b"a.example", b"a-example", b"a_example", b"../a.example", b"a" * 250, b"a" * 251, b""]
    packets = [packet for port, name in enumerate(names, 1) for packet in handshake(port, name=name)]
    cli("load", handmade.write(tmp_path / "names.pcap", sorted(packets)), "--by", "server-name")
    stored = table(db, "select label, server_name, key_share_groups from handshakes")
    assert len({label for label, *_ in stored}) == len(names)
    assert {("a.example", "a.example", "X25519MLKEM768"), ("(no name)", None, "X25519MLKEM768")} < set(stored)


def test_copies_are_counted_once_and_the_run_says_so(cli, db, tmp_path):
    assert (
        "3 packets are copies"
        in cli("load", handmade.write(tmp_path / "a.pcap", sorted(handshake() * 2))).stderr
    )
    assert table(db, "select server_bytes, retransmissions from handshakes") == [(1223, 0)]
