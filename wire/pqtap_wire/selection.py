"""The dissector's options that choose a capture's connections, and the parsers of their values."""

import ipaddress
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from pqtap_model.capture_summary import TUNNELS
from pqtap_model.errors import UsageError, nearest

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

# An IPv6 address takes a port only in brackets.
_SERVER = re.compile(r"(?:\[(?P<six>.+)\]|(?P<four>[^:]*\.[^:]*))?(?:(?::|^)(?P<port>[0-9]{1,5}))?")
# Wireshark's spelling, udp.port==14789,vxlan, works too.
_RULE = re.compile(r"(?:udp\.port\s*==\s*)?(?P<port>[0-9]{1,5})\s*[=,]\s*(?P<tunnel>[^\s,]+)\s*(?:,\s*|$)")
_EVERY_ADDRESS = f"0.0.0.0,{ipaddress.IPv6Network('::/0')[-1]}"


@dataclass(frozen=True)
class Selection:
    """The connections with one of these servers and one of these names. Where there are none, any will do."""

    servers: tuple[str, ...] = ()
    names: tuple[str, ...] = ()
    decode_as: tuple[str, ...] = ()
    """The tunnels on other ports in which to look for them too."""

    @classmethod
    def parse(
        cls, servers: Iterable[str], names: Iterable[str], decode_as: Iterable[str] = ()
    ) -> "Selection":
        """Equal selections come out equal, however they are typed."""
        chosen = (tuple(sorted(set(map(_spell_server, servers)))), tuple(sorted(set(map(_name, names)))))
        return cls(*chosen, _tunnels(decode_as))

    def options(self) -> list[str]:
        """As `pqtap-wire analyze` takes it."""
        options = [f"--server-name={name}" for name in self.names]
        options += [f"--decode-as={rule}" for rule in self.decode_as]
        for network, port in map(_server, self.servers):
            addresses = f"{network[0]},{network[-1]}" if network else _EVERY_ADDRESS
            options.append(f"--server={addresses},{port or ''}")
        return options

    def __str__(self) -> str:
        return " ".join([*self.servers, *self.names])


EVERYTHING = Selection()


@dataclass(frozen=True)
class AnalyzeOptions(Selection):
    """A selection, with what an import does not take."""

    transport: str | None = None
    keylogs: tuple[Path, ...] = ()

    def options(self) -> list[str]:
        """As `pqtap-wire analyze` takes it."""
        chosen = [f"--transport={self.transport}"] if self.transport else []
        return [*super().options(), *chosen, *(f"--keylog={file}" for file in self.keylogs)]


def _server(text: str) -> tuple[Network | None, int | None]:
    match = _SERVER.fullmatch(text := text.strip())
    address, port = (match["six"] or match["four"], match["port"]) if match and text else (text, None)
    try:
        if port is None or 0 < int(port) < 2**16:
            network = None if address is None else ipaddress.ip_network(address, strict=False)
            return network, int(port) if port else None
    except ValueError:
        pass
    raise UsageError(
        f"--server takes an address, a network or a port, as in 192.0.2.1:443, [2001:db8::1]:443, "
        f"192.0.2.0/24 or :443, not '{text}'. For a host's name, use --server-name."
    )


def _spell_server(text: str) -> str:
    network, port = _server(text)
    address = "" if network is None else str(network[0] if network.num_addresses == 1 else network)
    if port is None:
        return address
    return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"


def _name(text: str) -> str:
    if not re.fullmatch(r"\*?[a-z0-9._:%-]*", name := text.strip().lower()) or not name:
        raise UsageError(
            f"--server-name takes a name as the column server_name has it, such as www.example.org, "
            f"or * and an ending, such as '*.example.org'; not '{text}'."
        )
    return name


def _tunnels(values: Iterable[str]) -> tuple[str, ...]:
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
