"""Any server or client as a peer. `pqtap-wire adapt` speaks the protocol for it."""

import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePath, PurePosixPath
from uuid import uuid4

from msgspec import structs

from pqtap_builds import conda
from pqtap_builds.cache import build_once, run_step
from pqtap_model.errors import UsageError
from pqtap_model.hashing import digest
from pqtap_model.manifest import Facts
from pqtap_model.text import without_secrets
from pqtap_testbed.peers.endpoint import Endpoint
from pqtap_testbed.peers.files import PeerFile, built_in
from pqtap_testbed.peers.peer import Assignment, Peer, Report, Running
from pqtap_testbed.peers.protocol import Options, ProtocolPeer, launch, run_options, words
from pqtap_testbed.seams.client_site import Connections
from pqtap_testbed.seams.node import Host, Node
from pqtap_testbed.seams.process import NodeError
from pqtap_testbed.stacks import Offer, Stack

_LOADED = re.compile(r"^\s*(\S+) => (.+) \(0x\w+\)$", re.MULTILINE)
_OF_OPENSSL = ("libssl.", "libcrypto.")
_MOST_CONNECTIONS = 65536  # more than the client has ports
_VERSION = re.compile(r"\d+(\.\d+)+[\w+~-]*")
# Prints three lines: the program's hash, the banner of the OpenSSL that it loads, and its own word.
_IDENTIFY = r"""
program=$(command -v "$1") && [ -x "$program" ] || { echo "there is no program $1" >&2; exit 1; }
shift
[ $# -gt 0 ] && echo || sha256sum < "$program" | cut -c-12
library=$(ldd "$program" 2>/dev/null | sed -n 's/.*libcrypto.* => \(.*\) (.*/\1/p')
banner='OpenSSL [0-9]+\.[0-9]+\.[0-9]+[a-z]* +[0-9]+ [A-Z][a-z]{2} '
echo "$(LC_ALL=C grep -aoEm1 "$banner" "${library:-/dev/null}" | head -1)"
"$@" 2>&1
"""


@dataclass(frozen=True)
class Program(Peer):
    """`stack` spells its algorithms, and with `on_stack` lends it its libraries."""

    file: PeerFile
    stack: Stack
    knows_randoms = False

    @property
    def offers(self) -> Mapping[str, Offer]:
        """The stack's, as far as the file lists any."""
        return offers_of(self.file, self.stack.offers)

    @property
    def versions(self) -> dict[str, str]:
        """Runs are pooled only if a user's file is the same."""
        text = self.file.model_dump_json(exclude_defaults=True, exclude={"carried"})
        own = {} if self.file.name in built_in() else {f"{self.file.name} peer file": digest(text)[:12]}
        return own | (self.stack.versions if self.file.on_stack else {})

    def check(self, node: Node, *, profiled: bool = False) -> None:
        """Refuse a node that lacks the program."""
        if self.file.on_stack:
            Endpoint(self.stack).check(node)
        try:
            self._identify(node)
        except NodeError as error:
            raise UsageError(
                f"{self.file.name} does not run on the {node.role}. {error.cause.partition(' (`')[0]}.",
                "Install it there, or give its whole path in the peer file.",
            ) from None

    @contextmanager
    def start(self, host: Host, assignment: Assignment, timeout: float) -> Iterator[Running]:
        """Start a server, or prepare to start a client for each connection."""
        node, (version, library) = host.node, self._identify(host.node)
        facts: Facts = {"peer": f"{self.file.name} {version}", "library": library}
        versions = {self.file.name: version}
        if library and not self.file.on_stack:
            versions[f"{self.file.name} library"] = library
        # It holds links with plain names, so that no path of the user's needs quoting in a configuration.
        folder = PurePosixPath(f"/tmp/pqtap-peer-{uuid4().hex}")
        with launch(host, assignment, self.command(node, assignment, folder), timeout, folder) as process:
            running = _Adapter(node, assignment, process, facts, versions)
            running.file = self.file
            yield running

    def command(self, node: Node, assignment: Assignment, folder: PurePath) -> list[str]:
        """The adapter's command line, with all that it needs provided on the node."""
        file, side, credentials = self.file, assignment.side, assignment.credentials
        asked, links = assignment.configuration, {"ca.pem": credentials.root(node)}
        if assignment.shows_chain:
            links["chain.pem"], links["chain.pem.key"] = credentials.identity(node, side)
        if side == "server" and "page_bytes" in file.abilities.supports:
            links["site"] = node.provide(_site(asked.page_bytes))
        paths = {"config": "config", "chain": "chain.pem", "key": "chain.pem.key", "ca": "ca.pem"}
        paths |= {"site": "site", "page": "site/index.html", "folder": ""}
        values = {name: str(folder / path) for name, path in paths.items()} | {
            "address": assignment.address,
            "port": assignment.port,
            "host": credentials.host or "server.test",
            "socket": assignment.socket,
            "ipv6": asked.ip == 6,
            "page_bytes": asked.page_bytes,
            "groups": assignment.group_list(self.offers, marked=False),
            "marked_groups": assignment.group_list(self.offers, marked=True),
            "sigalgs": ":".join(assignment.schemes(self.offers)),
            "cipher": assignment.told("cipher") or "",
            "compression": "" if asked.compression == "none" else asked.compression,
            "mutual": asked.auth == "mutual",
            "resume": asked.resumes,
            **dict.fromkeys(("early", "quic_early"), asked.mode == "early"),
            "quic": asked.transport == "quic",
            "retry": asked.address_validation == "on",
            **_load_values(assignment),
        }
        options = run_options(node, assignment) | {"name": file.name, "folder": folder}
        texts = file.render(values)
        return [
            *(str(node.wire), "adapt", *self._role(node, assignment), *words(options)),
            *(f"--link={name}={target}" for name, target in links.items()),
            *(f"--env={item}" for item in (*self._environment(node), *texts.environment)),
            f"--file=config={texts.config}",
            *([f"--expect={texts.expect}"] if file.expect else []),
            *("--", self._program(node), *filter(None, texts.arguments)),
        ]

    def _role(self, _node: Node, assignment: Assignment) -> list[str]:
        """What the adapter is to do with the program."""
        options: Options = {"keep-output": self.file.times is not None}
        if assignment.side == "server":
            asked = assignment.configuration
            resumed = asked.resumes and Connections(asked.transport, assignment.socket)
            options = {"port": assignment.port, "udp": asked.transport == "quic", "resumed": resumed}
        return [assignment.side, *words(options)]

    def _program(self, node: Node) -> str:
        if self.file.conda:
            return str(node.provide(_installed(self.file)) / "bin" / PurePath(self.file.command[0]).name)
        return str(node.provide(self.file.carried)) if self.file.carried else self.file.command[0]

    def _environment(self, node: Node) -> list[str]:
        if self.file.on_stack:
            root = node.provide(self.stack.root)
            if {":", ";"} & set(str(root)):  # The loader splits there, and would take the system's OpenSSL.
                raise UsageError(
                    f"{self.file.name} cannot load libraries from {root}, whose path has a ':' or a ';'.",
                    "Choose another `folder` in the testbed file, or another PQTAP_CACHE.",
                )
            return self.stack.environment(root)[1:]
        return ["OPENSSL_CONF=/dev/null"] if self.file.conda else []  # It would read the one in this cache.

    def _identify(self, node: Node) -> tuple[str, str | None]:
        """The program's version, or else its hash; and its TLS library, if that is known."""
        file, program = self.file, self._program(node)
        asking = [program if word == file.command[0] else word for word in file.version]
        said = node.run(["env", *self._environment(node), "sh", "-c", _IDENTIFY, "sh", program, *asking])
        hashed, banner, word = said.split("\n", 2)
        number = _VERSION.search(word)
        version = number[0] if number else word.strip().partition("\n")[0][:60] or f"with the hash {hashed}"
        return version, file.library or " ".join(banner.split()[:2]) or None


class _Adapter(ProtocolPeer):
    """`pqtap-wire adapt`, whose rows have what the program printed."""

    file: PeerFile

    def finish(self) -> Report:
        report, times = super().finish(), self.file.times
        for index, record in enumerate(report.records):
            if record.reason and not self.file.browser:  # Its long names of errors would pass for keys.
                report.records[index] = structs.replace(record, reason=without_secrets(record.reason))
            if times and record.outcome == "ok":  # What a failed program prints may be any number.
                try:
                    report.records[index] = times.read(record)
                except ValueError as error:
                    self.warning = f"some or all of {self.file.name}'s own times are unknown: {error}"
        return report


def offers_of(file: PeerFile, stacks_own: Mapping[str, Offer]) -> dict[str, Offer]:
    """What a program offers, given the stack that spells its algorithms."""
    listed = {name: offer for name, offer in stacks_own.items() if name in (file.algorithms or stacks_own)}
    if file.on_stack:
        return listed
    code = file.library or file.name
    return {
        name: replace(offer, library=code, vector_code=None, slow_curve=False)
        for name, offer in listed.items()
    }


def _load_values(assignment: Assignment) -> dict[str, object]:
    if not (load := assignment.configuration.load):
        # Beside each open connection there may be a dead one.
        return {
            "cores": 1,
            "cpu_mask": "",
            "connections": (assignment.overlap > 1) * (512 + 2 * assignment.overlap),
        }
    # nginx closes idle connections when its own are nearly used up.
    connections = 512 + round(1.25 * load * assignment.deadline_seconds)
    mask = f"{sum(1 << cpu for cpu in assignment.cpus):b}"
    return {
        "cores": len(assignment.cpus),
        "cpu_mask": mask,
        "connections": min(connections, _MOST_CONNECTIONS),
    }


def _installed(file: PeerFile) -> Path:
    """A folder for a node, with the program from conda-forge and the libraries that it loads."""
    name = PurePath(file.command[0]).name

    def build(root: Path) -> None:
        prefix = conda.install("program", *file.conda)
        # sbin/ first: nginx's bin/ has only a script.
        if not (program := shutil.which(name, path=f"{prefix}/sbin:{prefix}/bin")):
            raise UsageError(f"The packages of {file.name} have no program {name}.")
        for folder in ("bin", "lib"):
            (root / folder).mkdir()
        shutil.copy(program, root / "bin" / name)
        listing = run_step(["sh", "-c", 'ldd "$1" || :', "sh", program])  # A static program has none.
        for library, path in _LOADED.findall(listing):
            is_lent = file.on_stack and library.startswith(_OF_OPENSSL)
            if Path(path).resolve().is_relative_to(prefix.resolve()) and not is_lent:
                shutil.copyfile(path, root / "lib" / library)

    return build_once(f"program-{name}", digest(*file.conda, str(file.on_stack)), build)


def _site(page_bytes: int) -> Path:
    return build_once(
        "site", str(page_bytes), lambda site: (site / "index.html").write_bytes(b"x" * page_bytes)
    )
