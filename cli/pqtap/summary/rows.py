"""What the tables of a campaign's handshakes share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from typing import Generic

from pqtap.output import print_grid
from pqtap_eval.drawing.grid import Column, Grid
from pqtap_eval.drawing.wording import cost
from pqtap_eval.results import conditions
from pqtap_eval.results.measured import Failed, M, Measured
from pqtap_eval.results.measures import Measure
from pqtap_eval.results.result import KEY, PAIR, Result
from pqtap_eval.statistics.contrasts import Comparison
from pqtap_eval.statistics.matching import apart

Costs = Mapping[Measured, Comparison]


@dataclass(frozen=True)
class Table(Generic[M]):
    """A view's rows in the order of the plan, with the configurations that failed in every run."""

    rows: Sequence[M]
    failed: Sequence[Failed]
    costs: Costs
    order: Callable[[Result], int]

    def print(
        self,
        times: Sequence[Column[M]],
        others: Sequence[Column[M]],
        remarks: Callable[[M], Mapping[str, object]],
        *keys: str,
    ) -> None:
        """The costs follow the `times`. `remarks` gives texts, each with whether it applies."""
        every: list[Measured] = sorted([*self.rows, *self.failed], key=self.order)
        said: dict[Measured, str] = {row: ", ".join(self.remarks(row, remarks(row))) for row in self.rows}
        said |= dict.fromkeys(self.failed, "every run failed")
        columns: list[Column[Measured]] = [
            *(Column(name, partial(_dimension, name)) for name in keys_of(every, *keys)),
            *map(self._unless_failed, times),
            *(Column(header, partial(self._cost, cell), wanted=self.costs.get) for header, cell in _COSTS),
            *map(self._unless_failed, others),
            Column("remark", said.get, wanted=said.get),
        ]
        print_grid(Grid.of(every, columns))

    def _unless_failed(self, column: Column[M]) -> Column[Measured]:
        cells: dict[Measured, object] = {row: column.cell(row) for row in self.rows}
        return Column(column.heading, cells.get, wanted=lambda _: any(map(column.wanted, self.rows)))

    def _cost(self, cell: Callable[[Comparison], str], row: Measured) -> str | None:
        return cell(self.costs[row]) if row in self.costs else None

    def remarks(self, row: M, own: Mapping[str, object]) -> list[str]:
        """Those that apply, of its `own` and those of every table."""
        # A campaign that was resumed on another kernel, say, has two rows for a configuration.
        pools = conditions.differing(each for each in self.rows if each.configuration == row.configuration)
        remarks = {
            conditions.spelled(row, pools): pools,
            f"fell back to {row.group_name}": row.classical_fallback,
            "modelled": row.modelled,
            **own,
        }
        return [text for text, applies in remarks.items() if applies]


def keys_of(rows: Sequence[Result], *also: str) -> list[str]:
    """The dimensions that tell the rows apart."""
    varying = [name for name in KEY[1:] if len({row.dimensions[name] for row in rows}) > 1]
    return list(dict.fromkeys([*PAIR, *varying, *also]))


def rounded(value: float | None, digits: int = 3, scale: float = 1) -> Decimal | None:
    """A cell with so many decimals."""
    return None if value is None else Decimal(f"{scale * value:.{digits}f}")


def value_of(measure: Measure, digits: int = 3) -> Callable[[Measured], Decimal | None]:
    """The cells of a measure."""
    return lambda row: rounded(row[measure].value, digits)


def interval_of(measure: Measure, digits: int = 3) -> Callable[[Measured], str]:
    """Those of its interval."""
    return lambda row: "-".join(f"{limit:.{digits}f}" for limit in row[measure].limits or ())


def _dimension(name: str, row: Result) -> object:
    return row.dimensions[name]


def _cost(found: Comparison) -> str:
    return found.verdict() if found.contrast.percent.value is None else cost(found.contrast.percent)


def _baseline(found: Comparison) -> str:
    names = ["label"] if found.a.label not in ("", found.b.label) else apart(found.a, found.b, KEY[3:])
    values = (
        f"{f'{name}=' * (name not in PAIR)}{found.a.dimensions[name]}"
        for name in names
        if found.a.applies(name)
    )
    return " ".join(values) + " (modelled)" * (found.a.modelled and not found.b.modelled)


_COSTS: list[tuple[str, Callable[[Comparison], str]]] = [
    ("cost (95% interval)", _cost),
    ("of", lambda found: found.measure.name),
    ("over", _baseline),
]
