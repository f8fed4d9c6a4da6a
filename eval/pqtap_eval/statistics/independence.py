"""What a pair of algorithms would cost if key agreement and signature did not affect each other."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pqtap_eval.results.dataset import Dataset
from pqtap_eval.results.measured import M, Measured
from pqtap_eval.results.measures import TOTAL
from pqtap_eval.results.result import PAIR, Result, group
from pqtap_eval.statistics.contrasts import fails, sample
from pqtap_model.contrast import paired
from pqtap_model.intervals import Estimate, median, total

BASELINE = ("X25519", "rsa:2048")


class Terms(NamedTuple):
    """The expected latency is that of the first two, less that of the third."""

    by_kem: Measured
    by_sig: Measured
    base: Measured


def terms(rows: Iterable[M]) -> dict[M, Terms]:
    """Of the rows whose terms were measured, and do not fail."""
    sound = {row.key(PAIR): row for row in rows if row.has(TOTAL) and not fails(row, TOTAL)}
    base_kem, base_sig = BASELINE
    needed = {
        row: [(kem, base_sig), (base_kem, sig), (base_kem, base_sig)] for (kem, sig), row in sound.items()
    }
    return {
        row: Terms(*(sound[key] for key in keys)) for row, keys in needed.items() if set(keys) <= sound.keys()
    }


def is_combination(row: Result) -> bool:
    """Whether neither algorithm is the baseline's; otherwise the row is its own expectation."""
    return set(row.key(PAIR)).isdisjoint(BASELINE)


def latency_sum(data: Dataset, plus: Sequence[Measured], minus: Sequence[Measured]) -> Estimate:
    """Round by round, so that shared drift cancels. Only what shares no round counts as independent."""
    terms = [(sign, row) for sign, rows in ((1, plus), (-1, minus)) for row in rows]
    places = group(terms, lambda term: (term[1].campaign, term[1].testbed))
    first, *others = parts = [_of_one_place(data, together) for together in places.values()]
    return total(parts) if others else first


def _of_one_place(data: Dataset, terms: Sequence[tuple[int, Measured]]) -> Estimate:
    if rounds := paired([sample(data, row, TOTAL) for _, row in terms]):
        sums = [sum(sign * ms for (sign, _), ms in zip(terms, each, strict=True)) for each in rounds]
        return median(sums)
    return total([row[TOTAL].times(sign) for sign, row in terms])
