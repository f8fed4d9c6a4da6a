"""What a comparison proves of B."""

import math
from dataclasses import dataclass

from pqtap_eval.data import Row, is_finite
from pqtap_eval.measures import Measure
from pqtap_eval.stats import Estimate
from pqtap_model.errors import UsageError
from pqtap_model.units import DURATION, PERCENT, SIZE, Unit

_TOLERATED = 0.01
"""The share of handshakes that may fail unnoticed, such as the one that the end of a capture cuts short."""
_COUNT = Unit("a number", {"b": 1}, {})


@dataclass(frozen=True)
class Margin:
    """How far B may be from A and still count as equivalent."""

    amount: float
    unit: str

    @classmethod
    def parse(cls, text: str, unit: str = "ms") -> "Margin":
        """Read a percentage of A, or an amount of a measure that is in `unit`."""
        try:
            if text.strip().endswith("%"):
                return cls(float(PERCENT.parse(text)), "%")
            if unit == "ms":
                return cls(float(DURATION.parse(text)) / 1e6, "ms")
            return cls(float((SIZE if unit == "bytes" else _COUNT).parse(text, bare="b")), f" {unit}")
        except UsageError:
            example = {"ms": "0.05ms", "bytes": "100B"}.get(unit, "1")
            raise UsageError(f"'{text}' is not a margin. Give one such as 2% or {example}.") from None

    def verdict(self, difference: Estimate, quotient: Estimate) -> str:
        """What the intervals prove of B."""
        if difference.low is None or difference.high is None:
            return "undecided"
        limits = [difference.low, difference.high]
        if self.unit == "%":
            limits = [math.inf if x is None else 100 * (x - 1) for x in (quotient.low, quotient.high)]
        if max(map(abs, limits)) <= self.amount:
            return "equivalent"
        return "slower" if difference.low > 0 else "faster" if difference.high < 0 else "undecided"


def despite_failures(verdict: str, a: Row, b: Row, measure: Measure) -> str:
    """What remains of the intervals' verdict, which rests only on handshakes that have a time."""
    match fails(a, measure), fails(b, measure):
        case True, True:
            return "undecided"
        case True, False:
            return "A failing"
        case False, True:
            return "failing"
    # A median does not see the timeouts of a minority.
    excess = _share(b, b["failures"]) - _share(a, a["failures"])
    if (excess > _TOLERATED and verdict != "slower") or (excess < -_TOLERATED and verdict != "faster"):
        return "undecided"
    return verdict


def fails(row: Row, measure: Measure) -> bool:
    """Its median is a timeout, or that of survivors."""
    time = row[measure.column if measure.timed else "total_ms"]
    return not is_finite(time) or _share(row, row["failures"] - row["timeouts"]) > _TOLERATED


def _share(row: Row, count: int) -> float:
    return float(count / (row["handshakes"] + row["failures"]))
