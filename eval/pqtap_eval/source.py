"""What exhibits draw from, and which rows they show where a campaign sweeps more than algorithms."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

from pqtap_eval.names import Names
from pqtap_eval.results.dataset import Dataset
from pqtap_eval.results.result import KEY, PAIR, R, Result, group, natural
from pqtap_eval.results.views import View
from pqtap_eval.slices import MOST_ROWS, Slice
from pqtap_model.baselines import CONTROL_LABELS
from pqtap_model.factors import DEFAULTS, Value

SWEEPS = ("link", "initcwnd", "page_bytes")
"""These have figures of their own."""
NUMERIC = tuple(name for name, value in DEFAULTS.items() if not isinstance(value, str))

_MOST_OF_A_SWEEP = 3
_MOST_SETTINGS = 12


@dataclass(frozen=True)
class Source(Dataset):
    """Results, with the names under which they are printed."""

    names: Names = field(default_factory=Names)

    def every(self, view: View[R]) -> Slice[R]:
        """A view's rows."""
        return Slice(self.rows(view), self.names)

    def without_control(self, rows: Iterable[R]) -> Slice[R]:
        """The control repeats a configuration, so it is shown only if `where` names labels."""
        is_wanted = self.is_filtered_by("label")
        return Slice([row for row in rows if is_wanted or row.label not in CONTROL_LABELS], self.names)

    def results(self, view: View[R]) -> Slice[R]:
        """A view's rows without the control."""
        return self.without_control(self.rows(view))

    def featured(
        self, view: View[R], *, varying: Collection[str] = (), side_by_side: bool = False
    ) -> Slice[R]:
        """The same, with each long sweep held at one value."""
        return self.holding(self.results(view).rows, varying=varying, side_by_side=side_by_side)

    def holding(
        self, given: Iterable[R], *, varying: Collection[str] = (), side_by_side: bool = False
    ) -> Slice[R]:
        """What the figure is `varying` itself, and what `where` names, is never held.

        Nor are a few links, windows or pages, if the figure has them `side_by_side` or none is the default.
        """
        loose = [name for name in ("link", *NUMERIC) if name not in varying and not self.is_filtered_by(name)]
        others = [name for name in KEY[1:] if name not in (*PAIR, *varying)]
        kept: list[R] = []
        held: dict[str, dict[str, int]] = {}
        for campaign, rows in group(given, lambda row: row.campaign).items():
            counts = {name: count for name in loose if (count := len(_values(rows, name))) > 1}
            for name in sorted(counts, key=lambda name: (name not in SWEEPS, -counts[name])):
                is_few = counts[name] <= _MOST_OF_A_SWEEP and (
                    side_by_side or DEFAULTS[name] not in _values(rows, name)
                )
                settings = len({row.key(others) for row in rows})
                fits = settings <= _MOST_SETTINGS or (side_by_side and len(rows) <= MOST_ROWS)
                if (name in SWEEPS and not is_few) or not fits:
                    value = _reference(rows, name)
                    rows[:] = [row for row in rows if row.dimensions[name] in (value, None)]
                    held.setdefault(campaign, {})[name] = counts[name]
            kept += rows
        return Slice(kept, self.names, held=held)


def in_order(rows: Iterable[R], names: Sequence[str]) -> list[R]:
    """Rows by some factors: numbers rise, links get slower, and other defaults come first."""

    def place(row: Result, name: str) -> tuple[object, ...]:
        link = [row.number(each) or 0 for each in ("link_rtt_ms", "link_loss_percent")] * (name == "link")
        value = row.dimensions.get(name)
        return name not in NUMERIC and value != DEFAULTS.get(name), *link, natural(value)

    return sorted(rows, key=lambda row: [place(row, name) for name in names])


def _values(rows: Iterable[Result], name: str) -> set[Value | None]:
    return {row.dimensions[name] for row in rows} - {None}


def _reference(rows: Sequence[Result], name: str) -> object:
    if DEFAULTS[name] in _values(rows, name):
        return DEFAULTS[name]
    return next(
        (value for row in in_order(rows, [name]) if (value := row.dimensions[name]) is not None), None
    )
