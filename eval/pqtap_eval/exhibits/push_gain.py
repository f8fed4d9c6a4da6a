"""What the server gains by sending its ServerHello at once."""

from collections.abc import Iterator
from functools import partial

from pqtap_eval import independence
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.results import views
from pqtap_eval.results.measured import Measured
from pqtap_eval.results.measures import TOTAL, limit_columns
from pqtap_eval.slices import Slice, by_pair, counterparts
from pqtap_eval.source import Source
from pqtap_eval.statistics.contrasts import compare
from pqtap_eval.statistics.significance import Evidence
from pqtap_eval.statistics.sums import latency_sum
from pqtap_eval.tables import Record, under, values
from pqtap_eval.wording import with_interval
from pqtap_model.intervals import Estimate

_APART = "Two campaigns share no rounds, so the intervals miss any drift between them."


def make(data: Source) -> Iterator[Plot]:
    """A figure for each buffered slice that has a pushed counterpart."""
    slices = data.featured(views.LATENCY).pairs(lambda row: row.has(TOTAL) and row.text("flush"))
    for buffered, pushed in counterparts(slices, "flush", "buffered"):
        yield from _plots(data, buffered, pushed)


def _plots(data: Source, buffered: Slice[Measured], pushed: Slice[Measured]) -> Iterator[Plot]:
    theirs = by_pair(pushed.rows)
    found = {
        row: compare(data, theirs[key], row, TOTAL)
        for key, row in by_pair(buffered.rows).items()
        if key in theirs
    }
    rows = [row for row, each in found.items() if each.contrast.difference.value is not None]
    rows = list(filter(independence.is_in_figure, rows)) or rows
    slow, fast = independence.terms(buffered), independence.terms(pushed)
    gains, expected = {row: found[row].contrast.difference for row in rows}, dict.fromkeys(rows, Estimate())
    for row in rows:
        if (one := slow.get(row)) and (two := fast.get(found[row].a)):
            expected[row] = latency_sum(
                data, [one.by_kem, one.by_sig, two.base], [two.by_kem, two.by_sig, one.base]
            ).estimate
    has_expected = any(each.value is not None for each in expected.values())
    series = {"Measured": gains} | ({"Expected under independence": expected} if has_expected else {})

    def record(row: Measured) -> Record:
        own = values(row, TOTAL) | {"pushed_total_ms": found[row].a.value(TOTAL)}
        own |= under(limit_columns("gain", "_ms"), gains[row])
        return own | (under(limit_columns("expected_gain", "_ms"), expected[row]) if has_expected else {})

    method = independence.BY_ROUND if pushed.campaign == buffered.campaign else _APART
    summary = (
        f"The gain from pushing, with 95 % intervals, against the pushed runs of campaign "
        f"{pushed.campaign}. {method} {independence.FORMULA * has_expected}"
    ).strip()
    draw = partial(independence.draw_differences, series, "Buffered less pushed (ms)")
    for part in buffered.keeping(rows).pages(independence.MOST_ROWS):
        most = max(part.rows, key=lambda row: gains[row].value or 0)
        gain = with_interval(gains[most], "ms")
        finding = f"Of {len(part.rows)} pairs, pushing gains most for {part.names.pair(most)}: {gain}."
        is_clear = Evidence.of(found[most].contrast).is_clear(len(rows))
        yield Plot.of(part, summary, record, draw).telling(finding * is_clear, is_effect=True)


EXHIBIT = Exhibit(
    "The gain from pushing",
    "Sosnowski et al., Figure 3c",
    "the same pairs with flush=push and flush=buffered, under the same conditions",
    "pqtap run level1 level1-nopush",
    make,
)
