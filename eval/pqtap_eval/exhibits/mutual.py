"""What the client's certificate costs."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from pqtap_eval.canvas import Size, row_panels
from pqtap_eval.data import Dataset, Row
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.marks import dots, log_scale, series_key, series_style
from pqtap_eval.slices import MOST_ROWS, Slice, by_pair, counterparts, pairs
from pqtap_eval.stats import AS_S_TIME, RATE, Estimate, with_rate
from pqtap_eval.sweeps import featured

_SERIES = {"server_only_": "Server only", "": "Mutual"}
_MEASURES = (*RATE, "total_bytes", "total_tls_bytes")


def make(data: Dataset) -> Iterator[Plot]:
    """A figure for each mutually authenticated slice that has a counterpart without."""

    def measured(row: Row) -> Row:
        return with_rate(row, data.runs_of(row))

    for mutual, plain in counterparts(pairs(featured(data), "handshakes_per_s"), "auth", "mutual"):
        theirs = by_pair(map(measured, plain.rows))
        rows = [
            measured(row) | {f"server_only_{name}": theirs[key][name] for name in _MEASURES}
            for key, row in by_pair(mutual.rows).items()
            if key in theirs
        ]
        summary = (
            "Mutual authentication, against the server's alone in campaign "
            f"{plain.campaign}: the runs' median rate with its 95 % interval, and both sides' TLS bytes. "
            f"{AS_S_TIME}"
        )
        for part in mutual.keeping(rows).pages(MOST_ROWS // 2):
            yield Plot(part, summary, [prefix + name for prefix in _SERIES for name in _MEASURES], _draw)


def _draw(part: Slice, size: Size) -> Figure:
    labels = [part.label(row) for row in part.rows]
    panels = [("Handshakes in 10 s", labels), ("TLS bytes (log scale)", labels)]
    figure, (rates, volumes) = row_panels(size, panels, series_key(_SERIES.values()), shared=False)
    for index, prefix in enumerate(_SERIES):
        style = series_style(index)
        dots(rates, [Estimate(*(row[prefix + name] for name in RATE)) for row in part.rows], **style)
        dots(volumes, [Estimate(row[f"{prefix}total_tls_bytes"]) for row in part.rows], **style)
    rates.set_xlim(left=0)
    log_scale(volumes, "x")
    for axes in (rates, volumes):
        axes.grid(axis="y")
    return figure


EXHIBIT = Exhibit(
    "Mutual authentication",
    "Montenegro et al., Figures 5 and 6",
    "the same pairs with auth=server and auth=mutual, under the same conditions",
    "pqtap run montenegro-mutual",
    make,
)
