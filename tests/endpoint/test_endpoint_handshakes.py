"""Handshakes that succeed, of every kind."""

from pathlib import Path

import pytest

from tests.endpoint.loopback import Loopback
from tests.endpoint.writes import endpoint_flights

# Records with a 32-byte session id.
RETRY, X25519_HELLO, P256_HELLO, P384_HELLO = 93, 127, 160, 192


def test_the_ends_name_the_libssl_that_they_have_loaded(loopback):
    for end in loopback.run():
        assert Path(end.ready["libssl"]).is_relative_to(loopback.stack.root.resolve())


def test_mutual_authentication_verifies_the_client(loopback):
    client, server = loopback.run(client=loopback.identity("client"), server={"ca": loopback.ca})
    assert client.column("outcome") == ["ok"] * 3
    assert server.column("peer_sigalg") == [loopback.codepoint] * 3


def test_a_server_that_trusts_the_root_does_not_send_it(loopback):
    [alone, *_] = endpoint_flights(loopback)
    [asking, *_] = endpoint_flights(loopback, loopback.identity("client"), {"ca": loopback.ca})
    assert 0 < asking[1] - alone[1] < 60  # the CertificateRequest


@pytest.mark.parametrize("mutual", [False, True])
def test_all_but_the_first_handshake_resume(loopback, mutual):
    ends = (loopback.identity("client"), {"ca": loopback.ca}) if mutual else ()
    client, server = loopback.run(*ends, resume=True)
    assert client.column("resumed") == server.column("resumed") == ["false", "true", "true"]
    assert client.column("peer_sigalg") == [loopback.codepoint, "", ""]


def test_resumption_has_a_key_share_and_brings_a_new_ticket(loopback):
    _, first, resumed, second = endpoint_flights(loopback, {"min_handshakes": 2}, resume=True)
    assert resumed[0] == X25519_HELLO + 6  # the chosen ticket's number
    assert len(first) == len(second) == 2  # the ticket, and close_notify


@pytest.mark.parametrize(("groups", "accepted"), [("X25519", "true"), ("P-256", "false")])
def test_early_data_is_accepted_unless_the_server_asks_for_another_key_share(loopback, groups, accepted):
    ends = loopback.run({"groups": "X25519:P-256"}, {"groups": groups}, resume=True, early=True)
    for end in ends:
        assert end.column("outcome") == ["ok"] * 3
        assert end.column("early_data") == ["false", accepted, accepted]


@pytest.mark.parametrize(
    ("client", "server", "hellos"),
    [
        ("X25519:P-256", "X25519:P-256", [X25519_HELLO]),
        ("X25519:P-256", "P-256:X25519", [X25519_HELLO]),  # a key share that will do beats a retry
        ("X25519:P-256", "P-256", [RETRY, P256_HELLO]),
        ("X25519:P-256:P-384", "P-384:P-256", [RETRY, P384_HELLO]),
    ],
)
def test_groups_are_chosen_alike_on_every_stack(loopback, client, server, hellos):
    *flights, _closing = endpoint_flights(loopback, {"groups": client}, {"groups": server})
    assert [flight[0] for flight in flights] == hellos


def test_a_server_that_prefers_a_hybrid_falls_back_to_the_clients_share(plain):
    [flight, _] = endpoint_flights(
        plain, {"groups": "X25519:X25519MLKEM768"}, {"groups": "X25519MLKEM768:X25519"}
    )
    assert flight[0] == X25519_HELLO


@pytest.mark.parametrize("page_bytes", [1, 20_000_000])
def test_a_page_arrives_whole(loopback, page_bytes):
    client, server = loopback.run(page_bytes=page_bytes)
    assert client.column("outcome") == server.column("outcome") == ["ok"] * 3


def test_a_chain_of_mixed_algorithms_beyond_100_kb_verifies(default_stack, tmp_path):
    loopback = Loopback(default_stack, tmp_path, "X25519MLKEM768", ["rsa:1024", *["mldsa87"] * 15, "ed25519"])
    [flight, _] = endpoint_flights(loopback)
    assert sum(flight) > 102_400


def test_overlapped_connections_all_resume(loopback):
    client, server = loopback.run({"min_handshakes": 40}, overlap=4, resume=True)
    assert client.column("resumed") == ["false", *["true"] * 39]
    assert sorted(client.column("client_random")) == sorted(server.column("client_random"))


def test_both_ends_log_the_same_secrets_in_private(loopback, tmp_path):
    logs = [tmp_path / "client.log", tmp_path / "server.log"]
    client, _ = loopback.run(*({"keylog": log} for log in logs))
    ours, theirs = (sorted(log.read_text().splitlines()) for log in logs)
    assert ours == theirs
    assert {line.split()[1][:16] for line in ours} == set(client.column("client_random"))
    assert [log.stat().st_mode & 0o777 for log in logs] == [0o600, 0o600]


@pytest.mark.heavy
@pytest.mark.parametrize("overlap", [1, 4])
def test_the_fork_retries_authenticates_and_resumes_with_its_own_algorithms(fork, tmp_path, overlap):
    loopback = Loopback(fork, tmp_path, "p256_hqc128", ["sphincsharaka128fsimple", "p256_dilithium2"])
    ours = {"groups": "X25519:p256_hqc128", "min_handshakes": 8, **loopback.identity("client")}
    client, server = loopback.run(ours, {"ca": loopback.ca}, overlap=overlap)
    assert client.column("peer_sigalg") == server.column("peer_sigalg") == [loopback.codepoint] * 8
    client, _ = loopback.run(resume=True, overlap=overlap)
    assert client.column("resumed") == ["false", "true", "true"]
