"""A client, a tap and a server in network namespaces, for driving `pqtap-wire` by itself."""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from pqtap_model.paths import wire_binary

ADDRESSES = {
    socket.AF_INET: {"client": "10.0.0.1", "server": "10.0.0.2"},
    socket.AF_INET6: {"client": "fd00::1", "server": "fd00::2"},
}
MACS = {"client": "02:00:00:00:00:01", "server": "02:00:00:00:00:02"}
PEERS = {"client": "server", "server": "client"}
PATIENCE_S = 60

# Keeps a namespace alive for as long as its stdin is open, and hands out sockets that live in it.
HOLDER = """
import socket
parent = socket.socket(fileno=0)
parent.send(b".")
while kind := parent.recv(2):
    with socket.socket(*kind) as inside:
        socket.send_fds(parent, [b"."], [inside.fileno()])
"""


class Program:
    """A running command of `pqtap-wire` that has said that it is ready."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdout
        self.process = process
        line = process.stdout.readline()
        assert line, process.communicate()[1]
        self.ready = json.loads(line)

    def stop(self) -> Any:
        """Close its stdin, and return its last event."""
        out, errors = self.process.communicate(timeout=PATIENCE_S)
        assert self.process.returncode == 0, errors
        return json.loads(out)

    def failure(self) -> str:
        """Wait until it fails by itself, and return its message."""
        assert self.process.wait(PATIENCE_S) == 1
        out, errors = self.process.communicate()
        assert not out
        return errors


class Network:
    """Each end's `eth0` leads to the tap's `to-client` or `to-server`. The tap forwards nothing."""

    def __init__(self, stack: ExitStack, privileged: bool, family: socket.AddressFamily) -> None:
        self._family, self.addresses = family, ADDRESSES[family]
        self._stack = stack
        self._user = [] if privileged else ["--user", "--preserve-credentials"]
        self._holders: dict[str, tuple[int, socket.socket]] = {}
        self._hold("tap", ["unshare", "--net"] + ([] if privileged else ["--map-root-user"]))
        for end in PEERS:
            self._hold(end, [*self.enter("tap"), "unshare", "--net"])

    def enter(self, node: str) -> list[str]:
        """The prefix that runs a command on a node."""
        return ["nsenter", f"--target={self._holders[node][0]}", "--net", *self._user]

    def server(self, port: int) -> str:
        """The server's address with a port."""
        address = self.addresses["server"]
        return f"[{address}]:{port}" if ":" in address else f"{address}:{port}"

    def shell(self, node: str, *lines: str) -> str:
        """Run lines of shell on a node, and return what they print."""
        script = "\n".join(["PATH=$PATH:/usr/sbin:/sbin", *lines])
        return subprocess.check_output([*self.enter(node), "sh", "-ec", script], text=True)

    def socket(self, node: str, kind: socket.SocketKind) -> socket.socket:
        """A socket at an end's address."""
        holder = self._holders[node][1]
        holder.send(bytes([self._family, kind]))
        inside = self._stack.enter_context(socket.socket(fileno=socket.recv_fds(holder, 1, 1)[1][0]))
        inside.settimeout(PATIENCE_S)
        inside.bind((self.addresses[node], 0))
        return inside

    def start(self, *arguments: str | Path, prefix: Sequence[str] = (), node: str = "tap") -> Program:
        """Start `pqtap-wire`."""
        command = [*self.enter(node), *prefix, wire_binary(), *arguments]
        pipe = subprocess.PIPE
        process = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe, text=True)
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        return Program(process)

    def relay(self, up: Mapping[str, object], down: Mapping[str, object], seed: int = 1) -> Program:
        """Start the relay."""
        links = [f"--up={json.dumps(up)}", f"--down={json.dumps(down)}", f"--seed={seed}"]
        return self.start("relay", "--client=to-client", "--server=to-server", *links)

    def capture(self, folder: Path, direction: str, *more: str) -> Program:
        """Start a capture to `to-client.pcap` and `to-server.pcap`."""
        ports = [f"--port=to-{end}={folder}/to-{end}.pcap" for end in PEERS]
        return self.start("capture", *ports, f"--direction={direction}", "--stamps=software", *more)

    def connect(self, end: str, mtu: int, offload: bool) -> None:
        """Join an end to the tap, so that only a test's own traffic crosses."""
        state, peer = "on" if offload else "off", PEERS[end]
        is_six = self._family == socket.AF_INET6
        pair = f"ip link add to-{end} type veth peer name eth0 netns {self._holders[end][0]}"

        def bring_up(name: str) -> list[str]:
            return [
                f"ethtool -K {name} tx {state} tso {state} gso {state} gro off >/dev/null",
                f"[ ! -d /proc/sys/net/ipv6 ] || echo 1 >/proc/sys/net/ipv6/conf/{name}/disable_ipv6",
                f"ip link set {name} mtu {mtu} up",
            ]

        self.shell("tap", pair, *bring_up(f"to-{end}"))
        self.shell(
            end,
            f"ip link set eth0 address {MACS[end]}",
            *bring_up("eth0"),
            *["echo 0 >/proc/sys/net/ipv6/conf/eth0/disable_ipv6"] * is_six,
            f"ip address add {self.addresses[end]} dev eth0 {'nodad' * is_six}",
            f"ip route add {self.addresses[peer]} dev eth0 congctl cubic",
            f"ip neighbour add {self.addresses[peer]} lladdr {MACS[peer]} dev eth0",
        )

    def _hold(self, node: str, prefix: list[str]) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            process = subprocess.Popen([*prefix, sys.executable, "-IS", "-c", HOLDER], stdin=theirs.fileno())
        self._stack.enter_context(process)
        self._stack.callback(process.kill)
        self._stack.enter_context(ours)
        assert ours.recv(1), "cannot create a network namespace"
        self._holders[node] = (process.pid, ours)


@contextmanager
def network(
    mtu: int = 1500,
    offload: bool = False,
    privileged: bool | None = None,
    family: socket.AddressFamily = socket.AF_INET,
) -> Iterator[Network]:
    """A network that lasts for the block. Unless `privileged`, it lies in a user namespace."""
    with ExitStack() as stack:
        built = Network(stack, os.geteuid() == 0 if privileged is None else privileged, family)
        for end in PEERS:
            built.connect(end, mtu, offload)
        yield built
