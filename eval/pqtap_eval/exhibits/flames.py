"""Flame graphs, which inferno draws."""

import subprocess
from collections.abc import Iterator
from dataclasses import replace

from pqtap_eval.data import Dataset, Row
from pqtap_eval.exhibit import Exhibit, Flame
from pqtap_eval.profiles import visibility
from pqtap_eval.slices import PAIR, split
from pqtap_model.errors import PqtapError
from pqtap_model.paths import wire_binary

_STACKS = """
    select frames, share, cpu_us_per_handshake from flame_stacks
    where configuration = %(configuration)s and pool = %(pool)s and side = %(side)s
        and (scope, user_only) is not distinct from (%(scope)s, %(user_only)s)"""


def make(data: Dataset) -> Iterator[Flame]:
    """A graph for each side of each profiled configuration."""
    for whole in split(data.view("cpu_profile"), PAIR, ["scope", "user_only"]):
        for row in whole.rows:
            if svg := _draw(data.db.query(_STACKS, row)):
                names = (str(row[name]).replace(":", "") for name in (*PAIR, "side"))
                part = replace(whole.keeping([row], *names), note=visibility(row))
                yield Flame(part, f"The {row['side']}'s call stacks.", svg)


def _draw(stacks: list[Row]) -> str:
    timed = all(stack["cpu_us_per_handshake"] is not None for stack in stacks)
    column, scale, unit = ("cpu_us_per_handshake", 1e3, "ns a handshake") if timed else ("share", 1e6, "ppm")
    counts = sorted((stack["frames"], round(stack[column] * scale)) for stack in stacks)
    if not (folded := "".join(f"{frames} {count}\n" for frames, count in counts if count)):
        return ""
    command = [str(wire_binary()), "flamegraph", "--unit", unit]
    result = subprocess.run(command, input=folded, capture_output=True, encoding="utf-8", check=False)
    if result.returncode:
        raise PqtapError(f"Cannot draw a flame graph: {result.stderr.strip()}")
    return result.stdout


EXHIBIT = Exhibit("Flame graphs", "", "profiled runs with call stacks", "pqtap run quick --profile", make)
