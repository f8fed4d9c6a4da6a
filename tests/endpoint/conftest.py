import pytest

from pqtap_testbed import stacks
from tests.endpoint.loopback import Loopback
from tests.stacks.support import users_prefix

_BUILT_IN = [
    "openssl-3.5",
    *(pytest.param(f"openssl-{v}", marks=pytest.mark.heavy) for v in ("1.1.1", "4.1")),
]
_PREFIXES = ["PQTAP_TEST_OQS_OPENSSL", "PQTAP_TEST_OQS_PROVIDER"]


@pytest.fixture(params=[*_BUILT_IN, *(pytest.param(name, marks=pytest.mark.heavy) for name in _PREFIXES)])
def stack(request):
    """Every kind of libssl that the one source must work with."""
    return stacks.ensure(users_prefix(request.param) if request.param in _PREFIXES else request.param)


@pytest.fixture
def loopback(stack, tmp_path):
    return Loopback(stack, tmp_path)


@pytest.fixture
def default_stack():
    return stacks.ensure("openssl-3.5")


@pytest.fixture
def plain(default_stack, tmp_path):
    """For what does not depend on the library."""
    return Loopback(default_stack, tmp_path)


@pytest.fixture
def fork():
    return stacks.ensure(users_prefix("PQTAP_TEST_OQS_OPENSSL"))
