"""What a run needs from a site whose server is running already."""

import json
from abc import abstractmethod
from typing import NamedTuple

from pqtap_model.manifest import Facts
from pqtap_testbed.seams.capture import CaptureBackend
from pqtap_testbed.seams.node import Host, Node
from pqtap_testbed.seams.process import NodeError
from pqtap_testbed.seams.testbed import Site

ANY_PORT = range(1, 2**16)


class Connections(NamedTuple):
    """Those of one run, apart from all else on the wire."""

    transport: str
    server: str
    """Its address and port."""
    client_ports: range = ANY_PORT

    def __str__(self) -> str:
        """As `pqtap-wire` takes them."""
        protocol = "udp" if self.transport == "quic" else "tcp"
        return f"{protocol},{self.server},{self.client_ports[0]}-{self.client_ports[-1]}"


class ClientSite(Site):
    """A client, and a tap if one can be had. Its `server` is the client too."""

    client: Host

    @property
    def can_capture(self) -> bool:
        """Whether there is a tap."""
        return True

    @abstractmethod
    def tap(self, interface: str, only: Connections) -> CaptureBackend:
        """What records these connections, which leave the client by this interface."""


def route(node: Node, address: str) -> Facts:
    """The interface by which packets to this address leave, and its MTU."""
    try:
        name = json.loads(node.run(["ip", "-json", "route", "get", address]))[0]["dev"]
    except NodeError as error:
        raise NodeError(f"The client has no route to {address}.", error.cause.partition(" (`")[0]) from None
    link = json.loads(node.run(["ip", "-json", "link", "show", "dev", name]))[0]
    return {"interface": name, "mtu": link["mtu"]}
