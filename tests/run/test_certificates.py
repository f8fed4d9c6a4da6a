"""Real and realistic certificates, their compression, and bytes that stand for more."""

import gzip
import shutil
import signal
from contextlib import suppress
from pathlib import Path

import pytest

from pqtap_model import catalogue
from pqtap_model.errors import UsageError
from pqtap_testbed import certificates, stacks
from pqtap_testbed.planning.request import make_plan
from tests.support import pki
from tests.support.processes import wait_for

ENTRY_BYTES = 5
"""What TLS adds to each certificate: its length, and that of its extensions."""
COMPRESSIONS = [pytest.param(name, marks=pytest.mark.heavy) for name in ("zlib", "brotli", "zstd")]


def generated(chain, **shape):
    stack = stacks.ensure("openssl-3.5")
    return certificates.ensure(stack, chain, 1, certificates.Shape(**shape)) / "server.pem"


def test_a_users_chain_adds_its_der_bytes_and_nothing_else(run, tmp_path):
    folder = pki.make(tmp_path / "mine", [("ML-DSA-65",)] * 3)
    own, minimal = run(certificates=str(folder)), run(sig="mldsa65")
    extra = sum(pki.der_sizes(folder / "chain.pem")) - sum(pki.der_sizes(generated(["mldsa65"] * 2)))
    assert own.median("server_tls_bytes") - minimal.median("server_tls_bytes") == extra + ENTRY_BYTES


@pytest.mark.parametrize("keys", [{"auth": "mutual"}, {"mode": "resume"}, {"hello": "browser"}])
def test_a_users_chain_works_with_the_other_factors(run, tmp_path, keys):
    made = run(certificates=str(pki.make(tmp_path / "mine", [pki.P256] * 3)), **keys)
    assert {check.result for check in made.manifest.checks.values()} == {"pass"}


@pytest.mark.heavy
@pytest.mark.sample
def test_a_users_key_is_stored_nowhere_and_a_changed_chain_stops_the_campaign(pqtap, tmp_path):
    folder = pki.make(tmp_path / "mine", [pki.P256] * 3)
    options = ("--set", f"certificates={folder}", "--rounds", 50, "--seconds", 0.05, "--name", "n")
    program = pqtap.start("run", *options)
    wait_for(pqtap.run_folders)
    earlier = folder.rename(tmp_path / "earlier")
    pki.make(folder, [pki.P256] * 3)
    said = "".join(program.communicate())
    assert (program.returncode, {run["invalid_reason"] for run in pqtap.manifests()}) == (1, {None})
    (row,) = pqtap.sql("select certificates, sig, chain from latency")
    assert (row["certificates"].split("@")[0], row["sig"], row["chain"]) == (
        "shop.example",
        "ecdsa_p256",
        "sig/sig/sig",
    )
    pqtap("db", "stop")
    stored = [file.read_bytes() for file in pqtap.results.rglob("*") if file.is_file()]
    stored += [gzip.decompress(file.read_bytes()) for file in pqtap.results.rglob("*.csv.gz")]
    assert not any(pki.secret(earlier) in content for content in [said.encode(), *stored])
    assert "have changed since the campaign began" in pqtap("resume", status=2).stderr
    shutil.copytree(earlier, folder, dirs_exist_ok=True)
    pqtap("resume", "--through-round", made := len(pqtap.run_folders()) + 1)
    assert pqtap.sql("select runs from latency") == [{"runs": made}]


@pytest.mark.parametrize("end", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.heavy
@pytest.mark.sample
def test_the_copy_of_a_users_key_is_private_and_goes_when_pqtap_does(pqtap, tmp_path, end):
    folder = pki.make(tmp_path / "mine", [pki.P256] * 3)
    with pqtap.start("run", "--set", f"certificates={folder}", "--rounds", 50, "--seconds", 0.05) as program:
        wait_for(pqtap.run_folders)
        copies = [file for file in Path("/tmp").glob("pqtap-private-*/*-key.pem") if holds(file, folder)]
        modes = [file.parent.stat().st_mode & 0o777 for file in copies]
        program.send_signal(end)
        program.communicate()
    assert modes == [0o700]
    wait_for(lambda: not copies[0].parent.exists())


def holds(file, folder):
    with suppress(OSError):  # Another test's may go at any time.
        return pki.secret(folder) in file.read_bytes()


def test_a_browser_sends_no_address_as_the_servers_name(run, tmp_path):
    named, unnamed = (
        run(certificates=str(pki.make(tmp_path / kind, names=f"{kind}:{host}")), hello="browser")
        for kind, host in (("DNS", "shop.example"), ("IP", "192.0.2.7"))
    )
    assert named.median("client_tls_bytes") - unnamed.median("client_tls_bytes") == 9 + len("shop.example")


@pytest.mark.parametrize("compression", ["none", *COMPRESSIONS])
def test_extra_bytes_add_as_many_and_do_not_compress(run, compression):
    plain, padded = (
        run(compression=compression, extra_bytes=extra).median("server_tls_bytes") for extra in (0, 5000)
    )
    assert padded - plain == pytest.approx(5000, rel=0.01)


@pytest.mark.parametrize("extra", [9, 129, 130, 260, 70_000])
def test_extra_bytes_are_right_at_every_size_of_ders_headers(extra):
    plain, padded = (
        pki.der_sizes(generated(["ed25519"] * 2, web=True, extra_bytes=n))[0] for n in (0, extra)
    )
    assert abs(padded - plain - extra) <= 5


def test_extra_bytes_are_called_a_model():
    (note,) = make_plan([], {"extra_bytes": "1kB"}).notes
    assert "a model of size, not of computing" in note
    with pytest.raises(UsageError, match="cannot grow by less than 9"):
        make_plan([], {"extra_bytes": 3})


def test_a_web_chain_is_as_large_as_published_ones_and_as_openssl_expects_it():
    file = generated(["rsa:2048"] * 3, web=True)
    assert 2308 <= sum(pki.der_sizes(file)) <= 5609
    text = pki.openssl("x509", "-in", file, "-noout", "-text").decode()
    assert text.count("Signed Certificate Timestamp") == 2
    assert "DNS:www.server.test" in text
    pki.openssl("verify", "-x509_strict", "-CAfile", file.with_name("ca.pem"), "-untrusted", file, file)


@pytest.mark.parametrize("issuer", ["mldsa44", "mldsa87"])
def test_the_scts_signatures_have_the_issuers_size(issuer):
    classical, other = (
        pki.der_sizes(generated(["ed25519", name, "ed25519"], web=True))[0] for name in ("ed25519", issuer)
    )
    assert other - classical == pytest.approx(3 * (catalogue.lookup(issuer).output_bytes - 64), abs=30)


@pytest.mark.heavy
def test_signatures_too_long_for_a_list_of_scts_still_count(run):
    made = run(
        chain="ed25519/sphincssha2192fsimple/ed25519", certificates="web", seconds=0.001, min_handshakes=1
    )
    assert made.median("server_tls_bytes") == pytest.approx(3 * 35_664 + 2300, abs=500)


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_compression_chooses_its_stack_and_saves_what_it_saves_on_the_web(run, compression):
    made, plain = run(certificates="web", compression=compression), run(certificates="web")
    assert (made.manifest.factors["stack"], made.manifest.checks["compression"].result) == (
        "openssl-distro",
        "pass",
    )
    saved = plain.median("server_tls_bytes") - made.median("server_tls_bytes")
    assert 0.10 <= saved / sum(pki.der_sizes(generated(["rsa:2048"] * 3, web=True))) <= 0.35
    assert made.median("server_pushes") == 3


@pytest.mark.parametrize("compression", COMPRESSIONS)
def test_a_chain_with_nothing_to_save_is_compressed_all_the_same(run, compression):
    assert run(sig="mldsa44", compression=compression).manifest.checks["compression"].result == "pass"


@pytest.mark.heavy
def test_both_sides_compress_with_mutual_authentication(run):
    plain, made = (run(certificates="web", auth="mutual", compression=name) for name in ("none", "zstd"))
    assert made.median("client_tls_bytes") < plain.median("client_tls_bytes") - 300


@pytest.mark.heavy
def test_a_run_whose_compression_did_not_happen_is_invalid(run, tamper):
    tamper(server=["--compression", "0"])
    assert "not compressed with zlib" in run(valid=False, compression="zlib").manifest.invalid_reason


def test_a_stack_without_compression_does_not_pretend():
    with pytest.raises(UsageError, match=r"openssl-3\.5 lacks compression=zlib"):
        make_plan([], {"compression": "zlib", "stack": "openssl-3.5"})
    with pytest.raises(UsageError, match="no stack has all of X25519, slhdsa_sha2_128f, compression=zstd"):
        make_plan([], {"compression": "zstd", "sig": "SLH-DSA-SHA2-128f"})


@pytest.mark.heavy
@pytest.mark.alone
@pytest.mark.sample
def test_ml_dsa_on_the_web_takes_two_round_trips_and_a_merkle_tree_certificate_one(pqtap):
    pqtap(
        "run", "web", "--link", "delay 10ms", "--rounds", 1, "--seconds", 0.001, "--set", "min_handshakes=3"
    )
    rows = pqtap.sql(
        "select distinct certificates, round_trips from latency where chain ~ '^mldsa44|^ecdsa_p256'"
    )
    assert {tuple(row.values()) for row in rows} == {("web", 2), ("mtc-landmark", 1), ("mtc-standalone", 1)}


@pytest.mark.alone
@pytest.mark.parametrize(
    ("form", "size", "over_quic"), [("mtc-landmark", 6808, 1), ("mtc-standalone", 11_336, 2)]
)
def test_the_standalone_merkle_tree_certificate_costs_quic_a_round_trip(run, form, size, over_quic):
    keys = {"kem": "X25519MLKEM768", "sig": "mldsa44", "certificates": form, "link": "delay 25ms"}
    tcp, quic = (run(**keys, transport=transport) for transport in ("tcp", "quic"))
    assert (tcp.median("round_trips"), quic.median("round_trips")) == (1, over_quic)
    assert tcp.median("server_tls_bytes") == pytest.approx(size, rel=0.03)


@pytest.mark.parametrize(
    ("sig", "default", "issuers"), [("rsa:2048", "ecdsa", 256), ("mldsa44", "issuer", 2420)]
)
def test_scts_are_ecdsa_under_a_classical_issuer_unless_told(run, sig, default, issuers):
    def size(**keys):
        made = run(sig=sig, certificates="web", **keys)
        return made.manifest.factors["scts"], made.median("server_tls_bytes")

    sizes = dict(size(scts=name) for name in ("issuer", "ecdsa", "none"))
    assert size()[0] == default
    assert sizes["issuer"] - sizes["ecdsa"] == pytest.approx(2 * (issuers - 72), abs=8)
    assert sizes["ecdsa"] - sizes["none"] == pytest.approx(2 * (72 + 49), abs=30)


@pytest.mark.parametrize(
    ("stack", "slow"), [("openssl-3.5", True), pytest.param("openssl-distro", False, marks=pytest.mark.heavy)]
)
def test_slow_curve_code_is_named(run, stack, slow):
    keys = {"stack": stack, "kem": "SecP384r1MLKEM1024", "chain": "ecdsa_p521/ecdsa_p256"}
    named = {
        name for name, code in run(**keys).manifest.implementations.items() if "generic curve code" in code
    }
    assert named == ({"SecP384r1MLKEM1024", "ecdsa_p521"} if slow else set())


@pytest.mark.parametrize(
    ("keys", "stack"),
    [
        ({"kem": "X25519,P-521"}, "openssl-distro"),
        ({"kem": "SecP384r1MLKEM1024"}, "openssl-distro"),
        ({"chain": "ecdsa_p384/ecdsa_p256"}, "openssl-distro"),
        ({"kem": "p521_kyber1024"}, "oqs-0.7.2-distro"),
        ({"hello": "browser"}, "openssl-3.5"),  # It only lists P-384.
        ({"kem": "P-256"}, "openssl-3.5"),
    ],
    ids=str,
)
def test_curves_are_as_fast_as_a_distributions_unless_a_stack_is_named(keys, stack):
    assert {entry.configuration.stack for entry in make_plan([], keys).entries} == {stack}
