"""The provider at the EVP level. The checks themselves are in openssl-fork/provider/tests/check.c."""

import shutil
import subprocess

import pytest

from pqtap_builds.cache import run_step
from pqtap_model.errors import PqtapError
from pqtap_model.paths import asset
from pqtap_testbed import stacks
from pqtap_testbed.stacks import provider
from pqtap_testbed.stacks.compiler import Install, cc
from pqtap_testbed.stacks.definitions import definitions
from tests.stacks.support import sample

pytestmark = pytest.mark.heavy

SANITIZERS = ("-O1", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")
# Families whose symbols say both the family and "avx2".
SYMBOL_WORDS = {"Kyber": "kyber", "HQC": "hqc", "Falcon": "falcon", "Rainbow": "rainbow", "FrodoKEM": "frodo"}
OQS_STACKS = [name for name, definition in definitions().items() if definition.liboqs]


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    program = tmp_path_factory.mktemp("provider") / "check"
    install = Install(stacks.ensure("openssl-3.5").prefix)
    cc(*SANITIZERS, asset("openssl-fork/provider/tests/check.c"), *install.flags(), "-o", program)
    return program


def chosen(stack, kind):
    """A sample of each family, and a hybrid with each classical half in each order."""
    variants = definitions()[stack].provided
    halves = {}
    for name, variant in variants.items():
        if classical := variant.algorithm.classical:
            halves.setdefault((classical.name, variant.algorithm.family == "ML-KEM"), name)
    names = dict.fromkeys([*sample(variants), *halves.values()])
    return [variants[name] for name in names if variants[name].algorithm.kind == kind]


@pytest.mark.sample(stack="oqs-0.7.2")
@pytest.mark.parametrize("kind", ["kem", "sig"])
@pytest.mark.parametrize("stack", OQS_STACKS)
def test_flipped_bits_and_truncated_input_are_refused_under_address_sanitizer(check, stack, kind):
    built, definition = stacks.ensure(stack), definitions()[stack]
    module = provider.module(definition.liboqs, definition.provided.values(), *SANITIZERS)
    sizes = {
        built.offers[variant.algorithm.name].key_spec: f"{variant.public_key_bytes} {variant.output_bytes}"
        for variant in chosen(stack, kind)
    }
    printed = run_step([*built.environment(), f"OPENSSL_MODULES={module.parent}", check, kind, *sizes])
    assert dict(line.split(" ", 1) for line in printed.splitlines()) == sizes


@pytest.mark.sample(stack="oqs-0.7.2")
@pytest.mark.parametrize("stack", OQS_STACKS)
def test_the_module_exports_only_its_entry_point_and_keeps_liboqs_symbols_for_profiles(stack):
    module = stacks.ensure(stack).root / "lib" / provider.MODULE
    assert run_step(["nm", "--dynamic", "--defined-only", module]).split()[2::3] == ["OSSL_provider_init"]
    assert "OQS_KEM_encaps" in run_step(["nm", module])
    assert ".eh_frame" in run_step(["readelf", "--sections", module])


@pytest.mark.sample(stack="oqs-0.7.2")
@pytest.mark.parametrize("stack", OQS_STACKS)
def test_a_family_is_said_to_have_avx2_code_only_if_the_module_holds_some(stack):
    offers = stacks.ensure(stack).offers
    symbols = run_step(["nm", stacks.ensure(stack).root / "lib" / provider.MODULE]).lower().splitlines()
    vector = " ".join(symbol for symbol in symbols if "avx2" in symbol)
    for name, variant in definitions()[stack].provided.items():
        if word := SYMBOL_WORDS.get(variant.algorithm.family):
            assert (offers[name].vector_code == "AVX2") == (word in vector), name


@pytest.mark.sample
def test_openssls_own_commands_work_with_a_hybrid_key(tmp_path):
    openssl, key, certificate = (
        stacks.ensure("oqs-0.7.2").openssl(),
        tmp_path / "key",
        tmp_path / "certificate",
    )
    request = ["req", "-x509", "-newkey", "p256_dilithium2", "-noenc", "-subj", "/CN=a", "-keyout", key]
    run_step([*openssl, *request, "-out", certificate])
    assert "OK" in run_step([*openssl, "verify", "-check_ss_sig", "-CAfile", certificate, certificate])
    public = run_step([*openssl, "pkey", "-in", key, "-pubout"])
    assert public == run_step([*openssl, "x509", "-in", certificate, "-noout", "-pubkey"])


@pytest.mark.sample
def test_a_key_that_was_to_be_encrypted_is_not_written_in_the_clear():
    command = ["genpkey", "-algorithm", "dilithium2", "-aes256", "-pass", "pass:secret"]
    result = subprocess.run(
        [*stacks.ensure("oqs-0.7.2").openssl(), *command], capture_output=True, text=True, check=False
    )
    assert result.returncode != 0
    assert "PRIVATE KEY" not in result.stdout


@pytest.mark.sample
def test_a_copy_of_the_folder_loads_its_own_libraries_and_insists_on_its_module(tmp_path):
    stack = stacks.ensure("oqs-0.7.2")
    copy = shutil.copytree(stack.root, tmp_path / "on a node")
    probe = [*stack.endpoint(copy), "probe", "--groups", "kyber512"]
    printed = run_step(probe, env={"LD_LIBRARY_PATH": "/usr/lib/x86_64-linux-gnu"})
    assert str(copy / "lib/libssl.so.3") in printed
    assert '"works":true' in printed
    (copy / "lib" / provider.MODULE).unlink()
    with pytest.raises(PqtapError, match="provider pqtap"):
        run_step(probe)
