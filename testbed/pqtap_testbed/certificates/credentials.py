"""A certificate chain, its key and its root, whichever peers present them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, NamedTuple

from pqtap_model.hashing import digest
from pqtap_model.observation import Side
from pqtap_testbed.certificates import OwnChain
from pqtap_testbed.seams.node import Node

if TYPE_CHECKING:
    from pqtap_testbed.certificates.reading import Parsed


class Identity(NamedTuple):
    """One side's PEM files on its node."""

    chain: PurePath
    """The leaf, then the intermediates."""
    key: PurePath


class Credentials(ABC):
    """They never change."""

    @property
    @abstractmethod
    def name(self) -> str:
        """A hash of the certificates, which tell the keys apart too."""

    @property
    def host(self) -> str | None:
        """The name in both sides' leaf, unless those are server.test and client.test."""
        return None

    @abstractmethod
    def root(self, node: Node) -> PurePath:
        """Bring the root to a node."""

    @abstractmethod
    def identity(self, node: Node, side: Side) -> Identity:
        """Bring a side's chain and key to its node."""


@dataclass(frozen=True)
class Generated(Credentials):
    """`folder` has ca.pem, and a .pem and a .key for `client` and `server`. The keys protect nothing."""

    folder: Path

    @property
    def name(self) -> str:
        """Of all the folder's certificates."""
        return digest(*sorted(self.folder.glob("*.pem")))

    def root(self, node: Node) -> PurePath:
        """With the whole folder."""
        return node.provide(self.folder) / "ca.pem"

    def identity(self, node: Node, side: Side) -> Identity:
        """With the whole folder."""
        there = node.provide(self.folder)
        return Identity(there / f"{side}.pem", there / f"{side}.key")


@dataclass(frozen=True)
class Own(Credentials):
    """The user's, normalised. Only those go to a node that it needs, and only for the campaign."""

    chain: OwnChain
    parsed: "Parsed"

    @property
    def name(self) -> str:
        """As in the factor's value."""
        return self.chain.digest

    @property
    def host(self) -> str:
        """The leaf's first name, or its IP address."""
        return self.chain.host

    def root(self, node: Node) -> PurePath:
        """Without the others that the user's file has."""
        return node.lend("ca.pem", self.parsed.root)

    def identity(self, node: Node, side: Side) -> Identity:
        """The same for both sides."""
        return Identity(node.lend("chain.pem", self.parsed.chain), node.lend("key.pem", self.parsed.key))
