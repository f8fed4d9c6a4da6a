"""What a handshake costs the server for each unit that it costs the client."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

from matplotlib.figure import Figure

from pqtap_eval.canvas import INK, Size, row_panels
from pqtap_eval.exhibit import Exhibit, Finding, Plot
from pqtap_eval.marks import drawable, log_scale, series_key, series_style
from pqtap_eval.results import views
from pqtap_eval.results.others import Asymmetry
from pqtap_eval.slices import ANY_FACTOR, Slice
from pqtap_eval.source import Source
from pqtap_eval.tables import Record
from pqtap_eval.wording import number


class _Ratio(NamedTuple):
    name: str
    noun: str
    of: Callable[[Asymmetry], float | None]


_RATIOS = (
    _Ratio("cpu_ratio", "CPU time", lambda row: row.cpu_ratio),
    _Ratio("bytes_ratio", "bytes", lambda row: row.bytes_ratio),
)
_SUMMARY = "An attacker's leverage: the server's cost of one handshake over the client's."


def make(data: Source) -> Iterator[Plot]:
    """A figure for each slice. The finding covers the whole campaign."""
    known = data.results(views.ASYMMETRY).where(lambda row: row.bytes_ratio is not None)
    bases = {row: part for part in known.split(ANY_FACTOR) for row in part.rows}
    for whole in data.featured(views.ASYMMETRY).pairs(bases.__contains__):
        basis = bases[whole.rows[0]]
        leverage = (
            f"{number(ratio.of(row))} times the client's {ratio.noun} "
            f"({basis.names.words(row, basis.differing)})"
            for ratio, row in _largest(basis)
        )
        finding = Finding(f"The server spends up to {' and '.join(leverage)}.", basis)
        macros = {f"largest_{ratio.name}": number(ratio.of(row)) for ratio, row in _largest(whole)}
        for part in whole.condensed():
            yield replace(Plot.of(part, _SUMMARY, _data, _draw), finding=finding, macros=macros)


def _largest(part: Slice[Asymmetry]) -> Iterator[tuple[_Ratio, Asymmetry]]:
    for ratio in _RATIOS:
        if known := {row: value for row in part.rows if (value := ratio.of(row)) is not None}:
            yield ratio, max(known, key=known.__getitem__)


def _data(row: Asymmetry) -> Record:
    return {
        "server_cpu_us": row.server_cpu_us,
        "client_cpu_us": row.client_cpu_us,
        "cpu_source": row.cpu_source,
        "server_bytes": row.server_bytes,
        "client_bytes": row.client_bytes,
        **{ratio.name: ratio.of(row) for ratio in _RATIOS},
    }


def _draw(part: Slice[Asymmetry], size: Size) -> Figure:
    key = series_key(f"Ratio of {ratio.noun}" for ratio in _RATIOS)
    figure, (axes,) = row_panels(size, [("", [part.label(row) for row in part.rows])], key)
    axes.axvline(1, color=INK, linewidth=0.5)
    for index, ratio in enumerate(_RATIOS):
        axes.plot(drawable(map(ratio.of, part.rows)), range(len(part.rows)), ls="none", **series_style(index))
    log_scale(axes, "x")
    axes.grid(axis="y")
    axes.set_xlabel("Server over client")
    return figure


EXHIBIT = Exhibit(
    "Asymmetry", "Sosnowski et al., Section 5.5", "two pairs of algorithms", "pqtap run all-sig", make
)
