"""What the wire shows beside times: negotiations, windows and the steps of slow start."""

from collections.abc import Iterator

from pqtap_eval.drawing.layout import levels
from pqtap_eval.drawing.slices import Slice
from pqtap_eval.drawing.wording import counted
from pqtap_eval.report.computed import Given
from pqtap_eval.results.measured import Latency
from pqtap_eval.results.measures import CLIENT_TLS_BYTES, ROUND_TRIPS, SERVER_TLS_BYTES, other
from pqtap_eval.results.result import Result

_LISTS = ("client_groups", "server_groups")
_OUTCOMES = ("regular", "retry", "failure")
_SMALLEST = other("smallest_initcwnd", "Smallest")
_HEADROOM, _STEP, _NEAR_STEP = other("headroom_bytes"), other("step_bytes"), other("near_step")
_LEAST_SIZES = 3


def negotiations(given: Given) -> Iterator[Slice[Result]]:
    """Where a side lists its own groups, or a retry is planned. A failure has the bytes that it took."""
    names = given.data.names

    def described(row: Latency) -> Latency:
        lists = {side: (row.text(side) or "unknown").split(":") for side in _LISTS}
        texts = {
            f"{side}_name": ", ".join(names.of("kem", row.kem if e == "kem" else e) for e in own)
            for side, own in lists.items()
        }
        used = (names.of("kem", row.group_name) if row.group_name else "none") + " (fallback)" * bool(
            row.classical_fallback
        )
        sizes = given.data.tls_bytes(row) if row.negotiation == "failure" else ()
        return row.adding(
            dict(zip((CLIENT_TLS_BYTES, SERVER_TLS_BYTES), sizes, strict=False)), used_name=used, **texts
        )

    for part in given.of(Latency):
        if not all(row.negotiation == "regular" and row.key(_LISTS) == ("kem", "kem") for row in part.rows):
            rows = sorted(map(described, part.rows), key=lambda row: _OUTCOMES.index(row.negotiation))
            yield part.keeping(
                row.having(how_name=names.spell(row, "mode") if "mode" in part.differing else None)
                for row in rows
            )


def smallest_windows(given: Given) -> Iterator[Slice[Result]]:
    """For each line, the smallest measured window from which on it is known to take one round trip."""
    for part in given.parts:
        smallest: dict[Result, int | None] = {}
        for line in levels(part.rows, tuple(name for name in part.varying if name != "initcwnd")):
            windows = {row: int(row.number("initcwnd") or 0) for row in line}
            too_small = max(
                (own for row, own in windows.items() if row[ROUND_TRIPS].value not in (0, 1)), default=0
            )
            smallest |= dict.fromkeys(
                line, min((own for own in windows.values() if own > too_small), default=None)
            )
        lacking = sum(not row.has(ROUND_TRIPS) for row in part.rows)
        note = f"There is no count for {counted(lacking, 'configuration')}." * bool(lacking)
        yield part.keeping(row.adding({_SMALLEST: smallest[row]}) for row in part.rows).noting(note)


def steps(given: Given) -> Iterator[Slice[Result]]:
    """The size above which a handshake takes one more round trip, where certificates are not just minimal."""
    for part in given.parts:
        sizes = {row: row.value(SERVER_TLS_BYTES) for row in part.rows}
        is_realistic = any(
            row.number("extra_bytes") or row.text("certificates") != "minimal" for row in part.rows
        )
        rows = []
        for row, size in sizes.items() if is_realistic and len(set(sizes.values())) >= _LEAST_SIZES else ():
            left, windows = given.data.headroom(row)
            step = None if left is None else size + left
            is_near = step and (windows == 1 or step <= max(sizes.values()))
            rows.append(row.adding({_HEADROOM: left, _STEP: step, _NEAR_STEP: step if is_near else None}))
        if rows:
            note = "A dotted line marks the size above which a handshake takes one more round trip."
            yield part.keeping(rows).noting(note * any(row.has(_NEAR_STEP) for row in rows))
