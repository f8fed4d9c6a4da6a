"""Choosing, naming and listing stacks."""

import json
import shutil
from dataclasses import replace

import pytest

from pqtap_model import catalogue
from pqtap_model.errors import UsageError
from pqtap_testbed import stacks
from tests.stacks.support import assert_verified, ends, shake_hands, users_prefix

HASWELL = ["avx2", "bmi1", "bmi2", "popcnt", "aes", "pclmulqdq"]


@pytest.mark.parametrize(
    ("algorithms", "stack"),
    [
        (["X25519MLKEM768", "mldsa65"], "openssl-3.5"),
        (["hqc128", "falcon512"], "oqs-0.13"),
        (["x25519_kyber768", "mayo1"], "oqs-0.12"),
        (["kyber512", "rsa:2048"], "oqs-0.7.2"),
        (["sikep434", "dilithium2"], "oqs-0.7.1"),
        (["X25519", "slhdsa_sha2_128s"], "openssl-4.1"),
        (["sikep434", "mayo1"], None),
    ],
)
def test_the_first_stack_with_all_the_algorithms_is_chosen(algorithms, stack):
    assert stacks.choose(stacks.Needs(algorithms)) == stack


def test_every_algorithm_has_a_stack():
    assert [
        algorithm.name
        for algorithm in catalogue.algorithms()
        if not stacks.choose(stacks.Needs([algorithm.name]))
    ] == []


def test_asking_what_a_built_in_stack_offers_builds_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("PQTAP_CACHE", str(tmp_path / "cache"))
    assert stacks.offers("OQS-0.7.2")["kyber512"].codepoint == 0x023A
    assert not stacks.is_built("oqs-0.7.2")
    assert stacks.build_seconds("oqs-0.7.2") > stacks.build_seconds("openssl-3.5") > 0
    assert not (tmp_path / "cache").exists()


def test_a_stack_is_built_once_it_has_been_asked_for():
    stacks.ensure("openssl-3.5")
    assert stacks.is_built("openssl-3.5")


@pytest.mark.heavy
@pytest.mark.sample
def test_the_implementation_names_the_library_and_the_code_that_a_cpu_gets():
    offers = stacks.ensure("oqs-0.7.2").offers
    assert offers["hqc128"].implementation_on(HASWELL) == "liboqs 0.7.2, AVX2"
    assert offers["hqc128"].implementation_on(["aes"]) == "liboqs 0.7.2, no AVX2"
    assert offers["sphincsharaka128fsimple"].implementation_on(["aes"]) == "liboqs 0.7.2, AES-NI"
    assert offers["mldsa65"].implementation_on(HASWELL).startswith("OpenSSL 3.5")


@pytest.mark.heavy
def test_a_later_liboqs_has_vector_code_for_other_algorithms():
    offers = stacks.ensure("oqs-0.13").offers
    assert offers["hqc128"].implementation_on(HASWELL) == "liboqs 0.13.0, no AVX2"
    assert offers["mldsa65"].implementation_on(HASWELL) == "liboqs 0.13.0, AVX2"


@pytest.mark.parametrize(
    ("given", "advice"),
    [
        ("oqs-0.72", "Did you mean oqs-0.7.2"),
        ("", "Unknown stack"),
        ("/no/such", "no folder"),
        ("~nobody-at-all/x", "no folder"),
    ],
)
def test_a_wrong_stack_gets_advice(given, advice):
    with pytest.raises(UsageError, match=advice):
        stacks.canonical(given)


def test_a_folder_without_openssl_is_refused(tmp_path):
    with pytest.raises(UsageError, match=r"no include/openssl/ssl\.h and no libssl"):
        stacks.canonical(str(tmp_path))


@pytest.fixture
def own_install(tmp_path):
    """OpenSSL 3.5 as a user's install, with lib64 and a space in its path."""
    source, prefix = stacks.ensure("openssl-3.5").prefix, tmp_path / "my openssl"
    shutil.copytree(source / "include/openssl", prefix / "include/openssl")
    (prefix / "lib64").mkdir()
    for library in [*source.glob("lib/libssl.so*"), *source.glob("lib/libcrypto.so*")]:
        shutil.copy(library, prefix / "lib64", follow_symlinks=False)
    return prefix


@pytest.mark.heavy
@pytest.mark.sample
def test_what_a_users_install_offers_is_found_out(own_install, tmp_path, monkeypatch):
    expected = stacks.ensure("openssl-3.5")
    monkeypatch.setenv("PQTAP_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    own = stacks.ensure("my openssl")
    offers = {
        name: replace(offer, oid="") for name, offer in expected.offers.items()
    }  # No probe shows an OID.
    assert (own.name, own.versions, own.offers) == (str(own_install), expected.versions, offers)
    both = ends(own, "mldsa44", tmp_path)
    assert_verified(shake_hands(both, both), both)


@pytest.mark.heavy
def test_oqs_openssl_keeps_its_own_code_points():
    fork = stacks.ensure(users_prefix("PQTAP_TEST_OQS_OPENSSL"))
    ours = stacks.offers("oqs-0.7.2")
    assert fork.offers["p256_hqc128"] == replace(
        ours["p256_hqc128"], provided=False, library=fork.offers["kyber512"].library
    )
    assert fork.offers["kyber512"].implementation_on(HASWELL).startswith("OQS-OpenSSL 1.1.1")
    assert fork.offers["frodo640aes"].codepoint == ours["MLKEM512"].codepoint
    assert "MLKEM512" not in fork.offers


@pytest.mark.heavy
def test_oqs_provider_is_named_for_what_it_serves():
    offers = stacks.offers(users_prefix("PQTAP_TEST_OQS_PROVIDER"))
    assert offers["falcon512"].implementation_on(HASWELL).startswith("oqs-provider 0.")
    assert offers["X25519"].implementation_on(HASWELL).startswith("OpenSSL 3.")


def listed(pqtap, *options):
    return {row["name"]: row for row in json.loads(pqtap("algorithms", *options, "--format", "json").stdout)}


def test_algorithms_lists_stacks_standing_and_what_cannot_be_had(pqtap):
    rows = listed(pqtap)
    assert rows["kyber512"]["stacks"] == "oqs-0.7.2 oqs-0.7.1"
    assert rows["p256_sikep434"]["standing"] == "broken"
    assert rows["Classic McEliece"]["standing"] == rows["qTESLA"]["standing"] == "unavailable"
    assert "65,535" in rows["Classic McEliece"]["note"]


def test_algorithms_of_one_stack_have_its_sizes(pqtap):
    rows = listed(pqtap, "--stack", "oqs-0.7.2")
    assert (rows["hqc128"]["output_bytes"], rows["falcon512"]["output_bytes"]) == (4481, 690)
    assert "mayo1" not in rows
    assert "Did you mean" in pqtap("algorithms", "--stack", "oqs-0.72", status=2).stderr
