"""Sums of several results' latencies, round by round, so that the drift which they share cancels."""

from collections.abc import Sequence

from pqtap_eval.results.dataset import Dataset
from pqtap_eval.results.measured import Measured
from pqtap_eval.results.measures import TOTAL
from pqtap_eval.results.result import group
from pqtap_eval.statistics.contrasts import sample
from pqtap_model.contrast import paired
from pqtap_model.intervals import Estimate, median, total


def latency_sum(data: Dataset, plus: Sequence[Measured], minus: Sequence[Measured]) -> Estimate:
    """Terms of one campaign are summed in each round. Only what shares no round counts as independent."""
    terms = [(sign, row) for sign, rows in ((1, plus), (-1, minus)) for row in rows]
    places = group(terms, lambda term: (term[1].campaign, term[1].testbed))
    first, *others = parts = [_of_one_place(data, together) for together in places.values()]
    return total(parts) if others else first


def _of_one_place(data: Dataset, terms: Sequence[tuple[int, Measured]]) -> Estimate:
    if rounds := paired([sample(data, row, TOTAL) for _, row in terms]):
        sums = [sum(sign * ms for (sign, _), ms in zip(terms, each, strict=True)) for each in rounds]
        return median(sums)
    return total([row[TOTAL].times(sign) for sign, row in terms])
