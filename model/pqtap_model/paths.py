"""Where pqtap's own files are, in a checkout and in an installed wheel."""

import os
from pathlib import Path

from pqtap_model.errors import PqtapError

WIRE_BINARY = "wire/target/release/pqtap-wire"

_PACKAGE = Path(__file__).resolve().parent
# A wheel carries the checkout's other files under `assets`, at the same relative paths.
_ROOT = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parents[1]


def asset(relative: str) -> Path:
    """A file or folder that ships with pqtap, named by its path in the checkout."""
    return _ROOT / relative


def wire_binary() -> Path:
    """The Rust program that captures, relays and dissects."""
    binary = asset(WIRE_BINARY)
    if not binary.is_file():
        raise PqtapError(f"{binary} is missing. In a checkout, run `make setup`; otherwise reinstall pqtap.")
    return binary


def cache_dir() -> Path:
    """The folder for what can be built or downloaded again."""
    if chosen := os.environ.get("PQTAP_CACHE"):
        return Path(chosen).expanduser().absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pqtap"


def state_dir() -> Path:
    """The folder for what pqtap must remember of this user."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "pqtap"
