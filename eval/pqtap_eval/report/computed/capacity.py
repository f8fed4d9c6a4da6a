"""How many handshakes a server's core takes, and how many more cores a migration needs."""

from collections.abc import Iterator, Sequence

from pqtap_eval.drawing.slices import DIMENSIONS, Slice, is_baseline
from pqtap_eval.report.computed import Given
from pqtap_eval.results.dataset import Dataset
from pqtap_eval.results.measured import Capacity
from pqtap_eval.results.measures import CAPACITY, ESTIMATED, other
from pqtap_eval.results.result import PAIR, Result
from pqtap_eval.statistics import matching
from pqtap_eval.statistics.contrasts import compare, fitting
from pqtap_model.intervals import Estimate

_PER_CORE = other("per_core", "Handshakes/s per core", "_per_s", interval=True)
_CORES, _GUIDE = other("cores_needed", interval=True), other("classical_per_core")
_BASES = {CAPACITY: "measured", ESTIMATED: "estimated"}
_NAMES = {CAPACITY: "Measured", ESTIMATED: "Estimated from CPU time"}
_CIRCUMSTANCES = [name for name in DIMENSIONS if name not in (*PAIR, "chain", "label")]


def cores_needed(part: Slice[Capacity], given: Given) -> Iterator[Slice[Result]]:
    """Each row against its classical baseline."""
    bases, rows = classical_baselines(part.rows), []
    is_one = len(set(bases.values())) == 1
    for row in part.rows:
        own = with_cores(given.data, row, base := bases.get(row))
        if base:
            own = (
                own.adding({_GUIDE: _per_core(base)})
                if is_one
                else own.having(baseline_name=part.label(base))
            )
        rows.append(own)
    limits = ", ".join(sorted({row.limited_by or "unknown" for row in part.rows if not row.has(CAPACITY)}))
    bounds = sorted({row.max_p99_ms for row in part.rows if row.max_p99_ms})
    yield part.keeping(rows).noting(
        limits
        and f"Where the limit was not the server ({limits}), it is estimated from the server's CPU time.",
        *(f"A measured rate keeps the 99th percentile within {bound:g} ms." for bound in bounds),
        "The dotted line is the classical baseline." * (is_one and bool(given.recipe.guides)),
    )


def with_cores(data: Dataset, row: Capacity, base: Capacity | None) -> Capacity:
    """With its capacity for a core, and how many times the cores of `base` it needs."""
    measure = fitting([row])
    own = row.adding({_PER_CORE: _per_core(row)}, basis=_BASES[measure], basis_name=_NAMES[measure])
    if not base:
        return own
    found = compare(data, row, base)
    cores = found.contrast.ratio.times(_cores(row) / _cores(base))
    return own.adding({_CORES: cores}, ratio_basis=_BASES[found.measure], baseline_pool=base.pool)


def classical_baselines(rows: Sequence[Capacity]) -> dict[Capacity, Capacity]:
    """For each row, the most alike classical one. Certificates, say, may differ too."""
    return {row: bases[0] for row in rows if (bases := classical_rivals(row, rows))}


def classical_rivals(row: Capacity, rows: Sequence[Capacity]) -> list[Capacity]:
    """The classical rows under the most alike circumstances. First come those whose algorithm it has kept."""
    distances = {base: len(matching.apart(row, base, _CIRCUMSTANCES)) for base in rows if _is_classical(base)}
    kept = [] if _is_classical(row) else [kind for kind in PAIR if row.is_classical(kind)]
    return sorted(
        (base for base, distance in distances.items() if distance == min(distances.values())),
        key=lambda base: (base.key(kept) != row.key(kept), [not is_baseline(base, kind) for kind in PAIR]),
    )


def _is_classical(row: Result) -> bool:
    return all(map(row.is_classical, PAIR))


def _cores(row: Result) -> float:
    return row.number("server_cores") or 1


def _per_core(row: Result) -> Estimate:
    return row[fitting([row])].times(1 / _cores(row))
