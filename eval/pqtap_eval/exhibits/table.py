"""Any measures against any factors, as a table."""

from collections.abc import Iterator
from functools import partial

from pqtap_eval.data import Dataset
from pqtap_eval.exhibit import Column, General, Table
from pqtap_eval.layout import Layout, followers, levels, wholes
from pqtap_eval.pivots import cell_columns, pivoted
from pqtap_eval.quantities import Quantity
from pqtap_eval.request import Request
from pqtap_eval.slices import PAIR, Slice, spell
from pqtap_eval.sweeps import results


def make(data: Dataset, request: Request) -> Iterator[Table]:
    """`series` goes across, and `panels` into tables of their own. `x`, then all else, goes down."""
    quantities = [Quantity(measure, request.baseline, request.relative) for measure in request.y]
    wanted = Layout(request.x, request.series, request.panels)
    for whole in wholes(results(data), wanted):
        added = [quantity.added(data, whole) for quantity in quantities]
        rows = [
            {name: value for row in same for name, value in row.items()}
            for same in zip(*(part.rows for part in added), strict=True)
        ]
        if any(row[quantity.fields[0]] is not None for row in rows for quantity in quantities):
            noted = max(added, key=lambda part: len(part.note)).keeping(rows)
            yield from (
                _table(data, part, wanted, quantities) for part in noted.divided(request.panels or ())
            )


def _table(data: Dataset, part: Slice, wanted: Layout, quantities: list[Quantity]) -> Table:
    across = wanted.series or ()
    loose = [name for name, leader in followers(part, wanted.placed).items() if leader in across]
    across += tuple(name for name in loose if name != "label")
    down = tuple(
        name for name in dict.fromkeys([*(wanted.x or ()), *part.differing]) if name not in (*across, *loose)
    )
    down = down or tuple(name for name in PAIR if name not in across)
    ordered = part.keeping(row for same in levels(part.rows, down, ranked=data.is_ranked) for row in same)
    columns = [
        Column(
            part.names.title(name),
            partial(spell, name=name),
            [name] * name.startswith("link_"),
            numeric=False,
        )
        for name in down
    ]
    for head, *_ in levels(part.rows, across):
        for quantity in quantities:
            columns += cell_columns(head, across, quantity.label, quantity.fields)
    fields = [name for quantity in quantities for name in quantity.fields]
    summary = "; ".join(quantity.label for quantity in quantities) + "."
    return Table(pivoted(ordered, across, fields, loose), summary, columns)


EXHIBIT = General(
    "Table by factor",
    "",
    "a valid run that has the measure, and the baseline if one is named",
    "pqtap run quick",
    make,
    keys=("x", "y", "series", "panels", "baseline", "relative"),
    by_default=False,
)
