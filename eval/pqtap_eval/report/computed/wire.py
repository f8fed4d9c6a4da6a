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


def negotiations(part: Slice[Latency], given: Given) -> Iterator[Slice[Result]]:
    """Where a side lists its own groups, or a retry is planned. A failure has the bytes that it took."""
    if all(row.negotiation == "regular" and row.key(_LISTS) == ("kem", "kem") for row in part.rows):
        return
    names, rows = part.names, []
    for row in sorted(part.rows, key=lambda row: _OUTCOMES.index(row.negotiation)):
        texts = {"how_name": names.spell(row, "mode")} if "mode" in part.differing else {}
        for side in _LISTS:
            groups = (row.kem if each == "kem" else each for each in (row.text(side) or "unknown").split(":"))
            texts[f"{side}_name"] = ", ".join(names.of("kem", each) for each in groups)
        used = names.of("kem", row.group_name) if row.group_name else "none"
        texts["used_name"] = f"{used} (fallback)" if row.classical_fallback else used
        sizes = given.data.tls_bytes(row) if row.negotiation == "failure" else ()
        rows.append(row.adding(dict(zip((CLIENT_TLS_BYTES, SERVER_TLS_BYTES), sizes, strict=False)), **texts))
    yield part.keeping(rows)


def smallest_windows(part: Slice[Result], _: Given) -> Iterator[Slice[Result]]:
    """For each line, the smallest measured window from which on it is known to take one round trip."""
    windows, rows = {row: int(row.number("initcwnd") or 0) for row in part.rows}, list[Result]()
    for line in levels(part.rows, tuple(name for name in part.varying if name != "initcwnd")):
        too_small = max((windows[row] for row in line if row[ROUND_TRIPS].value not in (0, 1)), default=0)
        smallest = min((windows[row] for row in line if windows[row] > too_small), default=None)
        rows += (row.adding({_SMALLEST: smallest}) for row in line)
    lacking = sum(not row.has(ROUND_TRIPS) for row in part.rows)
    yield part.keeping(rows).noting(
        f"There is no count for {counted(lacking, 'configuration')}." * bool(lacking)
    )


def steps(part: Slice[Result], given: Given) -> Iterator[Slice[Result]]:
    """The size above which a handshake takes one more round trip, where certificates are not just minimal."""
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
