"""Any measure against any factors. Left to itself, it shows every factor that a campaign varies."""

import math
from collections.abc import Iterator
from dataclasses import replace

from pqtap_eval.chart import Chart
from pqtap_eval.data import Dataset
from pqtap_eval.exhibit import General, Plot
from pqtap_eval.layout import Layout, arranged, followers, pages, wholes
from pqtap_eval.measures import TOTAL
from pqtap_eval.names import noun
from pqtap_eval.quantities import Quantity
from pqtap_eval.request import Request
from pqtap_eval.slices import Slice
from pqtap_eval.sweeps import results
from pqtap_eval.wording import counted
from pqtap_model.errors import UsageError

_MOST_FIGURES = 8


def make(data: Dataset, request: Request) -> Iterator[Plot]:
    """Figures that show all rows. Where pqtap chooses, they are few, and each factor varies in one."""
    if len(request.y) > 1:
        raise UsageError("A plot has one y.", "Give each measure a [[show]] of its own.")
    wanted = Layout(request.x, request.series, request.panels, request.marks)
    quantity = Quantity(request.y[0], request.baseline, request.relative)
    for whole in wholes(results(data), wanted):
        measured = quantity.added(data, whole)
        if all(row[quantity.fields[0]] is None for row in measured.rows):
            continue
        plots = list(_plots(data, measured, wanted, quantity))
        if not wanted.placed:
            plots = plots if len(plots) <= _MOST_FIGURES else []
            shown = {name for plot in plots for name in plot.part.differing}
            plots += [
                plot
                for part, x in _one_at_a_time(measured, shown)
                for plot in _plots(data, part, replace(wanted, x=x), quantity)
            ]
        yield from plots


def _one_at_a_time(whole: Slice, shown: set[str]) -> Iterator[tuple[Slice, tuple[str]]]:
    leaders = followers(whole)
    for factor in (name for name in whole.differing if name not in leaders and name not in shown):
        held = [name for name in whole.differing if factor not in (name, leaders.get(name))]
        part = max(whole.divided(held), key=lambda part: len(part.rows))
        if len(part.rows) > 1:
            rest = counted(len(whole.rows) - len(part.rows), "more configuration")
            note = f"{whole.note} The tables have {rest}.".strip()
            yield replace(part, name=(*whole.name, "by", factor), note=note), (factor,)


def _plots(data: Dataset, whole: Slice, wanted: Layout, quantity: Quantity) -> Iterator[Plot]:
    for part, layout in arranged(whole, wanted):
        chart = Chart(layout, quantity.fields, quantity.label, quantity.origin, data.is_ranked)
        for page in part.continued(pages(part, layout)):
            fields = [*(name for name in layout.placed if name.startswith("link_")), *quantity.fields]
            yield Plot(page, _summary(page, chart), fields, chart.draw, turned=chart.is_turned)


def _summary(part: Slice, chart: Chart) -> str:
    shown = [noun(name) for name in chart.layout.placed if name in part.differing]
    factors = " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))
    drawn, _, limits = ([row[name] for row in part.rows] for name in chart.fields)
    intervals = ", with 95 % intervals" * any(limit is not None for limit in limits)
    remarks = {
        "This leaves out TCP's own round trip, which QUIC saves.": "transport" in part.differing
        and chart.label.startswith(TOTAL.title),
        "Each panel has a scale of its own.": not chart.shares_scale(part),
        "An arrowhead at the edge is a timeout; a hollow one, an interval that ends in one.": math.inf
        in [*drawn, *limits],
        "A cross at the edge marks a configuration without a value.": None in drawn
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
