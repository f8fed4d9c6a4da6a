"""What each configuration costs over its baseline, which differs from it only in the factors named."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from pqtap_db import Database
from pqtap_eval.data import Dataset
from pqtap_eval.pairing import median_ratio, paired
from pqtap_eval.rows import Row
from pqtap_eval.sides import Side, rows_of
from pqtap_eval.slices import BASELINE, DIMENSIONS, spelling
from pqtap_model.baselines import candidates

CLASSICAL = {"kem": BASELINE["kem"]}


@dataclass(frozen=True)
class Cost:
    """How much longer a handshake takes than its baseline's. A timeout makes it infinite."""

    baseline: str
    percent: float
    low: float | None
    high: float | None


def costs(db: Database, campaign: str) -> dict[str, Cost]:
    """By pool: the median of the rounds' totals over those of its baseline."""
    data = Dataset(db, (campaign,))
    rows = {tuple(row[name] for name in DIMENSIONS): row for row in data.view("latency")}
    found = {}
    for row in rows.values():
        for factor, value in candidates(row):
            if base := rows.get(tuple(value if name == factor else row[name] for name in DIMENSIONS)):
                percent = median_ratio(paired(data, [base, row], "total_ms")).as_percent()
                if percent.value is not None:
                    found[row["pool"]] = Cost(
                        spelling(base, factor), percent.value, percent.low, percent.high
                    )
                break
    return found


def with_baselines(
    rows: Sequence[Row], baseline: Side, loose: Collection[str] = ()
) -> Iterator[tuple[Row, Row]]:
    """Each row that has a baseline under like conditions, after that baseline. One is its own.

    The two may also differ in the `loose` dimensions.
    """
    others = [name for name in DIMENSIONS if name not in baseline and name not in loose]
    bases = {tuple(row[name] for name in others): row for row in rows_of(rows, baseline)}
    for row in rows:
        if base := bases.get(tuple(row[name] for name in others)):
            yield base, row
