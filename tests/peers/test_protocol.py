"""The C, Rust and Go endpoints keep to one protocol, that of docs/architecture.md."""

import itertools
import json
import os
import random
import resource
import socket
import subprocess
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from uuid import uuid4

import pytest

from pqtap_testbed import stacks
from tests.endpoint.loopback import PATIENCE, Loopback
from tests.endpoint.slow_link import slow_link

MS = 10**6
USUAL = "openssl-3.5"
ALL = [USUAL, "aws-lc", "boringssl", "rustls", "go"]
SPEAK = {"tcp": ALL, "quic": [USUAL, "rustls", "go"]}
SPEAK_EARLY = {"tcp": [USUAL, "aws-lc", "boringssl", "rustls"], "quic": ["rustls", "go"]}
EARLY = {"resume": True, "early": True}
COLUMNS = {
    *("client_random", "start_ns", "end_ns", "client_ns", "ttfb_ns", "ttlb_ns", "outcome", "reason"),
    *("retransmissions", "peer_sigalg", "resumed", "early_data", "opens_turn", "met_silence"),
}
OPTIONAL_COLUMNS = {"peer_compression", "due_ns", "unstarted", "output", "untrusted"}
OPTIONAL_COLUMNS |= {"rtt_ns", "version", "group_id", "cipher_id", "hello_retry", "quic_retry"}
DONE = {
    *("event", "handshakes", "cpu_handshakes", "cpu_user_ns", "cpu_system_ns"),
    *("peak_rss_bytes", "origin_ns", "elapsed_ns"),
}


def case(*values):
    return pytest.param(*values, marks=pytest.mark.heavy if set(values) & set(ALL[1:]) else ())


def on_each(speakers):
    cases = [case(name, transport) for transport, names in speakers.items() for name in names]
    return pytest.mark.parametrize(("ends", "transport"), cases, indirect=["ends"])


def between_all(speakers):
    cases = [
        case(*pair, transport)
        for transport, names in speakers.items()
        for pair in itertools.product(names, repeat=2)
    ]
    return pytest.mark.parametrize(("ends", "other", "transport"), cases, indirect=["ends", "other"])


over_tcp = pytest.mark.parametrize("ends", [*map(case, ALL)], indirect=True)


@pytest.fixture
def transport():
    return "tcp"


@pytest.fixture
def build(tmp_path, transport):
    def loopback(name):
        made = Loopback(stacks.ensure(name), tmp_path)
        made.shared["quic"] = transport == "quic" or None
        return made

    return loopback


@pytest.fixture
def ends(request, build):
    return build(request.param)


@pytest.fixture
def other(request, build):
    return build(request.param)


@pytest.fixture
def usual(build):
    return build(USUAL)


def spans(end):
    return list(zip(end.numbers("start_ns"), end.numbers("end_ns"), strict=True))


def cpu_ns(end):
    return end.events[-1]["cpu_user_ns"] + end.events[-1]["cpu_system_ns"]


def assert_all_ok(*ends, count=3):
    for end in ends:
        assert [(row["outcome"], row["reason"]) for row in end.rows] == [("ok", "")] * count


def assert_all_failed(end, words, outcome="error"):
    assert end.column("outcome") == [outcome] * 3
    assert all(words in reason for reason in end.column("reason")), end.column("reason")


def assert_refused(ends, side, words, **options):
    command = ends.command(side, **{"address": "127.0.0.1:0", **options})
    result = subprocess.run(command, input="", capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert words in result.stderr


def address_of(listener):
    return f"127.0.0.1:{listener.getsockname()[1]}"


# Events and rows


@over_tcp
def test_version_is_one_event(ends):
    assert json.loads(subprocess.check_output([*ends.stack.endpoint(), "version"]))["event"] == "version"


@pytest.mark.sample(ends="rustls")
@pytest.mark.sample(ends="go")
@on_each(SPEAK)
def test_events_tell_the_process_and_its_cost(ends):
    before_ns = time.monotonic_ns()
    for end in ends.run():
        done = end.events[-1]
        assert (end.ready["event"], end.ready["pid"], end.errors) == ("ready", end.process.pid, "")
        assert done.keys() - {"messages"} == DONE
        assert (done["event"], done["handshakes"], done["cpu_handshakes"]) == ("done", 3, 3)
        assert done["elapsed_ns"] == max(end.numbers("end_ns"))
        assert before_ns < done["origin_ns"] < time.monotonic_ns() - done["elapsed_ns"]
        assert cpu_ns(end) > 0
        assert 1e6 < done["peak_rss_bytes"] < 1e8


@between_all(SPEAK)
def test_both_ends_give_a_row_for_each_handshake(ends, other, transport):
    client, server = ends.run(against=other)
    assert_all_ok(client, server)
    for end in (client, server):
        assert end.rows[0].keys() - OPTIONAL_COLUMNS == COLUMNS
        assert [name for name in end.rows[0] if name in COLUMNS][-1] == "early_data"
        assert {row[name] for row in end.rows for name in ("early_data", "opens_turn", "met_silence")} == {
            "false"
        }
        assert [cell.isdigit() for cell in end.column("retransmissions")] == [transport == "tcp"] * 3
    assert client.column("client_random") == server.column("client_random")
    assert [len(bytes.fromhex(random)) for random in set(client.column("client_random"))] == [8] * 3
    assert client.column("peer_sigalg") == [ends.codepoint] * 3
    assert server.column("peer_sigalg") == server.column("client_ns") == server.column("ttlb_ns") == [""] * 3
    for (start, end), took in zip(spans(client), client.numbers("client_ns"), strict=True):
        assert 0 < took <= end - start


@on_each(SPEAK)
def test_handshakes_work_over_ipv6(ends):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    assert_all_ok(*ends.run(host="[::1]", page_bytes=30_000))


@on_each(SPEAK)
def test_a_server_verifies_the_client_and_its_name(ends):
    client, server = ends.run(ends.identity("client"), {"ca": ends.ca})
    assert_all_ok(client, server)
    assert server.column("peer_sigalg") == [ends.codepoint] * 3
    client, _ = ends.run(ends.identity("server"), {"ca": ends.ca})
    assert client.column("outcome") == ["error"] * 3


@on_each(SPEAK)
def test_a_client_verifies_the_servers_name(ends):
    client, _ = ends.run(server=ends.identity("client"))
    assert client.column("outcome") == ["error"] * 3
    assert client.column("client_ns") == [""] * 3


@over_tcp
def test_the_server_closes_first_and_so_holds_time_wait(ends):
    _, server = ends.run()
    port = f":{server.ready['port']:04X}"
    sockets = [line.split()[1:4] for line in Path("/proc/net/tcp").read_text().splitlines()]
    assert sum(local.endswith(port) and state == "06" for local, _, state in sockets) >= 3


@pytest.mark.parametrize("ends", [*map(case, SPEAK["quic"])], indirect=True)
@pytest.mark.parametrize("transport", ["quic"])
def test_a_quic_client_follows_a_retry_and_logs_its_secrets_in_private(ends, tmp_path):
    client, server = ends.run({"keylog": (log := tmp_path / "keys.log")}, {"retry": True})
    assert_all_ok(client, server)
    assert {line.split()[1][:16] for line in log.read_text().splitlines()} == set(
        client.column("client_random")
    )
    assert log.stat().st_mode & 0o777 == 0o600


# Stops and errors


@over_tcp
def test_a_client_ticks_and_stops_with_its_rows_when_its_input_closes(ends):
    with ends.start("server") as server:
        address = f"127.0.0.1:{server.ready['port']}"
        with ends.start("client", address=address, seconds=100, gap_us=100_000_000) as client:
            client.go()
            assert json.loads(client.process.stdout.readline()) == {"event": "tick", "completed": 1}
            client.stop()
    assert (client.process.returncode, client.events[-1]["handshakes"]) == (0, 1)
    assert_all_ok(client, count=1)


@on_each(SPEAK)
@pytest.mark.parametrize("side", ["client", "server"])
def test_an_end_that_is_stopped_at_once_is_done_without_rows(ends, side):
    with ends.start(side, address="127.0.0.1:0") as end:
        end.stop()
    assert (end.process.returncode, end.events[-1]["handshakes"], end.rows) == (0, 0, [])


@over_tcp
def test_what_cannot_work_is_an_error_with_status_1(ends):
    assert_refused(ends, "server", "nothing", groups="X25519:nothing")
    assert_refused(ends, "server", "unheard-of", unheard_of=True)
    assert_refused(ends, "server", "timeout-ms", timeout_ms=None)
    assert_refused(ends, "server", "overlap", overlap=0)
    assert_refused(ends, "server", "absent.pem", cert="absent.pem")
    assert_refused(ends, "server", "absent/rows.csv", rows="absent/rows.csv")
    assert_refused(ends, "server", "--workers", workers=1, quic=True)
    assert_refused(ends, "client", "--resume", early=True)
    assert_refused(ends, "client", "--turns needs --overlap 1", turns="nowhere", overlap=2)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert_refused(ends, "server", "already in use", address=address_of(taken))


@over_tcp
def test_a_refused_client_ends_with_an_error_and_keeps_its_rows(ends):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        client = ends.client(closed.getsockname()[1], seconds=100)
    assert (client.process.returncode, client.events) == (1, [])
    assert "connection refused" in client.errors.lower()
    assert client.column("outcome") == ["error"] * 10


@on_each(SPEAK)
def test_a_silent_server_is_a_timeout(ends, transport):
    with socket.socket(type=socket.SOCK_DGRAM if transport == "quic" else socket.SOCK_STREAM) as silent:
        silent.bind(("127.0.0.1", 0))
        if transport == "tcp":
            silent.listen()
        client = ends.client(silent.getsockname()[1], timeout_ms=50)
    assert_all_failed(client, "the deadline passed", "timeout")
    assert set(client.column("reason")) == {"the deadline passed"}
    assert all(end - start >= 50 * MS for start, end in spans(client))


@over_tcp
def test_the_deadline_covers_connecting(ends):
    # With its queue full, a listener drops each further SYN.
    with (
        socket.create_server(("127.0.0.1", 0), backlog=0) as full,
        socket.create_connection(full.getsockname()),
    ):
        client = ends.client(full.getsockname()[1], timeout_ms=50)
    assert_all_failed(client, "the deadline passed", "timeout")
    assert client.column("client_random") == [""] * 3
    if ends.stack.name not in ("rustls", "go"):  # Our C endpoint also names the stage.
        assert set(client.column("reason")) == {"the deadline passed (connecting)"}


@over_tcp
def test_a_silent_client_is_a_timeout_at_the_server_and_is_reset(ends):
    with ends.start("server", timeout_ms=50) as server:
        with (
            socket.create_connection(("127.0.0.1", server.ready["port"])) as silent,
            pytest.raises(ConnectionResetError),
        ):
            silent.recv(1)
        assert server.stop().column("outcome") == ["timeout"]


@over_tcp
@pytest.mark.parametrize("overlap", [1, 2])
def test_dead_connections_do_not_hold_up_the_next(ends, overlap):
    with ends.start("server", overlap=overlap) as server:
        with ExitStack() as dead:
            for _ in range(overlap):
                dead.enter_context(socket.create_connection(("127.0.0.1", server.ready["port"])))
            assert_all_ok(ends.client(server.ready["port"], overlap=overlap, timeout_ms=20_000))
        assert sorted(server.stop().column("outcome")) == ["error"] * overlap + ["ok"] * 3


@over_tcp
def test_the_server_outlives_what_is_not_tls(ends):
    with ends.start("server") as server:
        with socket.create_connection(("127.0.0.1", server.ready["port"])) as stranger:
            stranger.sendall(b"GET /")
            stranger.recv(100)
        ends.client(server.ready["port"])
        assert server.stop().column("outcome") == ["error", "ok", "ok", "ok"]


# Pace


@over_tcp
def test_a_run_lasts_its_seconds_with_a_gap_between_handshakes(ends):
    client, _ = ends.run({"seconds": 0.3, "min_handshakes": 0, "gap_us": 30_000})
    assert all(start - end >= 30 * MS for (_, end), (start, _) in itertools.pairwise(spans(client)))
    assert spans(client)[-1][1] > 150 * MS
    assert all(end < 300 * MS for _, end in spans(client)[:-1])


@over_tcp
def test_overlapped_connections_are_open_together_and_start_apart_from_their_own_ports(ends):
    port = random.randrange(10_000, 30_000)
    with (
        socket.create_server(("127.0.0.1", port)),
        socket.create_server(("127.0.0.1", 0)) as listener,
        ends.start(
            "client", address=address_of(listener), overlap=3, stagger_us=50_000, first_port=port - 1, ports=3
        ) as client,
    ):
        client.go()
        accepted = [listener.accept() for _ in range(3)]
        for connection, _ in accepted:
            connection.close()
        starts, finishes = zip(*spans(client.wait()), strict=True)
    assert max(starts) < min(finishes)
    assert starts[1] >= 50 * MS
    assert starts[2] >= 100 * MS
    assert [address[1] == port + step for (_, address), step in zip(accepted, (-1, 0, 1), strict=True)] == [
        True,
        False,
        True,
    ]


@pytest.mark.sample(ends="rustls", transport="tcp")
@on_each(SPEAK_EARLY | {"tcp": ALL})
def test_a_client_connects_only_in_its_turns_and_its_clock_stands_still_between(ends, transport):
    name, shares = f"pqtap-test-{uuid4().hex}", []
    early = EARLY if ends.stack.name in SPEAK_EARLY[transport] else {}
    with (
        socket.create_server(f"\0{name}", family=socket.AF_UNIX) as turns,
        ends.start("server", **early) as server,
    ):
        options = {"address": f"127.0.0.1:{server.ready['port']}", "turns": name, "seat": 7, "turn_us": 1}
        with ends.start("client", **options, **early) as client:
            with turns.accept()[0] as seat, seat.makefile() as said:
                assert said.readline() == "7\n"
                began_ns = time.monotonic_ns()
                client.go()
                for _ in range(3):
                    time.sleep(0.1)
                    seat.sendall(b"\n")
                    shares.append(float(said.readline()))
                took_ns = time.monotonic_ns() - began_ns
            assert_all_ok(client.wait())
    assert shares == pytest.approx([1 / 3, 2 / 3, 1])
    assert client.column("opens_turn") == ["true"] * 3
    assert client.events[-1]["elapsed_ns"] < took_ns - 150 * MS


# Pages and tickets


@on_each(SPEAK)
@pytest.mark.parametrize("page_bytes", [1, 5_000_000])
def test_a_page_arrives_whole_after_the_handshake(ends, page_bytes):
    client, server = ends.run(page_bytes=page_bytes)
    assert_all_ok(client, server)
    for row, (start, end) in zip(client.rows, spans(client), strict=True):
        assert int(row["client_ns"]) <= int(row["ttfb_ns"]) <= int(row["ttlb_ns"]) <= end - start


@on_each(SPEAK)
def test_a_page_of_another_size_is_an_error_without_a_last_byte(ends):
    client, _ = ends.run({"page_bytes": 2000}, {"page_bytes": 1000})
    assert_all_failed(client, "the page has 1000 bytes, not 2000")
    assert client.column("ttlb_ns") == [""] * 3


@between_all(SPEAK)
def test_all_but_the_first_handshake_resume(ends, other):
    """The rustls client uses each ticket once, so its third handshake needs a ticket from the second."""
    client, server = ends.run(against=other, resume=True)
    assert_all_ok(client, server)
    assert client.column("peer_sigalg") == [ends.codepoint, "", ""]
    assert client.events[-1]["cpu_handshakes"] == server.events[-1]["cpu_handshakes"] == 2


@over_tcp
def test_rows_tell_what_has_resumed(ends):
    client, server = ends.run(resume=True)
    assert client.column("resumed") == server.column("resumed") == ["false", "true", "true"]
    assert client.column("ttfb_ns") == client.column("ttlb_ns") == [""] * 3


@on_each(SPEAK)
def test_resumption_without_a_ticket_is_an_error(ends):
    client, _ = ends.run({"resume": True})
    assert_all_failed(client, "the server sent no ticket")


# Early data


@pytest.mark.sample(ends="rustls", other=USUAL)
@pytest.mark.sample(ends=USUAL, other="rustls")
@pytest.mark.sample(ends="go", other="rustls")
@between_all(SPEAK_EARLY)
@pytest.mark.parametrize("page_bytes", [0, 5_000_000])
def test_all_but_the_first_request_are_early_data(ends, other, page_bytes):
    client, server = ends.run(
        ends.identity("client"), {"ca": ends.ca}, against=other, page_bytes=page_bytes, **EARLY
    )
    assert_all_ok(client, server)
    assert client.column("early_data") == server.column("early_data") == ["false", "true", "true"]
    assert all(int(row["client_ns"]) <= int(row["ttfb_ns"]) <= int(row["ttlb_ns"]) for row in client.rows)


@on_each(SPEAK_EARLY)
@pytest.mark.parametrize(("early", "round_trips"), [(None, 2), (True, 1)])
def test_early_data_saves_a_round_trip(ends, transport, early, round_trips):
    link = partial(slow_link, rtt=0.1, quic=transport == "quic")
    client, server = ends.run(link=link, page_bytes=1000, resume=True, early=early)
    assert_all_ok(client, server)
    quickest = [min(client.numbers(name)[1:]) // (100 * MS) for name in ("client_ns", "ttfb_ns", "ttlb_ns")]
    assert quickest == [1, round_trips, round_trips]


@between_all(SPEAK_EARLY | {"quic": ["rustls"]})  # Go's second ClientHello has a wrong binder then.
def test_a_request_is_sent_again_if_a_retry_rejects_the_early_data(ends, other):
    client, server = ends.run(
        {"groups": "X25519:P-256"}, {"groups": "P-256"}, against=other, page_bytes=9, **EARLY
    )
    assert_all_ok(client, server)
    assert client.column("early_data") == server.column("early_data") == ["false"] * 3


@on_each(
    {transport: [name for name in names if name != "rustls"] for transport, names in SPEAK_EARLY.items()}
)
def test_overlapped_connections_share_one_ticket(ends):
    client, server = ends.run({"min_handshakes": 40}, overlap=4, **EARLY)
    assert_all_ok(client, server, count=40)
    assert client.column("early_data") == ["false", *["true"] * 39]


@pytest.mark.parametrize("ends", [case("rustls")], indirect=True)
def test_a_client_that_uses_a_ticket_once_refuses_to_overlap(ends):
    assert_refused(ends, "client", "--resume needs --overlap 1", resume=True, overlap=2)


@on_each({"tcp": ["go"], "quic": [USUAL]})
@pytest.mark.parametrize("side", ["client", "server"])
def test_a_library_without_early_data_refuses_it(ends, side):
    assert_refused(ends, side, "has no early data", **EARLY)


# Load


def under_load(count, per_second=1000, **options):
    return {"load": per_second, "workers": 1, "min_handshakes": count, **options}


@pytest.mark.sample(ends="rustls")
@pytest.mark.sample(ends="go")
@over_tcp
def test_a_server_under_load_counts_the_rows_and_the_cpu_time_of_all_workers(ends, usual):
    with ends.start("server", workers=2) as server:
        client = usual.client(server.ready["port"], **under_load(1000))
        pids = server.ready.get("pids", [server.ready["pid"]])
        fields = [Path(f"/proc/{pid}/stat").read_text().split() for pid in pids]
        server.stop()
    assert_all_ok(client, server, count=1000)
    assert sorted(client.column("client_random")) == sorted(server.column("client_random"))
    ticks = sum(int(each[13]) + int(each[14]) for each in fields)
    assert cpu_ns(server) == pytest.approx(ticks * 1e9 / os.sysconf("SC_CLK_TCK"), abs=60 * MS)


@pytest.mark.parametrize("ends", [*map(case, SPEAK_EARLY["tcp"])], indirect=True)
def test_one_ticket_brings_early_data_to_all_workers_for_as_long_as_the_load_lasts(ends, usual):
    client, server = usual.run(
        under_load(600, workers=2), {"workers": 2}, against=ends, page_bytes=100_000, **EARLY
    )
    assert_all_ok(client, server, count=601)
    assert client.column("early_data") == server.column("early_data") == ["false", *["true"] * 600]


@over_tcp
def test_a_server_holds_many_connections_open(ends, usual):
    count = min(2000, resource.getrlimit(resource.RLIMIT_NOFILE)[1] - 50)
    files = {"wrapper": ["prlimit", f"--nofile={count + 50}"], "foreign": True}
    load = under_load(count, per_second=4000, hold_ms=3000)
    client, server = usual.run(load, {"workers": 1}, against=ends, **files)
    assert_all_ok(client, server, count=count)
    assert all(end - start >= 3000 * MS for start, end in spans(client))
    assert sum(start < min(server.numbers("end_ns")) for start in server.numbers("start_ns")) > count / 4


@over_tcp
def test_connections_wait_while_the_server_has_no_free_file(ends, usual):
    few_files = {"workers": 1, "wrapper": ["prlimit", "--nofile=30"]}
    client, server = usual.run(under_load(60, hold_ms=200), few_files, against=ends, foreign=True)
    assert_all_ok(client, server, count=60)
    assert max(client.numbers("client_ns")) > 200 * MS
    assert cpu_ns(server) < 200 * MS  # It does not spin meanwhile.


@over_tcp
def test_the_listen_backlog_is_4096(ends):
    with ends.start("server", workers=1) as server:
        command = ["ss", "--no-header", "--listening", "--tcp", f"sport = :{server.ready['port']}"]
        backlog = int(subprocess.check_output(command, timeout=PATIENCE).split()[2])
    assert backlog == min(4096, int(Path("/proc/sys/net/core/somaxconn").read_text()))
