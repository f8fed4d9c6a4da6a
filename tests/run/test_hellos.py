"""Several key shares, and a browser's ClientHello."""

import pytest

from pqtap_model.errors import UsageError
from pqtap_testbed.planning.request import make_plan
from tests.support import tshark

FIELDS = ("length", "extensions_server_name", "extensions_alpn_str", "extensions_key_share_group")


def hellos(capture):
    """What tshark finds in each ClientHello."""
    return tshark.fields(
        capture, *(f"tls.handshake.{name}" for name in FIELDS), where="tls.handshake.type==1"
    )


def test_tshark_sees_a_browsers_name_protocols_and_shares(run):
    ((_, *rest),) = {tuple(hello) for hello in hellos(run(hello="browser").folder / "capture.pcap.zst")}
    assert rest == ["server.test", "h2,http/1.1", f"{0x11EC},{0x1D}"]


def test_it_is_as_large_as_chromiums(run, shared):
    ours = int(hellos(run(hello="browser").folder / "capture.pcap.zst")[0][0])
    theirs = [int(hello[0]) for hello in hellos(shared / "captures/awkward/own-chromium.pcap")]
    assert theirs
    assert all(ours == pytest.approx(size, rel=0.1) for size in theirs)


HYBRID_FIRST = {"kem": "X25519MLKEM768", "client_groups": "kem:X25519"}


@pytest.mark.parametrize(
    ("keys", "group", "retry"),
    [
        (HYBRID_FIRST | {"server_groups": "X25519"}, "X25519", True),
        (HYBRID_FIRST | {"server_groups": "X25519", "key_shares": 2}, "X25519", False),
        (HYBRID_FIRST | {"server_groups": "X25519:kem", "key_shares": 2}, "X25519", False),
        (HYBRID_FIRST | {"server_groups": "kem:X25519", "key_shares": 2}, "X25519MLKEM768", False),
        (
            {"client_groups": "?*X25519MLKEM768:?*X25519:?secp256r1", "server_groups": "X25519"},
            "X25519",
            False,
        ),
        ({"hello": "browser"}, "X25519MLKEM768", False),
        ({"hello": "browser", "kem": "X25519"}, "X25519", False),
        ({"hello": "browser", "kem": "X25519", "key_shares": 1}, "X25519", True),
        ({"hello": "browser", "server_groups": "P-256:X25519"}, "X25519", False),
        ({"hello": "browser", "kem": "P-256", "mode": "hrr"}, "P-256", True),
        ({"hello": "browser", "kem": "MLKEM1024", "cipher": "TLS_AES_128_CCM_SHA256"}, "MLKEM1024", False),
        ({"hello": "browser", "page_bytes": 100, "auth": "mutual", "sig": "ed448"}, "X25519MLKEM768", False),
    ],
)
def test_the_server_takes_its_first_choice_among_the_shares(run, keys, group, retry):
    assert {(row["group_name"], row["hello_retry"]) for row in run(**keys).rows} == {
        (group, str(retry).lower())
    }


def test_a_browsers_row_says_how_many_shares_it_sent():
    entries = make_plan([], {"hello": ["minimal", "browser"], "kem": "X25519"}).entries
    assert [entry.configuration.key_shares for entry in entries] == [1, 2]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"key_shares": 2}, "needs as many groups.*client_groups=kem:X25519"),
        ({"key_shares": 2, "client_groups": "kem:P-256", "stack": "openssl-1.1.1"}, "lacks key_shares=2"),
        ({"key_shares": 1, "client_groups": "*X25519:*P-256"}, "marks 2 key shares, and key_shares is 1"),
        ({"client_groups": "*X25519:X448:*P-256"}, "none for X448. Put X25519 and P-256 first"),
        ({"hello": "browser", "mode": "hrr"}, "gives no retry"),
    ],
)
def test_shares_that_cannot_be_sent_are_refused(keys, message):
    with pytest.raises(UsageError, match=message):
        make_plan([], keys)
