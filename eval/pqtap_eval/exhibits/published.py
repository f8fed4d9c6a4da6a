"""Our results beside those that the papers published."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from matplotlib.figure import Figure

from pqtap_eval.canvas import Size, row_panels
from pqtap_eval.exhibit import Exhibit, Item, Plot, Table, label_column
from pqtap_eval.exhibits import loss
from pqtap_eval.marks import dots, log_scale, margin_notes, series_key, series_style
from pqtap_eval.papers import MONTENEGRO, PAQUIN, SOSNOWSKI, TASOPOULOS, Paper, published_column
from pqtap_eval.results import views
from pqtap_eval.results.measured import Measured
from pqtap_eval.slices import Slice
from pqtap_eval.source import Source
from pqtap_eval.tables import Column, Record, estimates, measure_columns, value_column
from pqtap_eval.wording import TIMES, lacking, number
from pqtap_model.intervals import Estimate

_CAUTION = (
    " On 1mbit their figure is close to the time from the end of the ClientHello, and their lte-m "
    "medians rest on few handshakes."
)


def make(data: Source) -> Iterator[Item]:
    """For each slice that repeats published configurations, a figure and a table."""
    everything, drawn = data.results(views.LATENCY), set(data.featured(views.LATENCY).rows)
    for paper in (SOSNOWSKI, PAQUIN, MONTENEGRO, TASOPOULOS):
        own = everything.keeping(paper.repeating(everything.rows))
        if own.rows and paper is PAQUIN:
            yield from _curves(data, paper)
        else:
            yield from _dots(own.where(drawn.__contains__), paper)
        for part in own.split(paper.varying):
            if len(part.rows) > 1:
                yield _table(part.keeping(part.rows, *paper.name, "table"), paper)


def _curves(data: Source, paper: Paper) -> Iterator[Plot]:
    summary = f"{loss.CLIENT_TIME} Dotted lines are the paper's. {paper.credit}"
    for part in loss.sweeps(data):
        yield from replace(loss.LATENCY, paper=paper).plots(
            part.keeping(paper.repeating(part.rows), *paper.name), summary
        )


def _dots(own: Slice[Measured], paper: Paper) -> Iterator[Plot]:
    def data(row: Measured) -> Record:
        theirs = {published_column(paper.main): paper.value(row, paper.main), "ratio": paper.ratio(row)}
        return estimates(row, paper.main) | theirs

    heading = paper.measures[paper.main]
    summary = f"{heading}, with any 95 % interval; on the right, ours over theirs. {paper.credit}"
    for whole in own.pairs(paper.ratio):
        for part in whole.keeping(whole.rows, *paper.name).condensed():
            yield Plot.of(part, summary, data, partial(_draw, paper))


def _table(part: Slice[Measured], paper: Paper) -> Table:
    columns: list[Column[Measured]] = [label_column(part)]
    for each, heading in paper.measures.items():
        columns += measure_columns("Ours", each, heading)[
            : 1 + (each is paper.main and each.clock is not None)
        ]
        columns += [
            value_column("Published", published_column(each), partial(paper.value, measure=each), heading)
        ]
        columns += [value_column("Ratio", "ratio", paper.ratio, heading)] * (each is paper.main)
    caution = _CAUTION if any(row.text("link") in ("1mbit", "lte-m") for row in part.rows) else ""
    noted = part.noting(*(lacking(part.rows, each) for each in paper.measures))
    return Table.of(noted, f"Our results beside the paper's. {paper.credit}{caution}", columns)


def _draw(paper: Paper, part: Slice[Measured], size: Size) -> Figure:
    labels = [part.label(row) for row in part.rows]
    figure, (axes,) = row_panels(size, [("", labels)], series_key(["Ours", "Published"]), room=1.7)
    dots(axes, [Estimate(paper.value(row, paper.main)) for row in part.rows], **series_style(1))
    dots(axes, [row[paper.main] for row in part.rows], **series_style(0))
    margin_notes(axes, [number(paper.ratio(row)) + TIMES for row in part.rows])
    log_scale(axes, "x")
    axes.grid(axis="y")
    axes.set_xlabel(paper.measures[paper.main])
    return figure


EXHIBIT = Exhibit(
    "Beside the published results",
    "Sosnowski et al., Paquin et al., Montenegro et al. and Tasopoulos et al.",
    "two of a paper's configurations",
    "pqtap run all-kem all-sig",
    make,
)
