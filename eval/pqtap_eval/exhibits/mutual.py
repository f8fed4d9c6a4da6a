"""What the client's certificate costs."""

from collections.abc import Iterator, Mapping
from functools import partial

from matplotlib.figure import Figure

from pqtap_eval.canvas import Size, row_panels
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.marks import dots, log_scale, series_key, series_style
from pqtap_eval.results import views
from pqtap_eval.results.measured import Latency
from pqtap_eval.results.measures import IN_10_S, RATE, TOTAL_BYTES, TOTAL_TLS_BYTES
from pqtap_eval.slices import MOST_ROWS, Slice, by_pair, counterparts
from pqtap_eval.source import Source
from pqtap_eval.tables import Record, estimates, values
from pqtap_eval.wording import AS_S_TIME
from pqtap_model.intervals import Estimate


def make(data: Source) -> Iterator[Plot]:
    """A figure for each mutually authenticated slice that has a counterpart without."""
    slices = data.featured(views.LATENCY).pairs(lambda row: row.has(RATE))
    for mutual, plain in counterparts(slices, "auth", "mutual"):
        theirs = by_pair(plain.rows)
        without = {row: theirs[key] for key, row in by_pair(mutual.rows).items() if key in theirs}
        summary = (
            "Mutual authentication, against the server's alone in campaign "
            f"{plain.campaign}: the runs' median rate with its 95 % interval, and both sides' TLS bytes. "
            f"{AS_S_TIME}"
        )
        for part in mutual.keeping(without).pages(MOST_ROWS // 2):
            yield Plot.of(part, summary, partial(_data, without), partial(_draw, without))


def _data(without: Mapping[Latency, Latency], row: Latency) -> Record:
    return {
        prefix + name: value
        for prefix, own in {"server_only_": without[row], "": row}.items()
        for name, value in (estimates(own, IN_10_S) | values(own, TOTAL_BYTES, TOTAL_TLS_BYTES)).items()
    }


def _draw(without: Mapping[Latency, Latency], part: Slice[Latency], size: Size) -> Figure:
    labels = [part.label(row) for row in part.rows]
    panels = [("Handshakes in 10 s", labels), ("TLS bytes (log scale)", labels)]
    series = {"Server only": [without[row] for row in part.rows], "Mutual": part.rows}
    figure, (rates, volumes) = row_panels(size, panels, series_key(series), shared=False)
    for index, rows in enumerate(series.values()):
        dots(rates, [row[IN_10_S] for row in rows], **series_style(index))
        dots(volumes, [Estimate(row[TOTAL_TLS_BYTES].value) for row in rows], **series_style(index))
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
