"""Rates and sizes of single operations."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeVar

from matplotlib.figure import Figure

from pqtap_eval.canvas import Size, row_panels
from pqtap_eval.exhibit import Exhibit, Plot, Table, algorithm_column
from pqtap_eval.marks import dots, log_scale, series_key, series_style
from pqtap_eval.pivots import of_cell
from pqtap_eval.results import views
from pqtap_eval.results.measures import limit_columns
from pqtap_eval.results.others import Operation, Speed
from pqtap_eval.results.result import PAIR, R, group
from pqtap_eval.slices import MOST_ROWS, NOUNS, Slice, by_own_level
from pqtap_eval.source import Source
from pqtap_eval.tables import Column, Record, under, value_column
from pqtap_eval.wording import number
from pqtap_model.catalogue import Kind
from pqtap_model.intervals import Estimate

_O = TypeVar("_O", bound=Operation)

OPERATIONS: dict[Kind, dict[str, str]] = {
    "kem": {"keygen": "Key generation", "encapsulate": "Encapsulation", "decapsulate": "Decapsulation"},
    "sig": {"keygen": "Key generation", "sign": "Signing", "verify": "Verification"},
}

_Lines = Mapping[Speed, Sequence[Speed]]


def table(data: Source) -> Iterator[Table]:
    """A table for each stack and kind of algorithm."""
    for kind, part, lines in lines_of(data.every(views.SPEED), lambda row: row.implementation):
        (level, name), sizes = operation_columns(part, kind)
        columns: list[Column[Sequence[Speed]]] = [
            level,
            Column(
                name.heading,
                name.cell,
                lambda line: {"implementation": line[0].implementation},
                numeric=False,
            ),
            *(_rate_column(operation, heading) for operation, heading in _timed(kind, lines).items()),
            *sizes,
        ]
        if kind == "sig":
            columns.append(
                largest_column("Certificate", "certificate_bytes", lambda row: row.certificate_bytes, "Bytes")
            )
        summary = f"Each {NOUNS[kind]}'s operations on one core, as the median over rounds, and its sizes."
        yield Table.of_lines(part, summary, [*lines.items()], columns)


def figure(data: Source) -> Iterator[Plot]:
    """The same rates, with a panel for each level."""
    for kind, whole, lines in lines_of(data.every(views.SPEED), lambda row: row.implementation):
        summary = (
            f"Each {NOUNS[kind]}'s operations on one core: the median over rounds, and its 95 % interval."
        )
        for part in whole.pages(MOST_ROWS * 2 // 3):
            own = {row: lines[row] for row in part.rows}
            yield Plot.of(part, summary, partial(_data, kind, own), partial(_draw, kind, own))


def lines_of(
    everything: Slice[_O], variant: Callable[[_O], object]
) -> Iterator[tuple[Kind, Slice[_O], dict[_O, Sequence[_O]]]]:
    """Slices of one kind, with a row for each variant of an algorithm, and all operations by that row."""
    for whole in everything.split(PAIR):
        for kind, cells in group(whole.rows, lambda row: row.kind).items():
            lines = group(cells, lambda row: (row.key(PAIR), variant(row))).values()
            yield kind, whole.keeping((line[0] for line in lines), kind), {line[0]: line for line in lines}


def operation_columns(
    part: Slice[Operation], kind: Kind
) -> tuple[list[Column[Sequence[Operation]]], list[Column[Sequence[Operation]]]]:
    """Those that name an algorithm, and those of its sizes."""
    output = "Ciphertext" if kind == "kem" else "Signature"
    return [
        value_column("Level", "level", lambda line: line[0].level(kind)),
        of_cell(algorithm_column(part, kind), None),
    ], [
        largest_column("Public key", "public_key_bytes", lambda row: row.public_key_bytes, "Bytes"),
        largest_column(output, "output_bytes", lambda row: row.output_bytes, "Bytes"),
    ]


def largest_column(
    heading: str, name: str, value: Callable[[R], int | None], group: str
) -> Column[Sequence[R]]:
    """The largest value in a line."""
    return value_column(heading, name, lambda line: max(filter(None, map(value, line)), default=None), group)


def _timed(kind: Kind, lines: _Lines) -> dict[str, str]:
    """The operations that the lines have, with their headings."""
    found = {row.operation for line in lines.values() for row in line}
    return {operation: heading for operation, heading in OPERATIONS[kind].items() if operation in found}


def _rate(line: Sequence[Speed], operation: str) -> Estimate:
    return next((row.rate for row in line if row.operation == operation), Estimate())


def _rates(line: Sequence[Speed], operation: str) -> dict[str, float | None]:
    return under(limit_columns(f"{operation}_per_s"), _rate(line, operation))


def _rate_column(operation: str, heading: str) -> Column[Sequence[Speed]]:
    return Column(
        heading,
        lambda line: number(_rate(line, operation).times(10).value),
        lambda line: _rates(line, operation),
        "Operations in 10 s",
    )


def _data(kind: Kind, lines: _Lines, row: Speed) -> Record:
    rates = {
        name: x for operation in _timed(kind, lines) for name, x in _rates(lines[row], operation).items()
    }
    return {"implementation": row.implementation, **rates}


def _draw(kind: Kind, lines: _Lines, part: Slice[Speed], size: Size) -> Figure:
    panels, operations = by_own_level(part, kind), _timed(kind, lines)
    labels = [(level, [part.names.algorithm(row, kind) for row in rows]) for level, rows in panels.items()]
    drawing, grid = row_panels(size, labels, series_key(operations.values()), room=1.7)
    for axes, rows in zip(grid, panels.values(), strict=True):
        for index, operation in enumerate(operations):
            shift = 0.2 * (index - (len(operations) - 1) / 2)
            dots(axes, [_rate(lines[row], operation) for row in rows], shift, **series_style(index))
        log_scale(axes, "x")
        axes.grid(axis="y")
    grid[-1].set_xlabel("Operations a second")
    return drawing


_SUPPLY = ("timings of single operations", "pqtap speed")
TABLE = Exhibit("Primitives", "Montenegro et al., Tables 2 to 5", *_SUPPLY, table)
FIGURE = Exhibit("Operations a second", "Döring and Geitz, Figures 2 and 3", *_SUPPLY, figure)
