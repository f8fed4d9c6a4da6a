"""Tunnels on other UDP ports than their own: the values of --decode-as, and the hint at it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from pqtap_model.errors import UsageError, nearest

TUNNELS = ("vxlan", "geneve", "gtp", "capwap", "gre", "mpls", "tzsp")

# Wireshark's spelling, udp.port==14789,vxlan, works too.
_RULE = re.compile(r"(?:udp\.port\s*==\s*)?(?P<port>[0-9]{1,5})\s*[=,]\s*(?P<tunnel>[^\s,]+)\s*(?:,\s*|$)")


@dataclass(frozen=True)
class UdpPort:
    """The datagrams to one port that were passed over."""

    port: int
    packets: int
    tunnel: str | None
    """As which one of them holds TCP or UDP."""

    def hint(self) -> str:
        """For a capture that is mostly UDP, and gave no row."""
        seen = f"The capture is mostly UDP, with {self.packets:,} packets to port {self.port}."
        if self.tunnel:
            return f"{seen} They look like a tunnel: add --decode-as {self.port}={self.tunnel}."
        return f"{seen} If that is a tunnel, add --decode-as {self.port}=TUNNEL, one of {', '.join(TUNNELS)}."


def parse(values: Iterable[str]) -> tuple[str, ...]:
    """Each as PORT=TUNNEL, by port. A value may hold several, with commas."""
    tunnels: dict[int, str] = {}
    for value in values:
        text = value.strip().lower()
        if not text or _RULE.sub("", text):
            raise UsageError(f"--decode-as takes a UDP port and a tunnel, as in 14789=vxlan, not {value!r}.")
        for digits, tunnel in _RULE.findall(text):
            if not 0 < (port := int(digits)) < 2**16:
                raise UsageError(f"--decode-as takes a port from 1 to 65535, not {port}.")
            if tunnel not in TUNNELS:
                raise UsageError(f"--decode-as knows no tunnel {tunnel!r}. {nearest(tunnel, TUNNELS)}")
            if tunnels.setdefault(port, tunnel) != tunnel:
                raise UsageError(
                    f"--decode-as makes port {port} both {tunnels[port]} and {tunnel}. Give one."
                )
    return tuple(f"{port}={tunnel}" for port, tunnel in sorted(tunnels.items()))
