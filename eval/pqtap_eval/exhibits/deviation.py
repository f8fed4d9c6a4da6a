"""How far each pair of algorithms is from the sum of its parts."""

from collections.abc import Iterator
from functools import partial

from pqtap_eval import independence
from pqtap_eval.data import Dataset
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.slices import pair, pairs, spell
from pqtap_eval.stats import Estimate, interval_columns
from pqtap_eval.sweeps import featured
from pqtap_eval.wording import with_interval


def make(data: Dataset) -> Iterator[Plot]:
    """A figure for each flush mode."""
    draw = partial(
        independence.draw_differences, series={"deviation": ""}, x_label="Expected less measured (ms)"
    )
    for whole in pairs(featured(data)):
        shown = filter(independence.is_in_figure, independence.with_partners(whole))
        found = (independence.with_deviation(data, row) for row in shown)
        rows = [row for row in found if row["deviation_ms"] is not None]
        for part in whole.keeping(rows).pages(independence.MOST_ROWS):
            most = max(part.rows, key=lambda row: abs(row["deviation_ms"]))
            yield Plot(
                part,
                f"Deviation from independence ({spell(most, 'flush')}), with 95 % intervals; positive is "
                f"faster than expected. {independence.FORMULA} {independence.BY_ROUND}",
                ["total_ms", "expected_ms", *interval_columns("deviation")],
                draw,
                finding=f"Of {len(part.rows)} pairs, {pair(most)} is furthest from the sum of its parts: "
                f"expected less measured is {with_interval(Estimate.of(most, 'deviation'), 'ms')}.",
            )


EXHIBIT = Exhibit(
    "Deviation from independence",
    "Sosnowski et al., Figures 3a and 3b",
    "a matrix of algorithms that includes X25519 and rsa:2048",
    "pqtap run level1 level1-nopush",
    make,
)
