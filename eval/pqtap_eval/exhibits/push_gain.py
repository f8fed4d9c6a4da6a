"""What the server gains by sending its ServerHello at once."""

from collections.abc import Iterator
from functools import partial

from pqtap_eval import independence
from pqtap_eval.data import Dataset, Row
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.pairing import total_difference
from pqtap_eval.slices import Slice, by_pair, counterparts, pair, pairs
from pqtap_eval.stats import Estimate, interval_columns
from pqtap_eval.sweeps import featured
from pqtap_eval.wording import with_interval

_SERIES = {"gain": "Measured", "expected_gain": "Expected under independence"}
_APART = "Two campaigns share no rounds, so the intervals miss any drift between them."


def make(data: Dataset) -> Iterator[Plot]:
    """A figure for each buffered slice that has a pushed counterpart."""
    measured = [row for row in featured(data) if row["flush"]]
    for buffered, pushed in counterparts(pairs(measured), "flush", "buffered"):
        theirs = _with_any_partners(pushed)
        rows = [
            _gain(data, row, theirs[key])
            for key, row in _with_any_partners(buffered).items()
            if key in theirs
        ]
        rows = [row for row in rows if row["gain_ms"] is not None]
        chosen = list(filter(independence.is_in_figure, rows)) or rows
        series = {
            name: label for name, label in _SERIES.items() if any(r[f"{name}_ms"] is not None for r in chosen)
        }
        draw = partial(independence.draw_differences, series=series, x_label="Buffered less pushed (ms)")
        fields = [name for measure in series for name in interval_columns(measure)]
        method = independence.BY_ROUND if pushed.campaign == buffered.campaign else _APART
        for part in buffered.keeping(chosen).pages(independence.MOST_ROWS):
            most = max(part.rows, key=lambda row: row["gain_ms"])
            yield Plot(
                part,
                f"The gain from pushing, with 95 % intervals, against the pushed runs of campaign "
                f"{pushed.campaign}. {method} {independence.FORMULA if len(series) > 1 else ''}".strip(),
                ["total_ms", "pushed_total_ms", *fields],
                draw,
                finding=f"Of {len(part.rows)} pairs, pushing gains most for {pair(most)}: "
                f"{with_interval(Estimate.of(most, 'gain'), 'ms')}.",
            )


def _with_any_partners(part: Slice) -> dict[tuple[str, str], Row]:
    return by_pair(part.rows) | by_pair(independence.with_partners(part))


def _gain(data: Dataset, buffered: Row, pushed: Row) -> Row:
    expected = Estimate(None)
    if "partners" in buffered and "partners" in pushed:
        (*slow, slow_base), (*fast, fast_base) = buffered["partners"], pushed["partners"]
        expected = total_difference(data, [*slow, fast_base], [*fast, slow_base])
    gain = total_difference(data, [buffered], [pushed])
    columns = gain.columns("gain") | expected.columns("expected_gain")
    return buffered | {"pushed_total_ms": pushed["total_ms"]} | columns


EXHIBIT = Exhibit(
    "The gain from pushing",
    "Sosnowski et al., Figure 3c",
    "the same pairs with flush=push and flush=buffered, under the same conditions",
    "pqtap run level1 level1-nopush",
    make,
)
