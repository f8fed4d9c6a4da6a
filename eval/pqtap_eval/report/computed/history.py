"""A series over time, and its changes. They stand with the newest of its nights that a report has."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from pqtap_eval.drawing.chart import Chart, Facet, Marks, Point
from pqtap_eval.drawing.grid import Record
from pqtap_eval.drawing.item import Item
from pqtap_eval.drawing.scales import Axis
from pqtap_eval.drawing.slices import Slice
from pqtap_eval.drawing.styles import MOST_SERIES
from pqtap_eval.drawing.wording import counted
from pqtap_eval.history import History
from pqtap_eval.report.computed import Given
from pqtap_eval.report.presets import Recipe
from pqtap_eval.report.selection import Source
from pqtap_eval.results.measures import MEASURES
from pqtap_eval.results.result import KEY, Result, group
from pqtap_eval.statistics.changes import TIME, Change, Stretch
from pqtap_model.contrast import TIMES
from pqtap_model.counts import COUNTS
from pqtap_model.intervals import Estimate

_MOST_PANELS = 5
_TESTBED = "The testbed: a reference's own latency"


def last_nights(data: Source, _: Recipe) -> list[Result]:
    """A row for each series, which names its night."""
    return [
        Result(
            dimensions={"campaign": name, "testbed": its.stretches[0].line.latest.testbed},
            pool="",
            conditions={},
        )
        for name, its in data.histories().items()
        if its.stretches
    ]


def exhibits(part: Slice[Result], given: Given) -> Iterator[Item]:
    """The figure, and the table if anything changed."""
    history = given.data.histories()[part.rows[0].campaign]
    notes = " ".join(history.notes())
    if len(history.series.nights) > 1 and (shown := _shown(history)):
        yield _figure(part, history, shown, notes)
    if history.changes:
        lines = [(part.rows[0], change) for change in history.changes]
        table = Item.table(
            part.keeping(part.rows, "table"), f"What changed. {notes}", lines, history.columns()
        )
        yield replace(table, records=history.records())


def _shown(history: History) -> list[Stretch]:
    """The lines and measures with the gravest changes; without any, the time that fits. Then the testbed."""
    own = [each for each in history.stretches if not each.of_reference]
    changed = [change.stretch for change in history.changes if not change.stretch.of_reference]
    timed = group(
        (each for each in own if each.measure in (*TIMES, "since_due", "capacity")), lambda each: each.line
    )
    fitting = [min(its, key=lambda each: each.measure == "total") for its in timed.values()]
    lines = [*dict.fromkeys(each.line for each in (*changed, *fitting))][:MOST_SERIES]
    measures = [*dict.fromkeys(each.measure for each in changed or fitting if each.line in lines)][
        :_MOST_PANELS
    ]
    shown = [each for name in measures for each in own if each.measure == name and each.line in lines]
    return shown and [*shown, *[each for each in history.stretches if each.of_reference][:1]]


def _figure(part: Slice[Result], history: History, shown: Sequence[Stretch], notes: str) -> Item:
    nights = history.series.nights
    lines = Slice([line.latest for line in dict.fromkeys(each.line for each in shown)], part.names, KEY[1:])
    steps = group(history.changes, lambda change: id(change.stretch))
    points, records = list[Point](), list[Record]()
    for stretch in shown:
        name = "Reference" if stretch.of_reference else lines.label(stretch.line.latest)
        title = COUNTS[stretch.measure].share_title if stretch.is_fault else MEASURES[stretch.measure].title
        panel = _TESTBED if stretch.of_reference else title
        own = steps.get(id(stretch), [])
        for night, change in _changes(stretch, own):
            is_step = any(each.step.night == night for each in own)
            points.append(
                Point(Estimate(change), night + 1, name, panel, guide=night + 0.5 if is_step else None)
            )
            records.append({**_record(history, stretch, night), "change": change, "is_step": is_step})
    span = f"Night (1: {nights[0].started_at:%Y-%m-%d}; {len(nights)}: {nights[-1].started_at:%Y-%m-%d})"
    axes = Facet(Axis("Change (%)", origin=0, includes=(-2, 2)), Axis(span, includes=(1,), whole=True))
    hidden = len({each.line for each in history.stretches}) - len(lines.rows)
    summary = (
        "Each night over the first level; times are relative to references. A dotted line marks a step. "
        + f"Not shown: {counted(hidden, 'configuration')}. " * bool(hidden)
    )
    return Item(part, summary + notes, records, Chart(Marks.LINES, points, [axes]))


def _record(history: History, stretch: Stretch, night: int) -> Record:
    """With the numbers of the view `history`."""
    series, line = history.series, stretch.line
    values = series.values[stretch.measure]._asdict()
    numbers = {
        name: float(values[name][series.lines.index(line), night])
        for name in ("value", "relative", "reference_value")
    }
    return {
        "subject": "reference" if stretch.of_reference else history.name(line),
        "measure": stretch.measure,
        "night": night + 1,
        "campaign": series.nights[night].campaign,
        "line": line.key,
        "modelled": line.latest.modelled,
        **{name: None if np.isnan(number) else number for name, number in numbers.items()},
    }


def _changes(stretch: Stretch, own: Sequence[Change]) -> Iterator[tuple[int, float]]:
    """In percent of the first level; a share's in points."""
    values = stretch.track.values
    nights = np.flatnonzero(~np.isnan(values))
    if not len(nights):
        return
    first = (
        min(own, key=lambda each: each.step.night).step.before.mean if own else float(np.nanmedian(values))
    )
    for night in map(int, nights):
        difference = float(values[night]) - first
        if stretch.kind == TIME:
            yield night, 100 * float(np.expm1(difference))
        else:
            yield night, difference if stretch.is_fault or not first else 100 * difference / first
