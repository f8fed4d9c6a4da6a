"""The perf recordings in the dataset of Sosnowski et al.: a whole core, sampled by cycles."""

import subprocess
import tempfile
from pathlib import Path

from pqtap_model.errors import PqtapError
from pqtap_perf import commands, samples
from pqtap_perf.attribution import ProfileRow, Window, attribute
from pqtap_perf.rules import Role


def read_recording(
    side: str, data: Path, symbols: Path | None, handshakes: int
) -> dict[str, list[ProfileRow]]:
    """One side's rows of the `cpu_*` tables. `symbols` is the file that `perf archive` made."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+", errors="replace") as text:
        if symbols:
            _run(["tar", "--extract", "--no-same-owner", f"--file={symbols.absolute()}", "-C", folder], None)
        _run(commands.script(data.absolute(), Path(folder)), text.fileno())
        text.seek(0)
        tables = attribute(samples.parse(text), Window(side, handshakes, "core", Role()))
    # Frame pointers rarely lead out of libcrypto, so these stacks cannot tell the operation.
    del tables["cpu_operations"]
    return tables


def _run(command: list[str], output: int | None) -> None:
    result = subprocess.run(command, stdout=output, stderr=subprocess.PIPE, errors="replace", check=False)
    if result.returncode:
        raise PqtapError(" ".join(result.stderr.split())[-300:] or f"status {result.returncode}")
