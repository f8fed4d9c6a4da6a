"""QUIC's headroom is where one more round trip begins."""

import pytest

from pqtap_model.factors import Configuration
from pqtap_model.observation import LastRound, Observation, WireRecord
from pqtap_testbed.measure import quic_headroom
from pqtap_testbed.stacks import Quic
from tests.run.test_quic import count, quic
from tests.support.marks import sampled

pytestmark = pytest.mark.alone

CASES = [
    sampled({"kem": "X25519"}),
    {},
    sampled({"sig": "mldsa44"}),
    pytest.param({"kem": "X25519", "sig": "mldsa44"}, marks=pytest.mark.heavy),
    pytest.param({"ip": 6}, marks=pytest.mark.heavy),
    pytest.param({"sig": "mldsa87"}, marks=pytest.mark.heavy),
    pytest.param({"address_validation": "on"}, marks=pytest.mark.heavy),
    pytest.param({"kem": "X25519", "address_validation": "on"}, marks=pytest.mark.heavy),
    *(
        pytest.param({"stack": stack, **keys}, marks=pytest.mark.heavy)
        for stack in ("rustls", "go")
        for keys in ({}, {"kem": "X25519"}, {"extra_bytes": 9000}, {"address_validation": "on"})
    ),
]


@pytest.mark.parametrize("keys", CASES, ids=str)
def test_a_few_bytes_less_keep_the_round_trips_and_a_few_more_add_one(run, keys):
    # Without a rate, chance decides whether OpenSSL's server answers a hello's first datagram on its own.
    link = "delay 10ms" if "stack" in keys else "delay 10ms up rate 5mbit"
    keys = {"extra_bytes": 0, "link": link, "min_handshakes": 7, **keys}
    made = quic(run, **keys)
    step = keys["extra_bytes"] + made.manifest.headroom.bytes
    # At quic-go's window, the step differs from one handshake to the next.
    margin = 100 if keys.get("stack") == "go" and keys["extra_bytes"] else 50
    below, above = (count(quic(run, **keys | {"extra_bytes": step + more})) for more in (-margin, margin))
    assert (below, above) == (count(made), count(made) + 1)


def test_where_handshakes_differ_by_a_datagram_it_is_the_least_and_says_so():
    def seen(datagrams):
        last = LastRound(
            earlier_bytes=0,
            round_bytes=1200 * datagrams,
            last_bytes=600,
            received_bytes=2400,
            overhead_bytes=50,
        )
        return Observation(WireRecord(status="complete", last_round=last))

    def headroom(*datagrams):
        return quic_headroom.find(Configuration(), Quic({}, 10, 1200), [seen(count) for count in datagrams])

    assert headroom(1, 1, 2).bytes == headroom(2).bytes < headroom(1).bytes - 1000
    assert (bool(headroom(1, 1, 2).remark), bool(headroom(1, 1).remark)) == (True, False)


def test_beyond_the_first_window_it_says_why_it_is_unknown(run):
    headroom = quic(run, extra_bytes=30_000, link="delay 5ms").manifest.headroom
    assert (headroom.bytes, headroom.remark) == (
        None,
        "QUIC's later windows depend on the client's acknowledgements",
    )
