"""A server that is running already: where it is, whom to trust, and how often to connect."""

import os
import re
import socket
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv6Address, ip_address
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, IPvAnyAddress, ValidationError

from pqtap_model import parsers
from pqtap_model.errors import UsageError
from pqtap_model.factors import CIPHERS, MOST_KEY_SHARES, ON_STACK, Configuration
from pqtap_model.problems import explain
from pqtap_model.tomlfile import Table, read_toml
from pqtap_testbed import stacks
from pqtap_testbed.certificates.roots import Roots
from pqtap_testbed.peers.files import PeerFile, PeerName
from pqtap_testbed.peers.pair import End, PeerPair
from pqtap_testbed.peers.peer import with_port
from pqtap_testbed.stacks.additions import Additions

GENTLE_GAP_MS = 250.0
"""Before each connection, unless a peer file allows more."""
OF_THE_SERVER = (
    *("sig", "chain", "certificates", "extra_bytes", "scts", "server_groups", "flush", "initcwnd"),
    *("address_validation", "server_cores"),
)
OF_THE_PATH = ("link", "mtu", "congestion", "offload", "client_initcwnd")
"""Nobody can set these factors, nor those of the server, so its runs have NULL for them."""

_SOCKET = re.compile(r"(\[[^/]*\]|[^/:]+):(\w*)")
_URL = re.compile(r"\w+://([^/]*).*")
_LABEL = r"[a-z0-9_][a-z0-9_-]{0,62}"
_DNS_NAME = re.compile(
    rf"({_LABEL}\.)*(?!\d+$|0x[\da-f]*$){_LABEL}"
)  # The resolver reads 10.1 as an address.
_ASKED: stacks.Declaration = {
    "mode": ("full", "resume"),
    "cipher": tuple(CIPHERS),
    "key_shares": tuple(range(1, MOST_KEY_SHARES + 1)),
    "ip": (4, 6),
    "hello": ("minimal", "browser"),
    **dict.fromkeys(("load", "hold"), "any"),
}
"""What a client may ask of any server. The run shows what came of it."""


def _host(text: str) -> str:
    """In the form that goes into a ClientHello and into HTTP."""
    bare = text.strip().removeprefix("[").removesuffix("]")
    if "%" in bare:
        raise ValueError(f"{text!r} has a zone; give an address that is not link-local")
    with suppress(ValueError):
        address = ip_address(bare)
        return str(getattr(address, "ipv4_mapped", None) or address)
    with suppress(UnicodeError):
        if (
            _DNS_NAME.fullmatch(name := bare.removesuffix(".").encode("idna").decode().lower())
            and len(name) < 254
        ):
            return name
    raise ValueError(f"{text!r:.80} is neither a host's name nor an IP address, without a port")


def _port(given: object) -> int:
    if not (re.fullmatch(r"[0-9]{1,5}", text := str(given).strip()) and 0 < int(text) < 2**16):
        raise ValueError(f"{given!r:.80} is not a number from 1 to 65535")
    return int(text)


def _rate(given: object) -> float:
    try:
        return parsers.load(str(given))
    except UsageError as error:
        raise ValueError(str(error).removesuffix(".")) from None


_Host = Annotated[str, AfterValidator(_host)]


class _Keys(BaseModel):
    """Those of a peer file, which docs/peers.md describes."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: PeerName | None = None
    role: Annotated[Literal["server"], BeforeValidator(lambda text: str(text).strip().lower())] = "server"
    address: _Host
    port: Annotated[int, BeforeValidator(_port)]
    host: _Host | None = None
    ca: Path | None = None
    max_load: Annotated[float, BeforeValidator(_rate)] = 0


class RunningServer(_Keys):
    """A plan stores all of it."""

    ip_address: IPvAnyAddress | None = None
    """What `address` stood for when the plan was made. No other is ever connected to."""
    speaks_http: bool = False
    """As the rehearsal showed."""

    @classmethod
    def named(cls, text: str) -> "RunningServer | None":
        """The one that HOST:PORT stands for; None if the text is nothing of the kind."""
        if url := _URL.fullmatch(text):
            place = url[1] if _SOCKET.fullmatch(url[1]) else f"{url[1]}:443"
            raise UsageError(f"'{text}' is a URL.", f"Name a running server as HOST:PORT, as in {place}.")
        if parts := _SOCKET.fullmatch(text):
            return cls._of({"address": parts[1], "port": parts[2]}, text)
        return None

    @classmethod
    def find(cls, text: str, path: Path) -> "RunningServer | None":
        """The one that the text names, or the peer file at `path` if that has an address."""
        if not os.path.isfile(path):  # noqa: PTH113 (Path's raises where access is denied)
            return cls.named(text)
        if not (table := read_toml(path)).keys() & {"address", "port"}:
            return None
        if "command" in table:
            raise UsageError(
                f"{path} has a command, and an address or a port.", "A server is either started or running."
            )
        server = cls._of(table, str(path))
        if server.ca:
            server = server.model_copy(update={"ca": path.absolute().parent / os.path.expanduser(server.ca)})  # noqa: PTH111
        return server

    @classmethod
    def _of(cls, table: Table, place: str) -> "RunningServer":
        try:
            return cls.model_validate(_Keys.model_validate(table).model_dump())
        except ValidationError as error:
            raise UsageError(f"{place}: {' '.join(explain(error, _Keys))}") from None

    @property
    def title(self) -> str:
        """Its value of `server_peer`."""
        return self.name or with_port(self.address, self.port)

    @property
    def ip(self) -> IPv4Address | IPv6Address:
        """Of a server in a plan."""
        assert self.ip_address
        return self.ip_address

    @property
    def socket(self) -> str:
        """The same with the port."""
        return with_port(str(self.ip), self.port)

    @property
    def roots(self) -> Roots:
        """What its chain is verified against."""
        return Roots(self.ca, self.host or self.address)

    @property
    def least_gap_ms(self) -> float:
        """Between two connections that follow each other."""
        return 1000 / self.max_load if self.max_load else GENTLE_GAP_MS

    def look_up(self) -> dict[int, IPv4Address | IPv6Address]:
        """The first address of each IP version, in this machine's order of preference."""
        try:
            answers = socket.getaddrinfo(self.address, self.port, type=socket.SOCK_STREAM)
        except OSError as error:
            raise UsageError(
                f"Cannot resolve {self.address}: {error.strerror}.", "Check the name, or give an IP address."
            ) from None
        found: dict[int, IPv4Address | IPv6Address] = {}
        for address in (ip_address(answer[4][0]) for answer in answers):
            is_zoned = address.version == 6 and address.is_link_local
            if address.is_multicast or address.is_unspecified or is_zoned or address.packed == b"\xff" * 4:
                raise UsageError(f"{address} is not the address of one server.", "Give its own.")
            found.setdefault(address.version, address)
        return found

    def pair(self, configuration: Configuration, files: Sequence[PeerFile], additions: Additions) -> PeerPair:
        """With the configuration's client."""
        client = PeerPair.of(
            configuration.model_copy(update={"server_peer": ON_STACK}), files, additions
        ).client
        return PeerPair(configuration, client, _Unknown(client.stack, given=additions, title=self.title))

    def would_run(self, load: float) -> str:
        """For a user to judge."""
        rate = load or 1000 / self.least_gap_ms
        return f"{rate:.6g} connections a second to {self.socket}, for the name {self.roots.host}"


@dataclass(frozen=True)
class _Unknown(End):
    """It may be offered all that the client's stack has."""

    title: str = ""

    @property
    def name(self) -> str:
        return self.title

    @property
    def abilities(self) -> stacks.Abilities:
        return stacks.Abilities(_ASKED, quic=stacks.Quic(_ASKED, window=10, tells_refusal=True))
