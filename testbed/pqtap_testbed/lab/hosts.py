"""A lab's hosts, held and tuned, with the tap ready."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Self

from pqtap_model.errors import UsageError
from pqtap_model.manifest import Facts
from pqtap_model.observation import Side
from pqtap_testbed.lab import interfaces, moongen, pinning, tuning
from pqtap_testbed.lab.changes import apply
from pqtap_testbed.lab.connection import Claim, connect
from pqtap_testbed.lab.node import SshNode
from pqtap_testbed.lab.spec import LabSpec
from pqtap_testbed.seams import hostfacts
from pqtap_testbed.seams.capture import CaptureBackend, KernelCapture
from pqtap_testbed.seams.cores import Topology
from pqtap_testbed.seams.node import Host, Node
from pqtap_testbed.seams.process import STARTUP_SECONDS, NodeError
from pqtap_testbed.seams.testbed import Site


class LabHosts(Site):
    """Use it in a `with` block, which holds the hosts and restores them."""

    capture: CaptureBackend

    def __init__(self, spec: LabSpec, owner: str) -> None:
        self.name, self.spec = spec.name, spec
        # One for each name, so that a second name for the same host finds it busy.
        self._claims = {host.ssh: Claim(owner) for host in spec.hosts.values()}
        self._connections = ExitStack()

    def __enter__(self) -> Self:
        self.recover()
        return self

    def __exit__(self, *_: object) -> None:
        self._connections.close()

    def identity(self) -> dict[str, str]:
        """Each host's name, kernel and CPU, and how packets are stamped."""
        keys = ("hostname", "kernel", "cpu", "cores")
        hosts = {f"{role} {key}": str(facts[key]) for role, facts in self._facts.items() for key in keys}
        return {"name": self.name, "capture": self.capture.name, "stamps": self.capture.stamps, **hosts}

    def helper_cpus(self, side: Side) -> set[int]:
        """The capture's, if the side's host is the timestamper too."""
        hosts = self.spec.hosts
        return {self._cpus["timestamper"]} if hosts[side].ssh == hosts["timestamper"].ssh else set()

    def facts(self) -> dict[str, Facts]:
        """Each host, with its tuning and network settings."""
        return {role: dict(facts) for role, facts in self._facts.items()}

    def recover(self) -> None:
        """Let the hosts end what is left and restore themselves, then set them up anew."""
        self._connections.close()
        with ExitStack() as connections:
            self._nodes = connections.enter_context(_hold(self.spec, self._claims))
            self._set_up()
            self._connections = connections.pop_all()

    def _set_up(self) -> None:
        spec, nodes = self.spec, self._nodes
        # Everything is looked at before anything is changed.
        topologies = {role: Topology.of(node) for role, node in nodes.items()}
        self._cpus = cpus = {role: pinning.choose(spec, role, topologies[role]) for role in nodes}
        self._found = {
            role: [interfaces.inspect(nodes[role], name) for name in host.interfaces]
            for role, host in spec.hosts.items()
        }
        self._set_up_ends()
        for port in self._found["timestamper"]:
            apply(nodes["timestamper"], interfaces.tap_changes(nodes["timestamper"], port))
        for role, node in nodes.items():
            tuning.tune(node, spec.hosts[role], spec.hosts[role].interfaces)
        self.capture = self._backend(nodes["timestamper"], cpus["timestamper"])
        self._facts = {role: hostfacts.describe(node, cpus[role]) for role, node in nodes.items()}
        for role, node in nodes.items():
            self._facts[role] |= tuning.Tuning.read(node, spec.hosts[role].interfaces).facts()
        for side in spec.ends:
            is_shared = topologies[side].apart_from([cpus[side]], self.helper_cpus(side)) == []
            self._facts[side]["shares_core_with"] = ["capture"] if is_shared else []

    @abstractmethod
    def _set_up_ends(self) -> None:
        """Make the hosts at the link's ends fit for measuring."""

    def _host(self, side: Side) -> Host:
        end = self.spec.ends[side]
        return Host(
            self._nodes[side], end.interface, end.address, self._cpus[side], mac=self._found[side][0].mac
        )

    def _backend(self, node: Node, cpu: int) -> CaptureBackend:
        spec = self.spec.timestamper
        if spec.capture == "moongen" and spec.moongen:
            return moongen.MoonGenCapture(node, spec.moongen, spec.ports, spec.stamps, cpu)
        return KernelCapture(node, spec.ports, stamps=spec.stamps, cpu=cpu)

    def check_capture(self) -> None:
        """Refuse a timestamper that cannot capture with the file's stamps."""
        self._wait_for_links()
        try:
            with self.capture.start(STARTUP_SECONDS) as capture:
                capture.expect("ready")
                capture.finish()
        except NodeError as error:
            raise UsageError(
                f"The timestamper cannot capture with {self.capture.stamps} stamps. {error}",
                "Check its `ports` and `stamps` in the testbed file.",
            ) from None

    def _wait_for_links(self) -> None:
        for role, spec in self.spec.hosts.items():
            for name in spec.interfaces:
                interfaces.wait_for_link(self._nodes[role], name)


@contextmanager
def _hold(spec: LabSpec, claims: dict[str, Claim]) -> Iterator[dict[str, SshNode]]:
    """The three nodes by role, locked and with pqtap-wire, but otherwise unchanged."""
    with ExitStack() as stack:
        # In a fixed order, so that two campaigns cannot each get a part of the lab.
        connections = {
            name: stack.enter_context(connect(name, spec.ssh_config, claims[name])) for name in sorted(claims)
        }
        nodes = {role: SshNode(role, connections[host.ssh], host.folder) for role, host in spec.hosts.items()}
        for node in nodes.values():
            node.prepare()
        yield nodes
