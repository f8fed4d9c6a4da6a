"""Real handshakes over QUIC."""

import gzip

import pytest

from pqtap_model.errors import UsageError
from pqtap_testbed.planning.request import make_plan
from pqtap_wire.records import dissect
from tests.run.test_round_trips import count
from tests.support import tshark

HYBRID = {"kem": "X25519MLKEM768", "sig": "ecdsa_p256"}
LIBRARIES = ["openssl-3.5", "rustls", "go"]
heavy = pytest.mark.heavy


def quic(run, **keys):
    return run(**{"transport": "quic", **HYBRID, **keys})


def waits(made):
    return count(made), made.median("amplification_waits"), made.median("window_waits")


@pytest.mark.alone
def test_the_amplification_limit_costs_mldsa44_a_round_trip_that_tcp_does_not_take(run):
    link = {"link": "delay 25ms"}
    assert waits(quic(run, **link)) == (1, 0, 0)
    assert waits(quic(run, sig="mldsa44", **link)) == (2, 1, 0)
    assert count(quic(run, sig="mldsa44", transport="tcp", **link)) == 1


@pytest.mark.alone
def test_quic_connects_one_rtt_sooner_than_tcp(run):
    tcp, over_quic = (
        quic(run, transport=name, link="delay 25ms").median("connect_ns") for name in ("tcp", "quic")
    )
    assert (tcp - over_quic) / 1e6 == pytest.approx(50, abs=8)


@pytest.mark.alone
def test_a_page_beyond_the_clients_window_begins_as_soon_as_a_small_one(run):
    small, large = (
        quic(run, page_bytes=size, link="delay 10ms", overlap=1).median("ttfb_ns") for size in (100, 600_000)
    )
    assert large == pytest.approx(small, abs=8e6)


@pytest.mark.alone
def test_address_validation_shows_a_retry_on_every_connection(run):
    made = quic(run, kem="X25519", address_validation="on", link="delay 10ms")
    assert {row["quic_retry"] for row in made.rows} == {"true"}
    assert waits(made) == (2, 0, 0)
    # OpenSSL's client takes another round trip to repeat a hello of two datagrams. No window causes that.
    assert waits(quic(run, address_validation="on", link="delay 10ms")) == (3, 0, 0)


def test_a_retry_that_was_not_planned_spoils_the_run(run, tamper):
    tamper(server=["--retry"])
    assert quic(run, valid=False).manifest.invalid_reason == "the wire shows an unplanned Retry"


@pytest.mark.parametrize(
    "keys", [{}, {"auth": "mutual", "sig": "mldsa65"}, {"mode": "resume"}, {"mode": "hrr"}], ids=str
)
def test_finished_is_the_one_that_tshark_decrypts_and_no_secret_is_stored(run, tamper, tmp_path, keys):
    tamper(server=["--keylog", tmp_path / "keys.log"])
    made = quic(run, link="delay 2ms", **keys)
    finished = "udp.dstport == 4433 && tls.handshake.type == 20"
    times = tshark.packet_times(
        made.folder / "capture.pcap.zst", where=finished, key_log=tmp_path / "keys.log"
    )
    assert len(made.rows) >= 5
    assert {int(row["t_fin_ns"]) for row in made.rows} <= set(times)
    assert sorted(file.name for file in made.folder.iterdir()) == [
        "capture.pcap.zst",
        "handshakes.csv.gz",
        "ladders.jsonl.gz",
        "manifest.json",
    ]
    stored = (
        made.manifest.model_dump_json()
        + gzip.decompress((made.folder / "ladders.jsonl.gz").read_bytes()).decode()
    )
    assert (tmp_path / "keys.log").read_text().split()[-1] not in stored


@pytest.mark.alone
def test_a_page_is_timed_and_what_applied_is_recorded(run):
    made = quic(run, page_bytes=100_000, link="delay 5ms")
    assert made.median("total_ns") < made.median("first_byte_ns") < made.median("last_byte_ns") - 20e6
    assert {row[column] for row in made.rows for column in ("tcp_rtt_ns", "server_pushes")} == {""}
    server, factors = made.manifest.hosts["server"], made.manifest.factors
    assert (server["initcwnd"], server["congestion"], server["datagram_bytes"]) == (10, "reno", 1200)
    assert (factors["flush"], factors["congestion"]) == ("native", "native")


@heavy
@pytest.mark.parametrize("server", ["rustls", "go"])
def test_groups_that_do_not_match_fail_as_planned(run, server):
    made = quic(run, server_peer=server, client_groups="kem", server_groups="P-256")
    assert {row["status"] for row in made.rows} == {"alert"}


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"initcwnd": 30}, "openssl-3.5 lacks initcwnd=30 over QUIC; rustls can do it"),
        ({"congestion": "cubic"}, "openssl-3.5 lacks congestion=cubic over QUIC"),
        ({"server_peer": "rustls", "client_initcwnd": 30}, "openssl-3.5 lacks client_initcwnd=30"),
        ({"flush": "push"}, "lacks flush=push over QUIC; leave flush out"),
        ({"server_groups": "P-256"}, "openssl-3.5 refuses a client in silence"),
        ({"mtu": 1400}, "lacks mtu=1400 over QUIC; leave mtu out"),
        ({"offload": "on"}, "lacks offload=on over QUIC; leave offload out"),
        ({"hello": "browser"}, "lacks hello=browser over QUIC; leave hello out"),
        (
            {"cipher": "TLS_AES_128_CCM_SHA256"},
            "lacks cipher=TLS_AES_128_CCM_SHA256 over QUIC; leave cipher out",
        ),
        ({"stack": "openssl-1.1.1", "kem": "X25519"}, "openssl-1.1.1 lacks transport=quic"),
        ({"stack": "boringssl"}, "boringssl lacks transport=quic"),
        ({"server_peer": "nginx"}, "nginx lacks transport=quic"),
        ({"server_peer": "caddy", "address_validation": "on"}, "caddy lacks address_validation=on"),
        ({"transport": "tcp", "address_validation": "on"}, "address_validation=on needs transport=quic"),
        ({"transport": "tcp", "congestion": "native"}, "congestion=native needs transport=quic"),
    ],
    ids=str,
)
def test_a_value_that_would_have_no_effect_is_unsupported(keys, reason):
    with pytest.raises(UsageError, match=reason):
        make_plan([], {"transport": "quic", **HYBRID, **keys})


@heavy
@pytest.mark.sample
def test_a_campaign_keeps_the_transports_apart_and_its_quic_runs_as_they_are(pqtap):
    pqtap(
        "run",
        "--kem",
        "X25519",
        "--sig",
        "ecdsa_p256",
        "--set",
        "transport=tcp,QUIC",
        "--rounds",
        1,
        "--seconds",
        0.1,
    )
    rows = pqtap.sql("select transport, amplification_waits, server_tls_bytes from latency order by 1")
    assert [(row["transport"], row["amplification_waits"]) for row in rows] == [("quic", 0), ("tcp", None)]
    assert rows[0]["server_tls_bytes"] == pytest.approx(rows[1]["server_tls_bytes"], abs=150)
    assert len(pqtap.sql("select distinct turn_group from runs where turn_group is not null")) == 1
    said = pqtap("load", "--redissect").stderr
    assert "stay as they are" in said
    assert "0 changed" in said


@heavy
@pytest.mark.sample(client="rustls", server="go")
@pytest.mark.sample(client="go", server="rustls")
@pytest.mark.parametrize("server", [*LIBRARIES, "caddy"])
@pytest.mark.parametrize("client", LIBRARIES)
@pytest.mark.parametrize("keys", [{"auth": "mutual", "page_bytes": 300_000}, {"mode": "resume"}], ids=str)
def test_every_client_works_with_every_server(run, client, server, keys):
    made = quic(run, client_peer=client, server_peer=server, **keys)
    assert {row["status"] for row in made.rows} == {"complete"}


@heavy
@pytest.mark.parametrize(
    "keys",
    [
        {"stack": "oqs-0.7.2", "kem": "hqc256", "sig": "falcon512", "overlap": 4, "link": "delay 20ms"},
        {"stack": "oqs-0.13", "kem": "frodo640aes", "sig": "sphincssha2128fsimple"},
        {"stack": "openssl-4.1", "sig": "mldsa65"},
        {"stack": "openssl-distro", "certificates": "web", "compression": "brotli"},
        pytest.param(
            {"stack": "rustls", "address_validation": "on", "congestion": "bbr", "compression": "zlib"},
            marks=pytest.mark.sample,
        ),
        {"stack": "go", "address_validation": "on", "overlap": 4, "link": "delay 20ms"},
        {"cipher": "TLS_CHACHA20_POLY1305_SHA256"},
    ],
    ids=str,
)
def test_other_stacks_and_factors_work(run, keys):
    assert {row["status"] for row in quic(run, **keys).rows} == {"complete"}


@heavy
@pytest.mark.alone
@pytest.mark.parametrize(("kem", "stalls"), [("frodo640aes", False), ("frodo976aes", True)])
def test_a_server_that_stalls_on_its_own_acknowledgements_gets_a_warning(run, kem, stalls):
    made = quic(run, stack="oqs-0.13", kem=kem, link="rate 2mbit", min_handshakes=2)
    assert (made.median("ch_to_sh_ns") > 1e9) == stalls
    assert any("not the algorithm's cost" in text for text in made.manifest.warnings) == stalls


@heavy
@pytest.mark.alone
def test_rustls_takes_the_initial_window(run):
    keys = {"stack": "rustls", "sig": "mldsa44", "address_validation": "on", "link": "delay 10ms"}
    assert [waits(quic(run, initcwnd=window, **keys)) for window in (5, 10)] == [(3, 0, 1), (2, 0, 0)]


@heavy
@pytest.mark.parametrize("auth", ["server", "mutual"])
@pytest.mark.parametrize("client", LIBRARIES)
@pytest.mark.alone
def test_under_loss_the_rule_finds_the_decrypted_finished_or_says_that_it_is_unsure(run, client, auth):
    keys = {"link": "delay 5ms loss 10%", "min_handshakes": 320, "overlap": 32, "timeout": 8}
    made = quic(run, client_peer=client, auth=auth, sig="rsa:2048" if client == "go" else "mldsa44", **keys)
    decrypted = {
        row["client_random"]: int(row["t_fin_ns"]) for row in made.rows if row["status"] == "complete"
    }
    assert len(decrypted) >= 300
    assert {row["fin_inferred"] for row in made.rows} == {"false"}
    with dissect([made.folder / "capture.pcap.zst"]) as (records, _):
        by_rule = [one for one in records if one.client_random in decrypted]
    wrong = [one for one in by_rule if one.t_fin_ns != decrypted[one.client_random]]
    print(client, auth, len(by_rule), "wrong", len(wrong), "unsure", sum(one.fin_inferred for one in by_rule))
    assert all(one.fin_inferred or one.t_fin_ns is None for one in wrong)
    assert len(wrong) <= (0.02 if auth == "server" else 0.3) * len(by_rule)


@heavy
def test_a_profile_divides_the_time_of_both_ends(pqtap):
    factors = ["--kem", "X25519MLKEM768", "--sig", "mldsa65", "--set", "transport=quic"]
    pqtap("run", *factors, "--rounds", 1, "--seconds", 1.5, "--profile")
    shares = {(row["side"], row["operation"]): row["share"] for row in pqtap.sql("table operation_share")}
    assert shares["client", "QUIC protocol"] > 0.02
    assert shares["server", "signing"] > 0.1
    assert shares["client", "verification"] > 0.05
    assert max(shares.get((side, "unknown"), 0) for side in ("client", "server")) < 0.15
