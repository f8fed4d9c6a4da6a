"""Each factor changes what the tap sees."""

import itertools

import pytest

MS = 10**6


def round_trips(made):
    # The fastest, since a busy machine only ever adds time.
    return made.values("total_ns")[0] // (40 * MS)


def test_pushing_splits_the_servers_flight(run):
    assert run(flush="push").median("server_pushes") == 3
    assert run(flush="buffered").median("server_pushes") == 1


@pytest.mark.alone
def test_a_larger_initial_window_saves_a_round_trip(run):
    keys = {"sig": "mldsa87", "kem": "X25519MLKEM768", "link": "delay 20ms", "min_handshakes": 4}
    assert round_trips(run(**keys)) == 2
    assert round_trips(run(**keys, initcwnd=30)) == 1


@pytest.mark.alone
def test_the_receivers_window_does_not_limit_a_large_initial_window(run):
    made = run(link="delay 20ms", page_bytes="200kB", initcwnd=200, min_handshakes=4)
    assert made.values("last_byte_ns")[0] - made.values("first_byte_ns")[0] < 40 * MS


def test_the_mtu_and_offloads_set_the_packets(run):
    packets = [run(sig="mldsa65", flush="buffered", **keys) for keys in ({"mtu": 600}, {}, {"offload": "on"})]
    small, usual, offloaded = (made.median("server_packets") for made in packets)
    assert small > 2 * usual > 2 * offloaded
    assert packets[0].manifest.hosts["server"]["mtu"] == 600
    assert set(packets[2].manifest.hosts["client"]["offloads"].values()) == {"on"}


def test_ipv6_adds_20_bytes_to_each_packet(run):
    four, six = (run(sig="ed25519", ip=version) for version in (4, "IPv6"))
    for side in ("client", "server"):
        before, after = (
            made.values(f"{side}_bytes")[0] - made.values(f"{side}_tls_bytes")[0] for made in (four, six)
        )
        assert after - before == 20 * (before // 52)  # IPv4's and TCP's headers, with timestamps
    assert six.rows[0]["server"].startswith("[")


@pytest.mark.alone
def test_a_client_window_of_10_costs_mutual_ml_dsa_a_round_trip_more_than_24(run):
    """As in github.com/manastasova/pq-tls-benchmark, whose medians differ by 33.9 ms."""
    keys = {"chain": "mldsa65/mldsa65/mldsa65/mldsa44", "auth": "mutual", "initcwnd": 24, "min_handshakes": 5}
    small, large = (run(**keys, link="delay 17.5ms rate 100mbit", client_initcwnd=n) for n in (10, 24))
    assert (small.median("round_trips"), large.median("round_trips")) == (2, 1)
    assert (small.values("total_ns")[0] - large.values("total_ns")[0]) / MS == pytest.approx(35, abs=6)
    assert [small.manifest.hosts[side]["initcwnd"] for side in ("client", "server")] == [10, 24]


def test_congestion_control_is_read_back(run):
    assert run(congestion="reno").manifest.hosts["server"]["congestion"] == "reno"
    assert run().manifest.hosts["server"]["congestion"] == "cubic"


def test_a_gap_separates_handshakes(run):
    rows = run(gap="20ms").rows
    assert all(int(b["t_ch_ns"]) - int(a["t_fin_ns"]) >= 20 * MS for a, b in itertools.pairwise(rows))


def test_a_shorter_hash_shortens_finished(run):
    short = run(cipher="TLS_CHACHA20_POLY1305_SHA256")
    assert run().median("client_tls_bytes") - short.median("client_tls_bytes") == 48 - 32


def test_mutual_authentication_sends_the_clients_certificate(run):
    extra = run(sig="mldsa44", auth="mutual").median("client_tls_bytes") - run(sig="mldsa44").median(
        "client_tls_bytes"
    )
    assert 0 < extra - (1312 + 2 * 2420) < 400


def test_a_resumed_handshake_has_no_certificate_and_the_ticket_fetch_is_warm_up(run):
    made = run(sig="mldsa65", mode="resume")
    assert (made.rows[0]["resumed"], made.rows[0]["warmup"]) == ("false", "true")
    assert made.values("server_tls_bytes")[-1] < 300
    assert [side.handshakes for side in made.manifest.usage.values()] == [len(made.rows) - 1] * 2


def test_an_intermediate_adds_its_key_and_its_issuers_signature(run):
    direct = run(chain="mldsa44/ed25519").median("server_tls_bytes")
    longer = run(chain="mldsa87/mldsa44/ed25519").median("server_tls_bytes")
    assert 0 < longer - direct - (1312 + 4627) < 400


@pytest.mark.alone
def test_a_page_comes_a_round_trip_after_finished_and_needs_slow_start(run):
    made = run(link="delay 20ms", page_bytes="100kB", min_handshakes=4)
    assert round_trips(made) == 1
    assert made.values("first_byte_ns")[0] - made.values("total_ns")[0] == pytest.approx(20 * MS, abs=10 * MS)
    assert made.values("last_byte_ns")[0] - made.values("first_byte_ns")[0] > 2 * 40 * MS


@pytest.mark.parametrize(
    ("client", "server", "negotiation", "group", "fallback"),
    [
        ("X25519MLKEM768:X25519", "X25519MLKEM768:X25519", "regular", "X25519MLKEM768", False),
        ("MLKEM768:X25519MLKEM768", "X25519MLKEM768", "retry", "X25519MLKEM768", False),
        ("MLKEM768:X25519", "X25519MLKEM768:X25519", "retry", "X25519", True),
        ("X25519", "X25519MLKEM768:X25519", "regular", "X25519", True),
        ("X25519", "X25519MLKEM768", "failure", "", False),
    ],
)
def test_group_lists_negotiate_as_planned(run, client, server, negotiation, group, fallback):
    made = run(client_groups=client, server_groups=server)
    assert (made.manifest.negotiation, made.manifest.classical_fallback) == (negotiation, fallback)
    assert {(row["group_name"], row["status"]) for row in made.rows} == {
        (group, "complete" if group else "alert")
    }
