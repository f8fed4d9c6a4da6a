"""What a node is, and how busy its cores are."""

import os
import re

from pqtap_model.manifest import Facts
from pqtap_testbed.seams.node import Host, Node

CPU_FOLDER = "/sys/devices/system/cpu"

_CRYPTO_FLAGS = {"adx", "aes", "avx2", "avx512f", "bmi1", "bmi2", "pclmulqdq", "popcnt", "sha_ni", "vaes"}
_CPU_SETTINGS = {"governor": "cpufreq/scaling_governor", "core_threads": "topology/thread_siblings_list"}


def describe(node: Node, cpu: int | None = None) -> Facts:
    """The node's name, kernel and CPU, and the settings of the core that it pins to."""
    files = [f"{CPU_FOLDER}/cpu{cpu or 0}/{file}" for file in _CPU_SETTINGS.values()]
    hostname, kernel, model, flags, cores, *settings = node.run_all(
        [
            ["uname", "-n"],
            ["uname", "-r"],
            ["sh", "-c", "grep -m1 '^model name' /proc/cpuinfo || uname -m"],
            ["sh", "-c", "grep -m1 -E '^(flags|Features)' /proc/cpuinfo || :"],
            ["nproc", "--all"],
            *(["sh", "-c", 'cat "$1" 2>/dev/null || :', "sh", file] for file in files),
        ]
    )
    return {
        "hostname": hostname.strip(),
        "kernel": kernel.strip(),
        "cpu": model.split(":")[-1].strip(),
        "cpu_flags": " ".join(flag for flag in flags.split() if flag in _CRYPTO_FLAGS),
        "cores": int(cores),
        "pinned_to": cpu,
        **{name: text.strip() or None for name, text in zip(_CPU_SETTINGS, settings, strict=True)},
    }


def core_busy_ns(host: Host, *, nice: bool = True) -> int | None:
    """How long processes, or other virtual machines, have had the host's pinned cores since it booted."""
    pinned = "|".join(map(str, host.cpus))
    lines = re.findall(rf"^cpu(?:{pinned}) (.*)", host.node.run(["cat", "/proc/stat"]), re.MULTILINE)
    if not (pinned and lines):
        return None
    ticks = (map(int, line.split()[:8]) for line in lines)
    user, niced, system, _idle, _iowait, _irq, _softirq, steal = map(sum, zip(*ticks, strict=True))
    return int(user + nice * niced + system + steal) * 10**9 // os.sysconf("SC_CLK_TCK")


def parse_list(text: str) -> set[int]:
    """The CPUs in one of the kernel's lists, such as `0-3,8`."""
    ranges = (part.split("-") for part in text.replace(",", " ").split())
    return {cpu for ends in ranges for cpu in range(int(ends[0]), int(ends[-1]) + 1)}
