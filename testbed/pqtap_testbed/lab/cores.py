"""Which core each role is pinned to."""

from pqtap_model.errors import UsageError
from pqtap_testbed.hostfacts import CPU_FOLDER, parse_list
from pqtap_testbed.lab.changes import optional
from pqtap_testbed.lab.spec import LabSpec
from pqtap_testbed.node import Node


def choose(spec: LabSpec, node: Node) -> int:
    """The file's `cpu` for the node's role, or else the best core that no other role has."""
    host, cpus = spec.hosts[node.role], _by_preference(node)
    if host.cpu is not None:
        if host.cpu not in cpus:
            raise UsageError(
                f"{node.role}.cpu is {host.cpu}, which is not online.", f"Choose from {sorted(cpus)}."
            )
        return host.cpu
    sharers = {role: other.cpu for role, other in spec.hosts.items() if other.ssh == host.ssh}
    free = [cpu for cpu in cpus if cpu not in sharers.values()] or cpus
    turn = [role for role, cpu in sharers.items() if cpu is None].index(node.role)
    return free[turn % len(free)]


def _by_preference(node: Node) -> list[int]:
    """The node's CPUs: isolated ones first, and CPU 0, which takes most interrupts, last."""
    files = (optional(["cat", f"{CPU_FOLDER}/{name}"]) for name in ("online", "isolated"))
    online, isolated = map(parse_list, node.run_all(files))
    return sorted(online, key=lambda cpu: (cpu not in isolated, cpu == 0, cpu))
