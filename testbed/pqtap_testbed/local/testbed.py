"""The testbed on one machine: client, tap and server in namespaces, joined by two veth pairs."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path

from pqtap_model.errors import UsageError
from pqtap_model.factors import Configuration
from pqtap_model.link import Link
from pqtap_model.manifest import Facts
from pqtap_model.observation import Side
from pqtap_testbed.local.machine import identity, spread_over_cores
from pqtap_testbed.local.namespaces import namespaces
from pqtap_testbed.seams import hostfacts, netem, network
from pqtap_testbed.seams.capture import KernelCapture
from pqtap_testbed.seams.cores import Topology
from pqtap_testbed.seams.emulators import Emulator, Relay, Unemulated
from pqtap_testbed.seams.node import Command, Host, Node
from pqtap_testbed.seams.testbed import Testbed

log = logging.getLogger(__name__)

_PORTS = ("to-client", "to-server")
_ADDRESSES = ("10.0.0.1", "10.0.0.2")
_MACS = ("02:00:00:00:00:01", "02:00:00:00:00:02")
_INTERFACE = "eth0"
_NO_IPV6 = network.write_sysctl("net/ipv6/conf/default/disable_ipv6", "1")  # its chatter would share the link


class LocalTestbed(Testbed):
    """Use it in a `with` block. `emulator` is `auto`, `netem` or `relay`."""

    def __init__(self, name: str, scratch: Path, emulator: str = "auto") -> None:
        self.name, self._scratch, self._emulator = name, scratch, emulator
        self._resources = ExitStack()
        self._topology, self._cores = Topology.of(), spread_over_cores()._asdict()

    def __enter__(self) -> "LocalTestbed":
        try:
            self._build()
        except BaseException:
            self._resources.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._resources.close()

    def identity(self) -> dict[str, str]:
        """The machine's kernel and CPU."""
        return identity(self.name, self._described["client"])

    def helper_cpus(self, side: Side) -> set[int]:
        """The same for both sides."""
        return {cpu for task in ("capture", "relay") if (cpu := self._cores[task]) is not None}

    def check(self, configurations: Sequence[Configuration]) -> None:
        """netem must be there if it was asked for."""
        network.check(self.hosts.values(), configurations)
        if self._topology.shares(self.client.cpu, self.server.cpu):
            log.warning("There is one core only: client and server share it, and slow each other down.")
        if any(configuration.link != "none" for configuration in configurations):
            if self._emulator == "netem" and self._netem == "none":
                raise UsageError("This kernel has no netem.", f"{netem.REMEDY} Or use `--emulator relay`.")
            log.info("Links are emulated by %s", "the relay" if self._relays else "netem")

    @contextmanager
    def network(
        self, configuration: Configuration, seed: int, timeout: float, ports: Sequence[range] = ()
    ) -> Iterator[Emulator]:
        """Apply what differs from the run before, and start the emulator."""
        self._relaying = configuration.link != "none" and self._relays
        self._apply(self.tap, _forwarding(configuration, redirect=not self._relaying))
        for host, peer in ((self.client, self.server), (self.server, self.client)):
            if self._apply(host.node, network.commands(host, peer, configuration)):
                self._settings[host.node.role] = network.read_back(host, peer.address_for(configuration.ip))
            network.verify(host, self._settings[host.node.role], configuration)
        with self._link(configuration, seed, timeout, ports) as emulator:
            yield emulator

    def facts(self) -> dict[str, Facts]:
        """The machine, each side's network settings, and what else may run on its core."""
        tasks = {"client": self.client.cpu, "server": self.server.cpu, "capture": self._cores["capture"]}
        if self._relaying:
            tasks["relay"] = self._cores["relay"]
        facts = {role: {**known, **self._settings.get(role, {})} for role, known in self._described.items()}
        for side, host in self.hosts.items():
            sharers = [
                task for task, cpu in tasks.items() if task != side and self._topology.shares(cpu, host.cpu)
            ]
            facts[side]["shares_core_with"] = [*sharers]
        return facts

    def recover(self) -> None:
        """Start from new namespaces."""
        self._resources.close()
        self._build()

    def _build(self) -> None:
        nodes = self._resources.enter_context(namespaces(("timestamper", "client", "server"), self._scratch))
        self.tap, *ends = nodes
        self._applied: dict[str, list[Command]] = {}
        self._settings: dict[str, Facts] = {}
        for node in nodes:
            node.run(_NO_IPV6)
        for end, port, mac, address, peer_mac, peer in zip(
            ends, _PORTS, _MACS, _ADDRESSES, _MACS[::-1], _ADDRESSES[::-1], strict=True
        ):
            far = ["peer", "name", _INTERFACE, "address", mac, "netns", str(end.holder.pid)]
            self.tap.run(["ip", "link", "add", port, "up", "type", "veth", *far])
            end.run_all(
                [
                    ["ip", "address", "add", f"{address}/24", "dev", _INTERFACE],
                    ["ip", "link", "set", _INTERFACE, "up"],
                    ["ip", "neighbour", "add", peer, "lladdr", peer_mac, "dev", _INTERFACE],
                ]
            )
        self.client, self.server = (
            Host(end, _INTERFACE, address, self._cores[end.role], mac=mac)
            for end, address, mac in zip(ends, _ADDRESSES, _MACS, strict=True)
        )
        self.capture = KernelCapture(self.tap, _PORTS[::-1], direction="out", cpu=self._cores["capture"])
        self._described = {node.role: hostfacts.describe(node, self._cores.get(node.role)) for node in nodes}

    def _apply(self, node: Node, commands: list[Command]) -> bool:
        # No one else can reach these namespaces, so what was set stays set.
        if changed := self._applied.pop(node.role, None) != commands:
            node.run_all(commands)
        self._applied[node.role] = commands
        return changed

    @cached_property
    def _netem(self) -> netem.Support:
        return netem.support(self.tap)

    @property
    def _relays(self) -> bool:
        return self._emulator == "relay" or self._netem == "none"

    def _link(
        self, configuration: Configuration, seed: int, timeout: float, ports: Sequence[range]
    ) -> AbstractContextManager[Emulator]:
        if not (link := Link.parse(configuration.link)).emulated:
            return nullcontext(Unemulated())
        if self._relays:
            return Relay.running(self.tap, _PORTS, link, seed, ports, timeout, self._cores["relay"])
        return netem.Netem.running(
            self.client, self.server, configuration, seed if self._netem == "seeded" else None, ports
        )


def _forwarding(configuration: Configuration, *, redirect: bool) -> list[Command]:
    """The tap's ports. A bridge would forward too, but would put its netfilter code into the profiles."""
    commands: list[Command] = []
    for port, other in (_PORTS, _PORTS[::-1]):
        commands += [
            ["ip", "link", "set", port, "mtu", str(configuration.mtu)],
            ["ethtool", "-K", port, "tso", configuration.offload],  # the relay sizes its ring by it
            ["tc", "qdisc", "replace", "dev", port, "clsact"],
            ["tc", "filter", "del", "dev", port, "ingress"],
        ]
        if redirect:
            action = ["action", "mirred", "egress", "redirect", "dev", other]
            commands.append(
                ["tc", "filter", "add", "dev", port, "ingress", "u32", "match", "u32", "0", "0", *action]
            )
    return commands
