"""How far each pair of algorithms is from the sum of its parts."""

from collections.abc import Iterator
from functools import partial

from pqtap_eval import independence
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.results import views
from pqtap_eval.results.measured import Measured
from pqtap_eval.results.measures import TOTAL, limit_columns
from pqtap_eval.slices import Slice
from pqtap_eval.source import Source
from pqtap_eval.statistics.sums import latency_sum
from pqtap_eval.tables import Record, under, values
from pqtap_eval.wording import with_interval


def make(data: Source) -> Iterator[Plot]:
    """A figure for each flush mode."""
    for whole in data.featured(views.LATENCY).pairs(lambda row: row.has(TOTAL)):
        yield from _plots(data, whole)


def _plots(data: Source, whole: Slice[Measured]) -> Iterator[Plot]:
    terms = {row: its for row, its in independence.terms(whole).items() if independence.is_in_figure(row)}
    found = {row: latency_sum(data, [kem, sig], [base, row]) for row, (kem, sig, base) in terms.items()}
    shown = {row: each.estimate for row, each in found.items() if each.estimate.value is not None}

    def record(row: Measured) -> Record:
        kem, sig, base = terms[row]
        expected = {"expected_ms": latency_sum(data, [kem, sig], [base]).estimate.value}
        return values(row, TOTAL) | expected | under(limit_columns("deviation", "_ms"), shown[row])

    draw = partial(independence.draw_differences, {"": shown}, "Expected less measured (ms)")
    for part in whole.keeping(shown).pages(independence.MOST_ROWS):
        summary = (
            f"Deviation from independence ({part.names.spell(part.rows[0], 'flush')}), with 95 % intervals; "
            f"positive is faster than expected. {independence.FORMULA} {independence.BY_ROUND}"
        )
        finding = ""
        if clear := [row for row in part.rows if found[row].is_clear(len(shown))]:
            most = max(clear, key=lambda row: abs(shown[row].value or 0))
            finding = (
                f"Of {len(part.rows)} pairs, {len(clear)} clearly differ from the sum of their parts, and "
                f"{part.names.pair(most)} most: expected less measured is {with_interval(shown[most], 'ms')}."
            )
        yield Plot.of(part, summary, record, draw).telling(finding, is_effect=True)


EXHIBIT = Exhibit(
    "Deviation from independence",
    "Sosnowski et al., Figures 3a and 3b",
    "a matrix of algorithms that includes X25519 and rsa:2048",
    "pqtap run level1 level1-nopush",
    make,
)
