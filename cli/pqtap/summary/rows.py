"""What the tables of a campaign's handshakes share."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Generic

from pqtap.output import print_rows
from pqtap_eval.results import conditions
from pqtap_eval.results.measured import Failed, M, Measured
from pqtap_eval.results.measures import Measure
from pqtap_eval.results.result import KEY, PAIR, Result
from pqtap_eval.statistics.contrasts import Comparison
from pqtap_eval.statistics.matching import apart
from pqtap_eval.tables import T_contra
from pqtap_eval.wording import cost

Costs = Mapping[Measured, Comparison]


@dataclass(frozen=True)
class Column(Generic[T_contra]):
    """It is shown if it is `wanted` for any row."""

    header: str
    cell: Callable[[T_contra], object]
    wanted: Callable[[T_contra], object] = lambda _: True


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
        columns: list[tuple[str, Mapping[Measured, object]]] = [
            *((name, {row: row.dimensions[name] for row in every}) for name in keys_of(every, *keys)),
            *self._cells(times),
            *(
                (header, {row: cell(each) for row, each in self.costs.items()})
                for header, cell in _COSTS
                if self.costs
            ),
            *self._cells(others),
        ]
        said: dict[Measured, object] = {row: self._remark(row, remarks(row)) for row in self.rows}
        said |= dict.fromkeys(self.failed, "every run failed")
        columns += [("remark", said)] * any(said.values())
        print_rows(
            [header for header, _ in columns], ([cells.get(row) for _, cells in columns] for row in every)
        )

    def _cells(self, columns: Iterable[Column[M]]) -> list[tuple[str, Mapping[Measured, object]]]:
        shown = (column for column in columns if any(map(column.wanted, self.rows)))
        return [(column.header, {row: column.cell(row) for row in self.rows}) for column in shown]

    def _remark(self, row: M, own: Mapping[str, object]) -> str:
        # A campaign that was resumed on another kernel, say, has two rows for a configuration.
        pools = conditions.differing(each for each in self.rows if each.configuration == row.configuration)
        remarks = {
            conditions.spelled(row, pools): pools,
            f"fell back to {row.group_name}": row.classical_fallback,
            **own,
        }
        return ", ".join(text for text, applies in remarks.items() if applies)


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


def _cost(found: Comparison) -> str:
    return found.verdict() if found.contrast.percent.value is None else cost(found.contrast.percent)


def _baseline(found: Comparison) -> str:
    names = apart(found.a, found.b)
    return " ".join(f"{f'{name}=' * (name not in PAIR)}{found.a.dimensions[name]}" for name in names)


_COSTS: list[tuple[str, Callable[[Comparison], str]]] = [
    ("cost (95% interval)", _cost),
    ("of", lambda found: found.measure.name),
    ("over", _baseline),
]
