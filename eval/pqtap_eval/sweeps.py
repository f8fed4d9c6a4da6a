"""Which rows the figures of algorithms show, where a campaign also sweeps something else."""

from collections.abc import Collection, Iterable, Sequence

from pqtap_eval.data import KEY, Dataset, Row, natural
from pqtap_eval.rows import group
from pqtap_eval.slices import MOST_ROWS
from pqtap_eval.sources import CONTROLS
from pqtap_model.factors import DEFAULTS

SWEEPS = ("link", "initcwnd", "page_bytes")
"""These have figures of their own."""
NUMERIC = tuple(name for name, value in DEFAULTS.items() if not isinstance(value, str))

_MOST_OF_A_SWEEP = 3
_MOST_SETTINGS = 12


def results(data: Dataset, view: str = "latency") -> list[Row]:
    """A view's rows without the control, which repeats a configuration, unless `where` names labels."""
    return [row for row in data.view(view) if row["label"] not in CONTROLS or data.is_filtered_by("label")]


def featured(
    data: Dataset, view: str = "latency", *, varying: Collection[str] = (), side_by_side: bool = False
) -> list[Row]:
    """The results, with each long sweep held at one value. Such rows say so in `held`.

    What the figure is `varying` itself, and what `where` names, is never held. Nor are a few links,
    windows or pages, if the figure has them `side_by_side` or none of them is the default.
    """
    loose = [name for name in ("link", *NUMERIC) if name not in varying and not data.is_filtered_by(name)]
    kept: list[Row] = []
    for rows in group(results(data, view), lambda row: row["campaign"]).values():
        counts = {name: count for name in loose if (count := len(_values(rows, name))) > 1}
        held = {}
        for name in sorted(counts, key=lambda name: (name not in SWEEPS, -counts[name])):
            settings = {
                tuple(row[key] for key in KEY[1:] if key not in ("kem", "sig", *varying)) for row in rows
            }
            is_few = counts[name] <= _MOST_OF_A_SWEEP and (
                side_by_side or DEFAULTS[name] not in _values(rows, name)
            )
            fits = len(settings) <= _MOST_SETTINGS or (side_by_side and len(rows) <= MOST_ROWS)
            if (name in SWEEPS and not is_few) or not fits:
                value = _reference(rows, name)
                rows = [row for row in rows if row[name] in (value, None)]  # noqa: PLW2901
                held[name] = counts[name]
        kept += [row | {"held": held} for row in rows] if held else rows
    return kept


def in_order(rows: Iterable[Row], names: Sequence[str]) -> list[Row]:
    """Rows by some factors: numbers rise, links get slower, and other defaults come first."""

    def place(row: Row, name: str) -> tuple[object, ...]:
        link = [row.get(column) or 0 for column in ("link_rtt_ms", "link_loss_percent")] * (name == "link")
        return name not in NUMERIC and row[name] != DEFAULTS.get(name), *link, natural(row[name])

    return sorted(rows, key=lambda row: [place(row, name) for name in names])


def _values(rows: Iterable[Row], name: str) -> set[object]:
    return {row[name] for row in rows} - {None}


def _reference(rows: list[Row], name: str) -> object:
    if DEFAULTS[name] in _values(rows, name):
        return DEFAULTS[name]
    return next((row[name] for row in in_order(rows, [name]) if row[name] is not None), None)
