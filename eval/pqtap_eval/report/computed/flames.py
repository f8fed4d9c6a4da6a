"""Flame graphs, which inferno draws."""

import subprocess
from collections.abc import Iterator

from pqtap_eval.drawing.item import Item
from pqtap_eval.drawing.slices import Slice
from pqtap_eval.report.computed import Given
from pqtap_eval.report.computed.profiles import visibility
from pqtap_eval.results.others import Profile, Stack
from pqtap_model.errors import PqtapError
from pqtap_model.paths import wire_binary


def flames(whole: Slice[Profile], given: Given) -> Iterator[Item]:
    """A graph for each side of each profiled configuration."""
    for row in whole.rows:
        if svg := _draw(given.data.stacks(row)):
            names = (str(name).replace(":", "") for name in (row.kem, row.sig, row.side))
            part = whole.keeping([row], *names).noting(visibility(row))
            yield Item(part, f"The {row.side}'s call stacks.", (), svg)


def _draw(stacks: list[Stack]) -> str:
    timed = all(stack.cpu_us_per_handshake is not None for stack in stacks)
    counts = sorted(
        (stack.frames, round((stack.cpu_us_per_handshake or 0) * 1e3 if timed else stack.share * 1e6))
        for stack in stacks
    )
    if not (folded := "".join(f"{frames} {count}\n" for frames, count in counts if count)):
        return ""
    command = [str(wire_binary()), "flamegraph", "--unit", "ns a handshake" if timed else "ppm"]
    result = subprocess.run(command, input=folded, capture_output=True, encoding="utf-8", check=False)
    if result.returncode:
        raise PqtapError(f"Cannot draw a flame graph: {result.stderr.strip()}")
    return result.stdout
