"""The SSH connection to a host. The host's lock lasts as long as it does."""

import base64
import getpass
import json
import logging
import os
import re
import shlex
import shutil
import socket
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from uuid import uuid4

from pqtap_model.errors import PqtapError
from pqtap_testbed.seams.node import local_environment
from pqtap_testbed.seams.process import HOLD, STARTUP_SECONDS, Event, NodeError, Process
from pqtap_testbed.seams.testbed import TestbedBusy

log = logging.getLogger(__name__)

UNDO_JOURNAL = "/run/pqtap/undo"
BEAT_SECONDS = 10.0
PATIENCE_SECONDS = 60
"""A host that hears no beat for this long restores itself."""

_MASTER_OPTIONS = (
    "BatchMode=yes",
    "ConnectTimeout=15",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
    "ControlMaster=yes",
    "ControlPersist=no",
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
)
_MOST_PROGRAMS = 6
"""On one connection. sshd allows ten sessions, and short commands need some."""
# Marks the command for keeper.sh.
_MARKED = 'export LC_ALL=C PATH="$PATH:/usr/sbin:/sbin"; exec "$@" 9</run/pqtap/running'
_REMEDIES = {
    "sudo:": "Log in as root, or let this user run `sudo` without a password.",
    "Host key verification": "Log in once by hand, and check the host's key.",
    "Permission denied": "pqtap cannot type a password: use a key, or an agent.",
    "": "Check that `ssh` reaches it without a question.",
}


@dataclass(frozen=True)
class Claim:
    """Who holds a host. Only a claim with the same token can take it over."""

    campaign: str
    token: str = field(default_factory=lambda: uuid4().hex)

    def line(self) -> str:
        """What the host answers to a rival."""
        user = f"user {os.getuid()}"
        with suppress(KeyError, OSError):
            user = getpass.getuser()
        holder = (
            f"'{self.campaign}' of {user} on {socket.gethostname()} (process {os.getpid()}), "
            f"since {datetime.now().astimezone():%Y-%m-%d %H:%M %Z}"
        )
        return json.dumps({"event": "busy", "holder": holder, "token": self.token})


@dataclass(frozen=True)
class Connection:
    """A host that is held, and runs commands as root."""

    host: str
    socket: Path
    keeper: Process
    open_spare: Callable[[], Path]
    """Opens one more connection, which lasts as long as this one."""
    _programs: dict[Path, list[Process]] = field(default_factory=dict)

    def launch(self, name: str, command: Sequence[str]) -> Process:
        """Start a long-running program, over a connection that has a session to spare."""
        for programs in self._programs.values():
            programs[:] = [program for program in programs if program.running]
        sockets = (self.socket, *self._programs)
        roomy = (path for path in sockets if len(self._programs.get(path, ())) < _MOST_PROGRAMS)
        path = next(roomy, None) or self.open_spare()
        program = Process(name, self.argv(command, path), local_environment())
        self._programs.setdefault(path, []).append(program)
        return program

    def argv(self, command: Sequence[str], over: Path | None = None) -> list[str]:
        """What to execute here, so that the host runs `command`."""
        self.keeper.check()
        # Should the connection end now, ssh would open another, to a host that is no longer ours.
        shared_only = ["-F", os.devnull, "-S", str(over or self.socket), "-o", "ProxyCommand=false"]
        return ["ssh", *shared_only, "-T", "host", _as_root(["sh", "-c", _MARKED, "sh", *command])]


@contextmanager
def connect(host: str, ssh_config: str | None, claim: Claim) -> Iterator[Connection]:
    """Lock the host and undo what a crash left there. Afterwards, it is as it was found."""
    if not shutil.which("ssh"):
        raise PqtapError("`ssh` is missing.", "Install it with `sudo apt-get install openssh-client`.")
    # A socket's path must be short, and ssh expands some characters in it.
    parent = None if re.fullmatch(r"[\w/.-]{1,50}", tempfile.gettempdir(), re.ASCII) else "/tmp"
    with tempfile.TemporaryDirectory(prefix="pqtap-ssh-", dir=parent) as folder, ExitStack() as spares:

        def master(path: Path, line: str) -> Process:
            ssh = ["ssh", *(["-F", ssh_config] if ssh_config else []), "-T", "-S", str(path)]
            ssh += [f"-o{option}" for option in _MASTER_OPTIONS]
            return Process(f"connection to {host}", [*ssh, "--", host, line])

        def open_spare() -> Path:
            spare = Path(folder, uuid4().hex[:6])
            spares.enter_context(master(spare, shlex.join(HOLD))).expect("ready")
            return spare

        script = Path(__file__).with_name("keeper.sh").read_text()
        command = ["sh", "-c", script, "pqtap-keeper", claim.line(), claim.token, str(PATIENCE_SECONDS)]
        with master(path := Path(folder, "socket"), _as_root(command)) as keeper:
            _wait_for_lock(keeper, host)
            try:
                with _beating(keeper):
                    yield Connection(host, path, keeper, open_spare)
            finally:
                _release(keeper, host)


def _as_root(command: Sequence[str]) -> str:
    """A line for the host's login shell."""
    sudo = '[ "$(id -u)" = 0 ] || set -- sudo -n'
    return f'{sudo}; exec "$@" env SSH_CONNECTION="$SSH_CONNECTION" {shlex.join(command)}'


def _answer(keeper: Process, host: str) -> Event:
    while (event := keeper.next_event(STARTUP_SECONDS))["event"] == "unrestored":
        command = base64.b64decode(event["base64"]).decode(errors="replace")
        log.warning("A setting of %s was not restored. This command failed there: %s", host, command)
    return event


def _wait_for_lock(keeper: Process, host: str) -> None:
    try:
        answer = _answer(keeper, host)
    except NodeError as error:
        remedy = next(remedy for sign, remedy in _REMEDIES.items() if sign in str(error))
        raise NodeError(f"{error.cause.rstrip('.')}.", remedy) from None
    if answer["event"] == "busy":
        raise TestbedBusy(f"{host} is in use by {answer['holder']}.", "Wait until that ends.")


def _release(keeper: Process, host: str) -> None:
    keeper.stop()
    try:
        _answer(keeper, host)
    except NodeError:
        log.warning("%s was lost. It restores itself within a minute, or when pqtap next reaches it.", host)


@contextmanager
def _beating(keeper: Process) -> Iterator[None]:
    """Tell the host that pqtap is alive: behind a broken network, sshd may not notice for hours."""
    ended = threading.Event()

    def beat() -> None:
        with suppress(NodeError, ValueError):  # The next command reports a dead connection.
            while not ended.wait(BEAT_SECONDS):
                keeper.send("beat")

    thread = threading.Thread(target=beat, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
