"""This machine as the client of a running server, and as the tap. It changes no setting."""

from functools import cached_property
from pathlib import Path, PurePath

from pqtap_model.manifest import Facts
from pqtap_testbed.local.machine import LocalNode, identity, spread_over_cores
from pqtap_testbed.seams import hostfacts
from pqtap_testbed.seams.capture import KernelCapture
from pqtap_testbed.seams.client_site import ClientSite, Connections
from pqtap_testbed.seams.node import Host
from pqtap_testbed.seams.process import STARTUP_SECONDS, NodeError

_NOTHING = Connections("tcp", "0.0.0.0:0", range(1))


class ThisMachine(ClientSite):
    """Call `close` in the end."""

    def __init__(self, name: str, scratch: Path) -> None:
        self.name, self._cores, self._node = name, spread_over_cores(), LocalNode("client", scratch)
        self.client = self.server = Host(self._node, "", "", self._cores.client)
        self._facts = hostfacts.describe(self._node, self.client.cpu)

    def identity(self) -> dict[str, str]:
        """The machine's kernel and CPU."""
        return identity(self.name, self._facts)

    def recover(self) -> None:
        """Nothing outlasts a run."""

    def facts(self) -> dict[str, Facts]:
        """The machine."""
        return {"client": dict(self._facts)}

    @cached_property
    def can_capture(self) -> bool:
        """The program itself is asked, since CAP_NET_RAW may be on its file."""
        try:
            with self.tap("lo", _NOTHING).start(STARTUP_SECONDS) as capture:
                capture.expect("ready")
        except NodeError as error:
            if "CAP_NET_RAW" not in error.cause:
                raise
            return False
        return True

    def tap(self, interface: str, only: Connections) -> KernelCapture:
        """On the loopback, every packet both leaves and arrives."""
        return _OneFile(
            self._node,
            [interface],
            direction="out" if interface == "lo" else "both",
            cpu=self._cores.server,
            options=[f"--only={only}"],
        )

    def close(self) -> None:
        """Delete what the client was lent."""
        self._node.close()


class _OneFile(KernelCapture):
    @property
    def files(self) -> list[PurePath]:
        return [self.node.scratch / "both.pcap"]
