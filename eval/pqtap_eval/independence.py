"""What a pair of algorithms would cost if key agreement and signature did not affect each other."""

from collections.abc import Sequence

from matplotlib.figure import Figure

from pqtap_eval.canvas import INK, Size, row_panels
from pqtap_eval.data import Dataset, Row, is_finite
from pqtap_eval.marks import dots, series_key, series_style
from pqtap_eval.pairing import total_difference
from pqtap_eval.slices import BASELINE, Slice, algorithm, by_pair, group, is_baseline
from pqtap_eval.stats import Estimate

FORMULA = "The expected latency is M(kem, RSA-2048) + M(X25519, sig) - M(X25519, RSA-2048), of medians M."
BY_ROUND = "Each value is the median over rounds of what that round's runs give."
MOST_ROWS = 40


def with_partners(part: Slice) -> list[Row]:
    """The rows whose `partners` were measured: the three terms of the formula, in its order."""
    finite = by_pair(row for row in part.rows if is_finite(row["total_ms"]))
    base_kem, base_sig = BASELINE["kem"], BASELINE["sig"]
    rows = []
    for (kem, sig), row in finite.items():
        needed = [(kem, base_sig), (base_kem, sig), (base_kem, base_sig)]
        if all(key in finite for key in needed):
            rows.append(row | {"partners": [finite[key] for key in needed]})
    return rows


def with_deviation(data: Dataset, row: Row) -> Row:
    """A row with partners, with `expected` and `deviation` (expected less measured), round by round."""
    *parts, base = row["partners"]
    expected, deviation = (total_difference(data, parts, less) for less in ([base], [base, row]))
    return row | expected.columns("expected") | deviation.columns("deviation")


def is_combination(row: Row) -> bool:
    """Whether neither algorithm is the baseline's; otherwise the row is its own expectation."""
    return not any(is_baseline(row, kind) for kind in BASELINE)


def is_in_figure(row: Row) -> bool:
    """As in the paper's Figure 3: no hybrids, and of RSA only 3072 bits."""
    other_rsa = row["sig_family"] == "RSA" and row["sig"] != "rsa:3072"
    return is_combination(row) and not (row["kem_hybrid"] or row["sig_hybrid"] or other_rsa)


def draw_differences(part: Slice, size: Size, series: dict[str, str], x_label: str) -> Figure:
    """Differences around zero, with a panel for each signature. `series` has a label for each measure."""
    panels = group(part.rows, lambda row: algorithm(row, "sig"))
    labels = [(sig, [algorithm(row, "kem") for row in rows]) for sig, rows in panels.items()]
    key: Sequence[str] = list(series.values()) if len(series) > 1 else []
    figure, grid = row_panels(size, labels, series_key(key), room=2.1)
    for axes, rows in zip(grid, panels.values(), strict=True):
        axes.axvline(0, color=INK, linewidth=0.5)
        for index, measure in enumerate(series):
            shift = 0.36 * (index - (len(series) - 1) / 2)
            dots(axes, [Estimate.of(row, measure) for row in rows], shift, **series_style(index))
    grid[-1].set_xlabel(x_label)
    return figure
