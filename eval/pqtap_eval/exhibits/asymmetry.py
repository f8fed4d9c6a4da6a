"""What a handshake costs the server for each unit that it costs the client."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from pqtap_eval.canvas import INK, Size, row_panels
from pqtap_eval.data import Dataset, Row
from pqtap_eval.exhibit import Exhibit, Plot
from pqtap_eval.marks import drawable, log_scale, series_key, series_style
from pqtap_eval.slices import ANY_FACTOR, Slice, pairs, split, words
from pqtap_eval.sweeps import featured, results
from pqtap_eval.wording import number

_RATIOS = {"cpu_ratio": "CPU time", "bytes_ratio": "bytes"}
_FIELDS = ("server_cpu_us", "client_cpu_us", "cpu_source", "server_bytes", "client_bytes", *_RATIOS)


def make(data: Dataset) -> Iterator[Plot]:
    """A figure for each slice. The finding covers the whole campaign."""
    campaigns = split(
        [row for row in results(data, "asymmetry") if row["bytes_ratio"] is not None], ANY_FACTOR
    )
    bases = {row["pool"]: part for part in campaigns for row in part.rows}
    for whole in pairs(featured(data, "asymmetry"), "bytes_ratio"):
        basis = bases[whole.rows[0]["pool"]]
        leverage = (
            f"{number(row[name])} times the client's {_RATIOS[name]} ({words(row, basis.differing)})"
            for name, row in _largest(basis).items()
        )
        finding = f"The server spends up to {' and '.join(leverage)}."
        macros = {f"largest_{name}": number(row[name]) for name, row in _largest(whole).items()}
        for part in whole.condensed():
            summary = "An attacker's leverage: the server's cost of one handshake over the client's."
            yield Plot(part, summary, _FIELDS, _draw, finding=finding, basis=basis, macros=macros)


def _largest(part: Slice) -> dict[str, Row]:
    return {
        name: max(known, key=lambda row: row[name])
        for name in _RATIOS
        if (known := [row for row in part.rows if row[name] is not None])
    }


def _draw(part: Slice, size: Size) -> Figure:
    figure, (axes,) = row_panels(
        size,
        [("", [part.label(row) for row in part.rows])],
        series_key(f"Ratio of {noun}" for noun in _RATIOS.values()),
    )
    axes.axvline(1, color=INK, linewidth=0.5)
    for index, name in enumerate(_RATIOS):
        values = drawable(row[name] for row in part.rows)
        axes.plot(values, range(len(values)), linestyle="none", **series_style(index))
    log_scale(axes, "x")
    axes.grid(axis="y")
    axes.set_xlabel("Server over client (log scale)")
    return figure


EXHIBIT = Exhibit(
    "Asymmetry", "Sosnowski et al., Section 5.5", "two pairs of algorithms", "pqtap run all-sig", make
)
