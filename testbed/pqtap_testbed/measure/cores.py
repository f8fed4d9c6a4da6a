"""The endpoints' cores while they shake hands: how busy they are, and keeping them awake."""

import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from typing import NamedTuple

from pqtap_model.observation import Side
from pqtap_testbed.seams import hostfacts
from pqtap_testbed.seams.node import Host
from pqtap_testbed.seams.process import READY

# The scheduler may share a core between sessions first, so the spinner's must be weak too. Without root,
# that can be set only every 100 ms.
_SCRIPT = f"""
until [ ! -e /proc/self/autogroup ] || echo 19 > /proc/self/autogroup; do sleep 0.1; done
{READY}
while :; do :; done
"""
# It gives way to any other task at once, and the kernel books its time apart, as `nice`.
_SPIN = ["nice", "-n19", "chrt", "--idle", "0", "sh", "-c", _SCRIPT]


class Occupation(NamedTuple):
    """How long processes had some cores, and how long they could have."""

    busy_ns: int
    elapsed_ns: int


@contextmanager
def watched(hosts: Mapping[Side, Host], keep_awake: bool, timeout: float) -> Iterator[dict[Side, Occupation]]:
    """After the block, the result has each side whose core is known."""
    found: dict[Side, Occupation] = {}
    with ExitStack() as spinners:
        for host in hosts.values() if keep_awake else ():
            for cpu in host.cpus:
                spinner = host.node.start("spinner", _SPIN, timeout=timeout, cpu=cpu, signal="TERM")
                spinners.enter_context(spinner).expect("ready")
        before = {side: hostfacts.core_busy_ns(host, nice=not keep_awake) for side, host in hosts.items()}
        began_ns = time.monotonic_ns()
        yield found
        elapsed_ns = time.monotonic_ns() - began_ns
        for side, host in hosts.items():
            if (first := before[side]) is not None and (
                last := hostfacts.core_busy_ns(host, nice=not keep_awake)
            ):
                found[side] = Occupation(last - first, elapsed_ns * len(host.cpus))
