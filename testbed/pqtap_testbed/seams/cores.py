"""A host's physical cores, and the one order in which tasks get them."""

import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from pqtap_testbed.seams.hostfacts import CPU_FOLDER, parse_list
from pqtap_testbed.seams.node import Node

_READ = f"""
cat /proc/sys/kernel/random/boot_id
sed -n 's/^Cpus_allowed_list://p' /proc/self/status
cd {CPU_FOLDER} 2>/dev/null
for file in online isolated; do echo "$(cat $file 2>/dev/null)"; done
cat cpu[0-9]*/topology/thread_siblings_list 2>/dev/null || :
"""


@dataclass(frozen=True)
class Topology:
    """CPUs have the kernel's numbers."""

    machine: str
    """The same for two nodes that share their cores."""
    allowed: set[int]
    online: set[int]
    isolated: set[int]
    threads: Mapping[int, set[int]]
    """For each CPU, all of its physical core."""

    @classmethod
    def of(cls, node: Node | None = None) -> "Topology":
        """By default, this machine's."""
        command = ["sh", "-c", _READ]
        machine, *lines = (node.run(command) if node else subprocess.check_output(command, text=True)).split(
            "\n"
        )
        allowed, online, isolated, *cores = map(parse_list, lines)
        return cls(
            machine, allowed, online or allowed, isolated, {cpu: core for core in cores for cpu in core}
        )

    def core(self, cpu: int) -> int:
        """Its physical core, which goes by its first thread."""
        return min(self.threads.get(cpu, [cpu]))

    def ranked(self, cpus: Iterable[int], first: int | None = None) -> list[int]:
        """One thread of each core: isolated ones first, and core 0, which takes interrupts, last."""
        # Otherwise by number: on CPUs with two kinds of core, low ones are the fast kind.
        order = sorted(cpus, key=lambda n: (n != first, n not in self.isolated, self.core(n) == 0, n))
        cores: dict[int, int] = {}
        for cpu in order:
            cores.setdefault(self.core(cpu), cpu)
        return list(cores.values())

    def apart_from(self, cpus: Iterable[int], taken: Iterable[int | None]) -> list[int]:
        """Those that share no core with the taken ones."""
        busy = {self.core(cpu) for cpu in taken if cpu is not None}
        return [cpu for cpu in cpus if self.core(cpu) not in busy]

    def shares(self, cpu: int | None, other: int | None) -> bool:
        """Whether two tasks may run on one core. None is anywhere."""
        return cpu is None or other is None or self.core(cpu) == self.core(other)
