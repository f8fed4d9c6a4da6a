"""Records both endpoints of a profiled run with perf, and resolves the symbols where they ran."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePath

from pqtap_model.errors import UsageError
from pqtap_model.manifest import Manifest, Usage
from pqtap_model.observation import Observation, Side
from pqtap_model.runfolder import Draft
from pqtap_perf import commands, samples
from pqtap_perf.attribution import ProfileRow, Window, attribute
from pqtap_perf.rules import UNKNOWN, Role
from pqtap_testbed.measure.planned import PlannedRun
from pqtap_testbed.peers import Report, Running
from pqtap_testbed.planning.settings import Settings
from pqtap_testbed.seams.cores import Topology
from pqtap_testbed.seams.node import Host, Node
from pqtap_testbed.seams.process import NodeError
from pqtap_testbed.seams.testbed import Testbed

_DATA, _TEXT = "perf.data", "perf.txt"
_FEW_SAMPLES = 100
_TOLERATED_EXCESS = 0.1
_RIGHTS = "Run pqtap as root, or allow it with `sudo sysctl kernel.perf_event_paranoid=1`."
_USER_ONLY = f"perf saw user space only, so the profile lacks the kernel's time. {_RIGHTS}"
_VETH = "on veths, the peer's receive work counts as the sender's kernel time"


@dataclass(frozen=True)
class _Perf:
    version: str
    counters: list[str]
    user_only: bool

    def record(
        self, data: PurePath, target: list[str], settings: Settings, frame_pointers: bool = False
    ) -> list[str]:
        return commands.record(
            data,
            target,
            settings.profile_hz,
            self.counters,
            user_only=self.user_only,
            frame_pointers=frame_pointers,
        )


def check(host: Host, settings: Settings) -> None:
    """Refuse, with the remedy, a host that cannot be profiled."""
    node, core = host.node, _whole_core(host, settings)
    trial = _perf(node).record(node.scratch / _DATA, [*core, "true"], settings)
    try:
        # Its input stays open, since perf takes the end of that for an error.
        with node.start(f"{node.role}'s perf", trial, timeout=60) as perf:
            perf.await_end()
    except NodeError as error:
        remedy = _RIGHTS.replace("=1", "=0") if core else _RIGHTS
        raise UsageError(f"perf may not record on the {node.role}. {remedy}\n{error}") from None


@contextmanager
def recording(host: Host, side: Side, peer: Running, planned: PlannedRun, timeout: float) -> Iterator[None]:
    """Sample a peer, or its core, into the node's scratch folder."""
    node, settings = host.node, planned.settings
    target = _whole_core(host, settings) or commands.processes(peer.pids, threads=peer.has_threads)
    frame_pointers = planned.pair.ends[side].abilities.frame_pointers
    command = _perf(node).record(node.scratch / _DATA, target, settings, frame_pointers)
    with node.start(f"{node.role}'s perf", command, timeout=timeout, signal="INT") as perf:
        perf.send("enable")
        while "ack" not in perf.next_line():
            pass
        yield
        with suppress(NodeError):  # It ends by itself with the process that it watches.
            perf.send("stop")
        perf.await_end()


def _whole_core(host: Host, settings: Settings) -> list[str]:
    if settings.profile_scope == "process":
        return []
    if host.cpu is None:
        raise UsageError(
            f"A whole core needs a pinned {host.node.role}: give it a `cpu` in the testbed file."
        )
    return commands.core(host.cpu)


def store(
    testbed: Testbed,
    planned: PlannedRun,
    reports: dict[Side, Report],
    observations: list[Observation],
    manifest: Manifest,
    draft: Draft,
) -> None:
    """Write the `cpu_*` tables, from the samples between the warm-up and the last handshake's end."""
    measured = [one for one in observations if not one.warmup]
    tables: dict[str, list[ProfileRow]] = {}
    for side, host in testbed.hosts.items():
        # A program gives no records. Unless the client's are by the same clock, all of its run counts.
        witness = (
            "client" if side == "server" and planned.pair.server.file and _share_a_clock(testbed) else side
        )
        records, origin = (
            [own for one in measured if (own := getattr(one, witness))],
            reports[witness].origin_ns,
        )
        window = Window(
            side,
            len(measured if records else observations),
            planned.settings.profile_scope,
            _role(side, planned),
            start_ns=origin + min((record.start_ns for record in records), default=0),
            end_ns=origin + max((record.end_ns for record in records), default=reports[side].elapsed_ns),
        )
        for name, found in _read(host.node, window, draft.path).items():
            tables.setdefault(name, []).extend(found)
        manifest.profile[side] = {
            "perf": _perf(host.node).version,
            "window_ns": window.end_ns - window.start_ns,
        }
    draft.write_tables(tables)
    windows = tables["cpu_windows"]
    manifest.profile |= {"event": commands.TIME_EVENT, "stack_bytes": commands.STACK_BYTES}
    if any(row["cpu_ns"] < _FEW_SAMPLES * 10**9 / planned.settings.profile_hz for row in windows):
        manifest.warnings.append(
            f"a side has under {_FEW_SAMPLES} samples, so its profile is rough; run longer"
        )
    for row in windows:
        if warning := excess_warning(row, manifest.usage[row["side"]], planned.settings.profile_hz):
            manifest.warnings.append(warning)
    for row in tables["cpu_operations"]:
        if row["operation"] == UNKNOWN and row["share"] > 0.5:
            manifest.warnings.append(
                f"most of the {row['side']}'s profile has no known operation; the program may be stripped, "
                "or its stacks too deep"
            )
    if any(row["user_only"] for row in windows):
        manifest.warnings.append(_USER_ONLY)
    elif any(manifest.hosts[side].get("driver") == "veth" for side in testbed.hosts):
        manifest.warnings.append(_VETH)


def _share_a_clock(testbed: Testbed) -> bool:
    return Topology.of(testbed.client.node).machine == Topology.of(testbed.server.node).machine


def excess_warning(window: ProfileRow, usage: Usage, hz: int) -> str | None:
    """perf's clock runs on while a hypervisor holds the core. The process's own account does not."""
    if window["scope"] != "process":
        return None
    own_ns = usage.cpu_ns * window["handshakes"] / max(usage.handshakes, 1)
    sampling_error_ns = math.sqrt(own_ns * 10**9 / hz)
    if window["cpu_ns"] - own_ns <= max(_TOLERATED_EXCESS * own_ns, 3 * sampling_error_ns):
        return None
    return (
        f"perf counted more time than the {window['side']} used, so its profile is distorted; "
        "a hypervisor may have taken the core"
    )


def _read(node: Node, window: Window, folder: Path) -> dict[str, list[ProfileRow]]:
    data, text = node.scratch / _DATA, node.scratch / _TEXT
    script = 'data=$1 text=$2; shift 2; "$@" > "$text"; rm "$data"'
    node.run(["sh", "-ec", script, "sh", data, text, *commands.script(data)], timeout=3600)
    node.fetch(text, local := folder / _TEXT)
    with local.open(encoding="utf-8", errors="replace") as lines:
        tables = attribute(samples.parse(lines), window)
    local.unlink()
    return tables


def _role(side: str, planned: PlannedRun) -> Role:
    if (configuration := planned.configuration).auth == "mutual":
        return Role("both", configuration.sig)
    return Role("signs" if side == "server" else "verifies", configuration.sig)


@lru_cache(maxsize=4)
def _perf(node: Node) -> _Perf:
    try:
        version = node.run(commands.VERSION).strip()
    except NodeError:
        raise UsageError(
            f"The {node.role} has no perf that works. Install it: `sudo apt-get install linux-perf` on "
            "Debian, `sudo apt-get install linux-tools-$(uname -r)` on Ubuntu."
        ) from None
    counters = [name for name in commands.COUNTER_PERIODS if _counts(node, name)]
    return _Perf(version, counters, user_only=not _counts(node, f"{commands.TIME_EVENT}:k"))


def _counts(node: Node, event: str) -> bool:
    try:
        return re.search(r"^\d", node.run(commands.count(event)), re.MULTILINE) is not None
    except NodeError:
        return False
