"""CPU shares as rows with a column for each side and part."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from pqtap_eval.canvas import COLOURS
from pqtap_eval.data import Dataset, Row
from pqtap_eval.slices import ANY_FACTOR, Slice, group, split

SIDES = ("server", "client")
_REST = "all others"


def shares(data: Dataset, view: str, column: str) -> Iterator[tuple[Slice, list[str]]]:
    """Slices with a row for each configuration, and the parts of which it has `<side>_<part>_share`."""
    recordings = {_recording(row): row for row in data.view("cpu_profile")}
    for whole in split(data.view(view), ANY_FACTOR, ["scope", "user_only"]):
        weights: Counter[str] = Counter()
        for row in whole.rows:
            weights[row[column]] += row["share"]
        parts = [name for name, _ in weights.most_common()]
        if len(parts) > len(COLOURS):
            parts[len(COLOURS) - 1 :] = [_REST]
        rows = []
        for cells in group(whole.rows, lambda row: row["pool"]).values():
            merged = cells[0] | {f"{cell['side']}_{part}_share": 0.0 for cell in cells for part in parts}
            for cell in cells:
                side, recording = cell["side"], recordings[_recording(cell)]
                merged[f"{side}_{cell[column] if cell[column] in parts else _REST}_share"] += cell["share"]
                merged[f"{side}_cpu_us"] = recording["cpu_us_per_handshake"]
                merged |= {name: recording[name] for name in _OF_RUNS}
            rows.append(merged)
        yield replace(whole, rows=rows, note=visibility(rows[0])), parts


def visibility(row: Row) -> str:
    """What perf could see."""
    scope = {"process": "perf recorded the process.", "core": "perf recorded the whole core."}
    return scope.get(row["scope"], "") + (" It saw only user space." if row["user_only"] else "")


def _recording(row: Row) -> tuple[object, ...]:
    return row["pool"], row["side"], row["scope"], row["user_only"]


_OF_RUNS = ("runs", "handshakes_per_s", "client_packets", "server_packets")
