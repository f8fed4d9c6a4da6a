"""Network namespaces that are held by a process, not by a name, and so vanish whenever pqtap does."""

import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from pqtap_model.errors import PqtapError
from pqtap_testbed.local.machine import LocalNode
from pqtap_testbed.seams.node import local_environment
from pqtap_testbed.seams.process import HOLD, NodeError, Process

_PACKAGES = {"unshare": "util-linux", "nsenter": "util-linux", "ip": "iproute2", "ethtool": "ethtool"}
_REMEDY = (
    "Run pqtap as root, or allow user namespaces: on Ubuntu with "
    "`sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`, in a container with `--privileged`."
)


class Namespace(LocalNode):
    """A node that shares this machine's files and has a network of its own."""

    def __init__(self, role: str, holder: Process, scratch: Path) -> None:
        super().__init__(role, scratch)
        self.holder = holder

    def argv(self, command: Sequence[str]) -> list[str]:
        """Enter the holder's namespaces."""
        return [*_enter(self.holder), "--net", "--", *command]


@contextmanager
def namespaces(roles: Sequence[str], scratch: Path) -> Iterator[list[Namespace]]:
    """An empty namespace for each role. Without root, they share a user namespace in which we are root."""
    environment = local_environment()
    if missing := {
        package for tool, package in _PACKAGES.items() if not shutil.which(tool, path=environment["PATH"])
    }:
        raise PqtapError(
            "Tools are missing.", f"Install them with `sudo apt-get install {' '.join(sorted(missing))}`."
        )
    with ExitStack() as stack:
        nodes: list[Namespace] = []
        for role in roles:
            if nodes:
                unshare = [*_enter(nodes[0].holder), "--", "unshare"]
            else:
                unshare = ["unshare", *(["--map-root-user"] if os.geteuid() else [])]
            holder = stack.enter_context(
                Process(f"{role}'s namespace", [*unshare, "--net", *HOLD], environment)
            )
            try:
                holder.expect("ready")
                nodes.append(Namespace(role, holder, scratch))
                stack.callback(nodes[-1].close)
                nodes[-1].run(["ip", "link", "set", "lo", "up"])
            except NodeError as error:
                raise PqtapError(f"Cannot make network namespaces. {error}", _REMEDY) from None
        yield nodes


def _enter(holder: Process) -> list[str]:
    return [
        "nsenter",
        f"--target={holder.pid}",
        *(["--user", "--preserve-credentials"] if os.geteuid() else []),
    ]
