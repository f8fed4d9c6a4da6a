"""Our own endpoint on a stack: the one place that spells its options.

peers/protocol/ explains those that pace a run. Most others are factors, and the rest mean:

    --address          where the server listens; port 0 is any
    --groups           as OpenSSL spells them, like --sigalgs and --cipher; `*` marks key shares
    --ca               verify the peer, and demand --peer-name, or else server.test or client.test
    --compression      its code point
    --resume, --early  both ends need them; --early cannot go with --hold-ms
    --foreign          the other end waits for a request, so the client says first that it closes
    --running          the client in C notes what the server chose; --ask-software adds `HEAD /`
    --workers          the cores under load, over TCP; of the clients, only that in C makes a load
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from pqtap_model.catalogue import Algorithm
from pqtap_model.declared import Declared
from pqtap_model.errors import UsageError
from pqtap_model.factors import COMPRESSION
from pqtap_model.judge.checks import froze
from pqtap_model.manifest import Facts
from pqtap_testbed.certificates.credentials import Credentials
from pqtap_testbed.peers.peer import Assignment, Peer, Running
from pqtap_testbed.peers.protocol import ProtocolPeer, keylog, launch, run_options, words
from pqtap_testbed.seams.node import Host, Node
from pqtap_testbed.seams.process import Event, NodeError
from pqtap_testbed.stacks import Offer, Stack

_SLOWEST_OPERATION_SECONDS = 3600  # an RSA key of 15,360 bits on a slow machine
_BROWSER_PQ_SIGS = ("mldsa44", "mldsa65", "mldsa87")
_BROWSER_SCHEMES = (
    *("ecdsa_secp256r1_sha256", "rsa_pss_rsae_sha256", "rsa_pkcs1_sha256"),
    *("ecdsa_secp384r1_sha384", "rsa_pss_rsae_sha384", "rsa_pkcs1_sha384"),
    *("rsa_pss_rsae_sha512", "rsa_pkcs1_sha512"),
)


@dataclass(frozen=True)
class Endpoint(Peer):
    """Our client and server, built against one stack."""

    stack: Stack

    @property
    def offers(self) -> Mapping[str, Offer]:
        """The stack's."""
        return self.stack.offers

    @property
    def versions(self) -> dict[str, str]:
        """The stack's."""
        return self.stack.versions

    def check(self, node: Node, *, profiled: bool = False) -> None:
        """It was built on this machine, and a profile tells libraries by their files."""
        node.check_runs(f"The stack {self.stack.name}", self._command(node, "version", {}))
        if profiled and not self.stack.can_be_profiled:
            raise UsageError(
                f"{self.stack.name} has only static libraries, which a profile cannot tell apart.",
                "Build it with shared ones, or leave --profile out.",
            )

    @contextmanager
    def start(self, host: Host, assignment: Assignment, timeout: float) -> Iterator[Running]:
        """Start its client or its server."""
        command = self.command(host.node, assignment)
        facts: Facts = {"peer": "pqtap's endpoint", "library": self.stack.title}
        with launch(host, assignment, command, timeout) as process:
            yield ProtocolPeer(host.node, assignment, process, facts, {})

    def command(self, node: Node, assignment: Assignment) -> list[str]:
        """The client's or the server's command line, with all that it needs provided on the node."""
        side, asked, credentials = assignment.side, assignment.configuration, assignment.credentials
        can, schemes = self.stack.abilities, assignment.schemes(self.offers)
        if side == "client" and asked.hello == "browser":
            schemes += [self.offers[name].tls_name for name in _BROWSER_PQ_SIGS if name in self.offers]
            schemes += _BROWSER_SCHEMES
        options = run_options(node, assignment) | {
            "address": assignment.socket,
            "groups": assignment.group_list(self.offers, marked=can.shares == "told"),
            "sigalgs": ":".join(dict.fromkeys(schemes)),
            "cipher": can.sets_cipher and assignment.told("cipher"),
            "page-bytes": asked.page_bytes,
            "peer-name": credentials.host,
            "compression": COMPRESSION.get(asked.compression),
            "resume": asked.resumes,
            "early": asked.mode == "early",
            "browser": asked.hello == "browser" and asked.transport == "tcp",  # QUIC has its own ALPN.
            # A server that holds a connection waits as a program does.
            "foreign": assignment.meets_program or asked.hold > 0,
            "workers": asked.load > 0 and len(assignment.cpus),
        }
        if assignment.shows_chain:
            options["cert"], options["key"] = credentials.identity(node, side)
        if side == "client" or asked.auth == "mutual":
            options["ca"] = credentials.root(node)
        if side == "server":
            options |= {"flush": assignment.told("flush"), "retry": asked.address_validation == "on"}
        else:
            options["send-name"] = assignment.sends_name
        if asked.load and side == "client":
            options |= {"load": asked.load, "seed": assignment.seed, "hold-ms": round(1000 * asked.hold)}
        if asked.transport == "quic" and can.quic:
            options |= {
                "quic": True,
                "keylog": side == "client" and keylog(node, assignment),
                "window": can.quic.sets_window and asked.window(side),
                "congestion": len(can.values("congestion", side, "quic")) > 1
                and assignment.told("congestion"),
            }
        return self._command(node, side, options)

    def time_operations(
        self, host: Host, algorithm: Algorithm | Declared, seconds: float, keys: Credentials | None = None
    ) -> list[Event]:
        """An event for each operation, then one with the sizes or why there are none. `keys` save keygen."""
        offer = self.offers[algorithm.name]
        options = {algorithm.kind: offer.key_spec, "seconds": seconds, "exchange": offer.exchange}
        key = {"key": keys.identity(host.node, "server").key} if keys else {}
        command = self._command(host.node, "speed", {**options, **key})
        timeout = _SLOWEST_OPERATION_SECONDS + 3 * seconds
        with host.node.start("timing", command, timeout=timeout, cpu=host.cpu) as process:
            events = [process.next_event(timeout)]
            while events[-1]["event"] == "operation":
                events.append(process.next_event(timeout))
            if stalled_ns := process.stalls():
                raise NodeError(froze(stalled_ns))
        return events

    def _command(self, node: Node, name: str, options: Mapping[str, object]) -> list[str]:
        return [*self.stack.endpoint(node.provide(self.stack.root)), name, *words(options)]
