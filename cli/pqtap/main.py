"""The `pqtap` program."""

import atexit
import errno
import gc
import io
import logging
import os
import signal
import sys

from pqtap.console import Terminal, show_messages
from pqtap_model.errors import PqtapError

_MAKE_ROOM = "Make room, for example with `pqtap campaign prune`, and repeat the command."
_ELSEWHERE = "Run pqtap as its owner, or write elsewhere with --out or --results."
_REMEDIES = {
    errno.ENOSPC: _MAKE_ROOM,
    errno.EDQUOT: _MAKE_ROOM,
    errno.EROFS: _ELSEWHERE,
    errno.EACCES: _ELSEWHERE,
}


def main() -> None:
    """Run a command, and turn its errors into a message and an exit status."""
    # Searching the imported modules for garbage, at the start and the end, took a quarter of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    show_messages()
    if isinstance(sys.stdout, io.TextIOWrapper):  # A Latin-1 locale cannot spell a table, nor every label.
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
        if sys.stdout.isatty():  # A pipe gets the data as it is.
            sys.stdout = Terminal(sys.stdout.detach(), "utf-8", "surrogateescape", line_buffering=True)
    # Asked to end, clean up as after Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        from pqtap.app import app

        app()
    except BrokenPipeError:  # as in `pqtap analyze ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except PqtapError as error:
        logging.getLogger(__name__).error("%s", error)
        sys.exit(error.status)
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error.strerror or error
        logging.getLogger(__name__).error("%s", f"{cause}. {_REMEDIES.get(error.errno or 0, '')}".strip())
        sys.exit(1)
