"""Link emulators: the kernel's netem on both hosts' egress, or our relay inside the local tap."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from pqtap_model.factors import Configuration
from pqtap_model.link import Direction, Link
from pqtap_model.manifest import Emulation, Flow
from pqtap_testbed.seams.node import Command, Host, Node
from pqtap_testbed.seams.process import NodeError, Process

NetemSupport = Literal["none", "unseeded", "seeded"]
NETEM_REMEDY = "Load it with `modprobe sch_netem`; some distributions ship it in a package of extra modules."

NETEM_HANDLE = "7071:"
LATE_SHARE = 0.05
"""The relay fell behind if it sent more than this share of a direction's packets over 1 ms late."""


class Emulator(Protocol):
    """A link that is in place for one run."""

    def finish(self) -> Emulation:
        """What it did to the packets. Called once, after the last handshake."""


class Unemulated:
    """The bare link."""

    def finish(self) -> Emulation:
        """Nothing was done."""
        return Emulation()


def netem_support(node: Node) -> NetemSupport:
    """Whether the node has netem, and can seed it. Tried in a namespace of its own, so nothing changes."""
    attempts: dict[NetemSupport, list[str]] = {"seeded": ["seed", "1"], "unseeded": []}
    for support, words in attempts.items():
        with suppress(NodeError):
            node.run(["unshare", "--net", "tc", "qdisc", "add", "dev", "lo", "root", "netem", *words])
            return support
    return "none"


@dataclass(frozen=True)
class Netem:
    """netem as the root qdisc of the client's and the server's interface."""

    client: Host
    server: Host
    link: Link

    @classmethod
    @contextmanager
    def running(
        cls, client: Host, server: Host, configuration: Configuration, seed: int | None
    ) -> Iterator["Netem"]:
        """Put the link in place, and take it away afterwards. `seed` needs seeded support."""
        link = Link.parse(configuration.link)
        with ExitStack() as undo:
            for number, (host, direction) in enumerate(((client, link.up), (server, link.down))):
                words = direction.words() + ([] if direction.limit else ["limit", str(direction.queue_limit)])
                words += [] if seed is None else ["seed", str(2 * seed + number)]
                root = ["dev", host.interface, "root", "handle", NETEM_HANDLE]
                host.node.run(["tc", "qdisc", "replace", *root, "netem", *words])
                undo.callback(_undo, host, ["tc", "qdisc", "del", *root])
                # TCP hands the qdisc bundles of segments even with offloads off, and netem would delay or
                # lose each bundle as a whole.
                if configuration.offload == "off":
                    shown = json.loads(
                        host.node.run(["ip", "-details", "-json", "link", "show", "dev", host.interface])
                    )
                    segments = ["ip", "link", "set", "dev", host.interface, "gso_max_segs"]
                    host.node.run([*segments, "1"])
                    undo.callback(_undo, host, [*segments, str(shown[0]["gso_max_segs"])])
            yield cls(client, server, link)

    def finish(self) -> Emulation:
        """Read the qdiscs' options and counters."""
        up, down = _netem_qdisc(self.client), _netem_qdisc(self.server)
        flows = _netem_flow(up, self.link.up), _netem_flow(down, self.link.down)
        details = {"position": "senders' egress", "up": up["options"], "down": down["options"]}
        return Emulation(emulator="netem", up=flows[0], down=flows[1], details=details)


def _netem_flow(qdisc: dict[str, Any], direction: Direction) -> Flow:
    """netem has one counter for both kinds of drop, so overflows are known only without planned loss."""
    drops = qdisc["drops"]
    return Flow(
        packets=qdisc["packets"] + drops, lost=drops, overflowed=None if direction.mean_loss else drops
    )


def _netem_qdisc(host: Host) -> dict[str, Any]:
    listing = host.node.run(["tc", "-json", "-statistics", "qdisc", "show", "dev", host.interface])
    for qdisc in json.loads(listing):
        if qdisc["kind"] == "netem":
            return dict(qdisc)
    raise NodeError(f"netem was removed from the {host.node.role}'s interface during the run.")


def _undo(host: Host, command: Command) -> None:
    with suppress(NodeError):  # A host that is gone restores itself.
        host.node.run(command)


@dataclass(frozen=True)
class Relay:
    """`pqtap-wire relay`, which forwards between two interfaces of one node."""

    process: Process

    @classmethod
    @contextmanager
    def running(
        cls, node: Node, ports: tuple[str, str], link: Link, seed: int, timeout: float, cpu: int | None
    ) -> Iterator["Relay"]:
        """Forward between the client's port and the server's."""
        options = ["--client", ports[0], "--server", ports[1], "--seed", str(seed)]
        options += ["--up", relay_json(link.up), "--down", relay_json(link.down)]
        with node.start("relay", [node.wire, "relay", *options], timeout=timeout, cpu=cpu) as process:
            process.expect("ready")
            yield cls(process)

    def finish(self) -> Emulation:
        """Stop the relay and read its counters."""
        done = self.process.finish()
        up, down = Flow.model_validate(done["up"]), Flow.model_validate(done["down"])
        return Emulation(
            emulator="relay",
            up=up,
            down=down,
            dropped=done["up"]["dropped"] + done["down"]["dropped"],
            stalled_ns=self.process.stalls(),
            fell_behind=any((flow.late or 0) > LATE_SHARE * flow.packets for flow in (up, down)),
            details={"position": "in the path", **{key: done[key] for key in done.keys() - {"event"}}},
        )


def relay_json(direction: Direction) -> str:
    """A direction as the relay takes it."""
    return json.dumps(
        {
            "delay_ns": direction.delay_ns,
            "jitter_ns": direction.jitter_ns,
            "loss": float(direction.loss_percent / 100),
            "gemodel": [float(share / 100) for share in direction.gemodel_percent] or None,
            "rate_bps": direction.rate_bps,
            "limit": direction.queue_limit,
        }
    )
