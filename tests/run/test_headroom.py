"""The bytes that are left before one more round trip, against real TCP."""

import pytest

from tests.support.marks import sampled

pytestmark = pytest.mark.alone

heavy = pytest.mark.heavy
SLOW = {"link": "delay 20ms", "seconds": 0.001, "min_handshakes": 3, "kem": "X25519MLKEM768"}


@pytest.mark.parametrize(
    "keys",
    [
        {"sig": "ecdsa_p256"},
        sampled({"sig": "mldsa65", "flush": "buffered"}),
        {"sig": "mldsa44", "certificates": "web"},
        sampled({"sig": "mldsa65", "ip": 6}),
        pytest.param({"sig": "mldsa44", "auth": "mutual", "initcwnd": 20, "client_initcwnd": 8}, marks=heavy),
        pytest.param({"sig": "mldsa87", "initcwnd": 20, "flush": "buffered"}, marks=heavy),
        pytest.param({"sig": "mldsa65", "initcwnd": 3, "mtu": 1280}, marks=heavy),
        pytest.param({"sig": "ed25519", "mode": "hrr", "cipher": "TLS_AES_128_CCM_8_SHA256"}, marks=heavy),
        pytest.param({"sig": "mldsa44", "auth": "mutual", "hello": "browser"}, marks=heavy),
        pytest.param({"sig": "mldsa44", "auth": "mutual", "extra_bytes": 6000}, marks=heavy),
        pytest.param({"sig": "rsa:2048", "offload": "on", "congestion": "reno"}, marks=heavy),
        pytest.param({"sig": "ed25519", "certificates": "web", "compression": "zstd"}, marks=heavy),
    ],
    ids=lambda keys: " ".join(map(str, keys.values())),
)
def test_the_step_is_within_50_bytes_of_the_headroom(run, keys):
    now = run(**SLOW, **keys)
    step = keys.get("extra_bytes", 0) + now.manifest.headroom.bytes
    below, above = (run(**SLOW, **keys | {"extra_bytes": step + offset}) for offset in (-50, 50))
    trips = now.median("round_trips")
    assert trips == now.manifest.headroom.windows + (keys.get("mode") == "hrr")
    assert (below.median("round_trips"), above.median("round_trips")) == (trips, trips + 1)


def test_ipv6_takes_20_bytes_of_each_segment_from_it(run):
    four, six = (run(**SLOW, sig="ed25519", flush="buffered", ip=n).manifest.headroom.bytes for n in (4, 6))
    assert four - six == 20 * 6  # libssl's writes leave the others of the ten segments short.


def test_it_does_not_depend_on_the_link(run):
    bare, delayed = (
        run(**SLOW | {"link": link}, sig="mldsa87", certificates="web") for link in ("none", "delay 20ms")
    )
    assert bare.manifest.headroom == delayed.manifest.headroom
    assert bare.manifest.headroom.windows == 2


def test_the_view_has_it_or_says_why_not(run, pqtap, tamper):
    known = run(label="a").manifest.headroom.bytes
    run(label="b", mode="resume")
    run(label="c", initcwnd=100)
    tamper(server=["--flush", "buffered"])
    run(label="d")
    rows = pqtap.sql(
        "select headroom_bytes, remark from headroom join latency using (pool, label) order by label"
    )
    assert [tuple(row.values()) for row in rows] == [
        (known, None),
        (None, "a resumed handshake has no certificates"),
        (None, "the receiver's window may set the next step"),
        (None, "the server's segments are not those that its writes explain"),
    ]
