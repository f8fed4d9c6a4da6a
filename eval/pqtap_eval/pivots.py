"""Tables with a group of columns for each value of some factors."""

from collections.abc import Sequence

from pqtap_eval.data import Row
from pqtap_eval.exhibit import Column, estimate_columns
from pqtap_eval.slices import BROKEN, Slice, group, spelling, values, words

_OF_ONE_CELL = ("configuration", "emulator", "pool")


def pivoted(whole: Slice, across: Sequence[str], fields: Sequence[str], loose: Sequence[str] = ()) -> Slice:
    """A row for each line, whose fields begin with their column's values. `loose` may differ in a line."""
    if not across:
        return whole
    line = [name for name in whole.varying if name not in (*across, *loose)]
    gone = {
        *across,
        *loose,
        *_OF_ONE_CELL,
        *(("group_name", "classical_fallback") if "kem" in across else ()),
    }
    if any(name.startswith("link_") for name in across):
        gone.add("link")

    def merged(cells: list[Row]) -> Row:
        row = {name: value for name, value in cells[0].items() if name not in gone}
        row |= {
            "failures": sum(cell["failures"] for cell in cells),
            "runs": min(cell["runs"] for cell in cells),
        }
        row["conditions"] = max(
            (cell["conditions"] for cell in cells), key=lambda found: int(found.get("overlap", 1))
        )
        row["broken_names"] = tuple({name for cell in cells for name in cell["broken_names"]})
        row["broken"] = any(cell["broken"] for cell in cells)
        return row | {_prefix(cell, across) + name: cell[name] for cell in cells for name in fields}

    return whole.keeping(map(merged, group(whole.rows, lambda row: values(row, line)).values()))


def cell_columns(head: Row, across: Sequence[str], heading: str, fields: Sequence[str]) -> list[Column]:
    """An estimate's columns, under the values that `head` has."""
    return estimate_columns(heading, [_prefix(head, across) + name for name in fields], words(head, across))


def _prefix(row: Row, across: Sequence[str]) -> str:
    return "".join(f"{spelling(row, name).replace(BROKEN, '')} " for name in across)
