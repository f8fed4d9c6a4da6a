"""Our results beside those that the papers published."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from matplotlib.figure import Figure

from pqtap_eval.canvas import Size, row_panels
from pqtap_eval.data import Dataset, Row
from pqtap_eval.exhibit import Exhibit, Item, Plot, Table, estimate_columns, label_column, value_column
from pqtap_eval.exhibits import loss
from pqtap_eval.marks import dots, log_scale, margin_notes, series_key, series_style
from pqtap_eval.papers import MONTENEGRO, PAQUIN, SOSNOWSKI, TASOPOULOS, Paper, Published
from pqtap_eval.slices import Slice, pairs, split
from pqtap_eval.stats import Estimate
from pqtap_eval.sweeps import featured, results
from pqtap_eval.wording import TIMES, number

_CAUTION = (
    " On 1mbit their figure is close to the time from the end of the ClientHello, and their lte-m "
    "medians rest on few handshakes."
)


def make(data: Dataset) -> Iterator[Item]:
    """For each slice that repeats published configurations, a figure and a table."""
    rows, drawn = results(data), {row["pool"] for row in featured(data)}
    for paper in (SOSNOWSKI, PAQUIN, MONTENEGRO, TASOPOULOS):
        own = paper.beside(rows)
        if own and paper is PAQUIN:
            yield from _curves(data, paper)
        else:
            yield from _dots([row for row in own if row["pool"] in drawn and row["ratio"]], paper)
        for part in split(own, paper.varying):
            if len(part.rows) > 1:
                yield _table(part.keeping(part.rows, *paper.name, "table"), paper)


def _curves(data: Dataset, paper: Paper) -> Iterator[Plot]:
    parts = [part.keeping(paper.beside(part.rows), *paper.name) for part in loss.sweeps(data)]
    curves = [
        replace(curve, published=each.theirs)
        for curve, each in zip(loss.LATENCY, paper.measures, strict=True)
    ]
    return loss.plots(parts, curves, f"{loss.CLIENT_TIME} Dotted lines are the paper's. {paper.credit}")


def _dots(rows: list[Row], paper: Paper) -> Iterator[Plot]:
    main = paper.measures[0]
    summary = f"{main.heading}, with any 95 % interval; on the right, ours over theirs. {paper.credit}"
    for whole in pairs(rows, main.fields[0]):
        for part in whole.keeping(whole.rows, *paper.name).condensed():
            yield Plot(part, summary, [*main.fields, main.theirs, "ratio"], partial(_draw, main))


def _table(part: Slice, paper: Paper) -> Table:
    columns = [label_column(part)]
    for each in paper.measures:
        columns += estimate_columns("Ours", each.fields, each.heading)[: len(each.fields)]
        columns += [value_column("Published", each.theirs, each.heading)]
        columns += [value_column("Ratio", "ratio", each.heading)] * (each is paper.measures[0])
    caution = _CAUTION if any(row["link"] in ("1mbit", "lte-m") for row in part.rows) else ""
    return Table(part, f"Our results beside the paper's. {paper.credit}{caution}", columns)


def _draw(measure: Published, part: Slice, size: Size) -> Figure:
    labels = [part.label(row) for row in part.rows]
    figure, (axes,) = row_panels(size, [("", labels)], series_key(["Ours", "Published"]), room=1.7)
    dots(axes, [Estimate(row[measure.theirs]) for row in part.rows], **series_style(1))
    dots(axes, [Estimate(*(row[name] for name in measure.fields)) for row in part.rows], **series_style(0))
    margin_notes(axes, [number(row["ratio"]) + TIMES for row in part.rows])
    log_scale(axes, "x")
    axes.grid(axis="y")
    axes.set_xlabel(f"{measure.heading}, log scale")
    return figure


EXHIBIT = Exhibit(
    "Beside the published results",
    "Sosnowski et al., Paquin et al., Montenegro et al. and Tasopoulos et al.",
    "two of a paper's configurations",
    "pqtap run all-kem all-sig",
    make,
)
