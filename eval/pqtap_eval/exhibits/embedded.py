"""Primitives and handshakes on the emulated Cortex-M4."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from pqtap_eval.exhibit import Exhibit, Table, algorithm_column
from pqtap_eval.exhibits.primitives import OPERATIONS, largest_column, lines_of, operation_columns
from pqtap_eval.pivots import of_cell
from pqtap_eval.results import views
from pqtap_eval.results.others import Emulated, EmulatedHandshake, EmulatedOperation
from pqtap_eval.results.result import PAIR, group
from pqtap_eval.slices import NOUNS
from pqtap_eval.source import Source
from pqtap_eval.tables import Column, Record, text_column
from pqtap_eval.wording import MISSING, number

_E = TypeVar("_E", bound=Emulated)

_NO_TIME = (
    "Instructions are counted on an emulated Cortex-M4 (QEMU): they are not cycles, and not time on a board."
)
_LIMITS = dict(zip(views.LIMITS, ("RAM", "stack", "TCP window"), strict=True))
_BUILD: Column[Sequence[Emulated]] = text_column("Build", "build", lambda line: line[0].build)
_MEMORY: list[Column[Sequence[EmulatedHandshake]]] = [
    largest_column("Static", "static_ram_bytes", lambda row: row.static_ram_bytes, "Memory (bytes)"),
    largest_column("Heap", "peak_heap_bytes", lambda row: row.peak_heap_bytes, "Memory (bytes)"),
    largest_column("Stack", "peak_stack_bytes", lambda row: row.peak_stack_bytes, "Memory (bytes)"),
    largest_column("Flash", "flash_bytes", lambda row: row.flash_bytes, "Memory (bytes)"),
    largest_column("TLS bytes", "tls_bytes", lambda row: row.tls_bytes, ""),
]


def primitives(data: Source) -> Iterator[Table]:
    """A table for each kind of algorithm."""
    for kind, part, lines in lines_of(data.every(views.EMULATED_OPERATIONS), lambda row: row.build):
        measured = {row.operation for line in lines.values() for row in line}
        names, sizes = operation_columns(part, kind)
        columns: list[Column[Sequence[EmulatedOperation]]] = [
            *names,
            _BUILD,
            *sizes,
            *(
                _instructions(heading, name, _operation)
                for name, heading in OPERATIONS[kind].items()
                if name in measured
            ),
        ]
        yield Table.of_lines(part, f"Each {NOUNS[kind]}'s operations. {_NO_TIME}", [*lines.items()], columns)


def handshakes(data: Source) -> Iterator[Table]:
    """A table for each set of limits, and each kind of authentication."""
    for part in data.every(views.EMULATED_HANDSHAKES).split(PAIR, list(_LIMITS)):
        lines = [
            (line[0], line) for line in group(part.rows, lambda row: (row.kem, row.sig, row.build)).values()
        ]
        columns: list[Column[Sequence[EmulatedHandshake]]] = [
            *(of_cell(algorithm_column(part, kind), None) for kind in PAIR[::-1]),
            _BUILD,
            *_MEMORY,
            *(_instructions(f"As {role}", role, _role) for role in ("client", "server")),
        ]
        limits = ", ".join(f"{noun} {number(part.rows[0].number(name))}" for name, noun in _LIMITS.items())
        kind = "Mutually authenticated" if part.rows[0].text("auth") == "mutual" else "Server-authenticated"
        summary = f"{kind} handshakes; memory and bytes are the larger of both roles'. {_NO_TIME}"
        yield Table.of_lines(part.noting(f"Limits in bytes: {limits}."), summary, lines, columns)


def _operation(row: EmulatedOperation) -> str:
    return row.operation


def _role(row: EmulatedHandshake) -> str:
    return row.role


def _instructions(heading: str, name: str, name_of: Callable[[_E], str]) -> Column[Sequence[_E]]:
    def own(line: Sequence[_E]) -> list[_E]:
        return [row for row in line if name_of(row) == name]

    def cell(row: Emulated) -> str:
        return (
            number((row.instructions or 0) / 1e6)
            if row.status == "complete"
            else row.status.replace("_", " ")
        )

    def data(row: Emulated) -> Record:
        counts = {"": row.instructions, "_min": row.instructions_min, "_max": row.instructions_max}
        return {f"{name}_status": row.status, **{f"{name}_instructions{end}": x for end, x in counts.items()}}

    return Column(
        heading,
        lambda line: next(map(cell, own(line)), MISSING),
        lambda line: next(map(data, own(line)), {}),
        "Million instructions",
    )


_SUPPLY = ("results from the emulated device", "pqtap embedded")
PRIMITIVES = Exhibit("Primitives on a Cortex-M4", "Tasopoulos et al., Table 1", *_SUPPLY, primitives)
HANDSHAKES = Exhibit("Handshakes on a Cortex-M4", "Tasopoulos et al., Table 2", *_SUPPLY, handshakes)
