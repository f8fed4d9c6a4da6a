"""Differences and ratios, round by round: runs of one round share the testbed's drift, which then cancels."""

import math
import statistics
from collections.abc import Sequence

from pqtap_eval.data import Dataset
from pqtap_eval.rows import Row, group
from pqtap_eval.stats import Estimate, combine, median


def paired(data: Dataset, rows: Sequence[Row], column: str) -> list[tuple[float, ...]]:
    """For each round that all these pools have, their runs' values. Only this function pairs runs.

    A replacement was made later than its round, so it has a partner only among those that took turns with it.
    """
    pools = []
    for row in rows:
        runs = (run for run in data.runs_of(row) if run["round"] and run[column] is not None)
        rounds = group(runs, lambda run: (run["round"], run["replaced_in"]))
        pools.append(
            {
                (*_place(row), index): statistics.median(run[column] for run in same)
                for index, same in rounds.items()
            }
        )
    return [tuple(pool[key] for pool in pools) for key in pools[0] if all(key in pool for pool in pools)]


def median_ratio(rounds: Sequence[tuple[float, ...]]) -> Estimate:
    """The second of each pair over the first."""
    return median([b / a if a else math.nan for a, b in rounds])


def total_difference(data: Dataset, plus: Sequence[Row], minus: Sequence[Row] = ()) -> Estimate:
    """The sum of some pools' total latencies, less those of others.

    Terms of one campaign are summed in each round. Only what shares no round is combined as independent.
    """
    terms: list[Row] = [{"row": row, "sign": sign} for sign, rows in ((1, plus), (-1, minus)) for row in rows]
    parts = []
    for together in group(terms, lambda term: _place(term["row"])).values():
        rows, signs = ([term[name] for term in together] for name in ("row", "sign"))
        parts.append(_sum(data, rows, signs))
    return combine(parts, [])


def _sum(data: Dataset, rows: Sequence[Row], signs: Sequence[int]) -> Estimate:
    if rounds := paired(data, rows, "total_ms"):
        return median([sum(sign * ms for sign, ms in zip(signs, each, strict=True)) for each in rounds])
    terms = [(sign, Estimate.of(row, "total")) for sign, row in zip(signs, rows, strict=True)]
    return combine(*([term for sign, term in terms if sign == side] for side in (1, -1)))


def _place(row: Row) -> tuple[str, str]:
    return row["campaign"], row["testbed"]
