"""A place on this machine for copies of a user's key."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from uuid import uuid4

from pqtap_model.paths import wire_binary
from pqtap_testbed.seams.process import HOLD, Process


@contextmanager
def private_folder() -> Iterator[Path]:
    """Only this user can enter it. Its guard removes it however pqtap ends."""
    folder = Path(f"/tmp/pqtap-private-{uuid4().hex}")
    guard = [str(wire_binary()), "guard", "--folder", str(folder), "--", *HOLD]
    with Process("guard of a private folder", guard) as holder:
        holder.expect("ready")
        yield folder
