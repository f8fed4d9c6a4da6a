"""What a pair of algorithms would cost if key agreement and signature did not affect each other."""

from collections.abc import Mapping
from typing import NamedTuple

from matplotlib.figure import Figure

from pqtap_eval.canvas import INK, Size, row_panels
from pqtap_eval.marks import dots, series_key, series_style
from pqtap_eval.results.measured import M, Measured
from pqtap_eval.results.measures import TOTAL
from pqtap_eval.results.result import PAIR, Result, group
from pqtap_eval.slices import BASELINE, Slice, by_pair, is_baseline
from pqtap_eval.statistics.contrasts import fails
from pqtap_model.intervals import Estimate

FORMULA = "The expected latency is M(kem, RSA-2048) + M(X25519, sig) - M(X25519, RSA-2048), of medians M."
BY_ROUND = "Each value is the median over rounds of what that round's runs give."
MOST_ROWS = 40


class Terms(NamedTuple):
    """Those of the formula, in its order."""

    by_kem: Measured
    by_sig: Measured
    base: Measured


def terms(part: Slice[M]) -> dict[M, Terms]:
    """Of the rows whose terms were measured, and do not fail."""
    sound = by_pair(row for row in part.rows if row.has(TOTAL) and not fails(row, TOTAL))
    base_kem, base_sig = BASELINE.values()
    needed = {
        row: [(kem, base_sig), (base_kem, sig), (base_kem, base_sig)] for (kem, sig), row in sound.items()
    }
    return {
        row: Terms(*(sound[key] for key in keys)) for row, keys in needed.items() if set(keys) <= sound.keys()
    }


def is_combination(row: Result) -> bool:
    """Whether neither algorithm is the baseline's; otherwise the row is its own expectation."""
    return not any(is_baseline(row, kind) for kind in PAIR)


def is_in_figure(row: Result) -> bool:
    """As in the paper's Figure 3: no hybrids, and of RSA only 3072 bits."""
    other_rsa = (sig := row.algorithm("sig")) and sig.family == "RSA" and sig.name != "rsa:3072"
    return is_combination(row) and not (any(map(row.is_hybrid, PAIR)) or other_rsa)


def draw_differences(
    series: Mapping[str, Mapping[Measured, Estimate]], x_label: str, part: Slice[Measured], size: Size
) -> Figure:
    """Differences around zero, with a panel for each signature. `series` has them by their labels."""
    panels = group(part.rows, lambda row: part.names.algorithm(row, "sig"))
    labels = [(sig, [part.names.algorithm(row, "kem") for row in rows]) for sig, rows in panels.items()]
    figure, grid = row_panels(size, labels, series_key(series if len(series) > 1 else []), room=2.1)
    for axes, rows in zip(grid, panels.values(), strict=True):
        axes.axvline(0, color=INK, linewidth=0.5)
        for index, found in enumerate(series.values()):
            shift = 0.36 * (index - (len(series) - 1) / 2)
            dots(axes, [found[row] for row in rows], shift, **series_style(index))
    grid[-1].set_xlabel(x_label)
    return figure
