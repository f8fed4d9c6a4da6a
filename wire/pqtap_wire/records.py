"""The dissector's output as types."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec

from pqtap_model.capture_summary import CaptureSummary
from pqtap_model.errors import UsageError
from pqtap_model.observation import WireRecord
from pqtap_wire import analyze
from pqtap_wire.selection import EVERYTHING, Selection

_DECODER = msgspec.json.Decoder(WireRecord)


class Step(msgspec.Struct, frozen=True):
    """A packet."""

    time_ns: int
    from_client: bool
    payload_bytes: int
    repeats: bool
    carries: tuple[str, ...]


class Ladder(WireRecord, frozen=True, kw_only=True):
    """A connection with its packets."""

    ladder: tuple[Step, ...]


@contextmanager
def dissect(
    captures: Sequence[Path],
    scratch: Path | None = None,
    selection: Selection = EVERYTHING,
    *,
    known_tap: bool = True,
    secrets: bytes = b"",
) -> Iterator[tuple[Iterator[WireRecord], CaptureSummary]]:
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


def ladder(captures: Sequence[Path], selection: Selection, number: int) -> tuple[Ladder, CaptureSummary]:
    """One connection; the first is 1."""
    with tempfile.TemporaryFile() as output:
        summary = analyze(captures, ["--ladder", str(min(number, 2**63)), *selection.options()], output)
        output.seek(0)
        if not (chosen := msgspec.json.decode(output.read(), type=list[Ladder])):
            raise UsageError(
                f"There is no TLS connection number {number}: the input has {summary.handshakes}."
            )
    return chosen[0], summary
