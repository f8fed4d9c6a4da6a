import re

import pytest

from pqtap_model import grouplists
from pqtap_model.errors import UsageError
from pqtap_model.factors import DEFAULTS, FACTORS, Configuration, factor_name, parse_value


@pytest.mark.parametrize(
    ("factor", "typed", "value"),
    [
        ("kem", "prime256v1", "P-256"),
        ("kem", "0x11ec", "X25519MLKEM768"),
        ("kem", 4588, "X25519MLKEM768"),
        ("kem", "0X0200", "MLKEM512"),
        ("kem", "x25519/ML-KEM-768", "X25519MLKEM768"),
        ("kem", "?*X25519MLKEM768", "X25519MLKEM768"),
        ("kem", "X25519Kyber512Draft00", "x25519_kyber512"),
        ("kem", "0xfe30", "x25519_kyber512"),
        ("kem", "SecP256r1MLKEM512", "p256_mlkem512"),
        ("kem", "FFDHE8192", "ffdhe8192"),
        ("sig", "ML-DSA-65", "mldsa65"),
        ("sig", "0x0905", "mldsa65"),
        ("client_groups", "?*X25519MLKEM768:?X25519:?secp256r1", "X25519MLKEM768:X25519:P-256"),
        ("client_groups", "0x11ec:0x001d:23", "X25519MLKEM768:X25519:P-256"),
        ("client_groups", "*kem / kyber:512:X448:-curve448", "kem:kyber512"),
        ("server_groups", "X25519MLKEM768:*X25519", "X25519MLKEM768:X25519"),
        ("flush", "Buffered", "buffered"),
        ("chain", "RSA:4096 > ml-dsa-44 > SIG", "rsa:4096/mldsa44/sig"),
        ("client_groups", "x25519mlkem768:secp256r1", "X25519MLKEM768:P-256"),
        ("cipher", "tls_aes_128_gcm_sha256", "TLS_AES_128_GCM_SHA256"),
        ("offload", True, "on"),
        ("page_bytes", "1.5 kB", 1500),
        ("page_bytes", "1MiB", 1048576),
        ("gap", "2", 2.0),
        ("gap", "500 us", 0.5),
    ],
)
def test_values_are_read_as_people_type_them(factor, typed, value, caplog):
    assert parse_value(factor, typed) == value
    assert not caplog.text


@pytest.mark.parametrize(
    ("factor", "typed", "value", "warning"),
    [
        ("client_groups", "?future:?ffdhe8192:X448", "X448", "No stack offers 'future'"),
        ("server_groups", "?X25519MLKEM768 / ?X25519:?P-256", "X25519MLKEM768:X25519:P-256", "one list"),
        ("kem", "X25519:MLKEM768", "X25519MLKEM768", "the hybrid .* commas: X25519,MLKEM768"),
    ],
)
def test_what_is_not_taken_as_it_was_typed_gets_one_warning(factor, typed, value, warning, caplog):
    grouplists._warn_once.cache_clear()
    assert parse_value(factor, typed) == parse_value(factor, typed) == value
    assert len(re.findall(warning, caplog.text)) == 1


@pytest.mark.parametrize(
    ("factor", "typed", "message"),
    [
        ("mode", "resum", "Did you mean resume"),
        (
            "kem",
            "X25519MLKEM768:X25519",
            "commas: X25519MLKEM768,X25519. .* client_groups=X25519MLKEM768:X25519",
        ),
        ("kem", "?*X25519MLKEM768:?*X25519:?secp256r1", "commas: X25519MLKEM768,X25519,secp256r1"),
        ("kem", "0x7777", r"0x7777 \(30583\). Give its name"),
        ("kem", "0xfe01", "p256_frodo640aes or frodo640shake"),
        ("sig", "0x0804", "rsa:2048 or rsa:3072"),
        ("client_groups", "X25519MLKEM768:*X25519", "Put X25519 first"),
        ("client_groups", "DEFAULT:-X448", "Write its groups out"),
        ("client_groups", "X448:-X448", "leaves no group"),
        ("client_groups", "X25519:future", "Unknown key agreement 'future'"),
        ("initcwnd", "0", "from 1 to 1000"),
        ("initcwnd", "2.5", "whole number"),
        ("mtu", "big", "a size"),
        ("chain", "mldsa65", "root to leaf"),
        ("congestion", "cubic; reboot", "congestion control"),
    ],
)
def test_a_bad_value_names_its_factor_and_the_remedy(factor, typed, message):
    with pytest.raises(UsageError, match=f"^{factor}: .*{message}"):
        parse_value(factor, typed)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("kme", "kem"),
        ("chiper", "cipher"),
        ("cwnd", "initcwnd"),
        ("sigalg", "sig"),
        ("conjestion", "congestion"),
    ],
)
def test_a_near_name_is_suggested(typed, meant):
    with pytest.raises(UsageError, match=f"Did you mean {meant}\\?"):
        factor_name(typed)


@pytest.mark.parametrize("typed", ["cert", "curve", "hash", "loss", "concurrency"])
def test_a_far_off_name_gets_the_whole_list(typed):
    with pytest.raises(UsageError, match="Choose from: kem, sig"):
        factor_name(typed)


def test_defaults_are_in_their_own_canonical_form():
    assert {name: parse_value(name, DEFAULTS[name]) for name in FACTORS} == DEFAULTS


def test_placeholders_stand_for_kem_and_sig():
    configuration = Configuration(
        kem="MLKEM768", sig="mldsa44", chain="mldsa87/sig", client_groups="kem:X25519"
    )
    assert configuration.chain_algorithms == ["mldsa87", "mldsa44"]
    assert configuration.groups("client") == ["MLKEM768", "X25519"]
    assert configuration.groups("server") == ["MLKEM768"]


def test_a_configuration_is_printed_as_it_would_be_typed():
    printed = str(Configuration(gap=0.25, load=1e6, hello_pause=100))
    assert printed == "X25519 rsa:2048 gap=0.25 load=1000000 hello_pause=100"
