"""`certificates=FOLDER`, as far as a plan knows it."""

import shutil

import pytest

from pqtap_model.errors import UsageError
from pqtap_testbed.planning.request import make_plan
from tests.support import pki


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    return pki.make(tmp_path_factory.mktemp("pki"), (("ed448",), pki.P256, ("ML-DSA-44",)))


@pytest.fixture
def folder(made, tmp_path):
    return shutil.copytree(made, tmp_path / "my chain")


def configuration(folder, **keys):
    (entry,) = make_plan([], {"certificates": str(folder), **keys}).entries
    return entry.configuration


def test_the_files_set_the_algorithms_and_the_name(folder):
    found = configuration(folder)
    assert (found.sig, found.chain) == ("mldsa44", "ed448/ecdsa_p256/sig")
    assert found.certificates.startswith("shop.example@")


def test_content_identifies_them_and_their_place_does_not(made, folder):
    assert configuration(folder) == configuration(made)
    assert configuration(pki.make(folder, (("ed448",), pki.P256, ("ML-DSA-44",)))) != configuration(made)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace(b"\n", b"\r\n"),
        lambda text: b"\xef\xbb\xbf" + text,
        lambda text: b"Bag Attributes\n    friendlyName: caf\xe9\n" + text + b"\n\n",
        lambda text: text.rstrip(),
    ],
    ids=["CRLF", "BOM", "remarks", "no final newline"],
)
def test_files_as_people_save_them_are_the_same_chain(made, folder, saved):
    for file in folder.glob("*.pem"):
        file.write_bytes(saved(file.read_bytes()))
    assert configuration(folder) == configuration(made)


def test_the_root_is_found_among_others(made, folder):
    pki.issue(folder, "other", pki.P256)
    pki.join(folder, "ca.pem", "other.crt", "root.crt")
    assert configuration(folder) == configuration(made)


def test_a_root_of_the_same_name_with_another_key_is_not_taken(made, folder):
    pki.issue(folder, "root", pki.P256, options=["-addext", "subjectKeyIdentifier=hash"])
    pki.join(folder, "ca.pem", "root.crt", "ca.pem")
    assert configuration(folder) == configuration(made)


def test_a_root_that_is_sent_too_counts_once_but_makes_another_configuration(made, folder):
    pki.join(folder, "chain.pem", "chain.pem", "root.crt")
    assert configuration(folder).chain == configuration(made).chain
    assert configuration(folder) != configuration(made)


def test_a_wildcard_stands_for_a_host(tmp_path):
    pki.make(tmp_path, [pki.P256] * 3, names="DNS:*.shop.example")
    assert configuration(tmp_path).certificates.startswith("www.shop.example@")


def test_an_extended_files_folder_is_relative_to_that_file(made, folder):
    (folder.parent / "base.toml").write_text('[[matrix]]\ncertificates = "my chain"')
    pki.make(folder.parent / "sub/my chain", [pki.P256] * 3)
    (file := folder.parent / "sub/e.toml").write_text('extends = "../base.toml"')
    assert make_plan([str(file)], {}).entries[0].configuration == configuration(made)


def test_a_self_signed_certificate_is_its_own_root(tmp_path):
    pki.issue(tmp_path, "alone", pki.P256)
    for target, source in {"chain.pem": "alone.crt", "ca.pem": "alone.crt", "key.pem": "alone.key"}.items():
        pki.join(tmp_path, target, source)
    assert str(configuration(tmp_path)).startswith("X25519 ecdsa_p256 certificates=alone@")


def test_a_folder_is_relative_to_its_experiment_and_stands_beside_generated_chains(folder):
    (file := folder.parent / "e.toml").write_text(
        'certificates = ["my chain", "Web", "minimal"]\nsig = ["ed25519", "ed448"]'
    )
    found = [entry.configuration for entry in make_plan([str(file)], {}).entries]
    assert [(each.sig, each.chain) for each in found] == [
        ("mldsa44", "ed448/ecdsa_p256/sig"),
        *((sig, chain) for chain in ("sig/sig/sig", "sig/sig") for sig in ("ed25519", "ed448")),
    ]


def dated(start, end):
    return lambda folder: pki.make(folder, (pki.P256,) * 3, leaf=["-not_before", start, "-not_after", end])


def encrypted(*options, key=("ML-DSA-44",)):
    def spoil(folder):
        pki.make(folder, (pki.P256, pki.P256, key))
        locked = pki.openssl("pkey", "-in", folder / "leaf.key", "-aes128", "-passout", "pass:word", *options)
        (folder / "key.pem").write_bytes(locked)

    return spoil


def another_issuer_of_that_name(folder):
    pki.issue(folder, "issuer", pki.P256, "root", ["-addext", "basicConstraints=critical,CA:TRUE"])
    pki.join(folder, "chain.pem", "leaf.crt", "issuer.crt")


def utf16(name):
    return lambda folder: (folder / name).write_text((folder / name).read_text(), encoding="utf-16")


def intermediate_among_the_roots(folder):
    pki.join(folder, "chain.pem", "leaf.crt")
    pki.join(folder, "ca.pem", "issuer.crt", "root.crt")


def as_certbot_has_it(folder):
    (folder / "chain.pem").rename(folder / "fullchain.pem")
    pki.join(folder, "chain.pem", "issuer.crt")


def twin_roots(folder):
    (folder / "root.crt").rename(folder / "real.crt")
    pki.issue(folder, "root", pki.P256, options=["-addext", "subjectKeyIdentifier=none"])
    pki.join(folder, "ca.pem", "root.crt", "real.crt")


SPOILED = {
    "add the missing intermediate to chain.pem": intermediate_among_the_roots,
    "certbot's fullchain.pem": as_certbot_has_it,
    "several roots named CN=root": twin_roots,
    "cannot be used": lambda folder: pki.make(
        folder, (pki.P256, pki.P256, ("ec", "-pkeyopt", "ec_paramgen_curve:prime239v1"))
    ),
    "CN=leaf.* expired on 2020-02-01": dated("20200101000000Z", "20200201000000Z"),
    "not valid before 2098-01-01": dated("20980101000000Z", "20990101000000Z"),
    "out of order.*leaf first": lambda folder: pki.join(folder, "chain.pem", "issuer.crt", "leaf.crt"),
    "lacks a root named CN=issuer.*missing intermediate": lambda folder: pki.join(
        folder, "chain.pem", "leaf.crt"
    ),
    "key.pem does not belong to": lambda folder: pki.join(folder, "key.pem", "issuer.key"),
    "key.pem is encrypted.*openssl pkey": encrypted(),
    "is encrypted": encrypted("-traditional", key=pki.P256),
    "would refuse certificate 1 of": another_issuer_of_that_name,
    "Cannot read .*ca.pem.*The folder needs": lambda folder: (folder / "ca.pem").unlink(),
    "chain.pem holds a private key": lambda folder: pki.join(folder, "chain.pem", "leaf.crt", "leaf.key"),
    "chain.pem holds no certificate in PEM.*ASCII": utf16("chain.pem"),
    "key.pem holds no private key in PEM": utf16("key.pem"),
    "has rsa:1536, which no stack": lambda folder: pki.make(folder, (pki.P256, pki.P256, ("rsa:1536",))),
    "has the OID 1.2.840.113549.1.1.10": lambda folder: pki.make(folder, (pki.P256, ("rsa-pss",), pki.P256)),
}


@pytest.mark.parametrize("message", SPOILED)
def test_a_chain_that_cannot_work_is_refused_when_it_is_planned(folder, message):
    SPOILED[message](folder)
    with pytest.raises(UsageError, match=message):
        configuration(folder)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"stack": "openssl-1.1.1"}, "openssl-1.1.1 lacks mldsa44"),
        ({"sig": "rsa:2048"}, "have sig=mldsa44, not rsa:2048"),
        ({"chain": "sig/sig"}, "have chain=ed448/ecdsa_p256/sig, not sig/sig"),
        ({"extra_bytes": 100}, "extra_bytes cannot enlarge"),
        ({"certificates": "webb"}, "neither minimal nor web, and there is no folder"),
    ],
)
def test_what_cannot_apply_to_them_is_refused(folder, keys, message):
    with pytest.raises(UsageError, match=message):
        configuration(folder, **keys)


@pytest.mark.heavy
@pytest.mark.sample
def test_the_stack_follows_the_release_that_made_the_keys(tmp_path):
    pki.make(tmp_path, (pki.P256, pki.P256, ("falcon512",)), stack="oqs-0.7.2")
    assert configuration(tmp_path).stack == "oqs-0.7.2"
    with pytest.raises(UsageError, match=r"oqs-0\.13 lacks falcon512 with the OID 1\.3\.9999"):
        configuration(tmp_path, stack="oqs-0.13")
