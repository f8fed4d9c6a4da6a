"""Which of many effects are clear.

An interval alone cannot say: with six rounds it misses zero by chance once in 32 times, and order statistics
can be no surer than that. So an effect must also pass Student's test, at a level divided among all of them.
"""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from pqtap_model.contrast import Contrast, Verdict
from pqtap_model.intervals import LEAST_RUNS, Estimate

_LEVEL = 0.04
"""Below 5 %, since the test is exact only for normal scatter."""


class Evidence(NamedTuple):
    """For an effect that is zero if there is none."""

    estimate: Estimate
    rounds: Sequence[float] = ()
    """Its value in each round, if it comes from those."""

    @classmethod
    def of(cls, found: Contrast) -> "Evidence":
        """Ratios scatter alike whatever the machine's speed, and their logarithms do so symmetrically."""
        if found.verdict() is Verdict.UNDECIDED:
            return cls(Estimate())
        return cls(found.difference, [math.log(b) - math.log(a) for a, b in found.pairs if a and b])

    def is_clear(self, among: int) -> bool:
        """Of so many effects that are all zero, any is called clear in under 5 % of campaigns."""
        from scipy.special import stdtr  # slow to import, and a summary needs none

        value, limits = self.estimate.value, self.estimate.limits
        if value is None or limits is None or not self.estimate.excludes_zero:
            return False
        if len(finite := [x for x in self.rounds if math.isfinite(x)]) > 1:
            count, size = len(finite), abs(statistics.fmean(finite))
            error = statistics.stdev(finite) / math.sqrt(count)
        else:
            count, size = LEAST_RUNS, abs(value)
            error = (size - min(map(abs, limits))) / 1.96
        return not error or bool(2 * stdtr(count - 1, -size / error) < _LEVEL / among)
