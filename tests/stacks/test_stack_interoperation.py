"""Our provider against code that is not ours, as server and as client."""

import pytest

from pqtap_model import catalogue
from pqtap_testbed import stacks
from tests.stacks.support import assert_verified, ends, shake_hands, users_prefix

pytestmark = pytest.mark.heavy

STANDARD = ["MLKEM512", "X25519MLKEM768", "SecP256r1MLKEM768", "SecP384r1MLKEM1024", "mldsa44", "mldsa87"]
# In the fork these have the code points that are now ML-KEM's.
MOVED = {"frodo640aes", "frodo640shake", "frodo976aes"}


def assert_both_directions(ours, theirs, name, folder):
    one, other = ends(ours, name, folder), ends(theirs, name, folder)
    assert_verified(shake_hands(one, other), one)
    assert_verified(shake_hands(other, one), other)


def is_quick(name):
    return "sphincs" not in name or name.endswith("fsimple")


@pytest.mark.parametrize("name", STANDARD)
def test_liboqs_talks_to_openssls_own_code(name, tmp_path):
    assert_both_directions(stacks.ensure("oqs-0.13"), stacks.ensure("openssl-3.5"), name, tmp_path)


@pytest.mark.parametrize(
    "name", [n for n in catalogue.release("oqs-0.7.2") if is_quick(n) and n not in MOVED]
)
def test_the_provider_talks_to_oqs_openssl(name, tmp_path):
    fork = stacks.ensure(users_prefix("PQTAP_TEST_OQS_OPENSSL"))
    if name not in fork.offers:
        pytest.skip("this build of the fork lacks it")
    assert_both_directions(stacks.ensure("oqs-0.7.2"), fork, name, tmp_path)


@pytest.mark.parametrize("name", list(filter(is_quick, catalogue.release("oqs-0.13"))))
def test_the_provider_talks_to_oqs_provider_0_9(name, tmp_path):
    theirs = stacks.ensure(users_prefix("PQTAP_TEST_OQS_PROVIDER"))
    if name not in theirs.offers:
        pytest.skip("this build of oqs-provider lacks it")
    if "OV_Ip_pkc" in name:  # It sends other code points than it documents.
        assert theirs.offers[name].codepoint != stacks.offers("oqs-0.13")[name].codepoint
        return
    assert_both_directions(stacks.ensure("oqs-0.13"), theirs, name, tmp_path)
