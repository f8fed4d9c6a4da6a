"""Rates and sizes of single operations."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from matplotlib.figure import Figure

from pqtap_eval.canvas import Size, row_panels
from pqtap_eval.data import Dataset
from pqtap_eval.exhibit import Exhibit, Plot, Table, algorithm_column, value_column
from pqtap_eval.marks import dots, log_scale, series_key, series_style
from pqtap_eval.slices import MOST_ROWS, NOUNS, PAIR, Slice, algorithm, by_own_level, group, split
from pqtap_eval.stats import Estimate

OPERATIONS = {
    "kem": {"keygen": "Key generation", "encapsulate": "Encapsulation", "decapsulate": "Decapsulation"},
    "sig": {"keygen": "Key generation", "sign": "Signing", "verify": "Verification"},
}
SIZES = {
    "kem": {"public_key_bytes": "Public key", "output_bytes": "Ciphertext"},
    "sig": {
        "public_key_bytes": "Public key",
        "output_bytes": "Signature",
        "certificate_bytes": "Certificate",
    },
}
_RATE = ("per_s", "per_s_ci_low", "per_s_ci_high")


def table(data: Dataset) -> Iterator[Table]:
    """A table for each stack and kind of algorithm."""
    for kind, part in _merged(data):
        rates = [
            replace(value_column(heading, fields[0], "Operations in 10 s", 10), fields=fields)
            for heading, fields in _timed(part, kind).items()
        ]
        name = replace(algorithm_column(kind), fields=["implementation"])
        sizes = [value_column(heading, size, "Bytes") for size, heading in SIZES[kind].items()]
        summary = f"Each {NOUNS[kind]}'s operations on one core, as the median over rounds, and its sizes."
        yield Table(part, summary, [value_column("Level", "level"), name, *rates, *sizes])


def figure(data: Dataset) -> Iterator[Plot]:
    """The same rates, with a panel for each level."""
    for kind, whole in _merged(data):
        summary = (
            f"Each {NOUNS[kind]}'s operations on one core: the median over rounds, and its 95 % interval."
        )
        for part in whole.pages(MOST_ROWS * 2 // 3):
            fields = [name for names in _timed(part, kind).values() for name in names]
            yield Plot(part, summary, ["implementation", *fields], partial(_draw, kind))


def _merged(data: Dataset) -> Iterator[tuple[str, Slice]]:
    """Slices of one kind, with a row for each algorithm."""
    for whole in split(data.view("speed"), PAIR):
        for kind, cells in group(whole.rows, lambda row: str(row["kind"])).items():
            rows = [
                {**timed[0], **{name: max(row[name] or 0 for row in timed) or None for name in SIZES[kind]}}
                | {f"{row['operation']}_{name}": row[f"operations_{name}"] for row in timed for name in _RATE}
                for timed in group(cells, lambda row: (row["algorithm"], row["implementation"])).values()
            ]
            yield kind, whole.keeping(rows, kind)


def _timed(part: Slice, kind: str) -> dict[str, list[str]]:
    """The fields of each operation that the rows have, by its heading."""
    return {
        heading: [f"{operation}_{name}" for name in _RATE]
        for operation, heading in OPERATIONS[kind].items()
        if any(f"{operation}_per_s" in row for row in part.rows)
    }


def _draw(kind: str, part: Slice, size: Size) -> Figure:
    levels, operations = by_own_level(part, kind), _timed(part, kind)
    labels = [(level, [algorithm(row, kind) for row in rows]) for level, rows in levels.items()]
    drawing, grid = row_panels(size, labels, series_key(operations), room=1.7)
    for axes, rows in zip(grid, levels.values(), strict=True):
        for index, fields in enumerate(operations.values()):
            shift = 0.2 * (index - (len(operations) - 1) / 2)
            dots(axes, [Estimate(*map(row.get, fields)) for row in rows], shift, **series_style(index))
        log_scale(axes, "x")
        axes.grid(axis="y")
    grid[-1].set_xlabel("Operations a second, log scale")
    return drawing


_SUPPLY = ("timings of single operations", "pqtap speed")
TABLE = Exhibit("Primitives", "Montenegro et al., Tables 2 to 5", *_SUPPLY, table)
FIGURE = Exhibit("Operations a second", "Döring and Geitz, Figures 2 and 3", *_SUPPLY, figure)
