"""How many handshakes a server's core takes, and how many more cores a migration needs."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from pqtap_eval.canvas import INK, Size, row_panels
from pqtap_eval.data import Dataset, Row
from pqtap_eval.exhibit import (
    Column,
    Exhibit,
    Plot,
    Table,
    estimate_columns,
    label_column,
    text_column,
    value_column,
)
from pqtap_eval.marks import bars, margin_notes, patch_key
from pqtap_eval.measures import limit_columns
from pqtap_eval.slices import ANY_FACTOR, DIMENSIONS, PAIR, Slice, generation, is_baseline, split, values
from pqtap_eval.stats import Estimate
from pqtap_eval.sweeps import results
from pqtap_eval.wording import number

_MEASURED, _ESTIMATED = limit_columns("capacity", "_per_s"), limit_columns("estimated", "_per_s")
_PER_CORE = limit_columns("per_core", "_per_s")
_KINDS = {"measured": "Measured", "estimated": "Estimated from CPU time"}
_ALIKE = [name for name in DIMENSIONS if name not in (*PAIR, "chain", "label")]
_FIGURE = "Handshakes a second for each of the server's cores, with 95 % intervals."
_TABLE = (
    "The highest rate at which the server kept up, and what limited it. The estimate is its cores over its "
    "CPU time for a handshake. Cores needed is the classical baseline's capacity over the row's."
)


def make(data: Dataset) -> Iterator[Plot | Table]:
    """A figure and a table for each campaign and testbed."""
    for whole in split([row | _per_core(row) for row in results(data, "capacity")], ANY_FACTOR):
        for row in whole.rows:
            row.update(_cores_needed(row, whole.rows))
        for part in whole.pages():
            fields = [*_PER_CORE, "basis", "limited_by", "cores_needed"]
            summary = " ".join([_FIGURE, *_remarks(part.rows)])
            yield Plot(part, summary, fields, _draw, turned=True, finding=_finding(part))
        yield Table(whole.keeping(whole.rows, "table"), _TABLE, _columns(whole))


def _per_core(row: Row) -> Row:
    basis, columns = ("measured", _MEASURED) if row["limited_by"] == "server" else ("estimated", _ESTIMATED)
    rates = (row[name] and row[name] / row["server_cores"] for name in columns)
    return {"basis": basis, **dict(zip(_PER_CORE, rates, strict=True))}


def _cores_needed(row: Row, rows: list[Row]) -> Row:
    """An estimate leaves out work that a measurement has, so the two are never divided by each other."""
    alike = (other for other in rows if values(other, _ALIKE) == values(row, _ALIKE))
    classical = [other for other in alike if generation(other) == "classical"]
    base = max(classical, key=lambda other: [is_baseline(other, kind) for kind in PAIR], default=None)
    if base is None:
        return {"baseline": None, "cores_needed": None, "ratio_basis": None}
    basis = "measured" if row["basis"] == base["basis"] == "measured" else "estimated"
    column = (_MEASURED if basis == "measured" else _ESTIMATED)[0]
    ratio = base[column] / row[column] if base[column] and row[column] else None
    return {"baseline": base, "cores_needed": ratio, "ratio_basis": basis}


def _baselines(rows: list[Row]) -> list[Row]:
    return list({id(base): base for row in rows if (base := row["baseline"])}.values())


def _remarks(rows: list[Row]) -> Iterator[str]:
    if limits := sorted(
        {str(row["limited_by"]) for row in rows if row["basis"] == "estimated" and row["limited_by"]}
    ):
        yield f"Where the {' or '.join(limits)} was the limit, it is estimated from the server's CPU time."
    for bound in sorted({row["max_p99_ms"] for row in rows} - {None}):
        yield f"A measured rate keeps the 99th percentile within {bound:g} ms."
    if len(_baselines(rows)) == 1:
        yield "The dotted line is the classical baseline."


def _finding(part: Slice) -> str:
    moved = [row for row in part.rows if row["cores_needed"] and generation(row) != "classical"]
    if not moved:
        return ""
    most = max(moved, key=lambda row: row["cores_needed"])
    how = ", estimated from its CPU time" * (most["ratio_basis"] == "estimated")
    return (
        f"For the same handshakes a second, a server with “{part.label(most)}” needs "
        f"{number(most['cores_needed'])} times the cores of one with “{part.label(most['baseline'])}”{how}. "
        "No other migration needs more."
    )


def _draw(part: Slice, size: Size) -> Figure:
    kinds = [kind for kind in _KINDS if any(row["basis"] == kind for row in part.rows)]
    key = [
        patch
        for kind, patch in zip(_KINDS, patch_key(list(_KINDS.values())), strict=True)
        if kind in kinds and "estimated" in kinds
    ]
    figure, (axes,) = row_panels(size, [("", list(map(part.label, part.rows)))], key)
    for index, kind in enumerate(_KINDS):
        cells = [Estimate(*map(row.get, _PER_CORE)) if row["basis"] == kind else None for row in part.rows]
        bars(axes, cells, 0, 0.7, index, 0, upright=False)
    margin_notes(axes, [number(row[_PER_CORE[0]]) for row in part.rows])
    if len(bases := _baselines(part.rows)) == 1 and bases[0][_PER_CORE[0]]:
        axes.axvline(bases[0][_PER_CORE[0]], color=INK, linewidth=0.6, linestyle=":")
    axes.set_xlabel("Handshakes/s per core")
    return figure


def _columns(part: Slice) -> list[Column]:
    rates, cores = "Handshakes a second", "Cores needed"
    return [
        label_column(part),
        text_column("Limit", "limited_by"),
        *estimate_columns("Capacity", _MEASURED, rates),
        value_column("Sustained", "sustained_per_s", rates),
        value_column("Estimate", "estimated_per_s", rates),
        value_column("CPU (µs)", "server_cpu_us"),
        value_column("Times", "cores_needed", cores),
        text_column("Basis", "ratio_basis", cores),
    ]


EXHIBIT = Exhibit("Capacity", "", "a search for the capacity", "pqtap capacity", make)
