"""pqtap's side of the peers' protocol, which docs/architecture.md describes."""

import csv
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath

from pqtap_model import runfolder
from pqtap_model.manifest import Facts, Usage
from pqtap_model.observation import EndpointRecord
from pqtap_testbed.peers.peer import Assignment, Message, Report, Running
from pqtap_testbed.seams.node import Host, Node
from pqtap_testbed.seams.process import Event, NodeError, Process

Options = dict[str, object]
"""True is a flag. None and False are left out."""

_TAKE = 'cat "$1" && rm "$1"'
_DYING_SECONDS = 0.5
_LONGEST_LULL = 30
"""In mean times between two starts."""


def run_options(node: Node, assignment: Assignment) -> Options:
    """Those that are not about TLS."""
    options: Options = {
        "timeout-ms": round(1000 * assignment.deadline_seconds),
        "overlap": assignment.overlap,
        "rows": _rows(node, assignment),
    }
    if assignment.side == "client":
        pace, asked = assignment.pace, assignment.configuration
        options |= {
            "seconds": pace.seconds,
            # The handshake that fetches the ticket is no sample.
            "min-handshakes": pace.min_handshakes + asked.resumes,
            "gap-us": round(max(1000 * asked.gap, 10**6 * pace.idle_seconds)),
            "stagger-us": round(10**6 * pace.stagger_seconds),
            "first-port": pace.ports.start or None,
            "ports": len(pace.ports) or None,
            "hello-pause-us": round(1000 * asked.hello_pause) or None,
            "running": assignment.observes,
            "ask-software": assignment.asks_software,
        }
        if turns := pace.turns:
            options |= {
                "turns": turns.socket,
                "seat": turns.seat,
                "turn-us": round(10**6 * turns.turn_seconds),
            }
    return options


def launch(
    host: Host, assignment: Assignment, command: Sequence[str], timeout: float, folder: PurePath | None = None
) -> Process:
    """Start an end on the host's cores."""
    many_files = assignment.configuration.load > 0 or assignment.overlap > 1
    return host.node.start(
        assignment.side, command, timeout=timeout, cpu=host.cpus, many_files=many_files, folder=folder
    )


def keylog(node: Node, assignment: Assignment) -> PurePath:
    """Where a QUIC client writes its secrets."""
    return node.secrets / f"client-{assignment.port}.keylog"


def words(options: Mapping[str, object]) -> list[str]:
    """The options as a command line."""
    given = {name: value for name, value in options.items() if value is not None and value is not False}
    return [
        word for name, value in given.items() for word in (f"--{name}", str(value))[: 2 - (value is True)]
    ]


class ProtocolPeer(Running):
    """A process that speaks the protocol."""

    def __init__(
        self, node: Node, assignment: Assignment, process: Process, facts: Facts, versions: Mapping[str, str]
    ) -> None:
        self._node, self._assignment, self._process = node, assignment, process
        ready = process.expect("ready")
        self.pids, self.has_threads = ready.get("pids", [ready["pid"]]), ready.get("threads", False)
        self.port, self.versions = ready.get("port", assignment.port), versions
        self.warning = ready.get("warning")
        self.facts = facts | {name: ready[name] for name in ("openssl", "libssl") if name in ready}
        self._done: Event | None = None

    def go(self) -> None:
        self._process.send("go")

    def wait(self, server: Running | None = None) -> None:
        if self._done:
            return
        pace, asked = self._assignment.pace, self._assignment.configuration
        patience = self._assignment.deadline_seconds + asked.gap / 1000 + 2 * pace.stagger_seconds
        if asked.load:  # Only the first worker reports, and it may long have nothing to do.
            patience += asked.hold + _LONGEST_LULL * len(self._assignment.cpus) / asked.load + pace.seconds
        completed, progressed = 0, time.monotonic()
        check_server = server.check if server else lambda _: None
        try:
            while (event := self._process.next_event(patience + 5))["event"] != "done":
                check_server(0)
                if event["completed"] > completed:
                    completed, progressed = event["completed"], time.monotonic()
                elif pace.must_progress and (waited := time.monotonic() - progressed) > 1.5 * patience:
                    raise NodeError(f"The server hung: no handshake completed for {waited:.0f} s.")
        except NodeError:
            check_server(_DYING_SECONDS)  # its crash explains more than the client's complaint
            raise
        self._done = event

    def check(self, seconds: float = 0) -> None:
        self._process.check(seconds)

    def finish(self) -> Report:
        done = self._done or self._process.finish()
        stalled_ns = self._process.stalls()
        with tempfile.TemporaryDirectory(prefix="pqtap-rows-") as folder:
            self._node.fetch(_rows(self._node, self._assignment), rows := Path(folder, "rows.csv"))
            with rows.open(encoding="utf-8", errors="replace", newline="") as file:
                records = list(runfolder.typed(csv.DictReader(file), EndpointRecord))
        logged = b""
        if self._assignment.configuration.transport == "quic" and self._assignment.side == "client":
            logged = self._node.run(["sh", "-c", _TAKE, "sh", keylog(self._node, self._assignment)]).encode()
        if len(records) != done["handshakes"]:
            raise NodeError(f"The {self._assignment.side} wrote {len(records)} of {done['handshakes']} rows.")
        usage = Usage.model_validate(done | {"handshakes": done["cpu_handshakes"]})
        messages = list(map(Message._make, done.get("messages", ())))
        chains = [list(map(bytes.fromhex, chain.split())) for chain in done.get("chains", ())]
        times = done["origin_ns"], done["elapsed_ns"], stalled_ns
        return Report(usage, records, *times, messages, logged, chains=chains, software=done.get("software"))


def _rows(node: Node, assignment: Assignment) -> PurePath:
    return node.scratch / f"{assignment.side}-{assignment.port}.csv"
