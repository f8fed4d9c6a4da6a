"""Rate and latency against the round-trip time."""

from collections.abc import Iterator

from pqtap_eval.curves import Curve, Sweep, link_sweeps
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.results.measures import IN_10_S, TOTAL
from pqtap_eval.source import Source
from pqtap_eval.wording import AS_S_TIME

_SWEEP = Sweep(
    "link_rtt_ms", "RTT (ms)", [Curve(IN_10_S.label, IN_10_S), Curve(TOTAL.label, TOTAL, log=False)]
)


def make(data: Source) -> Iterator[Plot]:
    """Figures for each sweep of the delay on links that lose nothing, without a page."""
    for part in link_sweeps(data, delay_ns=0):
        if not (part.rows[0].is_lossy or part.rows[0].number("page_bytes")):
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
