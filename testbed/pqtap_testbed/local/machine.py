"""This machine and its cores, which one campaign at a time may use."""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import NamedTuple

from pqtap_model.hashing import digest
from pqtap_model.locks import holder, try_lock
from pqtap_model.manifest import Facts
from pqtap_model.paths import wire_binary
from pqtap_testbed.local.private import private_folder
from pqtap_testbed.seams import hostfacts
from pqtap_testbed.seams.cores import Topology
from pqtap_testbed.seams.node import Host, Node
from pqtap_testbed.seams.testbed import Site, TestbedBusy

_CPUS = Path(hostfacts.CPU_FOLDER)


class CoresBusy(TestbedBusy):
    """Another campaign holds this machine's cores."""


class Cores(NamedTuple):
    """Where each task runs; None is anywhere."""

    server: int
    client: int
    relay: int | None
    capture: int | None


class LocalNode(Node):
    """A node that shares this machine's files and its network."""

    def __init__(self, role: str, scratch: Path) -> None:
        self.role, self.wire = role, wire_binary()
        self.scratch = scratch / role
        self.scratch.mkdir(parents=True, exist_ok=True)
        self._lending = ExitStack()
        self._private: Path | None = None

    def argv(self, command: Sequence[str]) -> list[str]:
        """The command itself."""
        return list(command)

    def provide(self, local: Path) -> PurePath:
        """The file is there already."""
        return local

    @property
    def secrets(self) -> Path:
        """It lasts until `close`."""
        self._private = self._private or self._lending.enter_context(private_folder())
        return self._private

    def lend(self, name: str, content: bytes) -> PurePath:
        """Write it there."""
        if not (file := self.secrets / f"{digest(content.hex())}-{name}").exists():
            (partial := file.with_suffix(".partial")).write_bytes(content)
            partial.rename(file)
        return file

    def close(self) -> None:
        """Delete what it was lent."""
        self._lending.close()
        self._private = None

    def fetch(self, remote: PurePath, local: Path) -> None:
        """Move the file."""
        shutil.move(remote, local)


class Machine(Site):
    """For work that needs no link, and so no namespaces."""

    def __init__(self, name: str, scratch: Path) -> None:
        self.name, self.server = name, loopback(scratch, spread_over_cores().server)
        self._facts = hostfacts.describe(self.server.node, self.server.cpu)

    def identity(self) -> dict[str, str]:
        """The machine's kernel and CPU."""
        return identity(self.name, self._facts)

    def facts(self) -> dict[str, Facts]:
        """The machine."""
        return {"server": dict(self._facts)}

    def recover(self) -> None:
        """Nothing outlasts a run."""


def identity(name: str, facts: Facts) -> dict[str, str]:
    """Of a site on this machine."""
    return {"name": name, **{key: str(facts[key]) for key in ("kernel", "cpu", "cores")}}


def loopback(scratch: Path, cpu: int | None = None) -> Host:
    """This machine as a host that talks only to itself."""
    return Host(LocalNode("host", scratch), "lo", "127.0.0.1", cpu)


def spread_over_cores() -> Cores:
    """A physical core each while they last, endpoints first."""
    topology = Topology.of()
    server, *others = topology.ranked(topology.allowed)
    client, relay, capture, *_ = *others, None, None, None
    # On a single core, the client has its other thread if there is one.
    return Cores(
        server, min(topology.allowed - {server}, default=server) if client is None else client, relay, capture
    )


@contextmanager
def holding(cpus: Iterable[int | None]) -> Iterator[None]:
    """Keep other campaigns off these cores, or raise CoresBusy.

    The locks are on the kernel's own folders, which every user and every results folder has in common.
    """
    topology = Topology.of()
    threads = {_CPUS / f"cpu{topology.core(cpu)}" for cpu in cpus if cpu is not None}
    with ExitStack() as locks:
        for folder in sorted({folder if folder.exists() else Path("/") for folder in threads}):
            locks.callback(os.close, lock := os.open(folder, os.O_RDONLY))
            if not try_lock(lock):
                process = f" (process {pid})" if (pid := holder(lock)) else ""
                raise CoresBusy(
                    f"Another campaign{process} is using this machine's cores.",
                    "With --share-cores, both would run at once and disturb each other's times.",
                )
        yield
