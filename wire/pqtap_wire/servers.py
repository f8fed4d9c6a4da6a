"""Choosing a capture's connections by their server, and noticing where several servers are pooled."""

import ipaddress
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from pqtap_model.errors import UsageError
from pqtap_wire import tunnels

if TYPE_CHECKING:
    from pqtap_model.observation import Sighting

By = Literal["server", "server_name"]
"""The columns that tell servers apart."""

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

# An IPv6 address takes a port only in brackets.
_SERVER = re.compile(r"(?:\[(?P<six>.+)\]|(?P<four>[^:]*\.[^:]*))?(?:(?::|^)(?P<port>[0-9]{1,5}))?")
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
        return cls(*chosen, tunnels.parse(decode_as))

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
class Reading(Selection):
    """A selection, with what an import does not take."""

    transport: str | None = None
    keylogs: tuple[Path, ...] = ()

    def options(self) -> list[str]:
        """As `pqtap-wire analyze` takes it."""
        chosen = [f"--transport={self.transport}"] if self.transport else []
        return [*super().options(), *chosen, *(f"--keylog={file}" for file in self.keylogs)]


@dataclass
class Pooled:
    """The servers behind some medians."""

    servers: set[str | None] = field(default_factory=set)
    names: set[str | None] = field(default_factory=set)

    def add(self, one: "Sighting") -> None:
        """Only complete handshakes enter a median."""
        if one.status == "complete":
            self.servers.add(one.server)
            self.names.add(one.server_name)


def pooling_warning(pools: Sequence[Pooled]) -> str | None:
    """What to say if any of these has several servers."""
    kinds = {
        "server": ("servers", max((len(pool.servers) for pool in pools), default=0)),
        "server-name": ("server names", max((len(pool.names) for pool in pools), default=0)),
    }
    if not (several := {option: kind for option, kind in kinds.items() if kind[1] > 1}):
        return None
    return (
        f"The medians pool {'up to ' * (len(pools) > 1)}"
        f"{' and '.join(f'{count:,} {noun}' for noun, count in several.values())}, "
        f"whose sizes and times may differ. Keep them apart with --by {','.join(several)}, "
        f"or choose one with --{' or --'.join(several)}."
    )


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
