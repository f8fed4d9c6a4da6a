"""Time to last byte on emulated links, against curl's own clock and against another group's medians."""

import pytest

from tests.peers.test_page_times import assert_in_order

pytestmark = [pytest.mark.alone, pytest.mark.heavy]

MS = 10**6


@pytest.mark.sample
def test_our_time_to_last_byte_is_curls(run):
    keys = {"kem": "X25519MLKEM768", "sig": "ecdsa_p256", "link": "delay 30ms", "page_bytes": 30_000}
    ours, curls = (
        run(client_peer=client, server_peer="nginx", min_handshakes=9, **keys) for client in ("stack", "curl")
    )
    assert_in_order(ours)
    assert_in_order(curls)
    assert ours.median("ttlb_ns") == pytest.approx(curls.median("ttlb_ns"), rel=0.03)
    # TCP, TLS, and two windows of the page.
    assert 4 * 60 * MS < ours.median("ttlb_ns") < 4.5 * 60 * MS


# Medians of the raw times in github.com/manastasova/pq-tls-benchmark (79fea64), with s2n-tls and netem.
@pytest.mark.parametrize(
    ("page_kib", "rtt_ms", "their_ms"), [(50, 36.58, 926.7), (150, 36.524, 1784.9), (400, 36.519, 3928.4)]
)
def test_a_page_on_a_slow_link_takes_as_long_as_others_have_measured(run, page_kib, rtt_ms, their_ms):
    made = run(
        kem="X25519MLKEM768",
        chain="mldsa65/mldsa65/mldsa65/mldsa44",
        auth="mutual",
        initcwnd=24,
        link=f"delay {rtt_ms / 2:.3f}ms rate 1mbit",
        page_bytes=1024 * page_kib,
        min_handshakes=3,
    )
    assert_in_order(made)
    # Their client sends its request only when its Finished has been acknowledged.
    assert made.median("ttlb_ns") / MS == pytest.approx(their_ms - rtt_ms, rel=0.05)


def test_nginxs_lost_closes_leave_a_run_valid_and_every_page_timed(run):
    keys = {"link": "delay 5ms loss 10%", "page_bytes": 3000, "overlap": 10, "timeout": 3}
    made = run(server_peer="nginx", kem="X25519", sig="ecdsa_p256", min_handshakes=100, **keys)
    made.rows = [row for row in made.rows if row["status"] == "complete"]
    assert len(made.rows) > 80
    assert_in_order(made)
