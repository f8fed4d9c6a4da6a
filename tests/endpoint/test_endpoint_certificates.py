import csv
import ssl
import subprocess
from dataclasses import replace

import pytest

from pqtap_model.errors import UsageError
from pqtap_testbed import certificates
from tests.endpoint.loopback import Loopback
from tests.endpoint.writes import endpoint_flights

PAIR = ["ed25519", "ed25519"]


def openssl(stack, *arguments):
    return subprocess.run([*stack.openssl(), *arguments], capture_output=True, text=True, check=True).stdout


def test_a_folder_holds_private_keys_but_none_of_an_authority(default_stack):
    folder = certificates.ensure(default_stack, ["ed25519"] * 3, 1)
    modes = {file.name: file.stat().st_mode & 0o777 for file in folder.glob("[!.]*")}
    assert set(modes) == {"ca.pem", "server.pem", "server.key", "client.pem", "client.key"}
    assert modes["server.key"] == modes["client.key"] == 0o600


def test_each_certificate_has_its_own_algorithm_and_the_root_is_left_out(default_stack):
    folder = certificates.ensure(default_stack, ["rsa:2048", "ed448", "ecdsa_p384", "mldsa44"], 1)
    text = openssl(default_stack, "storeutl", "-noout", "-text", folder / "server.pem")
    keys = [line.split()[-1] for line in text.splitlines() if "Public Key Algorithm" in line]
    assert keys == ["ML-DSA-44", "id-ecPublicKey", "ED448"]


@pytest.mark.parametrize("year", [2001, 2098])
def test_a_chain_verifies_whatever_the_clock_says(default_stack, year):
    folder = certificates.ensure(default_stack, PAIR, 1)
    moment = str(ssl.cert_time_to_seconds(f"Jan  1 00:00:00 {year} GMT"))
    options = ("-attime", moment, "-purpose", "sslserver", "-CAfile", folder / "ca.pem")
    assert openssl(default_stack, "verify", *options, folder / "server.pem").endswith("OK\n")


def test_key_sets_differ_and_outlast_a_rebuilt_endpoint(default_stack):
    first, second = (certificates.ensure(default_stack, PAIR, key_set) for key_set in (1, 2))
    assert (first / "server.key").read_text() != (second / "server.key").read_text()
    assert certificates.ensure(replace(default_stack, digest="rebuilt"), PAIR, 1) == first


def test_a_slow_key_is_made_once_for_all_chains(default_stack, tmp_path, monkeypatch):
    assert [
        name for name in default_stack.offers if certificates.is_slow_to_make(default_stack.offers[name])
    ] == [
        "rsa:7680",
        "rsa:15360",
    ]
    monkeypatch.setenv("PQTAP_CACHE", str(tmp_path))
    monkeypatch.setattr(certificates.generated, "is_slow_to_make", lambda offer: offer.key_spec == "RSA:1024")
    chains = [(["rsa:1024"] * 2, 1), (["rsa:1024"] * 2, 2), (["ed25519", "rsa:1024"], 3)]
    assert (
        len({(certificates.ensure(default_stack, *chain) / "server.key").read_text() for chain in chains})
        == 1
    )
    client, _ = Loopback(default_stack, tmp_path, chain=["rsa:1024"] * 2).run()
    assert client.column("outcome") == ["ok"] * 3


@pytest.mark.parametrize("chain", [["ed25519"], ["ed25519", "dilithium2"]])
def test_a_chain_that_cannot_be_made_is_refused(default_stack, chain):
    with pytest.raises(UsageError):
        certificates.ensure(default_stack, chain, 1)


@pytest.mark.parametrize("sig", ["rsa:1024", "rsa:2048"])
def test_the_servers_flight_is_as_large_as_in_the_paper(default_stack, tmp_path, shared, sig):
    rows = csv.DictReader((shared / "reference/table2b_all_sig.csv").read_text().splitlines())
    published = next(int(row["server_bytes"]) for row in rows if row["sig"] == sig)
    [flight, _] = endpoint_flights(Loopback(default_stack, tmp_path, chain=[sig, sig]))
    headers = 52 * (len(flight) + 1)  # IP and TCP, for each write and one ACK
    assert abs(sum(flight) + headers - published) < 30
