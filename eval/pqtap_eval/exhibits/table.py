"""Any measures against any factors, as a table."""

from collections.abc import Iterator
from dataclasses import replace

from pqtap_eval.exhibit import General, Table
from pqtap_eval.layout import Layout, followers, levels, wholes
from pqtap_eval.pivots import pivot
from pqtap_eval.quantities import Quantity, quantity, subjects
from pqtap_eval.request import Request
from pqtap_eval.results import views
from pqtap_eval.results.measured import Measured
from pqtap_eval.results.measures import TOTAL
from pqtap_eval.results.result import PAIR
from pqtap_eval.slices import Slice
from pqtap_eval.source import Source
from pqtap_eval.tables import Column, estimate_columns


def make(data: Source, request: Request) -> Iterator[Table]:
    """`series` goes across, and `panels` into tables of their own. `x`, then all else, goes down."""
    wanted = Layout(request.x, request.series, request.panels)
    for whole in wholes(subjects(data, request), wanted):
        quantities = [quantity(data, whole, measure, request) for measure in request.y or [None]]
        if not all(each.is_empty for each in quantities):
            notes = dict.fromkeys(note for each in quantities for note in each.notes)
            parts = whole.keeping(quantities[0].cells).noting(*notes).divided(request.panels or ())
            yield from (_table(data, part, wanted, quantities) for part in parts)


def _table(data: Source, part: Slice[Measured], wanted: Layout, quantities: list[Quantity]) -> Table:
    across = wanted.series or ()
    loose = [name for name, leader in followers(part, wanted.placed).items() if leader in across]
    across += tuple(name for name in loose if name != "label")
    down = tuple(
        name for name in dict.fromkeys([*(wanted.x or ()), *part.differing]) if name not in (*across, *loose)
    )
    down = down or tuple(name for name in PAIR if name not in across)
    ordered = part.keeping(row for same in levels(part.rows, down, ranked=data.is_ranked) for row in same)

    def naming(name: str) -> Column[Measured]:
        return Column(
            part.names.title(name),
            lambda row: part.names.spell(row, name),
            lambda row: {name: row.number(name)} if name in views.LINK_NUMBERS else {},
            numeric=False,
        )

    cells = [
        replace(column, data=each.data)
        for each in quantities
        for column in estimate_columns(each.label, TOTAL.columns, each.of)
    ]
    heads = [(head, cells) for head, *_ in levels(part.rows, across)]
    summary = "; ".join(each.label for each in quantities) + "."
    return pivot(ordered, summary, [*map(naming, down)], across, heads, loose)


EXHIBIT = General(
    "Table by factor",
    "",
    "a valid run that has the measure, and the baseline if one is named",
    "pqtap run quick",
    make,
    keys=("x", "y", "series", "panels", "baseline", "relative"),
    by_default=False,
)
