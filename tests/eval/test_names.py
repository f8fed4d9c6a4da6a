import pytest

from pqtap_eval.drawing.names import Names
from pqtap_eval.report.settings import Settings
from pqtap_model import catalogue
from pqtap_model.errors import UsageError
from pqtap_model.factors import parse_value


@pytest.mark.parametrize(
    ("factor", "value", "name"),
    [
        ("sig", "mldsa65", "ML-DSA-65"),
        ("sig", "ecdsa_p256", "ECDSA P-256"),
        ("sig", "rsa:2048", "RSA-2048"),
        ("sig", "p256_falcon512", "P-256/Falcon-512"),
        ("kem", "X25519MLKEM768", "X25519MLKEM768"),
        ("kem", "sikep434", "SIKEp434†"),
        ("chain", "sig/sig/sig", "with intermediate"),
        ("chain", "mldsa87/mldsa65/sig", "ML-DSA-87 → ML-DSA-65 → leaf"),
        ("link", "delay 10ms", "20 ms RTT"),
        (
            "link",
            "up delay 25ms rate 5mbit down delay 25ms rate 20mbit",
            "50 ms RTT, 5 Mbit/s up, 20 Mbit/s down",
        ),
        ("link", "up delay 5ms down delay 20ms loss 1%", "5 ms delay up, 20 ms delay down, 1% loss down"),
        ("page_bytes", "30000", "30 kB page"),
        ("mtu", "1280", "MTU 1280"),
    ],
)
def test_a_value_has_a_name_for_print(factor, value, name):
    assert Names().of(factor, parse_value(factor, value)) == name


@pytest.mark.parametrize("kind", ["kem", "sig"])
def test_no_two_algorithms_share_a_name(kind):
    algorithms = catalogue.algorithms(kind)
    assert len({Names().of(kind, each.name) for each in algorithms}) == len(algorithms)


def test_an_authors_names_take_any_spelling_and_the_unused_are_known():
    own = {"ML-DSA-65": "Ours", "link=delay 10 ms": "Metro", "sig": "Scheme", "sikep434": "Old", "5g": "Cell"}
    names = Names(own)
    found = names.of("sig", "mldsa65"), names.of("link", "delay 10ms"), names.title("sig")
    assert found == ("Ours", "Metro", "Scheme")
    assert names.of("kem", "sikep434") == "Old†"
    assert names.unused == ["5g"]


def test_a_key_with_its_factor_wins():
    names = Names({"link=none": "LAN", "none": "nothing"})
    assert (names.of("link", "none"), names.of("label", "none")) == ("LAN", "nothing")


def test_two_values_cannot_get_one_name():
    names = Names({"mldsa65": "ML-DSA-44"})
    names.of("sig", "mldsa44")
    with pytest.raises(UsageError, match="would both be called 'ML-DSA-44'"):
        names.of("sig", "mldsa65")


@pytest.mark.parametrize(
    ("names", "message"),
    [
        ({"lnik=5g": "x"}, "Did you mean link"),
        ({"mldsa65": " "}, "has no text"),
        ({"openssl-3": {"5": "x"}}, "A key with a dot needs quotes"),
    ],
)
def test_a_mistake_in_names_gives_the_remedy(names, message):
    with pytest.raises(UsageError, match=message):
        Settings.parse({"names": names}, "r.toml")
