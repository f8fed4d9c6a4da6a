"""How much more B costs than A: a forest plot, a table, and macros for running text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from matplotlib.figure import Figure

from pqtap_eval import compare
from pqtap_eval.baselines import CLASSICAL, with_baselines
from pqtap_eval.canvas import INK, Size, row_panels, widest, wrap
from pqtap_eval.data import Dataset, Row, is_lossy
from pqtap_eval.exhibit import Column, General, Item, Plot, Table, estimate_columns, text_column, value_column
from pqtap_eval.layout import levels
from pqtap_eval.marks import dots, margin_notes, series_style
from pqtap_eval.measures import Measure
from pqtap_eval.request import Request
from pqtap_eval.sides import Side, check_sides, rows_of, spell_side
from pqtap_eval.slices import ANY_FACTOR, MOST_ROWS, Slice, key_words, split, words
from pqtap_eval.stats import Estimate
from pqtap_eval.sweeps import featured, results
from pqtap_eval.verdicts import Margin, fails
from pqtap_eval.wording import MISSING, bracketed, counted, more_or_less, number, rounded
from pqtap_model.errors import UsageError

_METHODS = {
    "paired": "Each value is the median over paired rounds, so it need not follow from the two medians.",
    "unpaired": "Sides with too few common rounds are compared by their medians, drift included.",
    "within-run": "An interval from a single run is too narrow.",
}


def make(data: Dataset, request: Request) -> Iterator[Item]:
    """Without `b`, all else against `a`; without `a` too, each key agreement against X25519."""
    if len(request.y) > 1:
        raise UsageError("A comparison has one y.", "Give each measure a [[show]] of its own.")
    measure, a = compare.cost_named(request.y[0].name), request.a or CLASSICAL
    margin = Margin.parse(request.margin, measure.unit)
    pairs = _pairs(data, request, a, measure)
    rows = [two | {"against": one} for one, two in pairs]
    for whole in split(rows, ANY_FACTOR):
        chosen = whole if request.a else _shortened(whole)
        part = chosen.keeping(_compared(data, row, a, measure, margin) for row in chosen.rows)
        summary = _summary(part, a, measure)
        for page in part.pages():
            macros = {(part.name, _key(part, row)): _macros(row, measure) for row in page.rows}
            draw = partial(_draw, whole=part, side=a, measure=measure)
            yield Plot(page, summary, _fields(measure), draw, turned=True, row_macros=macros)
        a_column, b_column, *difference = compare.result_columns(measure)
        medians = measure.label
        columns = [
            Column("Configuration", partial(_label, part, a), [], numeric=False),
            value_column("A", a_column, medians),
            value_column("B", b_column, medians),
            *estimate_columns(measure.unit, difference, "B less A"),
            *estimate_columns("%", compare.PERCENT, "B over A"),
            replace(text_column("B is", "verdict"), fields=_fields(measure)),
        ]
        yield Table(part.keeping(part.rows, "table"), f"{summary} The margin is {request.margin}.", columns)


def _pairs(data: Dataset, request: Request, a: Side, measure: Measure) -> list[tuple[Row, Row]]:
    if request.b is None:
        rows = compare.measured(
            data, results(data) if request.a else featured(data, side_by_side=True), measure
        )
        return [(base, row) for base, row in with_baselines(rows, a) if row is not base]
    check_sides(request.a or {}, request.b)
    rows = data.view("latency") if "label" in a else results(data)
    for side in (a, request.b):
        if not rows_of(rows, side):
            raise UsageError(
                f"The report has no valid run of {spell_side(side)} to compare.",
                "Check its spelling, and that `campaigns` and `where` let it pass.",
            )
    return compare.matched(compare.measured(data, rows, measure), a, request.b, measure)


def _shortened(whole: Slice) -> Slice:
    if len(whole.rows) <= MOST_ROWS or not (part := whole.sweep("kem")):
        return whole
    rest = len(whole.rows) - len(part.rows)
    return replace(part, note=f"Left out: {counted(rest, 'more configuration')}." * bool(rest))


def _compared(data: Dataset, row: Row, a: Side, measure: Measure, margin: Margin) -> Row:
    found = compare.result(data, row["against"], row, a.keys(), measure, margin)
    if fails(row, measure) or fails(row["against"], measure):  # The numbers would be those of survivors.
        found |= dict.fromkeys([*compare.PERCENT, *compare.result_columns(measure)[2:]])
    return found | row


def _fields(measure: Measure) -> list[str]:
    extra = ("verdict", "margin", "interval", "paired_rounds", "also_differs", "pool_a")
    return [*compare.result_columns(measure), *compare.PERCENT, *extra]


def _label(part: Slice, side: Side, row: Row, without: Sequence[str] = ()) -> str:
    others = [name for name in part.differing if name not in without]
    text = part.label(row, without) if others else _side(row, side)
    return text + (f", against {row['conditions_a']}" if _is_repeated(part, row) else "")


def _is_repeated(part: Slice, row: Row) -> bool:
    return sum(other["pool"] == row["pool"] for other in part.rows) > 1


def _key(part: Slice, row: Row) -> tuple[str, ...]:
    return (*key_words(row, part.differing), *([f"against-{row['pool_a']}"] * _is_repeated(part, row)))


def _side(row: Row, side: Side) -> str:
    return words(row, list(side))


def _summary(part: Slice, a: Side, measure: Measure) -> str:
    sides = (
        dict.fromkeys(_side(row, a) for row in rows)
        for rows in ([row["against"] for row in part.rows], part.rows)
    )
    first, second = sides
    subject = next(iter(second)) if len(second) == 1 else "each row"
    sentences = [f"{measure.title} of B ({subject}) against A ({' or '.join(first)}), with 95 % intervals."]
    sentences += [
        text for method, text in _METHODS.items() if any(row["interval"] == method for row in part.rows)
    ]
    if others := dict.fromkeys(row["also_differs"] for row in part.rows if row["also_differs"]):
        sentences.append(f"A and B also differ in this: {'; '.join(others)}.")
    if measure.misses_loss and any(map(is_lossy, part.rows)):
        sentences.append("The tap misses what is lost before it.")
    if any(row["percent"] is None for row in part.rows):
        sentences.append("Where a side fails, there is no value.")
    return " ".join(sentences)


def _percent(row: Row) -> Estimate:
    return Estimate(*(row[name] for name in compare.PERCENT))


def _macros(row: Row, measure: Measure) -> dict[str, str]:
    """What is unknown has no macro, so that LaTeX stops."""
    texts = {name: number(row[name]) for name in compare.result_columns(measure)}
    texts |= dict(zip(compare.PERCENT, rounded(_percent(row)), strict=True))
    texts |= {"cost": more_or_less(_percent(row)), "verdict": row["verdict"], "interval": row["interval"]}
    return {name: text for name, text in texts.items() if text != MISSING}


def _draw(part: Slice, size: Size, whole: Slice, side: Side, measure: Measure) -> Figure:
    apart = ("link",) if "link" in whole.differing and len(whole.differing) > 1 else ()
    panels = levels(part.rows, apart)
    labels = [(words(rows[0], apart), [_label(whole, side, row, apart) for row in rows]) for rows in panels]
    notes = [[_note(row) for row in rows] for rows in panels]
    figure, grid = row_panels(size, labels, room=1 + max(map(widest, notes)))
    for axes, rows, own in zip(grid, panels, notes, strict=True):
        axes.axvline(0, color=INK, linewidth=0.5)
        dots(axes, [*map(_percent, rows)], **series_style(0))
        margin_notes(axes, own)
    title = f"{measure.title}: % over {_side(part.rows[0]['against'], side)}"
    figure.supxlabel(wrap(title, figure.get_figwidth() - 0.2), fontsize="medium")
    return figure


def _note(row: Row) -> str:
    return (
        str(row["verdict"])
        if row["percent"] is None
        else bracketed(_percent(row)).removesuffix(" (no interval)")
    )


EXHIBIT = General(
    "Comparison",
    "",
    "X25519 and another key agreement, or the sides that a report file names",
    "pqtap run quick",
    make,
    keys=("a", "b", "y", "margin"),
)
