"""One end of a connection, whichever program it is."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import NamedTuple

from pqtap_model.factors import NATIVE, Configuration
from pqtap_model.manifest import Facts, Usage
from pqtap_model.negotiation import negotiate
from pqtap_model.observation import EndpointRecord, Side
from pqtap_testbed.certificates.credentials import Credentials
from pqtap_testbed.seams.node import Host, Node
from pqtap_testbed.stacks import Offer


@dataclass(frozen=True)
class TurnTaking:
    """A client's place among those that take turns."""

    socket: str
    """Where `pqtap-wire turns` hands them out."""
    seat: int
    turn_seconds: float


@dataclass(frozen=True)
class Pace:
    """How many connections a client makes, and when."""

    seconds: float = 0
    min_handshakes: int = 1
    stagger_seconds: float = 0
    """The mean time from one start to the next, at least."""
    idle_seconds: float = 0
    """After each connection, unless the gap is longer."""
    ports: range = range(0)
    """The client's, in the order of its connections. Each leads to a link of its own."""
    must_progress: bool = True
    """Nothing in the plan explains a long row of failures."""
    turns: TurnTaking | None = None
    """With these, the client's clock runs only in its own turns."""


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """What one end is to do."""

    side: Side
    configuration: Configuration
    address: str
    """The server's."""
    port: int
    """A server takes 0 for any."""
    credentials: Credentials
    deadline_seconds: float
    """Of one connection."""
    overlap: int = 1
    pace: Pace = Pace()
    meets_program: bool = False
    sends_name: bool = False
    observes: bool = False
    """The server is running already."""
    asks_software: bool = False
    seed: int = 0
    cpus: Sequence[int] = ()
    """This end's, under load."""

    @property
    def socket(self) -> str:
        """The server's address with its port."""
        return with_port(self.address, self.port)

    @property
    def shows_chain(self) -> bool:
        """Whether this end authenticates itself."""
        return self.side == "server" or self.configuration.auth == "mutual"

    def told(self, factor: str) -> str | None:
        """A factor's value, unless that is left to the library."""
        return None if (value := getattr(self.configuration, factor)) == NATIVE else str(value)

    def group_list(self, offers: Mapping[str, Offer], *, marked: bool) -> str:
        """As OpenSSL spells it, if `marked` with a star for each of a client's several key shares."""
        agreed, is_client = negotiate(self.configuration), self.side == "client"
        stars = agreed.key_shares if marked and is_client and agreed.key_shares > 1 else 0
        groups = agreed.client if is_client else agreed.server
        return ":".join("*" * (index < stars) + offers[name].tls_name for index, name in enumerate(groups))

    def schemes(self, offers: Mapping[str, Offer]) -> list[str]:
        """The leaf's first. A client lists the rest so that the server may send their certificates."""
        chain = self.configuration.chain_algorithms
        return list(dict.fromkeys(offers[name].tls_name for name in reversed(chain)))


def with_port(host: str, port: int) -> str:
    """An IPv6 address gets brackets."""
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


class Message(NamedTuple):
    """A handshake message of TLS."""

    type: int
    bytes: int


@dataclass(frozen=True)
class Report:
    """What one end says of a run."""

    usage: Usage
    records: list[EndpointRecord]
    origin_ns: int
    """Where the records' times count from, on the node's monotonic clock."""
    elapsed_ns: int
    stalled_ns: int
    messages: Sequence[Message] = ()
    """What it sent in its last complete handshake, if it says."""
    secrets: bytes = field(default=b"", repr=False)
    """A QUIC client's key log. It is never stored."""
    chains: Sequence[Sequence[bytes]] = ()
    """Those that a running server showed, in DER."""
    software: str | None = None
    """If it was asked, and answered in HTTP: its header `Server`, or else nothing."""


class Running(ABC):
    """A peer that is ready: a server listens, and a client waits for `go`."""

    pids: Sequence[int]
    """On its node."""
    has_threads: bool
    """Its work is not all in the first thread of its first process."""
    port: int
    facts: Facts
    """Which program and library it is."""
    versions: Mapping[str, str]
    """Those that only its node knows."""
    warning: str | None

    @abstractmethod
    def go(self) -> None:
        """Let a client begin."""

    @abstractmethod
    def wait(self, server: "Running | None" = None) -> None:
        """Return when a client has made its connections. If it or `server` crashes or hangs, raise."""

    @abstractmethod
    def check(self, seconds: float = 0) -> None:
        """Raise its own error if it has ended, or does so within this time."""

    @abstractmethod
    def finish(self) -> Report:
        """End it, and read what it says."""


class Peer(ABC):
    """A program that can be a client or a server."""

    knows_randoms = True
    """Its records have each ClientHello's random bytes."""

    @property
    @abstractmethod
    def offers(self) -> Mapping[str, Offer]:
        """Its algorithms by catalogue name. It refuses all others."""

    @property
    @abstractmethod
    def versions(self) -> dict[str, str]:
        """Of its libraries."""

    @abstractmethod
    def check(self, node: Node, *, profiled: bool = False) -> None:
        """Refuse, with the remedy, a node that it cannot run on or a profile that would mislead."""

    @abstractmethod
    def start(self, host: Host, assignment: Assignment, timeout: float) -> AbstractContextManager[Running]:
        """Provide all that it needs, and start it on the host's core. It lives `timeout` seconds at most."""
