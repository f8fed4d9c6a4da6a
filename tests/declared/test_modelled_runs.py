"""Real handshakes with modelled algorithms."""

import json
import os
import ssl
import zlib

import pytest
from cryptography import x509

from pqtap_builds.cache import run_step
from pqtap_model.paths import asset
from pqtap_testbed import certificates
from pqtap_testbed.measure import PlannedRun
from pqtap_testbed.planning.request import make_plan
from pqtap_testbed.stacks import provider
from pqtap_testbed.stacks.compiler import Install, cc
from tests.declared.support import KEM, MODELS, SHORT, SIG, experiment
from tests.endpoint.loopback import Loopback
from tests.stacks.support import shake_hands
from tests.stacks.test_provider import SANITIZERS

BOTH = {"algorithms": MODELS, "kem": "My-KEM", "sig": "mine"}


def stack_of(**keys):
    (entry,) = make_plan([], {"algorithms": MODELS, **keys}).entries
    return entry.additions.ensure(entry.configuration.stack)


def test_the_wire_has_exactly_the_declared_sizes_under_the_declared_name(run):
    small = run(**BOTH)
    assert {
        (row["group_name"], row["client_share_bytes"], row["server_share_bytes"]) for row in small.rows
    } == {("My-KEM", "901", "777")}
    assert small.manifest.implementations["mine"].startswith("modelled: public key 700 B")
    larger = {"mine": {**SIG, "public_key_bytes": 710, "signature_bytes": 1600}, "My-KEM": KEM}
    added = run(**BOTH | {"algorithms": larger}).median("server_tls_bytes") - small.median("server_tls_bytes")
    assert added == 10 + 2 * 100


@pytest.mark.parametrize(
    "keys",
    [
        {"kem": "x25519_mykem", "sig": "p256_mine"},
        {"kem": "p256_mykem", "sig": "rsa3072_mine"},
        {"chain": "mine/ecdsa_p256/mine", "auth": "mutual"},
        {"chain": "mine/mine/ed25519", "sig": "ed25519", "certificates": "web"},
        {"mode": "hrr"},
        {"mode": "early", "page_bytes": 100},
        {"hello": "browser"},
        {"transport": "quic"},
        {"load": 100, "seconds": 0.2},
        pytest.param({"server_peer": "nginx"}, marks=[pytest.mark.heavy, pytest.mark.sample]),
        pytest.param({"server_peer": "nginx", "transport": "tcp", "load": 50}, marks=pytest.mark.heavy),
        pytest.param({"client_peer": "curl", "page_bytes": 100}, marks=pytest.mark.heavy),
        pytest.param({"chain": "falcon512/mine"}, marks=pytest.mark.heavy),
        pytest.param({"compression": "zlib"}, marks=pytest.mark.heavy),
        pytest.param({"stack": "openssl-4.1"}, marks=pytest.mark.heavy),
    ],
    ids=lambda keys: " ".join(map(str, keys.values())),
)
def test_a_model_works_wherever_a_real_algorithm_does(run, keys):
    made = run(**BOTH | keys)
    assert {row["status"] for row in made.rows} == {"complete"}
    assert len(made.manifest.models) == 2


def test_the_largest_sizes_that_are_accepted_work(run):
    largest = {
        "My-KEM": {**KEM, "public_key_bytes": 65_000, "ciphertext_bytes": 65_000},
        "mine": {**SIG, "public_key_bytes": "3MB", "signature_bytes": 65_535},
        "issuer": {**SIG, "signature_bytes": 100_000},
    }
    made = run(**BOTH | {"algorithms": largest}, chain="issuer/mine", certificates="web", min_handshakes=1)
    assert made.rows[0]["server_share_bytes"] == "65000"
    assert int(made.rows[0]["server_tls_bytes"]) > 3 * 10**6 + 65_000 + 65_535 + 3 * 100_000


def test_keys_signatures_and_scts_have_their_sizes_and_do_not_compress():
    large = {"mine": {**SIG, "public_key_bytes": 20_000, "signature_bytes": 9000}}
    (entry,) = make_plan([], {"algorithms": large, "sig": "mine", "certificates": "web"}).entries
    leaf = x509.load_pem_x509_certificate((PlannedRun(entry).credentials.folder / "server.pem").read_bytes())
    stamps = leaf.extensions.get_extension_for_class(x509.PrecertificateSignedCertificateTimestamps).value
    assert [len(each.signature) for each in (leaf, *stamps)] == [9000] * 3
    assert len(zlib.compress(leaf.tbs_certificate_bytes + leaf.signature, 9)) > 20_000 + 3 * 9000


def test_a_certificate_with_one_changed_bit_or_of_another_root_is_refused(tmp_path):
    ends = Loopback(stack_of(sig="mine"), tmp_path, chain=("mine", "mine"))
    assert shake_hands(ends, ends)["outcome"] == "ok"
    other_root = certificates.ensure(ends.stack, ("mine", "mine"), 2) / "ca.pem"
    assert "verify failed" in shake_hands(ends, ends, ca=other_root)["reason"]
    der = bytearray(ssl.PEM_cert_to_DER_cert((ends.keys / "server.pem").read_text()))
    der[-700] ^= 1
    (changed := tmp_path / "changed.pem").write_text(ssl.DER_cert_to_PEM_cert(bytes(der)))
    with ends.start("server", cert=changed) as server:
        (row,) = ends.client(server.ready["port"], min_handshakes=1).rows
    assert "verify failed" in row["reason"]


@pytest.mark.parametrize(
    ("kind", "names"), [("kem", ["My-KEM", "x25519_My-KEM"]), ("sig", ["mine", "p256_mine"])]
)
@pytest.mark.heavy
@pytest.mark.sample
def test_flipped_bits_and_truncated_input_are_refused_under_address_sanitizer(tmp_path, kind, names):
    stack = stack_of(**{"client_groups" if kind == "kem" else "chain": "/".join(names)})
    install, check = Install(stack.prefix), tmp_path / "check"
    cc(*SANITIZERS, asset("openssl-fork/provider/tests/check.c"), *install.flags(), "-o", check)
    module = provider.models_module(install, str(stack.prefix), *SANITIZERS)
    (config := tmp_path / "openssl.cnf").write_text(
        (stack.root / "openssl.cnf").read_text().replace("models =", "pqtap =")
    )
    specs = [stack.offers[name].key_spec for name in names]
    variables = [f"OPENSSL_MODULES={module.parent}", f"OPENSSL_CONF={config}"]
    printed = run_step([*stack.environment(), *variables, check, kind, *specs]).splitlines()
    sizes = {"kem": ["901 777", "933 809"], "sig": ["700 1500", "769 1576"]}[kind]
    assert printed == [f"{spec} {its}" for spec, its in zip(specs, sizes, strict=True)]


@pytest.mark.parametrize(
    ("kind", "name", "times"),
    [
        ("kem", "k", {"keygen": 1, "encapsulate": 2, "decapsulate": 3}),
        ("sig", "s", {"sign": 4, "verify": 0.5}),
    ],
)
def test_each_operation_takes_its_time_of_a_core_however_busy_the_machine_is(kind, name, times):
    models = {
        "k": {**KEM, "keygen": "1ms", "encaps": "2ms", "decaps": "3ms"},
        "s": {**SIG, "sign": "4ms", "verify": "0.5ms"},
    }
    stack = stack_of(algorithms=models, **{kind: name})
    printed = run_step(
        [*stack.endpoint(), "speed", f"--{kind}", stack.offers[name].key_spec, "--seconds", "0.1"]
    )
    events = {each.get("operation"): each for each in map(json.loads, printed.splitlines())}
    for operation, ms in times.items():  # `elapsed_ns` is CPU time.
        assert ms <= events[operation]["elapsed_ns"] / events[operation]["operations"] / 1e6 < 1.25 * ms


@pytest.mark.heavy
@pytest.mark.sample
def test_a_campaign_says_what_is_modelled_and_resumes_without_its_file(pqtap, tmp_path):
    file = experiment(
        tmp_path, 'kem = "mykem"\nsig = ["ed25519", "mine"]\n[[matrix]]\n[[matrix]]\nkem = "X25519"'
    )
    lines = pqtap("run", file, *SHORT, "--name", "n").stdout.splitlines()
    rows = [line for line in lines if line.startswith(("My-KEM", "X25519"))]
    assert [row.rstrip().endswith("modelled") for row in rows] == [True, True, False, True]
    file.unlink()
    pqtap("resume", "n", "--rounds", 2)
    pqtap("load", "--redissect")
    rows = pqtap.sql("select group_name, sig, modelled, runs from latency order by 1, 2")
    assert [tuple(row.values()) for row in rows] == [
        ("My-KEM", "ed25519", True, 2),
        ("My-KEM", "mine", True, 2),
        ("X25519", "ed25519", False, 2),
        ("X25519", "mine", True, 2),
    ]


@pytest.mark.heavy
@pytest.mark.skipif(os.geteuid() != 0, reason="only root sees the kernel in a profile")
def test_a_profile_names_the_model_and_its_operation(pqtap, tmp_path):
    file = experiment(tmp_path, 'sig = "slow"', slow={**SIG, "sign": "3ms"})
    pqtap("run", file, "--profile", "--rounds", 1)
    for view, part, name in (("cpu_share", "library", "models"), ("operation_share", "operation", "signing")):
        (row,) = pqtap.sql(f"select share, modelled from {view} where side = 'server' and {part} = '{name}'")
        assert (row["share"] > 0.6, row["modelled"]) == (True, True)


@pytest.mark.heavy
def test_twins_have_the_bytes_and_round_trips_of_the_real_algorithms(pqtap, tmp_path):
    twins = {
        "twin44": {**SIG, "public_key_bytes": 1312, "signature_bytes": 2420},
        "twin768": {**KEM, "public_key_bytes": 1184, "ciphertext_bytes": 1088},
    }
    head = 'certificates = ["minimal", "web"]\nlink = "delay 10ms"\noverlap = 1\nmin_handshakes = 3\n'
    head += '[[matrix]]\nkem = "MLKEM768"\nsig = "mldsa44"\n[[matrix]]\nkem = "twin768"\nsig = "twin44"'
    pqtap("run", experiment(tmp_path, head, **twins), *SHORT)
    columns = "certificates, client_tls_bytes, server_tls_bytes, round_trips"
    sql = f"select {columns} from latency where {{}} order by 1"
    real, modelled = (pqtap.sql(sql.format(which)) for which in ("not modelled", "modelled"))
    assert modelled == real
    assert [row["round_trips"] for row in real] == [1, 2]
