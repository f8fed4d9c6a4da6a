"""Primitives and handshakes on the emulated Cortex-M4."""

from collections.abc import Iterator
from dataclasses import replace

from pqtap_eval.data import Dataset, Row
from pqtap_eval.exhibit import Column, Exhibit, Table, algorithm_column, text_column, value_column
from pqtap_eval.exhibits.primitives import OPERATIONS
from pqtap_eval.slices import NOUNS, PAIR, group, split
from pqtap_eval.wording import MISSING, number

_NO_TIME = (
    "Instructions are counted on an emulated Cortex-M4 (QEMU): they are not cycles, and not time on a board."
)
_COUNTS = ("status", "instructions", "instructions_min", "instructions_max")
_LIMITS = {"ram_limit_bytes": "RAM", "stack_limit_bytes": "stack", "tcp_window_bytes": "TCP window"}
_MEMORY = {
    "static_ram_bytes": "Static",
    "peak_heap_bytes": "Heap",
    "peak_stack_bytes": "Stack",
    "flash_bytes": "Flash",
}


def primitives(data: Dataset) -> Iterator[Table]:
    """A table for each kind of algorithm."""
    for whole in split(data.view("embedded_primitives"), PAIR):
        for kind, cells in group(whole.rows, lambda row: str(row["kind"])).items():
            lines = group(cells, lambda row: (row["algorithm"], row["build"])).values()
            rows = [_merged(line, "operation", ["public_key_bytes", "output_bytes"]) for line in lines]
            measured = {row["operation"] for row in cells}
            columns = [
                value_column("Level", "level"),
                algorithm_column(kind),
                text_column("Build", "build"),
                value_column("Public key", "public_key_bytes", "Bytes"),
                value_column("Ciphertext" if kind == "kem" else "Signature", "output_bytes", "Bytes"),
                *(
                    _instructions(heading, name)
                    for name, heading in OPERATIONS[kind].items()
                    if name in measured
                ),
            ]
            yield Table(whole.keeping(rows, kind), f"Each {NOUNS[kind]}'s operations. {_NO_TIME}", columns)


def handshakes(data: Dataset) -> Iterator[Table]:
    """A table for each set of limits, and each kind of authentication."""
    for whole in split(data.view("embedded"), PAIR, list(_LIMITS)):
        lines = group(whole.rows, lambda row: (row["kem"], row["sig"], row["build"])).values()
        rows = [_merged(line, "role", [*_MEMORY, "tls_bytes"]) for line in lines]
        columns = [
            algorithm_column("sig"),
            algorithm_column("kem"),
            text_column("Build", "build"),
            *(value_column(heading, name, "Memory (bytes)") for name, heading in _MEMORY.items()),
            value_column("TLS bytes", "tls_bytes"),
            _instructions("As client", "client"),
            _instructions("As server", "server"),
        ]
        limits = ", ".join(f"{noun} {number(rows[0][name])}" for name, noun in _LIMITS.items())
        part = replace(whole, rows=rows, note=f"Limits in bytes: {limits}.")
        kind = "Mutually authenticated" if rows[0]["auth"] == "mutual" else "Server-authenticated"
        summary = f"{kind} handshakes; memory and bytes are the larger of both roles'. {_NO_TIME}"
        yield Table(part, summary, columns)


def _merged(rows: list[Row], by: str, largest: list[str]) -> Row:
    merged = rows[0] | {f"{row[by]}_{name}": row[name] for row in rows for name in _COUNTS}
    return merged | {
        name: max((row[name] for row in rows if row[name] is not None), default=None) for name in largest
    }


def _instructions(heading: str, prefix: str) -> Column:
    def cell(row: Row) -> str:
        status: str = row.get(f"{prefix}_status", MISSING)
        return (
            number(row[f"{prefix}_instructions"] / 1e6) if status == "complete" else status.replace("_", " ")
        )

    return Column(heading, cell, [f"{prefix}_{name}" for name in _COUNTS], "Million instructions")


_SUPPLY = ("results from the emulated device", "pqtap embedded")
PRIMITIVES = Exhibit("Primitives on a Cortex-M4", "Tasopoulos et al., Table 1", *_SUPPLY, primitives)
HANDSHAKES = Exhibit("Handshakes on a Cortex-M4", "Tasopoulos et al., Table 2", *_SUPPLY, handshakes)
