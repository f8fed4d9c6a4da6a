"""Which core each role is pinned to."""

from pqtap_model.errors import UsageError
from pqtap_testbed.lab.spec import LabSpec
from pqtap_testbed.seams.cores import Topology


def choose(spec: LabSpec, role: str, topology: Topology) -> int:
    """The file's `cpu` for the role, or else the best core that no other role has."""
    host = spec.hosts[role]
    if host.cpu is not None:
        if host.cpu not in topology.online:
            raise UsageError(
                f"{role}.cpu is {host.cpu}, which is not online.", f"Choose from {sorted(topology.online)}."
            )
        return host.cpu
    sharers = {name: other.cpu for name, other in spec.hosts.items() if other.ssh == host.ssh}
    cores = topology.ranked(topology.online)
    free = topology.apart_from(cores, sharers.values()) or cores
    turn = [name for name, cpu in sharers.items() if cpu is None].index(role)
    return free[turn % len(free)]
