"""The dissector's output as types."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from pqtap_model.observation import Sighting
from pqtap_wire import Summary, analyze
from pqtap_wire.servers import EVERYTHING, Selection

_DECODER = msgspec.json.Decoder(Sighting)


@contextmanager
def dissect(
    captures: Sequence[Path],
    scratch: Path | None = None,
    selection: Selection = EVERYTHING,
    *,
    known_tap: bool = True,
    secrets: bytes = b"",
) -> Iterator[tuple[Iterator[Sighting], Summary]]:
    """Each TLS connection in the captures, which are merged by time. They wait on the disk, in `scratch`.

    A known tap shows each packet once, so no packet is left out as a copy. `secrets` is a key log.
    """
    options = ["--format", "lines", *selection.options(), *["--keep-copies"] * known_tap]
    with tempfile.TemporaryFile(dir=scratch) as lines:
        with tempfile.TemporaryFile() as keylog:  # It has no name, so a crash leaves nothing behind.
            keylog.write(secrets)
            keylog.flush()
            os.set_inheritable(keylog.fileno(), True)
            keys = [f"--keylog=/dev/fd/{keylog.fileno()}"] if secrets else []
            summary = analyze(captures, [*options, *keys], lines)
        lines.seek(0)
        yield map(_DECODER.decode, lines), summary
