import csv
import io
from collections import Counter

import pytest

from pqtap_model import catalogue
from pqtap_model.errors import UsageError

SOURCES = {
    "oqs-0.13": ["oqsprovider-0.9.0"],
    "oqs-0.12": ["oqsprovider-0.8.0"],
    "oqs-0.7.2": ["oqs111-paper", "oqs111-2021-12"],
    "oqs-0.7.1": ["oqs111-2021-12"],
}
# These take a later code point, because their first one clashes with OpenSSL's.
RENUMBERED = {"SecP384r1MLKEM1024", "frodo640aes", "frodo640shake", "frodo976aes"}


@pytest.mark.parametrize(
    ("spelled", "kind", "name"),
    [
        ("ML-DSA-65", "sig", "mldsa65"),
        ("ml-kem-768", "kem", "MLKEM768"),
        ("prime256v1", "kem", "P-256"),
        ("secp256r1", "kem", "P-256"),
        ("p256", "kem", "P-256"),
        ("p256", "sig", "ecdsa_p256"),
        ("RSA-3072", "sig", "rsa:3072"),
        ("x25519_mlkem768", "kem", "X25519MLKEM768"),
        ("p384_mlkem1024", "kem", "SecP384r1MLKEM1024"),
        ("X25519Kyber768Draft00", "kem", "x25519_kyber768"),
        ("Kyber512-90s", "kem", "kyber90s512"),
        ("FrodoKEM-640-AES", "kem", "frodo640aes"),
        ("p256_sphincs128", "sig", "p256_sphincsharaka128fsimple"),
        ("SPHINCS+-SHAKE256-128f-Robust", "sig", "sphincsshake256128frobust"),
        ("SLH-DSA-SHA2-128s", "sig", "slhdsa_sha2_128s"),
    ],
)
def test_usual_spellings_are_understood(spelled, kind, name):
    assert catalogue.lookup(spelled, kind).name == name


def test_no_spelling_belongs_to_two_algorithms_of_a_kind():
    for algorithm in catalogue.algorithms():
        assert catalogue.lookup(algorithm.name) is algorithm
        for spelled in algorithm.spellings:
            assert catalogue.lookup(spelled, algorithm.kind) is algorithm


@pytest.mark.parametrize(
    ("spelled", "kind", "advice"),
    [
        ("kyber521", "kem", "Did you mean kyber512"),
        ("", "kem", "`pqtap algorithms` lists"),
        ("mldsa65", "kem", "give it as `sig`"),
        ("curveSM2MLKEM768", "kem", "No stack offers curveSM2MLKEM768"),
        ("Classic-McEliece-348864", "kem", "65,535"),
        ("p256_qteslapi", "sig", "qTESLA is not available"),
    ],
)
def test_a_wrong_name_gets_advice(spelled, kind, advice):
    with pytest.raises(UsageError, match=advice):
        catalogue.lookup(spelled, kind)


def test_broken_schemes_and_their_hybrids_are_marked_with_a_reason():
    broken = [algorithm for algorithm in catalogue.algorithms() if algorithm.broken]
    assert {algorithm.family for algorithm in broken} == {"SIKE", "SIDH", "Rainbow"}
    assert all(algorithm.note for algorithm in broken)
    assert catalogue.lookup("p256_sikep434").broken


def test_a_hybrid_has_the_sizes_of_its_own_release():
    assert catalogue.release("oqs-0.7.2")["p256_hqc128"].output_bytes == 65 + 4481
    assert catalogue.release("oqs-0.13")["p256_hqc128"].output_bytes == 65 + 4433


@pytest.mark.parametrize("release", SOURCES)
def test_code_points_and_oids_are_those_of_open_quantum_safe(shared, release):
    published = {}
    for row in csv.DictReader((shared / "reference/oqs_codepoints.csv").read_text().splitlines()):
        published[row["stack"], row["name"].lower()] = (int(row["codepoint"], 16), row["oid"])
    for name, variant in catalogue.release(release).items():
        sources = ["oqsprovider-0.9.0"] if name in RENUMBERED else SOURCES[release]
        spelled = name.lower()
        expected = next(published[source, spelled] for source in sources if (source, spelled) in published)
        assert (variant.codepoint, variant.oid) == expected, name


@pytest.mark.parametrize("release", SOURCES)
def test_a_release_takes_no_code_point_twice_nor_one_of_openssl(release):
    variants = {**catalogue.release("iana"), **catalogue.release(release)}.values()
    taken = Counter((v.algorithm.kind, v.codepoint) for v in variants if v.algorithm.family != "RSA")
    assert max(taken.values()) == 1


@pytest.mark.parametrize(
    ("name", "codepoints"),
    [("frodo640shake", {0x0201, 0xFE01, 0xFE03}), ("frodo976aes", {0x0202, 0xFE02, 0xFE06})],
)
def test_a_group_is_recognised_under_every_code_point_that_it_has_had(name, codepoints):
    rows = csv.DictReader(io.StringIO(catalogue.wire_groups()))
    assert {int(row["codepoint"]) for row in rows if row["name"] == name} == codepoints


def test_sizes_tell_apart_the_groups_that_share_a_code_point():
    rows = list(csv.DictReader(io.StringIO(catalogue.wire_groups())))
    assert [row["name"] for row in rows if row["codepoint"] == "512"] == ["MLKEM512", "frodo640aes"]
    assert len(
        {(row["codepoint"], row["client_share_bytes"], row["server_share_bytes"]) for row in rows}
    ) == len(rows)


def test_each_registered_code_point_has_the_name_that_iana_gave_it(shared):
    rows = csv.DictReader((shared / "reference/iana_codepoints.csv").read_text().splitlines())
    for row in rows:
        kind = "kem" if row["kind"] == "group" else "sig"
        assert catalogue.spell(row["codepoint"], kind) == catalogue.spell(row["name"], kind)
