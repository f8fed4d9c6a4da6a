"""Latency against the size of the server's flight, with the steps of TCP's slow start."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from pqtap_eval.canvas import Size, new_figure
from pqtap_eval.data import Dataset, Row
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.marks import MOST_SERIES, drawable, from_zero, series_key, series_style
from pqtap_eval.slices import Slice, group, spell, split
from pqtap_eval.stats import interval_columns
from pqtap_eval.sweeps import results
from pqtap_eval.wording import number

_VARYING = ("label", "sig", "chain", "certificates", "extra_bytes", "compression", "initcwnd")
_FIELDS = ("server_tls_bytes", *interval_columns("total"), "round_trips", "headroom_bytes", "step_bytes")
_LEAST_SIZES = 3
_SUMMARY = (
    "Median handshake time against what the server sends, with 95 % intervals. "
    "A dotted line marks the size above which a handshake takes one more round trip."
)


def make(data: Dataset) -> Iterator[Plot]:
    """A figure for each link with a delay, where the certificates are not just the minimal ones."""
    rows = [_with_step(data, row) for row in results(data) if row["link_rtt_ms"] and row["server_tls_bytes"]]
    for whole in split([row for row in rows if row["initcwnd"]], _VARYING):
        realistic = any(row["extra_bytes"] or row["certificates"] != "minimal" for row in whole.rows)
        if realistic and len({row["server_tls_bytes"] for row in whole.rows}) >= _LEAST_SIZES:
            series = list(_series(whole).values())
            pages = [series[start : start + MOST_SERIES] for start in range(0, len(series), MOST_SERIES)]
            for part in whole.continued([[row for own in page for row in own] for page in pages]):
                yield Plot(part, _SUMMARY, _FIELDS, _draw, finding=_finding(part))


def _with_step(data: Dataset, row: Row) -> Row:
    room = next(iter(data.lookup("headroom", "pool", row["pool"])), {})
    left = room.get("headroom_bytes")
    step = None if left is None else row["server_tls_bytes"] + left
    return row | {"headroom_bytes": left, "step_bytes": step, "windows": room.get("windows")}


def _series(part: Slice) -> dict[str, list[Row]]:
    return group(sorted(part.rows, key=lambda row: row["initcwnd"]), lambda row: spell(row, "initcwnd"))


def _steps(rows: list[Row]) -> dict[int, tuple[int, int]]:
    """By the windows before it: a step's range, since short segments differ between configurations."""
    known = group((row for row in rows if row["step_bytes"]), lambda row: int(row["windows"]))
    sizes = {windows: [row["step_bytes"] for row in own] for windows, own in known.items()}
    return {windows: (min(found), max(found)) for windows, found in sizes.items()}


def _finding(part: Slice) -> str:
    rows = next(iter(_series(part).values()))
    if not (first := _steps(rows).get(1)):
        return ""
    size = " to ".join(dict.fromkeys(f"{bound / 1000:.1f}" for bound in first))
    window = number(rows[0]["initcwnd"])
    return f"With an initial window of {window}, a second round trip begins at {size} kB from the server."


def _draw(part: Slice, size: Size) -> Figure:
    series = _series(part)
    figure = new_figure(size, size.width or size.column, 1.9, series_key(series))
    axes, largest = figure.subplots(), max(row["server_tls_bytes"] for row in part.rows)
    for index, rows in enumerate(series.values()):
        style, sizes = series_style(index), [row["server_tls_bytes"] / 1000 for row in rows]
        total, low, high = (drawable(row[name] for row in rows) for name in interval_columns("total"))
        axes.plot(sizes, total, ls="none", **style)
        axes.vlines(sizes, low, high, color=style["color"])
        for windows, (first, last) in _steps(rows).items():
            if first <= largest or windows == 1:
                axes.axvline(first / 1000, color=style["color"], ls=":")
                axes.axvspan(first / 1000, last / 1000, color=style["color"], alpha=0.15, linewidth=0)
    from_zero(axes)
    axes.set(xlabel="Server's TLS bytes (kB)", ylabel="Handshake time (ms)", xlim=(0, None))
    axes.grid(axis="y")
    return figure


EXHIBIT = Exhibit(
    "Latency against size",
    "",
    "three sizes of certificates, from extra_bytes or certificates, on a link with delay",
    "pqtap run size-sweep",
    make,
)
