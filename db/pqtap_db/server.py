"""The private PostgreSQL server in a results folder.

It runs while someone holds a share of `users.lock`, or while the file `stay` exists. Its processes
hold `server.lock`. The kernel frees both locks after any crash, so no state needs repair.
"""

import errno
import hashlib
import logging
import os
import pwd
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import quote

from pqtap_builds import conda
from pqtap_db import keeper
from pqtap_db.home import DATA, VERSION, claim, home
from pqtap_model.errors import PqtapError
from pqtap_model.locks import try_lock, unlock

log = logging.getLogger(__name__)

_PORT = 5432  # Only names the socket: nothing listens on the network.
_LONGEST_SOCKET_FOLDER = 107 - len(f"/.s.PGSQL.{_PORT}")
_PATIENCE_S = 60
_POLL_S = 0.01
_LEAST_FREE_BYTES = 64 * 10**6  # An empty database takes 40 MB.
# Reached through its working folder, the data may lie at any length of path and below any parent.
_HERE = "/proc/self/cwd"
_SETTINGS = {
    "listen_addresses": "",
    "port": _PORT,
    "unix_socket_directories": _HERE,
    "dynamic_shared_memory_type": "mmap",  # in the data folder, so kill -9 leaves nothing in /dev/shm
    "wal_level": "minimal",
    "max_wal_senders": 0,
    "max_logical_replication_workers": 0,
    "log_checkpoints": "off",
    "work_mem": "64MB",
    "timezone": "UTC",
}


def program(name: str) -> Path:
    """One of PostgreSQL's programs, such as `psql`."""
    return conda.install("postgresql", f"postgresql={VERSION}") / "bin" / name


class Server:
    """The server of one results folder, running or not."""

    def __init__(self, results: Path) -> None:
        self._own = results.resolve() / "postgres"
        self.folder = home(self._own.parent)
        self._data = self.folder / DATA
        self._pid_file = self._data / "postmaster.pid"
        self._stay = self.folder / "stay"
        self._log = self.folder / "log"

    @contextmanager
    def running(self, *, stay: bool = False) -> Iterator[str]:
        """Use the server, and yield its URL. With `stay`, it then runs on until `stop`."""
        with self._open("users.lock") as users:
            for _ in self._patiently("stop"):  # It is locked while the server stops.
                if try_lock(users, shared=True):
                    break
            try:
                self._ensure_started()
                if stay:
                    self._stay.touch()
                yield f"postgresql://pqtap@/postgres?host={quote(str(self._socket_folder()))}&port={_PORT}"
            finally:
                unlock(users)
                if self._pid_file.exists() and try_lock(users) and not self._stay.exists():
                    self.stop()

    def stop(self) -> bool:
        """Stop the server, whoever uses it. False if it was not running."""
        if not self.folder.is_dir():
            return False
        with self._open("server.lock") as lock:
            self._stay.unlink(missing_ok=True)
            if try_lock(lock):
                return False
            signalled, ways, due = None, list(keeper.SIGNALS), 0.0
            for _ in self._patiently("stop"):
                pid = self._pid()
                # Another process means that a user has already started the next server.
                if try_lock(lock) or (signalled and pid not in (None, signalled)):
                    break
                if pid and not signalled:
                    signalled = pid
                if pid and ways and time.monotonic() >= due:
                    due = time.monotonic() + keeper.SECONDS_TO_STOP
                    with suppress(ProcessLookupError):
                        os.kill(pid, ways.pop(0))
        return True

    def erase(self) -> None:
        """Stop the server and delete its data, so that the next use fills it from the run folders."""
        self.stop()
        with self._open("server.lock") as lock:
            if not try_lock(lock):
                raise PqtapError("Another pqtap has started the database again.", "Wait for it to end.")
            if self._data.exists():  # The next start clears away what a crash leaves of it.
                shutil.rmtree(self.folder / "fresh", ignore_errors=True)
                shutil.rmtree(self._data.rename(self.folder / "fresh"))

    def _ensure_started(self) -> None:
        started = False
        for _ in self._patiently("start"):
            with self._open("server.lock") as lock:
                if try_lock(lock):
                    if started:
                        raise self._failure()
                    self._start(lock)
                    started = True
                elif self._pid(ready=True):
                    return

    def _start(self, lock: IO[str]) -> None:
        self._log.write_bytes(b"")
        if not self._data.exists():
            if self.folder != self._own and os.path.lexists(self._own):
                log.info(
                    "%s was not made by you in this place, and is left alone. Building one in %s",
                    self._own,
                    self.folder,
                )
            fresh = self.folder / "fresh"
            shutil.rmtree(fresh, ignore_errors=True)
            fresh.mkdir(mode=0o700)
            options = ["--username=pqtap", "--auth=trust", "--encoding=UTF8", "--locale=C"]
            self._run([*_unprivileged("initdb"), *options], fresh, lock)
            claim(fresh)
            fresh.rename(self._data)
        seal = claim(self._data)
        for left_behind in (self._stay, self._pid_file, *self._data.glob(".s.PGSQL.*")):
            left_behind.unlink(missing_ok=True)
        self._data.chmod(0o700)  # A copy may have lost the mode that PostgreSQL insists on.
        keep = [sys.executable, "-IS", keeper.__file__, str(lock.fileno())]
        settings = [f"--{name}={value}" for name, value in _SETTINGS.items()]
        self._run(
            [*keep, "../users.lock", "../stay", str(seal), *_unprivileged("postgres"), *settings],
            self._data,
            lock,
        )

    def _run(self, command: list[str], folder: Path, lock: IO[str]) -> None:
        with self._log.open("a") as output:
            result = subprocess.run(
                command,
                cwd=folder,
                env={"PATH": os.environ.get("PATH", os.defpath), "PGDATA": _HERE},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                pass_fds=[lock.fileno()],
                start_new_session=True,
                check=False,
            )
        if result.returncode:
            raise self._failure()

    def _pid(self, *, ready: bool = False) -> int | None:
        """The server's main process, if that lives and, where asked, accepts connections."""
        try:
            pid, *lines = (line.strip() for line in self._pid_file.read_text().splitlines())
            is_ours = Path("/proc", pid, "cwd").samefile(self._data)
        except (OSError, ValueError):
            return None
        return int(pid) if is_ours and (not ready or lines[-1:] == ["ready"]) else None

    def _socket_folder(self) -> Path:
        if len(bytes(self._data)) <= _LONGEST_SOCKET_FOLDER and "," not in str(self._data):
            return self._data
        # Not TMPDIR, which may be long too, and differs between those who share the URL.
        links = Path(f"/tmp/pqtap-{os.geteuid()}")
        links.mkdir(mode=0o700, exist_ok=True)
        if (found := links.lstat()).st_uid != os.geteuid() or found.st_mode & 0o077:
            raise PqtapError(f"{links} is not your private folder. Remove it, or use a shorter --results.")
        link = links / hashlib.sha256(bytes(self._data)).hexdigest()[:16]
        with suppress(FileExistsError):
            link.symlink_to(self._data)
        return link

    def _open(self, name: str) -> IO[str]:
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            return (self.folder / name).open("a+")
        except OSError as error:
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            raise PqtapError(
                f"Cannot use the database in {self.folder}: {error.strerror}.",
                "Make room." if full else "Name another folder with --results, or a server with --db.",
            ) from None

    def _patiently(self, action: str) -> Iterator[None]:
        deadline = time.monotonic() + _PATIENCE_S
        while time.monotonic() < deadline:
            yield
            time.sleep(_POLL_S)
        raise PqtapError(
            f"The database did not {action} within {_PATIENCE_S} s; see {self._log}. "
            "If another host is using this results folder, share a server with --db."
        )

    def _failure(self) -> PqtapError:
        lines = self._log.read_text(errors="replace").strip().splitlines()[-4:]
        if any(line.startswith("unshare:") for line in lines):
            remedy = "As root it needs user namespaces: allow them, run pqtap as another user, or use --db."
        elif (free := shutil.disk_usage(self.folder).free) < _LEAST_FREE_BYTES:
            remedy = f"The disk of {self.folder} is full, with {free / 1e6:.0f} MB left. Make room."
        else:
            remedy = "If it is damaged, `pqtap db rebuild` makes it anew from the run folders."
        return PqtapError("\n".join([f"The database did not start. {remedy}", *lines]))


def _unprivileged(name: str) -> list[str]:
    """PostgreSQL refuses root and nameless users. A user namespace makes them another user."""
    try:
        refused = pwd.getpwuid(os.geteuid()).pw_uid == 0
    except KeyError:
        refused = True
    disguise = ["unshare", "--user", "--map-user=1", "--map-group=1"] if refused else []
    return [*disguise, str(program(name))]
