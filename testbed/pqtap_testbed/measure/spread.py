"""The two ends' cores under load: as many as planned for the server, and all spare ones for the client."""

from dataclasses import dataclass, replace

from pqtap_model.errors import UsageError
from pqtap_model.observation import Side
from pqtap_testbed.seams.cores import Topology
from pqtap_testbed.seams.node import Host
from pqtap_testbed.seams.testbed import Testbed


@dataclass(frozen=True)
class Spread:
    """The two hosts with their cores."""

    hosts: dict[Side, Host]
    is_shared: bool
    """No core was left for the client, so it has one of the server's."""


def spread(testbed: Testbed, server_cores: int) -> Spread:
    """One thread of each physical core. The helpers keep theirs if there are enough."""
    client, server = Topology.of(testbed.client.node), Topology.of(testbed.server.node)
    for_client, for_server = _usable(client, testbed.client), _usable(server, testbed.server)
    if len(for_server) < server_cores:
        raise UsageError(
            f"server_cores is {server_cores}, and the server has {len(for_server)}.",
            "Give fewer. The threads of one core count once.",
        )
    is_one_machine = client.machine == server.machine
    free = server.apart_from(for_server, testbed.helper_cpus("server"))
    taken = (free if len(free) >= server_cores + is_one_machine else for_server)[:server_cores]
    left = client.apart_from(for_client, taken if is_one_machine else ())
    spare = client.apart_from(left, testbed.helper_cpus("client")) or left
    cpus: dict[Side, list[int]] = {"client": spare or taken[-1:], "server": taken}
    hosts = {
        side: replace(host, cpu=cpus[side][0], more_cpus=tuple(cpus[side][1:]))
        for side, host in testbed.hosts.items()
    }
    return Spread(hosts, is_shared=not spare)


def _usable(topology: Topology, host: Host) -> list[int]:
    """Isolated cores are ours only if the endpoint has one of them anyway."""
    apart = topology.isolated if host.cpu in topology.isolated else set()
    return topology.ranked(topology.allowed | apart, first=host.cpu)
