"""Everything that a pair of algorithms needs: the firmware, the peer's stack and the certificates."""

from dataclasses import dataclass
from typing import Literal

from pqtap_embedded import firmware, flash, support
from pqtap_embedded.firmware import Firmware
from pqtap_embedded.flash import Flash
from pqtap_model.errors import UsageError
from pqtap_model.observation import Side
from pqtap_testbed import certificates, stacks
from pqtap_testbed.certificates.credentials import Generated
from pqtap_testbed.peers import Endpoint, Peer

ROLES: tuple[Side, ...] = ("client", "server")
Build = Literal["fast", "small"]
BUILDS: tuple[Build, ...] = ("fast", "small")
AUTHS = ("mutual", "server")


@dataclass(frozen=True)
class Limits:
    """What the device has. The RAM holds static data, the stack and the heap."""

    ram_limit_bytes: int
    stack_limit_bytes: int
    tcp_window_bytes: int


@dataclass(frozen=True)
class Bench:
    """A device and its peer, ready for handshakes. `flash` is the device's, by role."""

    kem: str
    sig: str
    build: str
    limits: Limits
    firmware: Firmware
    flash: dict[Side, Flash]
    peer: Peer
    credentials: Generated


def peer_stack(kem: str, sig: str) -> str:
    """The first of pqtap's stacks that has both algorithms."""
    if name := stacks.choose(stacks.Needs([kem, sig])):
        return name
    raise UsageError(f"No stack has both {kem} and {sig}, so the device would have no peer. Change one.")


def prepare(kem: str, sig: str, build: str, limits: Limits) -> Bench:
    """Build whatever is not in the cache yet."""
    stack = stacks.ensure(peer_stack(kem, sig))
    credentials = Generated(certificates.ensure(stack, [sig, sig], 0))
    images = firmware.ensure(support.families(kem, sig), build, limits.tcp_window_bytes)
    by_role = {role: flash.read(stack, sig, credentials, role) for role in ROLES}
    return Bench(kem, sig, build, limits, images, by_role, Endpoint(stack), credentials)
