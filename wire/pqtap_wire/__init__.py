"""Captures into handshakes, through the program `pqtap-wire`."""

import json
import logging
import subprocess
import tempfile
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NamedTuple

from pqtap_model.capture_summary import CaptureFile, CaptureSummary, UdpPort
from pqtap_model.catalogue import WireGroup, wire_groups
from pqtap_model.errors import PqtapError, UsageError
from pqtap_model.paths import wire_binary


class Correction(NamedTuple):
    """How far the clock of one capture, counted from 0, is ahead at two of its own times."""

    capture: int
    t0_ns: int
    offset0_ns: int
    t1_ns: int
    offset1_ns: int


def analyze(
    captures: Sequence[Path], options: Sequence[str], out: IO[Any] | None, declared: Iterable[WireGroup] = ()
) -> CaptureSummary:
    """Run `pqtap-wire analyze`, which prints to `out`, or else to our standard output. `-` is our input."""
    with tempfile.NamedTemporaryFile("w", suffix=".csv") as groups:
        groups.write(wire_groups(declared))
        groups.flush()
        return _run(["analyze", "--groups", groups.name, *options], captures, out)


def merge(
    captures: Sequence[Path], out: Path | Mapping[int, Path], corrections: Sequence[Correction] = ()
) -> CaptureSummary:
    """Merge captures by time into one compressed pcap, or one for each server's port. Damage is logged."""
    options = [f"--correct={':'.join(map(str, correction))}" for correction in corrections]
    if isinstance(out, Path):
        options.append(f"--out={out}")
    else:
        options += [word for port, file in out.items() for word in (f"--out={file}", f"--port={port}")]
    summary = _run(["merge", *options], captures, None)
    for warning in summary.warnings():
        logging.getLogger(__name__).warning("%s", warning)
    return summary


def keep_only(capture: Path, sockets: Iterable[str]) -> None:
    """Rewrite a capture with nothing but the packets of these sockets, each an address with its port."""
    _run(["merge", f"--out={capture}", "--only", *sockets], [capture], None)


def _run(arguments: Sequence[str], captures: Sequence[Path], out: IO[Any] | None) -> CaptureSummary:
    with tempfile.NamedTemporaryFile("r", suffix=".json") as summary:
        result = subprocess.run(
            [wire_binary(), *arguments, "--summary", summary.name, "--", *captures],
            stdout=out,
            stderr=subprocess.PIPE,
            errors="replace",
            check=False,
            # The shell's <(...) names a file by a descriptor that the program must inherit.
            close_fds=False,
        )
        if result.returncode:
            message = result.stderr.strip() or f"pqtap-wire ended with status {result.returncode}."
            raise (UsageError if result.returncode == UsageError.status else PqtapError)(message)
        # It succeeds without a summary only when its output was closed.
        if not (text := summary.read()):
            raise BrokenPipeError
    fields = json.loads(text)
    inputs, port = [CaptureFile(**capture) for capture in fields["inputs"]], fields["udp_port"]
    return CaptureSummary(**fields | {"inputs": inputs, "udp_port": port and UdpPort(**port)})
