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
    name: {
        OPERATIONS: other(f"{name}_per_s", interval=True),
        **{each: other(f"{name}_{each.name}") for each in _COUNTS},
    }
    for name in ("keygen", "encapsulate", "decapsulate", "sign", "verify", "client", "server")
}


def by_operation(given: Given) -> Iterator[Slice[Result]]:
    """A slice for each kind of algorithm."""
    for whole, kind in ((whole, kind) for whole in given.parts for kind in PAIR):
        if rows := [with_level(whole, row, kind) for row in whole.rows if row.text(kind)]:
            lines = group(rows, lambda row: row.key((*PAIR, "implementation", "build"))).values()
            found = (
                _joined(line, "operation").having(algorithm_name=whole.names.algorithm(line[0], kind))
                for line in lines
            )
            yield replace(whole.keeping(found, kind), varying=(kind,))


def by_role(given: Given) -> Iterator[Slice[Result]]:
    """With the device's limits, and who shows a certificate."""
    for part in given.parts:
        first, lines = part.rows[0], group(part.rows, lambda row: row.key((*PAIR, "build"))).values()
        limits = (
            f"{noun} {number(first.number(name))}"
            for noun, name in zip(("RAM", "stack", "TCP window"), LIMITS, strict=True)
        )
        kind = "Both sides show" if first.text("auth") == "mutual" else "Only the server shows"
        notes = f"{kind} a certificate.", f"Limits in bytes: {', '.join(limits)}."
        yield part.keeping(_joined(line, "role") for line in lines).noting(*notes)


def _joined(line: Sequence[Result], dimension: str) -> Result:
    """With the largest of their sizes. Where a count is missing, its cell says why."""
    joined = line[0].adding(
        {each: max(filter(None, (row[each].value for row in line)), default=None) for each in _SIZES}
    )
    for row in line:
        name, status = str(row.text(dimension)), row.text("status")
        why = status.replace("_", " ") if status and status != "complete" else None
        own = {new: row[old] for old, new in _OWN[name].items() if old in row.estimates}
        joined = joined.adding(own, **{f"{name}_status": status, f"{name}_instructions_name": why})
    return joined
