"""Rate and latency against packet loss."""

from collections.abc import Iterator
from decimal import Decimal

from pqtap_eval.curves import Curve, Sweep, link_sweeps
from pqtap_eval.data import Dataset
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.slices import Slice, spell
from pqtap_eval.stats import AS_S_TIME, RATE, interval_columns

_RATE = [Curve("Handshakes in 10 s", RATE)]
LATENCY = [
    Curve("Median (ms)", interval_columns("client")),
    Curve("95th percentile (ms)", ["client_p95_ms"]),
]
CLIENT_TIME = (
    "The client's time from connect to done, against loss in each direction. Bands are 95 % intervals; "
    "a 95th percentile needs 59 handshakes."
)


def rate(data: Dataset) -> Iterator[Plot]:
    """Where connections did not overlap."""
    summary = "The runs' median rate against loss in each direction, with 95 % intervals as bands."
    return plots(sweeps(data), _RATE, f"{summary} {AS_S_TIME}")


def latency(data: Dataset) -> Iterator[Plot]:
    """By the client's clock, since the tap misses what is lost before it."""
    return plots(sweeps(data), LATENCY, CLIENT_TIME)


def sweeps(data: Dataset) -> list[Slice]:
    """Slices whose links differ only in loss and delay."""
    return link_sweeps(data, loss_percent=Decimal(0), delay_ns=0)


def plots(parts: list[Slice], curves: list[Curve], summary: str) -> Iterator[Plot]:
    """Curves against loss, with a row of panels for each RTT."""
    for part in parts:
        rows = (
            row | {"panel": spell(row, "link_rtt_ms")}
            for row in sorted(part.rows, key=lambda row: row["link_rtt_ms"])
            if row["link_loss_percent"] is not None
        )
        yield from Sweep("link_loss_percent", "Loss (%)", curves).plots(part.keeping(rows), summary)


_NEEDS = "three links that differ only in loss"
RATE_EXHIBIT = Exhibit(
    "Rate under loss",
    "Montenegro et al., Figure 8",
    f"{_NEEDS}, without overlap",
    "pqtap run montenegro-loss",
    rate,
)
LATENCY_EXHIBIT = Exhibit("Latency under loss", "Paquin et al.", _NEEDS, "pqtap run paquin", latency)
