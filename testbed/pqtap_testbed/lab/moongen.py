"""Capture with the user's MoonGen, which runs moongen-scripts/capture.lua."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

from pqtap_model.paths import asset
from pqtap_testbed.seams.capture import CaptureBackend, Stamps
from pqtap_testbed.seams.node import Node
from pqtap_testbed.seams.process import Process

MAX_MTU = 1500
"""MoonGen configures its ports without jumbo frames."""

_VIRTUAL_RING_FRAMES = 16384
# In the script's folder, because Lua would split a search path at a `;`.
_LAUNCH = 'cd "$1" && printf "%s\\n" "$2" > "$3" && shift 3 && exec "$@"'


@dataclass
class MoonGenCapture(CaptureBackend):
    """`ports` are DPDK's port numbers, or interfaces that DPDK reads as virtual ports."""

    name: ClassVar[str] = "moongen"

    node: Node
    program: str
    ports: Sequence[str]
    stamps: Stamps
    cpu: int

    def start(self, timeout: float) -> Process:
        """Write DPDK's configuration, and start MoonGen on it."""
        scripts, config = self.node.provide(asset("moongen-scripts")), self.node.scratch / "dpdk.lua"
        numbers = ["0", "1"] if self._virtual else self.ports
        ports = [str(word) for pair in zip(numbers, self.files, strict=True) for word in pair]
        moongen = [self.program, "./capture.lua", f"--dpdk-config={config}", self.stamps, *ports]
        launch = ["sh", "-c", _LAUNCH, "sh", str(scripts), self.dpdk_config(), str(config)]
        return self.node.start("MoonGen capture", [*launch, *moongen], timeout=timeout)

    def dpdk_config(self) -> str:
        """One core, and for virtual ports neither PCI nor huge pages. No NIC is ever bound."""
        options = ["--huge-unlink"]  # Or its files would keep all huge pages after it has ended.
        if self._virtual:
            options = ["--no-pci", "--no-huge", "-m", "256"]
            for number, name in enumerate(self.ports):
                options += ["--vdev", f"net_af_packet{number},iface={name},framecnt={_VIRTUAL_RING_FRAMES}"]
        cli = ", ".join(map(_lua_string, options))
        return f"DPDKConfig {{ cores = {{ {self.cpu} }}, sharedCores = 1, cli = {{ {cli} }} }}"

    @property
    def _virtual(self) -> bool:
        return not self.ports[0].isdecimal()


def _lua_string(text: str) -> str:
    plain = range(0x20, 0x7F)
    escaped = (
        chr(byte) if byte in plain and byte not in b'"\\' else f"\\{byte:03}" for byte in text.encode()
    )
    return f'"{"".join(escaped)}"'
