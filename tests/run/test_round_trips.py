"""The dissector's count of round trips in real runs, against what TCP's slow start gives."""

from statistics import median

import pytest

from tests.support.marks import sampled

pytestmark = pytest.mark.alone


def count(made):
    """The run's median. A busy machine can leave a handshake without a count, or delay it into another."""
    counts = made.values("round_trips")
    assert len(counts) > len(made.values("total_ns")) / 2
    return median(counts)


def test_computing_is_no_round_trip(run):
    made = run(stack="openssl-3.5", kem="P-521", sig="rsa:4096", link="delay 2ms", min_handshakes=20)
    assert made.median("total_ns") > 1.25 * made.median("tcp_rtt_ns")
    assert set(made.values("round_trips")) == {1}


@pytest.mark.parametrize(
    ("keys", "round_trips"),
    [
        ({}, 2),
        sampled({"link": "delay 25ms rate 20mbit"}, 2),
        ({"initcwnd": 30}, 1),
        ({"initcwnd": 2}, 3),
        ({"sig": "ed25519", "mode": "hrr"}, 2),
        ({"auth": "mutual", "chain": "mldsa87/mldsa87/sig"}, 3),
        sampled({"flush": "buffered", "offload": "on", "chain": "mldsa87/mldsa87/sig"}, 2),
        sampled({"mtu": 9000}, 1),
        sampled({"link": "delay 25ms 2ms"}, 2),
        sampled({"link": "delay 25ms rate 1mbit"}, 1),
        ({"link": "none"}, 1),
    ],
    ids=str,
)
def test_each_window_and_retry_is_a_round_trip(run, keys, round_trips):
    assert count(run(**{"sig": "mldsa87", "link": "delay 25ms", "min_handshakes": 6, **keys})) == round_trips


def test_under_loss_no_count_exceeds_what_the_time_allows(run):
    made = run(sig="mldsa87", link="delay 10ms loss 5%", min_handshakes=30, overlap=10)
    counted = [(int(row["round_trips"]), int(row["total_ns"])) for row in made.rows if row["round_trips"]]
    assert len(counted) >= 25
    # A timer can repair a loss a little sooner than an RTT after the wait before it.
    assert all(20e6 + (round_trips - 1) * 15e6 <= total_ns for round_trips, total_ns in counted)
    assert {2, 3} <= {round_trips for round_trips, _ in counted}


@pytest.mark.heavy
@pytest.mark.sample
@pytest.mark.parametrize(("bits", "round_trips"), [(128, 2), (192, 3), (256, 4)])
def test_the_papers_sphincs_rows(run, bits, round_trips):
    made = run(stack="oqs-0.7.2", sig=f"sphincsharaka{bits}fsimple", link="delay 50ms", min_handshakes=4)
    assert count(made) == round_trips
