"""Every algorithm, in a verified handshake, on each stack that claims it."""

import pytest

from pqtap_builds.cache import build_once, run_step
from pqtap_model import catalogue
from pqtap_testbed import certificates, stacks
from tests.endpoint.loopback import Loopback
from tests.stacks.support import assert_verified, ends, sample, shake_hands

# A key of two primes would take minutes on each stack. These counts of primes take seconds, once.
HUGE_RSA = {"rsa:7680": 4, "rsa:15360": 5}


def claims():
    everyday = [("openssl-3.5", name) for name in sample(stacks.offers("openssl-3.5"))]
    sampled = [("oqs-0.7.2", name) for name in sample(catalogue.release("oqs-0.7.2"))]
    for stack in stacks.names():
        for name in stacks.offers(stack):
            if name not in HUGE_RSA:
                marks = [pytest.mark.heavy] * ((stack, name) not in everyday)
                yield pytest.param(
                    stack, name, marks=marks + [pytest.mark.sample] * ((stack, name) in sampled)
                )


@pytest.mark.parametrize(("stack", "name"), list(claims()))
def test_an_offered_algorithm_completes_a_verified_handshake(stack, name, tmp_path):
    both = ends(stacks.ensure(stack), name, tmp_path)
    row = shake_hands(both, both)
    if stack == "go" and name.startswith("rsa"):  # crypto/tls does not tell the hash.
        assert (row["outcome"], row["peer_sigalg"]) == ("ok", "")
    else:
        assert_verified(row, both)


def many_prime_key(name):
    def generate(folder):
        options = [f"rsa_keygen_bits:{name.removeprefix('rsa:')}", f"rsa_keygen_primes:{HUGE_RSA[name]}"]
        command = [
            *stacks.ensure("openssl-3.5").openssl(),
            "genpkey",
            "-algorithm",
            "RSA",
            "-out",
            folder / "key",
        ]
        run_step([*command, *(word for option in options for word in ("-pkeyopt", option))])

    return build_once("tests/rsa", name.removeprefix("rsa:"), generate) / "key"


@pytest.mark.heavy
@pytest.mark.parametrize("name", HUGE_RSA)
@pytest.mark.parametrize("stack", list(filter(stacks.is_openssl, stacks.names())))
def test_a_huge_rsa_key_completes_a_verified_handshake(stack, name, tmp_path):
    built, key = stacks.ensure(stack), many_prime_key(name)
    issue = [*built.endpoint(), "cert", "--key", key]
    ca, leaf = tmp_path / "ca.pem", tmp_path / "leaf.pem"
    run_step([*issue, "--name", "ca.test", "--authority", "--out", ca])
    run_step([*issue, "--name", "server.test", "--issuer-cert", ca, "--issuer-key", key, "--out", leaf])
    client, _ = Loopback(built, tmp_path).run(
        sigalgs=built.offers[name].tls_name,
        client={"ca": ca, "min_handshakes": 1},
        server={"cert": leaf, "key": key},
    )
    assert client.column("outcome") == ["ok"]
    assert client.column("peer_sigalg") == [str(built.offers[name].codepoint)]


@pytest.mark.heavy
@pytest.mark.sample(stack="oqs-0.7.2")
@pytest.mark.parametrize(
    ("stack", "name"), [("oqs-0.7.2", "dilithium2"), ("oqs-0.7.2", "p256_falcon512"), ("oqs-0.13", "mldsa44")]
)
def test_a_wrong_authority_of_the_same_name_fails_the_handshake(stack, name, tmp_path):
    both = ends(stacks.ensure(stack), name, tmp_path)
    row = shake_hands(both, both, ca=certificates.ensure(both.stack, (name, name), 2) / "ca.pem")
    assert row["outcome"] == "error"
    assert "certificate" in row["reason"]


@pytest.mark.heavy
@pytest.mark.sample
def test_a_client_proves_itself_with_a_hybrid_certificate(tmp_path):
    both = ends(stacks.ensure("oqs-0.7.2"), "p256_dilithium2", tmp_path)
    _, server = both.run(client=both.identity("client"), server={"ca": both.ca})
    assert set(server.column("peer_sigalg")) == {both.codepoint}
    assert set(server.column("outcome")) == {"ok"}


@pytest.mark.heavy
@pytest.mark.sample
def test_overlapped_handshakes_do_not_spoil_each_other(tmp_path):
    both = ends(stacks.ensure("oqs-0.7.2"), "hqc256", tmp_path)
    client, server = both.run({"min_handshakes": 200}, overlap=4)
    assert client.column("outcome") == server.column("outcome") == ["ok"] * 200
