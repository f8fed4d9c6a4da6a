"""Handshakes that succeed, of every kind."""

import itertools
import socket
from pathlib import Path

import pytest

from tests.endpoint.loopback import Loopback
from tests.endpoint.writes import endpoint_flights

# Records with a 32-byte session id.
RETRY, X25519_HELLO, P256_HELLO, P384_HELLO = 93, 127, 160, 192


def spans(end):
    return [(int(row["start_ns"]), int(row["end_ns"])) for row in end.rows]


def test_both_ends_give_a_row_for_each_handshake(loopback):
    client, server = loopback.run()
    assert client.column("outcome") == server.column("outcome") == ["ok"] * 3
    assert client.column("client_random") == server.column("client_random")
    assert len({bytes.fromhex(random) for random in client.column("client_random")}) == 3
    assert client.column("peer_sigalg") == [loopback.codepoint] * 3
    assert server.column("peer_sigalg") == server.column("client_ns") == [""] * 3
    assert client.column("resumed") == ["false"] * 3
    for (start, end), took in zip(spans(client), client.column("client_ns"), strict=True):
        assert 0 < int(took) <= end - start


def test_events_name_the_library_and_the_cost(loopback):
    for end in loopback.run():
        assert end.ready["pid"] == end.process.pid
        assert Path(end.ready["libssl"]).is_relative_to(loopback.stack.root.resolve())
        done = end.events[-1]
        assert (done["event"], done["handshakes"]) == ("done", 3)
        assert done["elapsed_ns"] == spans(end)[-1][1]
        assert done["cpu_user_ns"] + done["cpu_system_ns"] > 0
        assert 1e6 < done["peak_rss_bytes"] < 1e8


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


def test_overlapped_connections_are_open_together_and_start_apart(plain):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        with plain.start("client", address=address, overlap=3, stagger_us=50_000) as client:
            client.go()
            for connection in [listener.accept()[0] for _ in range(3)]:
                connection.close()
            starts, ends = zip(*spans(client.wait()), strict=True)
    assert max(starts) < min(ends)
    assert starts[1] >= 50e6
    assert starts[2] >= 100e6


def test_a_gap_lies_between_handshakes(plain):
    client, _ = plain.run({"gap_us": 30_000})
    assert len(client.rows) == 3
    assert all(start - end >= 30e6 for (_, end), (start, _) in itertools.pairwise(spans(client)))


def test_a_run_lasts_its_seconds(plain):
    client, _ = plain.run({"seconds": 0.2, "min_handshakes": 0})
    assert spans(client)[-1][1] > 0.1e9
    assert all(end < 0.21e9 for _, end in spans(client)[:-1])


def test_a_client_ticks_and_stops_when_its_input_closes(plain):
    with plain.start("server") as server:
        address = f"127.0.0.1:{server.ready['port']}"
        with plain.start("client", address=address, seconds=100, gap_us=100_000) as client:
            client.go()
            assert client.process.stdout.readline().startswith('{"event":"tick","completed":')
            client.stop()
    assert client.events[-1]["handshakes"] == len(client.rows) > 0
    assert client.events[-1]["elapsed_ns"] < 99e9


def test_the_server_closes_first_and_so_holds_time_wait(plain):
    _, server = plain.run()
    port = f":{server.ready['port']:04X}"
    sockets = [line.split()[1:4] for line in Path("/proc/net/tcp").read_text().splitlines()]
    assert sum(local.endswith(port) and state == "06" for local, _, state in sockets) >= 3


def test_handshakes_work_over_ipv6(plain):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    client, _ = plain.run(host="[::1]")
    assert client.column("outcome") == ["ok"] * 3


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
