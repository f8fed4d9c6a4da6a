"""A lab's client and timestamper, before a server that is running and that pqtap cannot log in to."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from ipaddress import IPv4Address, IPv6Address

from pqtap_model.errors import UsageError
from pqtap_testbed.lab import interfaces
from pqtap_testbed.lab.changes import Change, apply, optional
from pqtap_testbed.lab.hosts import LabHosts
from pqtap_testbed.lab.spec import LabSpec
from pqtap_testbed.seams.capture import CaptureBackend, KernelCapture
from pqtap_testbed.seams.client_site import ClientSite, Connections, route
from pqtap_testbed.seams.process import NodeError


class LabClient(LabHosts, ClientSite):
    """The client keeps its own settings of TCP and of its interface."""

    def __init__(self, spec: LabSpec, owner: str, servers: Iterable[IPv4Address | IPv6Address]) -> None:
        super().__init__(spec.model_copy(update={"server": None}), owner)
        self._servers = set(servers)

    def tap(self, interface: str, only: Connections) -> CaptureBackend:
        """MoonGen takes all that passes the tap."""
        if interface != self.client.interface:
            raise NodeError(f"The client reaches {only.server} through '{interface}', which has no tap.")
        self._wait_for_links()
        tap = self.capture
        return replace(tap, options=[f"--only={only}"]) if isinstance(tap, KernelCapture) else tap

    def _set_up_ends(self) -> None:
        self.client = self.server = self._host("client")
        apply(self.client.node, interfaces.client_changes(self.client, self._found["client"][0]))
        for server in self._servers:
            apply(self.client.node, self._routing(server))

    def _routing(self, server: IPv4Address | IPv6Address) -> Iterator[Change]:
        """Without a route through the tap, the server is taken to be at the other end of the cable."""
        client = self.client
        with suppress(NodeError):
            if route(client.node, str(server))["interface"] == client.interface:
                return
        if server.version == 6:
            raise UsageError(
                f"The client has no route to {server} through '{client.interface}'.",
                "Give that interface an IPv6 address, and a route.",
            )
        way = [str(server), "dev", client.interface, "src", client.address]
        yield Change(["ip", "route", "prepend", *way], optional(["ip", "route", "del", *way]))
