"""Rate and latency against packet loss."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal

from pqtap_eval.curves import Curve, Sweep, link_sweeps
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.results.measured import Measured
from pqtap_eval.results.measures import CLIENT, IN_10_S, TTLB
from pqtap_eval.slices import Slice
from pqtap_eval.source import Source
from pqtap_eval.statistics.contrasts import fitting
from pqtap_eval.wording import AS_S_TIME

_RATE = Sweep("link_loss_percent", "Loss (%)", [Curve(IN_10_S.label, IN_10_S)], panels=("link_rtt_ms",))
LATENCY = replace(_RATE, curves=[Curve("Median (ms)", CLIENT), Curve("95th percentile (ms)", CLIENT.at(95))])
CLIENT_TIME = (
    "The client's time from connect to done, against loss in each direction. Bands are 95 % intervals."
)


def rate(data: Source) -> Iterator[Plot]:
    """Where connections did not overlap."""
    summary = (
        f"The runs' median rate against loss in each direction, with 95 % intervals as bands. {AS_S_TIME}"
    )
    return (plot for part in sweeps(data) for plot in _RATE.plots(part, summary))


def latency(data: Source) -> Iterator[Plot]:
    """By the client's clock, since the tap misses what is lost before it."""
    for part in sweeps(data):
        if (measure := fitting(part.rows)) is TTLB:
            curves = [
                replace(curve, measure=each)
                for curve, each in zip(LATENCY.curves, (measure, measure.at(95)), strict=True)
            ]
            summary = f"{measure.title} against loss in each direction. Bands are 95 % intervals."
            yield from replace(LATENCY, curves=curves).plots(part, summary)
        else:
            yield from LATENCY.plots(part, CLIENT_TIME)


def sweeps(data: Source) -> Iterator[Slice[Measured]]:
    """Slices whose links differ only in random loss and delay, the shortest first."""
    for part in link_sweeps(data, loss_percent=Decimal(0), delay_ns=0):
        known = (row for row in part.rows if row.number("link_loss_percent") is not None)
        yield part.keeping(sorted(known, key=lambda row: row.number("link_rtt_ms") or 0))


_NEEDS = "three links that differ only in loss"
RATE_EXHIBIT = Exhibit(
    "Rate under loss",
    "Montenegro et al., Figure 8",
    f"{_NEEDS}, without overlap",
    "pqtap run montenegro-loss",
    rate,
)
LATENCY_EXHIBIT = Exhibit("Latency under loss", "Paquin et al.", _NEEDS, "pqtap run paquin", latency)
