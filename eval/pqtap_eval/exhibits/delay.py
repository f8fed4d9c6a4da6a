"""Rate and latency against the round-trip time."""

from collections.abc import Iterator

from pqtap_eval.curves import Curve, Sweep, link_sweeps
from pqtap_eval.data import Dataset, is_lossy
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.stats import AS_S_TIME, RATE, interval_columns

_SWEEP = Sweep(
    "link_rtt_ms",
    "RTT (ms)",
    [Curve("Handshakes in 10 s", RATE), Curve("Median latency (ms)", interval_columns("total"), log=False)],
)


def make(data: Dataset) -> Iterator[Plot]:
    """Figures for each sweep of the delay on links that lose nothing, without a page."""
    for part in link_sweeps(data, delay_ns=0):
        if not (is_lossy(part.rows[0]) or part.rows[0]["page_bytes"]):
            yield from _SWEEP.plots(
                part, f"The effect of delay: medians of runs, with 95 % intervals as bands. {AS_S_TIME}"
            )


EXHIBIT = Exhibit(
    "Delay",
    "Montenegro et al., Figure 7",
    "three links that differ only in delay",
    "pqtap run montenegro-delay",
    make,
)
