"""Any measure against any factors. Left to itself, it shows every factor that a campaign varies."""

import math
from collections.abc import Iterator
from dataclasses import replace

from pqtap_eval.chart import Chart
from pqtap_eval.exhibit import (
    General,
    Plot,
)
from pqtap_eval.layout import Layout, arranged, followers, pages, wholes
from pqtap_eval.names import noun
from pqtap_eval.quantities import Quantity, quantity, subjects
from pqtap_eval.request import Request
from pqtap_eval.results import views
from pqtap_eval.results.measured import Measured
from pqtap_eval.slices import (
    Slice,
)
from pqtap_eval.source import Source
from pqtap_eval.tables import (
    records,
)
from pqtap_eval.wording import (
    counted,
)

_MOST_FIGURES = 8


def make(data: Source, request: Request) -> Iterator[Plot]:
    """Figures that show all rows. Where pqtap chooses, they are few, and each factor varies in one."""
    measure, wanted = request.one_y("plot"), Layout(request.x, request.series, request.panels, request.marks)
    for whole in wholes(subjects(data, request), wanted):
        if (shown := quantity(data, whole, measure, request)).is_empty:
            continue
        measured = whole.keeping(shown.cells).noting(*shown.notes)
        plots = list(_plots(data, measured, wanted, shown))
        if not wanted.placed:
            plots = plots if len(plots) <= _MOST_FIGURES else []
            varied = {name for plot in plots for name in plot.part.differing}
            plots += [
                plot
                for part, x in _one_at_a_time(measured, varied)
                for plot in _plots(data, part, replace(wanted, x=x), shown)
            ]
        yield from plots


def _one_at_a_time(whole: Slice[Measured], shown: set[str]) -> Iterator[tuple[Slice[Measured], tuple[str]]]:
    leaders = followers(whole)
    for factor in (name for name in whole.differing if name not in leaders and name not in shown):
        held = [name for name in whole.differing if factor not in (name, leaders.get(name))]
        part = max(whole.divided(held), key=lambda part: len(part.rows))
        if len(part.rows) > 1:
            rest = counted(len(whole.rows) - len(part.rows), "more configuration")
            yield (
                replace(part, name=(*whole.name, "by", factor)).noting(f"The tables have {rest}."),
                (factor,),
            )


def _plots(data: Source, whole: Slice[Measured], wanted: Layout, shown: Quantity) -> Iterator[Plot]:
    for part, layout in arranged(whole, wanted):
        numbers = [name for name in layout.placed if name in views.LINK_NUMBERS]
        for page in part.continued(pages(part, layout)):
            chart = Chart(page, layout, shown.of, shown.label, shown.origin, data.is_ranked)
            lines = records(
                (row, {**{name: row.number(name) for name in numbers}, **shown.data(row)})
                for row in page.rows
            )
            yield Plot(page, _summary(chart), lines, chart.draw, turned=chart.is_turned)


def _summary(chart: Chart) -> str:
    shown = [noun(name) for name in chart.layout.placed if name in chart.part.differing]
    factors = " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
    cells = [*map(chart.estimate, chart.part.rows)]
    intervals = ", with 95 % intervals" * any(cell.limits for cell in cells)
    remarks = {
        "Each panel has a scale of its own.": not chart.shares_scale,
        "An arrowhead at the edge is a timeout; a hollow one, an interval without end.": any(
            math.inf in cell for cell in cells
        ),
        "A cross at the edge marks a configuration without a value.": any(
            cell.value is None for cell in cells
        )
        and chart.layout.marks != "dots",
    }
    said = (remark for remark, applies in remarks.items() if applies)
    return " ".join([f"{chart.label}{factors and ' by '}{factors}{intervals}.", *said])


EXHIBIT = General(
    "Results by factor",
    "",
    "a valid run that has the measure, and the baseline if one is named",
    "pqtap run quick",
    make,
    keys=("x", "y", "series", "panels", "marks", "baseline", "relative"),
)
