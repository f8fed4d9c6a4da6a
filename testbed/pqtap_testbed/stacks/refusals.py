"""What some libraries refuse in a user's certificates, although OpenSSL's client takes it."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import StrEnum, auto

from pqtap_model.observation import Side


class Trait(StrEnum):
    """Of a chain or its key."""

    CA_LEAF = auto()
    COMMON_NAME = auto()
    NO_CLIENT_AUTH = auto()
    NO_SIGNING = auto()
    VERSION_1 = auto()
    SHA1 = auto()
    NEGATIVE_SERIAL = auto()
    EXPANDED_KEY = auto()
    OQS_KEY = auto()


_WORDS = {
    Trait.CA_LEAF: "whose leaf is a CA; issue the leaf with CA:FALSE",
    Trait.COMMON_NAME: "whose leaf has its host only as the common name; issue it with a subjectAltName",
    Trait.NO_CLIENT_AUTH: "whose extended key usage lacks clientAuth",
    Trait.NO_SIGNING: "whose leaf's key usage lacks digitalSignature",
    Trait.VERSION_1: "whose leaf is of X.509 version 1; issue it with a subjectAltName",
    Trait.SHA1: "that is signed with SHA-1 or MD5",
    Trait.NEGATIVE_SERIAL: "with a negative serial number",
    Trait.EXPANDED_KEY: "whose ML-DSA key lacks its seed",
    Trait.OQS_KEY: "whose ML-DSA key is in a format from before RFC 9881",
}


@dataclass(frozen=True)
class Refusals:
    """The traits that a peer refuses, by whose chain has them."""

    own: tuple[Trait, ...] = ()
    server: tuple[Trait, ...] = ()
    client: tuple[Trait, ...] = ()

    def of(self, traits: Collection[Trait], side: Side, *, mutual: bool) -> Iterator[str]:
        """In words, what a peer on `side` refuses of a chain that has these traits."""
        own = {"to use a chain": self.own} if side == "server" or mutual else {}
        if side == "client":
            others = {"a server's chain": self.server}
        else:
            others = {"a client's chain": self.client} if mutual else {}
        for whose, refused in (own | others).items():
            yield from (f"refuses {whose} {_WORDS[trait]}" for trait in refused if trait in traits)
