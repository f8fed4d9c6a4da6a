"""What a pair of algorithms would cost if key agreement and signature did not affect each other."""

from collections.abc import Iterable
from typing import NamedTuple

from pqtap_eval.results.measured import M, Measured
from pqtap_eval.results.measures import TOTAL
from pqtap_eval.results.result import PAIR, Result
from pqtap_eval.statistics.contrasts import fails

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
