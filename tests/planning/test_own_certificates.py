"""`certificates=FOLDER`, as far as a plan knows it."""

import shutil
import ssl

import pytest

from pqtap_model.errors import UsageError
from pqtap_testbed import stacks
from pqtap_testbed.planning.request import make_plan
from tests.support import pki, saved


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


def handed_out(folder):
    """The configuration, and the files that its peers get."""
    (entry,) = make_plan([], {"certificates": str(folder)}).entries
    parsed = entry.own_chain.load()
    return entry.configuration, parsed.chain, parsed.key, parsed.root


@pytest.mark.parametrize("form", saved.FORMS)
def test_files_as_people_save_them_are_the_same_chain(made, folder, form):
    assert handed_out(saved.FORMS[form](folder)) == handed_out(made)


def test_peers_get_what_openssl_writes(made):
    key = pki.openssl("pkey", "-in", made / "key.pem", "-provparam", "ml-dsa.output_formats=seed-only")
    assert handed_out(made)[1:] == ((made / "chain.pem").read_bytes(), key, (made / "ca.pem").read_bytes())


@pytest.mark.parametrize("level", [44, 65, 87])
def test_every_ml_dsa_key_with_a_seed_is_handed_out_as_that_seed(tmp_path, level):
    pki.make(tmp_path, (pki.P256, pki.P256, (f"ML-DSA-{level}",)))
    seed = (pki.ml_dsa_key_as(tmp_path, "seed-only") / "key.pem").read_bytes()
    for form in ("seed-only", "seed-priv", "bare-seed"):
        assert handed_out(pki.ml_dsa_key_as(tmp_path, form))[2] == seed
    with pytest.raises(UsageError, match="boringssl refuses to use a chain whose ML-DSA key lacks its seed"):
        configuration(pki.ml_dsa_key_as(tmp_path, "priv-only"), stack="boringssl")


@pytest.mark.parametrize(
    ("key", "options"),
    [(pki.RSA, []), (pki.P256, []), (pki.P256, ["-ec_conv_form", "compressed"])],
    ids=["PKCS1", "SEC1", "SEC1, compressed"],
)
def test_traditional_keys_are_handed_out_as_pkcs8(tmp_path, key, options):
    pki.rewrite_key(pki.make(tmp_path, (pki.P256, pki.P256, key)), "-traditional", *options)
    (tmp_path / "curve").write_bytes(pki.openssl("ecparam", "-name", "P-256"))
    pki.join(tmp_path, "key.pem", "curve", "key.pem")
    assert handed_out(tmp_path)[2] == (tmp_path / "leaf.key").read_bytes()


def test_certbots_folder_takes_its_root_from_the_system(made, folder, monkeypatch):
    live = pki.as_certbot_leaves_it(folder)
    with pytest.raises(UsageError, match=r"lacks a root named CN=root.*live/shop.example/ca.pem"):
        configuration(live)
    monkeypatch.setenv("SSL_CERT_FILE", str(folder / "root.crt"))
    assert handed_out(live) == handed_out(made)


def test_a_systems_bundle_gives_no_warning(made, folder, recwarn):
    pki.issue(folder, "zero", pki.P256, options=["-set_serial", "0"])
    pki.join(folder, "ca.pem", "zero.crt", ssl.get_default_verify_paths().cafile, "root.crt")
    assert (handed_out(folder), recwarn.list) == (handed_out(made), [])


def test_of_two_issues_of_a_root_the_one_in_date_is_taken(made, folder):
    again = ["-in", folder / "root.crt", "-key", folder / "root.key", *pki.LONG_AGO]
    (folder / "ca.pem").write_bytes(pki.openssl("x509", *again))
    with pytest.raises(UsageError, match=r"CN=root.*ca\.pem expired on 2020-02-01"):
        configuration(folder)
    pki.join(folder, "ca.pem", "ca.pem", "root.crt")
    assert handed_out(folder) == handed_out(made)


def test_an_expired_cross_signed_root_matters_only_to_those_who_need_it(folder):
    pki.cross_sign(folder, *pki.LONG_AGO)
    pki.join(folder, "ca.pem", "old.crt", "root.crt")
    assert handed_out(folder)[1::2] == tuple(
        (folder / name).read_bytes() for name in ("chain.pem", "root.crt")
    )
    pki.join(folder, "ca.pem", "old.crt")
    with pytest.raises(UsageError, match=r"CN=root.*chain\.pem expired on 2020-02-01"):
        configuration(folder)


@pytest.mark.parametrize(
    ("address", "subject", "name"),
    [
        ("192.0.2.7", "/", "192.0.2.7"),
        ("2001:db8::7", "/", "2001:db8::7"),
        ("192.0.2.7", "/CN=My box", "My box"),
    ],
)
def test_a_leaf_for_an_address_is_verified_by_it(tmp_path, address, subject, name):
    (entry,) = make_plan([], {"certificates": str(pki.for_address(tmp_path, address, subject))}).entries
    assert (entry.configuration.certificates.split("@")[0], entry.own_chain.host) == (name, address)
    with pytest.raises(UsageError, match="IP address mismatch"):
        entry.own_chain.model_copy(update={"host": "192.0.2.8"}).verify(stacks.ensure("openssl-3.5"))


def test_only_the_peers_that_refuse_a_chain_are_left_out(tmp_path):
    folder = pki.make(tmp_path, [pki.P256] * 3)
    keys = {"certificates": str(folder), "auth": ["server", "mutual"], "server_peer": "go,rustls,nginx,caddy"}
    plan = make_plan([], keys)
    assert len(plan.entries) == 5
    assert [(each.factors["auth"], each.reason) for each in plan.left_out] == [
        ("mutual", f"{name} refuses a client's chain whose extended key usage lacks clientAuth")
        for name in ("rustls", "nginx", "caddy")
    ]


def test_a_peer_file_says_what_it_refuses(tmp_path):
    folder = pki.self_signed(tmp_path, *pki.AUTHORITY)
    text = 'name = "mine"\nrole = "server"\ncommand = ["s", "{{port}}", "{{chain}}"]\n[refuses]\n'
    (file := tmp_path / "mine.toml").write_text(text + 'own = ["ca_leaf"]')
    with pytest.raises(UsageError, match="mine refuses to use a chain whose leaf is a CA"):
        configuration(folder, server_peer=str(file))
    for wrong, message in {'own = ["ca"]': "ca_leaf", 'mine = ["ca_leaf"]': "own, server or client"}.items():
        file.write_text(text + wrong)
        with pytest.raises(UsageError, match=message):
            configuration(folder, server_peer=str(file))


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
    pki.self_signed(tmp_path)
    assert str(configuration(tmp_path)).startswith("X25519 rsa:2048 certificates=alone@")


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


def edited(change, name="chain.pem"):
    return lambda folder: (folder / name).write_bytes(change((folder / name).read_bytes()))


def without_line(number):
    return edited(lambda text: b"\n".join(line for at, line in enumerate(text.split(b"\n")) if at != number))


def converted(target, *command, after=()):
    def spoil(folder):
        (folder / "converted").write_bytes(pki.openssl(*command[:-1], folder / command[-1]))
        pki.join(folder, target, *after, "converted")

    return spoil


def intermediate_among_the_roots(folder):
    pki.join(folder, "chain.pem", "leaf.crt")
    pki.join(folder, "ca.pem", "issuer.crt", "root.crt")


def twin_roots(folder):
    (folder / "root.crt").rename(folder / "real.crt")
    pki.issue(folder, "root", pki.P256, options=["-addext", "subjectKeyIdentifier=none"])
    pki.join(folder, "ca.pem", "root.crt", "real.crt")


SPOILED = {
    "add the missing intermediate to chain.pem": intermediate_among_the_roots,
    "and fullchain.pem beside it hold different": lambda folder: pki.join(
        folder, "fullchain.pem", "root.crt"
    ),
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
    "has no key.pem.*The folder needs": lambda folder: (folder / "key.pem").unlink(),
    "Cannot read .*fullchain.pem": lambda folder: (folder / "fullchain.pem").symlink_to("gone"),
    "CN=issuer,O=Test twice": lambda folder: pki.join(folder, "chain.pem", "chain.pem", "issuer.crt"),
    "holds 2 private keys": lambda folder: pki.join(folder, "key.pem", "issuer.key", "leaf.key"),
    "chain.pem holds no certificates": edited(lambda _: b""),
    "Block 2 of .*chain.pem .CERTIFICATE. is damaged": edited(lambda text: text[:-40]),
    "Block 1 of .*chain.pem .CERTIFICATE. is damaged": without_line(0),
    "Block 1 of .*key.pem .PRIVATE KEY. is damaged": edited(
        lambda text: text.replace(b"\n", b"\n> "), "key.pem"
    ),
    "Block 2 of .*chain.pem is commented out": edited(lambda text: text.replace(b"\n-----B", b"\n# -----B")),
    "Certificate 1 of .*chain.pem is damaged": without_line(3),
    "BEGIN and END lines are damaged or missing": edited(lambda text: text + text.replace(b"-", b"")),
    "chain.pem holds DER": converted(
        "chain.pem", "x509", "-outform", "DER", "-in", "root.crt", after=["chain.pem"]
    ),
    "ca.pem holds DER": converted("ca.pem", "x509", "-outform", "DER", "-in", "root.crt"),
    "key.pem holds no private key in PEM.*DER": converted(
        "key.pem", "pkey", "-outform", "DER", "-in", "leaf.key"
    ),
    "of the kind PKCS7": converted(
        "chain.pem", "crl2pkcs7", "-nocrl", "-certfile", "root.crt", after=["chain.pem"]
    ),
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
        (
            {"certificates": "webb"},
            "none of minimal, web, mtc-landmark, mtc-standalone, and there is no folder",
        ),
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


def test_a_line_about_a_configuration_names_its_stack(tmp_path):
    folder = pki.self_signed(tmp_path, *pki.AUTHORITY, "-addext", "subjectAltName=DNS:a.test")
    plan = make_plan([], {"certificates": str(folder), "stack": ["go", "rustls"]})
    assert str(plan.entries[0]).endswith(" stack=go")
    assert " stack=rustls: rustls refuses a server's chain whose leaf is a CA" in plan.unsupported[0]
