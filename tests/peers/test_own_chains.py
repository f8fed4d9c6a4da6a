"""A user's certificates, on every server and client."""

import shutil

import pytest

from pqtap_model.errors import PqtapError
from pqtap_testbed.measure import PlannedRun
from pqtap_testbed.planning import unsupported as rules
from pqtap_testbed.planning.request import make_plan
from pqtap_testbed.stacks import Trait
from tests.support import pki, saved

pytestmark = pytest.mark.heavy

LIBRARIES = ["openssl-3.5", "aws-lc", "boringssl", "rustls", "go"]
SERVERS, CLIENTS = [*LIBRARIES, "nginx", "caddy"], [*LIBRARIES, "curl"]
ENDS = [*(("server", name) for name in SERVERS), *(("client", name) for name in CLIENTS)]
BRIEF = {"seconds": 0.001, "min_handshakes": 2}
ENTRY_BYTES = 5


def chain(folder, keys=(pki.RSA,) * 3, **options):
    """Its signatures always have the same length, and so have its handshakes."""
    return pki.make(folder, keys, usage=pki.BOTH_USES, **options)


def ml_dsa(form):
    return lambda folder: pki.ml_dsa_key_as(chain(folder, (pki.ML_DSA,) * 3), form)


@pytest.fixture
def on_the_wire(run):
    def measure(folder, **keys):
        made = run(certificates=str(folder), **BRIEF, **keys)
        (sizes,) = {(int(row["client_tls_bytes"]), int(row["server_tls_bytes"])) for row in made.rows}
        return sizes

    return measure


@pytest.fixture(scope="module")
def clean(tmp_path_factory):
    """Its last certificate is one that no client would miss."""
    return pki.cross_sign(chain(tmp_path_factory.mktemp("clean")), *pki.LONG_AGO)


@pytest.mark.sample(side="server", peer="rustls")
@pytest.mark.parametrize(("side", "peer"), ENDS)
def test_every_form_gives_the_bytes_of_the_clean_one(on_the_wire, clean, tmp_path, side, peer):
    forms = saved.FORMS | {"PKCS1": lambda folder: pki.rewrite_key(folder, "-traditional")}
    keys = {f"{side}_peer": peer, "auth": "mutual"}
    found = {
        name: on_the_wire(save(shutil.copytree(clean, tmp_path / name)), **keys)
        for name, save in forms.items()
    }
    assert found == dict.fromkeys(forms, on_the_wire(clean, **keys))


@pytest.mark.parametrize("server", SERVERS)
def test_a_server_sends_an_expired_cross_signed_root_too(on_the_wire, clean, tmp_path, server):
    pki.join(short := shutil.copytree(clean, tmp_path / "short"), "chain.pem", "leaf.crt", "issuer.crt")
    (_, whole), (_, without) = (on_the_wire(folder, server_peer=server) for folder in (clean, short))
    assert whole - without == pki.der_sizes(clean / "cross.crt")[0] + ENTRY_BYTES


@pytest.mark.parametrize("server", [name for name in SERVERS if name not in ("go", "caddy")])
def test_every_form_of_an_ml_dsa_key_gives_the_same_bytes(on_the_wire, tmp_path, server):
    folder = chain(tmp_path / "mine", (pki.ML_DSA,) * 3)
    forms = ["seed-only", "seed-priv", "bare-seed", *["priv-only"] * (server != "boringssl")]
    assert len({on_the_wire(pki.ml_dsa_key_as(folder, form), server_peer=server) for form in forms}) == 1


@pytest.mark.parametrize("server", ["stack", "nginx"])
def test_liboqs_gets_an_ml_dsa_key_in_the_one_form_with_which_it_signs(run, tmp_path, server):
    folder = pki.ml_dsa_key_as(chain(tmp_path / "mine", (pki.ML_DSA,) * 3), "oqskeypair")
    pair = (folder / "key.pem").read_bytes()
    keys = {
        "certificates": str(folder),
        "stack": "oqs-0.13",
        "server_peer": server,
        "auth": "mutual",
        **BRIEF,
    }
    for form in ("seed-priv", "priv-only", "oqskeypair"):
        pki.ml_dsa_key_as(folder, form)
        assert PlannedRun(make_plan([], keys).entries[0]).credentials.parsed.key == pair
        assert run(**keys).manifest.implementations["mldsa44"].startswith("liboqs")


@pytest.mark.parametrize("server", SERVERS)
def test_a_sec1_key_signs(run, tmp_path, server):
    folder = pki.rewrite_key(pki.make(tmp_path / "mine", [pki.P256] * 3), "-traditional")
    made = run(certificates=str(folder), server_peer=server, **BRIEF)
    assert made.manifest.checks["signature"].result == "pass"


@pytest.mark.parametrize("address", ["192.0.2.7", "2001:db8::7"])
@pytest.mark.parametrize(("side", "peer"), ENDS)
def test_a_leaf_for_an_address_serves_a_page(run, tmp_path, side, peer, address):
    keys = {"server_peer": "nginx", f"{side}_peer": peer, "auth": "mutual", "page_bytes": 100}
    made = run(certificates=str(pki.for_address(tmp_path / "mine", address)), **BRIEF, **keys)
    assert made.median("ttlb_ns") > 0


@pytest.mark.parametrize("client", ["openssl-3.5", "rustls", "go"])
def test_a_leaf_for_an_address_serves_over_quic(run, tmp_path, client):
    folder = pki.for_address(tmp_path / "mine", "2001:db8::7")
    keys = {"client_peer": client, "server_peer": "caddy", "transport": "quic", "page_bytes": 100}
    made = run(certificates=str(folder), **keys, **BRIEF)
    assert made.median("ttlb_ns") > 0


HAVING = {
    Trait.CA_LEAF: lambda folder: pki.self_signed(
        folder, *pki.AUTHORITY, "-addext", "subjectAltName=DNS:a.test"
    ),
    Trait.COMMON_NAME: lambda folder: chain(folder, names="", leaf=["-subj", "/CN=192.0.2.7"]),
    Trait.NO_CLIENT_AUTH: lambda folder: chain(folder, issuer=["-addext", "extendedKeyUsage=serverAuth"]),
    Trait.NO_SIGNING: lambda folder: chain(folder, leaf=["-addext", "keyUsage=keyEncipherment"]),
    Trait.VERSION_1: pki.of_version_1,
    Trait.SHA1: lambda folder: chain(folder, leaf=["-sha1"]),
    Trait.NEGATIVE_SERIAL: lambda folder: chain(folder, leaf=["-set_serial", "-5"]),
    Trait.EXPANDED_KEY: ml_dsa("priv-only"),
    Trait.OQS_KEY: ml_dsa("oqskeypair"),
}


@pytest.mark.parametrize("trait", Trait)
def test_just_those_peers_are_unsupported_that_fail_when_they_try(run, tmp_path, monkeypatch, trait):
    folder, refusals = HAVING[trait](tmp_path / "mine"), rules._own_chain
    monkeypatch.setattr(rules, "_own_chain", lambda _: iter(()))
    unsupported, failed = set(), set()
    for (side, peer), auth in ((end, auth) for end in ENDS for auth in ("server", "mutual")):
        if trait.endswith("_key") and peer in ("go", "caddy"):  # They have no ML-DSA.
            continue
        keys = {"certificates": str(folder), f"{side}_peer": peer, "auth": auth, "page_bytes": 100, **BRIEF}
        (entry,) = make_plan([], keys).entries
        if found := next(refusals(entry), None):
            assert found.reason.startswith(f"{peer} refuses ")
            unsupported.add((side, peer, auth))
        try:
            run(**keys)
        except (AssertionError, PqtapError):
            failed.add((side, peer, auth))
    assert unsupported == failed != set()
