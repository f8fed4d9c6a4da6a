"""The two ends' cores under load: as many as planned for the server, and all spare ones for the client."""

from dataclasses import dataclass, replace

from pqtap_model.errors import UsageError
from pqtap_model.observation import Side
from pqtap_testbed.hostfacts import CPU_FOLDER, parse_list
from pqtap_testbed.node import Host
from pqtap_testbed.testbed import Testbed


@dataclass(frozen=True)
class Spread:
    """The two hosts with their cores."""

    hosts: dict[Side, Host]
    is_shared: bool
    """No core was left for the client, so it has one of the server's."""


def spread(testbed: Testbed, server_cores: int) -> Spread:
    """One thread of each physical core. The helpers keep theirs if there are enough."""
    client_boot, for_client = _cores(testbed.client)
    server_boot, for_server = _cores(testbed.server)
    if len(for_server) < server_cores:
        raise UsageError(
            f"server_cores is {server_cores}, and the server has {len(for_server)}.",
            "Give fewer. The threads of one core count once.",
        )
    is_one_machine = client_boot == server_boot
    free = [cpu for cpu in for_server if cpu not in testbed.helper_cpus("server")]
    taken = (free if len(free) >= server_cores + is_one_machine else for_server)[:server_cores]
    left = [cpu for cpu in for_client if not is_one_machine or (cpu in for_server and cpu not in taken)]
    spare = [cpu for cpu in left if cpu not in testbed.helper_cpus("client")] or left
    cpus: dict[Side, list[int]] = {"client": spare or taken[-1:], "server": taken}
    hosts = {
        side: replace(host, cpu=cpus[side][0], more_cpus=tuple(cpus[side][1:]))
        for side, host in testbed.hosts.items()
    }
    return Spread(hosts, is_shared=not spare)


def _cores(host: Host) -> tuple[str, list[int]]:
    """What tells its machine from others, and its cores: its own first, and the one for interrupts last."""
    boot, allowed, isolated, siblings = host.node.run_all(
        [
            ["cat", "/proc/sys/kernel/random/boot_id"],
            ["sed", "-n", "s/^Cpus_allowed_list://p", "/proc/self/status"],
            ["sh", "-c", f"cat {CPU_FOLDER}/isolated 2>/dev/null || :"],
            ["sh", "-c", f"cat {CPU_FOLDER}/cpu[0-9]*/topology/thread_siblings_list 2>/dev/null || :"],
        ]
    )
    apart = parse_list(isolated) if host.cpu in parse_list(isolated) else set()
    core_of = {cpu: line for line in siblings.split() for cpu in parse_list(line)}
    cores: dict[str, int] = {}
    for cpu in sorted(parse_list(allowed) | apart, key=lambda n: (n != host.cpu, n not in apart, n == 0, n)):
        cores.setdefault(core_of.get(cpu, str(cpu)), cpu)
    return boot, list(cores.values())
