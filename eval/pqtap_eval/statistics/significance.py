"""Which of many effects are clear.

An interval alone cannot say: with six rounds it misses zero by chance once in 32 times, and order statistics
can be no surer than that. So an effect must also pass Student's test, at a level divided among all of them.
"""

import math
import statistics

from pqtap_model.contrast import Contrast, Verdict
from pqtap_model.intervals import LEAST_RUNS

_LEVEL = 0.04
"""Below 5 %, since the test is exact only for normal scatter."""


def is_clear(found: Contrast, among: int) -> bool:
    """Of so many effects that are all zero, any is called clear in under 5 % of campaigns."""
    value, limits = found.difference.value, found.difference.limits
    if found.verdict() is Verdict.UNDECIDED or not (value and limits and found.difference.excludes_zero):
        return False
    from scipy.special import stdtr  # slow to import, and many reports need none

    # Ratios scatter alike whatever the machine's speed, and their logarithms do so symmetrically.
    logs = [math.log(b / a) for a, b in found.pairs if a and b and math.isfinite(a + b)]
    count, size, error = LEAST_RUNS, abs(value), (abs(value) - min(map(abs, limits))) / 1.96
    if len(logs) > 1:
        count, size, error = len(logs), abs(statistics.fmean(logs)), statistics.stdev(logs) / len(logs) ** 0.5
    return not error or bool(2 * stdtr(count - 1, -size / error) < _LEVEL / among)
