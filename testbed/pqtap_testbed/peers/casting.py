"""Who plays each end of a configuration, and what keeps the two from it. This builds no built-in stack."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

from pqtap_model import catalogue
from pqtap_model.factors import DEFAULTS, NATIVE, ON_STACK, Configuration, Value
from pqtap_model.link import Link
from pqtap_model.negotiation import negotiate
from pqtap_model.observation import Side
from pqtap_testbed import stacks
from pqtap_testbed.certificates import OwnChain
from pqtap_testbed.peers import quic
from pqtap_testbed.peers.endpoint import Endpoint
from pqtap_testbed.peers.files import PeerFile, built_in
from pqtap_testbed.peers.peer import Peer
from pqtap_testbed.peers.program import Program, offers_of
from pqtap_testbed.stacks import Abilities, Needs, Offer

_USUAL_STACK = str(DEFAULTS["stack"])
_UNTOLD_CIPHER = "TLS_AES_128_GCM_SHA256"
"""What Go and BoringSSL choose on a CPU with AES. The judge sees whether they did."""
_PLAIN_HOST = re.compile(r"[\w.-]+|[0-9a-f:.]+")
"""What can go into a program's configuration."""


@dataclass(frozen=True)
class Role:
    """Our endpoint on `stack`, or a program whose algorithms that stack spells."""

    stack: str
    file: PeerFile | None = None
    follows_factor: bool = False
    """The factor `stack` decides something about it."""

    @property
    def name(self) -> str:
        """For people."""
        return self.file.name if self.file else self.stack

    @property
    def offers(self) -> Mapping[str, Offer]:
        """Its algorithms."""
        return _offers(self.file, self.stack) if self.file else stacks.offers(self.stack)

    @property
    def abilities(self) -> Abilities:
        """What else it can do."""
        return self.file.abilities if self.file else stacks.abilities(self.stack)

    @property
    def is_on_openssl(self) -> bool:
        """Whether that is known."""
        return self.file.on_stack if self.file else stacks.is_openssl(self.stack)

    def peer(self) -> Peer:
        """Built first, if need be."""
        stack = stacks.ensure(self.stack)
        return Program(self.file, stack) if self.file else Endpoint(stack)


@dataclass(frozen=True)
class Cast:
    """Both ends of a configuration."""

    configuration: Configuration
    client: Role
    server: Role

    @classmethod
    def of(cls, configuration: Configuration, files: Sequence[PeerFile] = ()) -> "Cast":
        """`files` has the user's own."""
        known = {(file.role, file.name): file for file in (*built_in().values(), *files)}
        peers: dict[Side, str] = {"client": configuration.client_peer, "server": configuration.server_peer}
        return cls(
            configuration,
            *(_role(name, known.get((side, name)), configuration) for side, name in peers.items()),
        )

    @property
    def roles(self) -> dict[Side, Role]:
        """By side."""
        return {"client": self.client, "server": self.server}

    @property
    def is_plain(self) -> bool:
        """Both are our endpoint on one OpenSSL, where a failure can only be a mistake."""
        return self.client.name == self.server.name and not self.server.file and self.server.is_on_openssl

    @property
    def issuer(self) -> str:
        """The stack that makes the certificates, so that the server can read its key."""
        return self.server.stack if stacks.is_openssl(self.server.stack) else _USUAL_STACK

    @property
    def needs_key_pair(self) -> bool:
        """Whether liboqs is to sign with an algorithm whose keys OpenSSL would otherwise take itself."""
        sig = self.configuration.sig
        return (
            self.server.is_on_openssl
            and self.server.offers[sig].provided
            and sig in stacks.offers(_USUAL_STACK)
        )

    @property
    def renews_tickets(self) -> bool:
        """The client needs a new one for each connection."""
        return self.configuration.mode == "resume" and not self.client.abilities.reuses_tickets

    @property
    def may_send_tickets(self) -> bool:
        """Whether the server may do so in handshakes that count."""
        server = self.server
        if self._quic_ends:  # The client's secrets tell a ticket from the page.
            return False
        if self.configuration.mode != "resume":
            return server.file is not None and not server.file.decides_tickets
        return self.renews_tickets or server.file is not None or not server.is_on_openssl

    def settled(self) -> Configuration:
        """With what applies in place of the defaults that these peers cannot honour."""
        honoured = {"flush": self.server.abilities.sets_flush, "cipher": self._sets_cipher}
        applied: dict[str, Value] = {name: NATIVE for name, can in honoured.items() if not can}
        if self._quic_ends:
            applied |= quic.applied(self.configuration, self._quic_ends)
        asked = self.configuration.model_fields_set
        return self.configuration.model_copy(update={name: applied[name] for name in applied.keys() - asked})

    def obstacles(self, oids: Mapping[str, str]) -> Iterator[str]:
        """Why it is unsupported. `oids` are those of a user's chain."""
        configuration, agreed = self.configuration, negotiate(self.configuration)
        client, server, chain = self.client, self.server, configuration.chain_algorithms
        for role, own_list, groups, shares in (
            (client, "client_groups", agreed.client, agreed.key_shares),
            (server, "server_groups", agreed.server, 1),
        ):
            can = role.abilities
            needs = Needs([*groups, *chain], configuration.compression, shares, oids, configuration.transport)
            unable = {
                f"cipher={configuration.cipher}": configuration.cipher not in (NATIVE, *can.ciphers),
                f"a way to set {own_list}": getattr(configuration, own_list) != "kem" and not can.sets_groups,
                "auth=mutual": configuration.auth == "mutual" and not can.mutual,
                "mode=resume": configuration.mode == "resume" and not can.resumes,
                "page_bytes": configuration.page_bytes and not can.pages,
            }
            missing = [
                *needs.missing_from(role.offers, can),
                *(text for text, holds in unable.items() if holds),
            ]
            if missing:
                yield f"{role.name} lacks {', '.join(dict.fromkeys(missing))}"
                return
        sent = (
            _SHARES[client.abilities.shares](agreed.client, list(client.offers))
            or agreed.client[: agreed.key_shares]
        )
        shared = [*filter(None, [agreed.group]), *chain]
        unlike = [
            name for name in shared if _on_the_wire(client.offers[name]) != _on_the_wire(server.offers[name])
        ]
        has_other_keys = client.offers[chain[-1]].provided != stacks.offers(self.issuer)[chain[-1]].provided
        both, is_unused = (
            f"{client.name} and {server.name}",
            not (client.follows_factor or server.follows_factor),
        )
        reasons = {
            f"{both} have different releases of {', '.join(dict.fromkeys(unlike))}": unlike,
            f"{both} read different files of {chain[-1]} keys": configuration.auth == "mutual"
            and has_other_keys,
            f"{server.name} cannot be told when to flush; leave flush out": configuration.flush != NATIVE
            and not server.abilities.sets_flush,
            f"{both} choose the cipher themselves; leave cipher out": not self._sets_cipher
            and configuration.cipher not in (NATIVE, _UNTOLD_CIPHER),
            f"{client.name} uses each ticket once, so a lost one would end resumption": self.renews_tickets
            and Link.parse(configuration.link).loses,
            f"{client.name} cannot send a browser's ClientHello": configuration.hello == "browser"
            and not client.abilities.poses_as_browser,
            f"{client.name} would send key shares for {':'.join(sent)}": sent
            != agreed.client[: agreed.key_shares],
            f"neither of {both} runs on the stack {configuration.stack}; leave stack out": is_unused
            and configuration.stack != _USUAL_STACK,
            "address_validation=on needs transport=quic": configuration.address_validation == "on"
            and not self._quic_ends,
            "congestion=native needs transport=quic": configuration.congestion == NATIVE
            and not self._quic_ends,
        }
        if self._quic_ends:
            yield from quic.obstacles(configuration, self._quic_ends)
        yield from (text for text, holds in reasons.items() if holds)

    def refusals(self, own: OwnChain) -> Iterator[str]:
        """Why it is unsupported with a user's chain, whose algorithms the peers have."""
        mutual = self.configuration.auth == "mutual"
        for side, role in self.roles.items():
            if role.file and not _PLAIN_HOST.fullmatch(own.host):
                yield f"{role.name} needs a DNS name or an IP address, which '{own.host}' in the leaf is not"
            for refusal in role.abilities.refuses.of(own.traits or (), side, mutual=mutual):
                yield f"{role.name} {refusal}"

    @property
    def _quic_ends(self) -> quic.Ends:
        """Empty over TCP."""
        roles = self.roles.values() if self.configuration.transport == "quic" else ()
        return {role.name: role.abilities.quic for role in roles if role.abilities.quic}

    @property
    def _sets_cipher(self) -> bool:
        """A browser offers several."""
        by_client = self.client.abilities.sets_cipher and self.configuration.hello != "browser"
        if over_quic := self._quic_ends.get(self.client.name):
            by_client &= over_quic.offers_one_cipher
        return by_client or self.server.abilities.sets_cipher


def _role(name: str, file: PeerFile | None, configuration: Configuration) -> Role:
    stack = configuration.stack
    if not file:
        return Role(stack, follows_factor=True) if name == ON_STACK else Role(name)
    if file.on_stack:
        follows = stacks.hosts_programs(stack)
    else:  # It needs another stack only to spell what the usual one lacks.
        used = {*configuration.groups(file.role), *configuration.chain_algorithms}
        follows = stacks.is_openssl(stack) and not used <= stacks.offers(_USUAL_STACK).keys()
    return Role(stack if follows else _USUAL_STACK, file, follows)


@cache
def _offers(file: PeerFile, stack: str) -> Mapping[str, Offer]:
    return offers_of(file, stacks.offers(stack))


def _on_the_wire(offer: Offer) -> tuple[int | None, ...]:
    return offer.codepoint, offer.client_share_bytes, offer.server_share_bytes


def _with_half(groups: list[str]) -> list[str]:
    half = catalogue.lookup(groups[0]).classical
    return [groups[0], *([half.name] if half and half.name in groups else [])]


def _one_of_each_kind(groups: list[str]) -> list[str]:
    firsts: dict[bool, str] = {}
    for name in groups:
        firsts.setdefault(catalogue.lookup(name).standing == "classical", name)
    return list(firsts.values())


_SHARES: dict[str, Callable[[list[str], list[str]], list[str] | None]] = {
    "told": lambda _groups, _order: None,
    "one_of_each_kind": lambda groups, _order: _one_of_each_kind(groups),
    "own_order": lambda groups, order: _with_half(sorted(groups, key=order.index)),
}
"""The key shares that a library sends for a list of groups, given its own order of them."""
