"""A lab host in one of the three roles."""

import hashlib
import io
import subprocess
import tarfile
from collections.abc import Sequence
from pathlib import Path, PurePath, PurePosixPath
from typing import BinaryIO

from pqtap_model.errors import UsageError
from pqtap_model.hashing import digest
from pqtap_model.paths import wire_binary
from pqtap_testbed.lab.changes import Change, apply
from pqtap_testbed.lab.connection import Connection
from pqtap_testbed.seams.node import Command, Node
from pqtap_testbed.seams.process import NodeError, Process

_SUMS = ".sha256"
_INTACT = f'cd "$1" 2>/dev/null && sha256sum --status -c {_SUMS} 2>/dev/null && echo intact || :'
_UNPACK = f'umask 077; rm -rf "$1"; mkdir -p "$1"; cd "$1"; tar -xmof -; sha256sum --quiet -c {_SUMS} >&2'
_RECEIVE = 'umask 077; cat > "$1"'
_SEND = 'cat "$1"; sha256sum < "$1" >&2; rm "$1"'


class SshNode(Node):
    """Needs only a shell and the usual tools on the host: pqtap brings its own programs."""

    def __init__(self, role: str, connection: Connection, folder: str) -> None:
        self.role, self.connection = role, connection
        # Names that nothing else has, because pqtap deletes them.
        self.scratch = PurePosixPath(folder, f"pqtap-{role}")
        self._store = PurePosixPath(folder, "pqtap-files")
        self._provided: dict[Path, PurePath] = {}
        self._lent: set[PurePath] = set()

    @property
    def secrets(self) -> PurePath:
        """The scratch folder, which the host's keeper removes."""
        return self.scratch

    def prepare(self) -> None:
        """Make the scratch folder, and bring pqtap-wire."""
        if noise := self.run(["true"]):
            raise UsageError(
                f"The login shell of {self.connection.host} prints {noise[:80]!r}, which would spoil file "
                "transfers.",
                "Make its start-up files quiet for commands.",
            )
        apply(self, [Change(["mkdir", "-p", "-m700", self.scratch], undo=["rm", "-rf", self.scratch])])
        self.wire = self.provide(wire_binary())
        self.check_runs("pqtap-wire", [self.wire, "--version"])

    def check_runs(self, what: str, command: Command) -> None:
        """Refuse a host that cannot run a program which was built on this machine."""
        try:
            self.run(command)
        except NodeError as error:
            raise UsageError(
                f"{what} does not run on {self.connection.host}. {error}.",
                "It needs this machine's architecture, a C library at least as new, "
                f"and a {self.role}.folder without noexec.",
            ) from None

    def argv(self, command: Sequence[str]) -> list[str]:
        """Go through the host's connection."""
        return self.connection.argv(command)

    def provide(self, local: Path) -> PurePath:
        """Copy it, unless the host has an intact copy of the same content."""
        if local not in self._provided:
            folder = self._store / digest(local.name, local)
            if not self.run(["sh", "-c", _INTACT, "sh", folder]):
                self._transfer(_UNPACK, folder, f"copy {local.name} to", upload=_archive(local))
            self._provided[local] = folder / local.name
        return self._provided[local]

    def lend(self, name: str, content: bytes) -> PurePath:
        """Copy it into the host's memory, from where it is deleted however the campaign ends."""
        folder = PurePosixPath(f"/run/pqtap/lent-{self.role}")
        if not self._lent:
            apply(self, [Change(["mkdir", "-p", "-m700", folder], undo=["rm", "-rf", folder])])
        if (file := folder / f"{digest(content.hex())}-{name}") not in self._lent:
            self._transfer(_RECEIVE, file, f"copy {name} to", upload=content)
            self._lent.add(file)
        return file

    def fetch(self, remote: PurePath, local: Path) -> None:
        """Move the file here, and check that all of it came."""
        with local.open("w+b") as file:
            said = self._transfer(_SEND, remote, f"fetch {remote.name} from", download=file)
            file.seek(0)
            if hashlib.file_digest(file, "sha256").hexdigest() not in said:
                raise NodeError(
                    f"{remote.name} from the {self.role} arrived damaged.", f"Is {local.parent} full?"
                )

    def _launch(self, name: str, command: Sequence[str]) -> Process:
        return self.connection.launch(name, command)

    def _transfer(
        self, script: str, remote: PurePath, what: str, upload: bytes = b"", download: BinaryIO | None = None
    ) -> str:
        # No timeout: a capture may be large, and ssh itself notices a dead connection.
        result = subprocess.run(
            self.argv(["sh", "-ec", script, "sh", str(remote)]),
            input=upload,
            stdout=download or subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
            check=False,
        )
        said = result.stderr.decode(errors="replace").strip()
        if result.returncode:
            raise NodeError(f"Cannot {what} the {self.role}: {said[-500:] or 'the connection was lost'}")
        return said


def _archive(local: Path) -> bytes:
    """A tar file of a file or folder, with the checksum of each file."""
    files = sorted(path for path in (local.rglob("*") if local.is_dir() else [local]) if path.is_file())
    archive, sums = io.BytesIO(), b""
    with tarfile.open(fileobj=archive, mode="w", dereference=True) as tar:
        for file in files:
            name = file.relative_to(local.parent)
            tar.add(file, str(name))
            sums += hashlib.sha256(file.read_bytes()).hexdigest().encode() + b"  " + bytes(name) + b"\n"
        entry = tarfile.TarInfo(_SUMS)
        entry.size = len(sums)
        tar.addfile(entry, io.BytesIO(sums))
    return archive.getvalue()
