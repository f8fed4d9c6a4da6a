"""Real servers and clients from peer files."""

import os
import re
import signal
import sys
from pathlib import Path

import pytest

from pqtap_model.errors import PqtapError
from pqtap_testbed.peers.program import Program
from tests.support.marks import sampled
from tests.support.processes import started_by, wait_for

EXAMPLES = Path(__file__).parents[2] / "docs/peers"
FOLDER = re.compile(r"/tmp/pqtap-peer-\w+")
ONE_RUN = ("--sig", "ecdsa_p256", "--rounds", 1, "--seconds", 0.05)
SLOW = {"kind": "sig", "public_key_bytes": 900, "signature_bytes": 700, "sign": "50ms", "verify": "1ms"}
SLOW_SIGNATURE = {"algorithms": {"slow": SLOW}, "sig": "slow"}
CLIENTS = ["stack", *(pytest.param(name, marks=pytest.mark.heavy) for name in ("boringssl", "rustls", "go"))]


def test_a_short_peer_file_measures_s_server(run):
    file = EXAMPLES / "s_server.toml"
    assert len(file.read_text().splitlines()) < 10
    made = run(server_peer=str(file), kem="X25519MLKEM768", sig="mldsa65")
    assert {row["group_name"] for row in made.rows} == {"X25519MLKEM768"}
    assert made.manifest.unverified == {}
    assert made.manifest.hosts["server"]["library"] == "OpenSSL 3.5.9"
    assert made.manifest.usage["server"].handshakes == len(made.rows)
    assert made.values("first_byte_ns") == []  # Its tickets are no page.


@pytest.mark.heavy
def test_the_manuals_haproxy_example_runs_against_debians(run):
    made = run(server_peer=str(EXAMPLES / "haproxy.toml"), kem="P-256", sig="ecdsa_p256", certificates="web")
    assert {row["group_name"] for row in made.rows} == {"P-256"}
    assert made.manifest.versions["haproxy"][0].isdigit()
    assert made.manifest.versions["haproxy library"].startswith("OpenSSL 3")


@pytest.mark.parametrize(("sig", "trips"), [("ecdsa_p256", 1), ("mldsa87", 2)])
@pytest.mark.alone
def test_nginx_takes_its_round_trips_and_serves_the_page(run, sig, trips):
    made = run(
        server_peer="nginx",
        kem="X25519MLKEM768",
        sig=sig,
        link="delay 50ms",
        page_bytes=30_000,
        min_handshakes=3,
    )
    assert made.median("round_trips") == trips
    assert made.median("last_byte_ns") > made.median("first_byte_ns") >= made.median("total_ns")
    assert made.manifest.versions == {"openssl": "3.5.9", "nginx": "1.31.1"}
    assert made.manifest.factors["flush"] == "native"


@pytest.mark.heavy
@pytest.mark.sample
def test_nginx_and_curl_run_on_our_provider(run):
    made = run(client_peer="curl", server_peer="nginx", kem="kyber512", sig="falcon512", page_bytes=1000)
    assert {(row["group_name"], row["status"]) for row in made.rows} == {("kyber512", "complete")}
    assert made.manifest.implementations["falcon512"].startswith("liboqs 0.7.2")
    assert list(made.manifest.unverified) == ["signature"]


@pytest.mark.parametrize(
    ("server", "keys"),
    [
        ("nginx", {**SLOW_SIGNATURE, "ip": 4}),
        ("nginx", {**SLOW_SIGNATURE, "ip": 6}),
        pytest.param("caddy", {"sig": "rsa:4096", "transport": "quic"}, marks=pytest.mark.heavy),
    ],
)
def test_a_resuming_servers_cpu_time_leaves_out_the_handshake_that_brought_the_ticket(run, server, keys):
    asked = {"server_peer": server, "seconds": 0.001, "min_handshakes": 2, **keys}
    full, resumed = (run(mode=mode, **asked).manifest for mode in ("full", "resume"))
    assert full.usage["server"].handshakes == resumed.usage["server"].handshakes == 2
    # With one signature in place of two, it would be more than half.
    assert 0 < resumed.usage["server"].cpu_ns < full.usage["server"].cpu_ns / 2
    assert resumed.versions.keys() - full.versions.keys() == {"peer tickets", "peer ticket fetch"}


def test_a_server_that_is_told_a_hybrid_and_picks_x25519_gives_no_valid_run(run, scripted):
    made = run(False, server_peer=scripted("plain"), kem="X25519MLKEM768", client_groups="kem:X25519")
    assert made.manifest.invalid_reason == "the wire shows the group X25519, not X25519MLKEM768"


@pytest.mark.sample(client="rustls", habit="chunked")
@pytest.mark.sample(client="go", habit="unsized")
@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("habit", ["chunked", "unsized"])
def test_a_page_is_read_as_http_says(run, scripted, client, habit):
    made = run(client_peer=client, server_peer=scripted(habit), page_bytes=40_000)
    assert {row["status"] for row in made.rows} == {"complete"}
    # This server sends tickets, which the wire cannot tell from the page's first byte.
    assert (made.values("first_byte_ns"), bool(made.values("last_byte_ns"))) == ([], True)


@pytest.mark.parametrize("client", [*CLIENTS, "curl"])
@pytest.mark.parametrize(("habit", "reason"), [("short", " 3 bytes"), ("missing", " 404")])
def test_a_wrong_page_makes_the_run_invalid(run, scripted, client, habit, reason):
    made = run(False, client_peer=client, server_peer=scripted(habit), page_bytes=100)
    assert reason in made.manifest.invalid_reason


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_does_not_wait_for_a_close_that_never_comes(run, scripted, client):
    made = run(client_peer=client, server_peer=scripted("holding"), timeout=5)
    assert [row["status"] for row in made.rows] == ["complete"] * 5
    assert made.manifest.measured_ns is None


@pytest.mark.parametrize("client", CLIENTS)
def test_a_client_sends_a_name_only_where_it_is_asked_to(run, scripted, client):
    file = Path(scripted("named"))
    assert {row["server_name"] for row in run(False, client_peer=client, server_peer=str(file)).rows} == {""}
    file.write_text(file.read_text() + "needs_name = true")
    assert {row["server_name"] for row in run(client_peer=client, server_peer=str(file)).rows} == {
        "server.test"
    }


def test_a_server_that_hides_its_childrens_time_gets_a_warning_and_no_cpu_time(run, scripted, pqtap):
    assert any("ignores SIGCHLD" in text for text in run(server_peer=scripted("disowning")).manifest.warnings)
    assert pqtap.sql("select side from cpu where cpu_us_per_handshake is not null") == [{"side": "client"}]


def test_curls_start_is_in_no_rate_and_no_cpu_time(run, pqtap):
    run(client_peer="curl")
    [row] = pqtap.sql("table run_latency")
    assert (row["handshakes_per_s"], row["client_cpu_us"]) == (None, None)
    assert min(row["connections_per_s"], row["server_cpu_us"]) > 0


def test_the_cpu_time_covers_a_servers_children(run, scripted):
    usage = run(server_peer=scripted("forking"), min_handshakes=20).manifest.usage["server"]
    # Each child computes for 20 ms. The last may not have been collected, and /proc rounds down to 10 ms.
    assert usage.cpu_ns > 20e6 * (usage.handshakes - 2)
    assert usage.peak_rss_bytes > 5e6


@pytest.mark.parametrize(
    ("habit", "message"),
    [
        ("crashing", r"crashing ended \(exit status: 1\).*out of widgets"),
        ("deaf", "did not listen.*for a licence"),
    ],
)
def test_the_error_of_a_server_that_dies_or_never_listens_has_its_output(
    run, scripted, monkeypatch, habit, message
):
    planned = Program.command
    monkeypatch.setattr(
        Program, "command", lambda *given: [*(c := planned(*given))[:3], "--start-ms=3000", *c[3:]]
    )
    with pytest.raises(PqtapError, match=f"(?s){message}"):
        run(server_peer=scripted(habit), min_handshakes=50)


def test_a_program_that_is_not_installed_is_named_before_anything_runs(pqtap, peer_file):
    file = peer_file(command=["no-such-server", "{{ address }}", "{{ port }}", "{{ chain }}"])
    said = " ".join(pqtap("run", "--server", file, *ONE_RUN, status=2).stderr.split())
    assert "there is no program no-such-server. Install it there" in said


@pytest.mark.heavy
def test_a_pair_that_fails_is_a_result_and_the_rest_runs(pqtap, scripted):
    odd = pqtap.results.parent / 'it\'s "odd"; $(x)'
    pqtap.env["PQTAP_RESULTS"], pqtap.results = str(odd), odd
    pqtap(
        "run",
        "--server",
        f"nginx,{scripted('refusing')},caddy",
        "--kem",
        "X25519,MLKEM768",
        *ONE_RUN,
        status=1,
    )
    runs = pqtap.sql("select distinct server_peer, kem, valid from runs order by 1, 2")
    assert [tuple(row.values()) for row in runs] == [
        ("caddy", "X25519", True),
        *(("nginx", kem, True) for kem in ("MLKEM768", "X25519")),
        *(("refusing", kem, False) for kem in ("MLKEM768", "X25519")),
    ]
    assert pqtap.sql("select reason from unsupported") == [{"reason": "caddy lacks MLKEM768"}]
    pqtap("report")
    (table,) = odd.glob("report/campaigns/*/interop*MLKEM768*.csv")
    assert "unsupported,works,fails" in table.read_text()


@pytest.mark.parametrize("server", ["daemon", sampled("nginx"), sampled("caddy")])
def test_after_kill_9_no_process_of_a_server_is_left(pqtap, scripted, server):
    def serving():
        commands = (words for words in started_by(pqtap).values() if "--" not in words)
        return [words for words in commands if server in Path(words[0]).name or server in words[:3]]

    def folders():
        words = (word for command in started_by(pqtap).values() for word in command)
        return {Path(word) for word in words if FOLDER.fullmatch(word) and Path(word, "config").exists()}

    file = scripted(server) if server == "daemon" else server
    with pqtap.start("run", "--server", file, "--sig", "ecdsa_p256", "--seconds", 20) as program:
        wait_for(lambda: any("--seat" in words for words in started_by(pqtap).values()))
        (folder,) = wait_for(folders)
        wait_for(lambda: len(serving()) >= 1 + (server == "daemon"))
        os.kill(program.pid, signal.SIGKILL)
    wait_for(lambda: not serving(), 30)
    wait_for(lambda: not folder.exists(), 30)


def test_a_users_client_beside_its_file_is_brought_along(run, peer_file, tmp_path):
    (program := tmp_path / "visit").write_text(
        f"#!{sys.executable}\nimport socket, ssl, sys\n"
        "context = ssl.create_default_context(cafile=sys.argv[3])\n"
        "context.verify_flags = 0\n"
        "context.set_ecdh_curve('X25519')\n"
        "plain = socket.create_connection((sys.argv[1], int(sys.argv[2])))\n"
        "context.wrap_socket(plain, server_hostname='server.test').close()\n"
    )
    program.chmod(0o755)
    made = run(
        client_peer=peer_file(role="client", command=["./visit", "{{ address }}", "{{ port }}", "{{ ca }}"])
    )
    assert [row["status"] for row in made.rows] == ["complete"] * 5
    assert made.manifest.versions["mine"].startswith("with the hash ")
