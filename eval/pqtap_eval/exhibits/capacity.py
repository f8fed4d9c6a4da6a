"""How many handshakes a server's core takes, and how many more cores a migration needs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from matplotlib.figure import Figure

from pqtap_eval.canvas import INK, Size, row_panels
from pqtap_eval.exhibit import Exhibit, Finding, Plot, Table, label_column
from pqtap_eval.marks import bars, margin_notes, patch_key
from pqtap_eval.results import views
from pqtap_eval.results.measured import Capacity, Measured
from pqtap_eval.results.measures import CAPACITY, ESTIMATED, limit_columns
from pqtap_eval.results.result import PAIR, Result
from pqtap_eval.slices import ANY_FACTOR, DIMENSIONS, Slice, generation, is_baseline
from pqtap_eval.source import Source
from pqtap_eval.statistics import matching
from pqtap_eval.statistics.contrasts import Comparison, compare, fitting
from pqtap_eval.statistics.significance import Evidence
from pqtap_eval.tables import (
    Column,
    Record,
    estimate_columns,
    measure_column,
    measure_columns,
    text_column,
    under,
    value_column,
)
from pqtap_eval.wording import MISSING, bracketed, counted, number
from pqtap_model.intervals import Estimate

_PER_CORE, _CORES = limit_columns("per_core", "_per_s"), limit_columns("cores_needed")
_KINDS = {CAPACITY: "Measured", ESTIMATED: "Estimated from CPU time"}
_BASES = {CAPACITY: "measured", ESTIMATED: "estimated"}
_CIRCUMSTANCES = [name for name in DIMENSIONS if name not in (*PAIR, "chain", "label")]
_FIGURE = "Handshakes a second for each of the server's cores, with 95 % intervals."
_TABLE = (
    "The highest rate at which the server kept up, and what limited it. The estimate is its cores over its "
    "CPU time for a handshake. Cores needed is the classical baseline's capacity for a core over the row's."
)

_Needs = Mapping[Capacity, Comparison]
"""By row: its classical baseline against it."""


def make(data: Source) -> Iterator[Plot | Table]:
    """A figure and a table for each campaign and testbed."""
    for whole in data.results(views.CAPACITY).split(ANY_FACTOR):
        classical = [row for row in whole.rows if generation(row) == "classical"]
        found = {row: compare(data, row, _baseline(row, classical)) for row in whole.rows if classical}
        for part in whole.pages():
            summary = " ".join([_FIGURE, *_remarks(part.rows, found)])
            plot = Plot.of(part, summary, partial(_data, found), partial(_draw, found), turned=True)
            yield replace(plot, finding=_finding(whole, found, len(data.failed(whole.campaign))))
        yield Table.of(whole.keeping(whole.rows, "table"), _TABLE, _columns(whole, found))


def _baseline(row: Capacity, classical: list[Capacity]) -> Capacity:
    """The most alike. More than algorithms may differ, as where a migration brings other certificates."""
    return min(
        classical,
        key=lambda base: (
            len(matching.apart(row, base, _CIRCUMSTANCES)),
            [not is_baseline(base, kind) for kind in PAIR],
        ),
    )


def _cores(row: Result) -> float:
    return row.number("server_cores") or 1


def _per_core(row: Measured) -> Estimate:
    return row[fitting([row])].times(1 / _cores(row))


def _cores_needed(found: _Needs, row: Capacity) -> Estimate:
    return found[row].contrast.ratio.times(_cores(row) / _cores(found[row].b)) if row in found else Estimate()


def _only_baseline(rows: Sequence[Capacity], found: _Needs) -> Measured | None:
    bases = {found[row].b for row in rows if row in found}
    return bases.pop() if len(bases) == 1 else None


def _remarks(rows: Sequence[Capacity], found: _Needs) -> Iterator[str]:
    if estimated := [row for row in rows if not row.has(CAPACITY)]:
        limits = ", ".join(sorted({row.limited_by or "unknown" for row in estimated}))
        yield f"Where the limit was not the server ({limits}), it is estimated from the server's CPU time."
    for bound in sorted({row.max_p99_ms for row in rows if row.max_p99_ms}):
        yield f"A measured rate keeps the 99th percentile within {bound:g} ms."
    if _only_baseline(rows, found):
        yield "The dotted line is the classical baseline."


def _finding(part: Slice[Capacity], found: _Needs, failed: int) -> Finding | None:
    moved = {row: _cores_needed(found, row) for row in part.rows if generation(row) != "classical"}
    known = {row: cores.value for row, cores in moved.items() if cores.value}
    clear = [
        row
        for row in known
        if _cores(row) != _cores(found[row].b) or Evidence.of(found[row].contrast).is_clear(len(known))
    ]
    if not clear:
        return None
    most = max(clear, key=known.__getitem__)
    how = ", estimated from its CPU time" * (found[most].measure is ESTIMATED)
    larger, unknown = sum(cores > known[most] for cores in known.values()), len(moved) - len(known) + failed
    text = (
        f"For the same handshakes a second, a server with “{part.label(most)}” needs "
        f"{bracketed(moved[most])} times the cores of one with “{part.label(found[most].b)}”{how}. "
        f"That is the largest clear need among {counted(len(known), 'migration')}."
        + f" {larger} may need more, but not clearly." * bool(larger)
        + f" For {unknown} more it is unknown, or handshakes failed." * bool(unknown)
    )
    return Finding(text, part)


def _data(found: _Needs, row: Capacity) -> Record:
    facts = {"basis": _BASES[fitting([row])], "limited_by": row.limited_by}
    return {**under(_PER_CORE, _per_core(row)), **facts, **under(_CORES, _cores_needed(found, row))}


def _draw(found: _Needs, part: Slice[Capacity], size: Size) -> Figure:
    kinds = [fitting([row]) for row in part.rows]
    patches = zip(_KINDS, patch_key(_KINDS.values()), strict=True)
    key = [patch for kind, patch in patches if kind in kinds and ESTIMATED in kinds]
    figure, (axes,) = row_panels(size, [("", list(map(part.label, part.rows)))], key)
    for index, kind in enumerate(_KINDS):
        cells = [_per_core(row) if own is kind else None for row, own in zip(part.rows, kinds, strict=True)]
        bars(axes, cells, 0, 0.7, index, 0, upright=False)
    margin_notes(axes, [number(_per_core(row).value) for row in part.rows])
    if (base := _only_baseline(part.rows, found)) and (rate := _per_core(base).value):
        axes.axvline(rate, color=INK, linewidth=0.6, linestyle=":")
    axes.set_xlabel("Handshakes/s per core")
    return figure


def _columns(part: Slice[Capacity], found: _Needs) -> list[Column[Capacity]]:
    rates, cores = "Handshakes a second", "Cores needed"
    over = {row: part.label(each.b) for row, each in found.items() if not _only_baseline(part.rows, found)}
    bases = {row: _BASES[each.measure] for row, each in found.items()}
    return [
        label_column(part),
        text_column("Limit", "limited_by", lambda row: row.limited_by),
        *measure_columns("Capacity", CAPACITY, rates),
        value_column("Sustained", "sustained_per_s", lambda row: row.sustained_per_s, rates),
        measure_column("Estimate", ESTIMATED, rates),
        value_column("CPU (µs)", "server_cpu_us", lambda row: row.server_cpu_us),
        *estimate_columns("Times", _CORES, partial(_cores_needed, found), cores),
        text_column("Basis", "ratio_basis", bases.get, cores),
        Column(
            "Baseline",
            lambda row: over.get(row, MISSING),
            lambda row: {"baseline_pool": found[row].b.pool if row in found else None},
            cores,
            numeric=False,
        ),
    ]


EXHIBIT = Exhibit("Capacity", "", "a search for the capacity", "pqtap capacity", make)
