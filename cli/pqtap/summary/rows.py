"""What the tables of a campaign's handshakes share."""

from collections.abc import Callable, Mapping
from decimal import Decimal
from typing import Any

from pqtap.output import print_rows
from pqtap_model.factors import FACTORS
from pqtap_testbed.planning.plan import HandshakePlan

Row = Mapping[str, Any]
Columns = dict[str, tuple[Callable[[Row], object], Callable[[Row], object]]]
"""By its header: a column's cell, and which rows make it worth showing."""


def in_order(rows: list[dict[str, Any]], plan: HandshakePlan) -> list[dict[str, Any]]:
    """As the plan has them."""
    order = {
        (entry.settings.label, *entry.factors.values()): index for index, entry in enumerate(plan.entries)
    }
    return sorted(
        rows, key=lambda row: order.get(tuple(row[name] for name in ("label", *FACTORS)), len(order))
    )


def keys_of(rows: list[dict[str, Any]], *also: str) -> list[str]:
    """The columns that tell the rows apart."""
    varying = [name for name in ("testbed", "label", *FACTORS) if len({row[name] for row in rows}) > 1]
    return list(dict.fromkeys(["kem", "sig", *varying, *also]))


def print_table(rows: list[dict[str, Any]], columns: Columns, *also: str) -> None:
    """Each row gets `apart`, which says how it differs from others of its configuration."""
    from pqtap_eval import pools
    from pqtap_eval.rows import group

    keys = keys_of(rows, *also)
    # A campaign that was resumed on another kernel, say, has two rows for a configuration.
    for same in group(rows, lambda row: row["configuration"]).values():
        for row in same:
            row["apart"] = pools.spelled(row, pools.differing(same))
    shown = {header: cell for header, (cell, wanted) in columns.items() if any(wanted(row) for row in rows)}
    print_rows(
        [*keys, *shown], [[*(row[k] for k in keys), *(cell(row) for cell in shown.values())] for row in rows]
    )


def rounded(column: str, digits: int = 3, scale: float = 1) -> Callable[[Row], Decimal | None]:
    """A cell with so many decimals."""
    return lambda row: None if row[column] is None else Decimal(f"{scale * row[column]:.{digits}f}")


def between(low: str, high: str, digits: int = 3) -> Callable[[Row], str | None]:
    """A cell with an interval."""
    return lambda row: None if row[low] is None else f"{row[low]:.{digits}f}-{row[high]:.{digits}f}"


def always(_row: Row) -> bool:
    """For a column that every table has."""
    return True
