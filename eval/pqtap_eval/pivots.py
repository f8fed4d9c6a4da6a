"""Tables with a group of columns for each value of some factors."""

from collections.abc import Sequence
from dataclasses import replace

from pqtap_eval.exhibit import Table
from pqtap_eval.names import BROKEN, spelling
from pqtap_eval.results.result import R, Result, group
from pqtap_eval.slices import Slice
from pqtap_eval.tables import Column
from pqtap_eval.wording import MISSING

_OF_ONE_CELL = ("configuration", "emulator", "pool")


def pivot(
    part: Slice[R],
    summary: str,
    down: Sequence[Column[R]],
    across: Sequence[str],
    heads: Sequence[tuple[R, Sequence[Column[R]]]],
    loose: Sequence[str] = (),
) -> Table:
    """The columns `down`, then each head's, for the rows that are like it in the dimensions `across`.

    The `loose` dimensions may differ within a line too.
    """
    if not across:
        return Table.of(part, summary, [*down, *(column for _, columns in heads for column in columns)])
    lines = group(
        part.rows, lambda row: row.key(name for name in part.varying if name not in (*across, *loose))
    )
    gone = {*across, *loose, *_OF_ONE_CELL}
    gone |= {"group_name", "classical_fallback"} if "kem" in across else set()
    gone |= {"link"} if any(name.startswith("link_") for name in across) else set()
    columns = [
        *(of_cell(column, None) for column in down),
        *(
            replace(
                of_cell(column, head, across, _prefix(head, across)), group=part.names.words(head, across)
            )
            for head, own in heads
            for column in own
        ),
        Column[Sequence[R]]("", lambda _: MISSING, lambda line: {"broken": any(row.broken for row in line)}),
    ]
    return Table.of_lines(part, summary, [(line[0], line) for line in lines.values()], columns, without=gone)


def of_cell(
    column: Column[R], head: Result | None, across: Sequence[str] = (), prefix: str = ""
) -> Column[Sequence[R]]:
    """A column of rows as one of lines: it shows the first row of a line that is like `head`."""

    def chosen(line: Sequence[R]) -> list[R]:
        return [row for row in line if head is None or row.key(across) == head.key(across)][:1]

    return Column(
        column.heading,
        lambda line: next(map(column.cell, chosen(line)), MISSING),
        lambda line: {prefix + name: x for row in chosen(line) for name, x in column.data(row).items()},
        column.group,
        column.numeric,
    )


def _prefix(row: Result, across: Sequence[str]) -> str:
    return "".join(f"{spelling(row, name).replace(BROKEN, '')} " for name in across)
