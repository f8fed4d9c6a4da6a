"""The operations of an algorithm, or the roles of a handshake, as one row."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pqtap_eval.drawing.slices import Slice
from pqtap_eval.drawing.wording import number
from pqtap_eval.report.computed import Given
from pqtap_eval.report.computed.algorithms import with_level
from pqtap_eval.results.measures import OPERATIONS, OTHERS, other
from pqtap_eval.results.result import PAIR, Result, group
from pqtap_eval.results.views import LIMITS

_COUNTS = [OTHERS[f"instructions{end}"] for end in ("", "_min", "_max")]
_SIZES = [each for name, each in OTHERS.items() if name.endswith("_bytes")]
_OWN = {
    name: {each: other(f"{name}_{each.name}", interval=each.has_interval) for each in _COUNTS}
    | {OPERATIONS: other(f"{name}_per_s", interval=True)}
    for name in ("keygen", "encapsulate", "decapsulate", "sign", "verify", "client", "server")
}


def by_operation(whole: Slice[Result], _: Given) -> Iterator[Slice[Result]]:
    """A slice for each kind of algorithm."""
    for kind in PAIR:
        rows = (with_level(whole, row, kind) for row in whole.rows if row.text(kind))
        named = (row.having(algorithm_name=whole.names.algorithm(row, kind)) for row in rows)
        if lines := group(named, lambda row: row.key((*PAIR, "implementation", "build"))).values():
            yield replace(
                whole.keeping((_joined(line, "operation") for line in lines), kind), varying=(kind,)
            )


def by_role(part: Slice[Result], _: Given) -> Iterator[Slice[Result]]:
    """With the device's limits, and who shows a certificate."""
    first, lines = part.rows[0], group(part.rows, lambda row: row.key((*PAIR, "build"))).values()
    ram, stack, window = (number(first.number(name)) for name in LIMITS)
    who = "Both sides show" if first.text("auth") == "mutual" else "Only the server shows"
    note = f"{who} a certificate. Limits in bytes: RAM {ram}, stack {stack}, TCP window {window}."
    yield part.keeping(_joined(line, "role") for line in lines).noting(note)


def _joined(line: Sequence[Result], dimension: str) -> Result:
    """With the largest of their sizes. Where a count is missing, its cell says why."""
    joined = line[0].adding({each: max(row[each].value or 0 for row in line) or None for each in _SIZES})
    for row in line:
        name, status = str(row.text(dimension)), row.text("status")
        why = status.replace("_", " ") if status and status != "complete" else None
        own = {new: row[old] for old, new in _OWN[name].items() if old in row.estimates}
        joined = joined.adding(own, **{f"{name}_status": status, f"{name}_instructions_name": why})
    return joined
