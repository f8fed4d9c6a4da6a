"""A script that starts the private server, and stops it when its last user has gone, however it went.

Arguments: the descriptor of the server's lock, the users' lock file, the file that asks the
server to stay, the file for the data's fingerprint, and the server's command.
"""

import fcntl
import hashlib
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

# PostgreSQL can hang in a fast shutdown while it recovers from a crash. An immediate one loses nothing.
SIGNALS = (signal.SIGINT, signal.SIGQUIT, signal.SIGKILL)
SECONDS_TO_STOP = 8


def fingerprint(data: Path) -> str:
    """It changes if a file is added or replaced, but not with a mode or a hard link."""
    paths = sorted(Path(folder, name) for folder, _, names in os.walk(data) for name in names)
    files = ((path.name, path.lstat()) for path in paths)
    facts = [(name, found.st_ino, found.st_size, found.st_mtime_ns) for name, found in files]
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def _stop_when_unused(server: subprocess.Popen[bytes], users: Path, stay: Path) -> None:
    with users.open() as lock:
        # Held until the server has stopped, so that a new user waits and then starts another.
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not stay.exists():
            for way in SIGNALS:
                server.send_signal(way)
                with suppress(subprocess.TimeoutExpired):
                    server.wait(SECONDS_TO_STOP)


def _keep(server_lock: str, users: str, stay: str, seal: str, *command: str) -> None:
    if os.fork():
        return  # The starter is left with no child to wait for.
    # Every process of the server inherits the lock: it is free exactly when the last has ended.
    server = subprocess.Popen(command, pass_fds=[int(server_lock)])
    threading.Thread(target=_stop_when_unused, args=(server, Path(users), Path(stay)), daemon=True).start()
    if server.wait() == 0:  # After a crash, some of its processes may still be writing.
        with suppress(OSError):
            Path(seal).write_text(fingerprint(Path()), encoding="ascii")


if __name__ == "__main__":
    _keep(*sys.argv[1:])
