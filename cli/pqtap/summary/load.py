"""The tables of runs under load, and of searches for the capacity."""

from operator import itemgetter
from typing import Any

from pqtap.summary.rows import Columns, Row, always, between, print_table, rounded


def print_load(rows: list[dict[str, Any]]) -> None:
    """Rows of the view `load`."""
    print_table(rows, _LOAD, "load")
    print("Rates are a second. Times are in ms from the intended start; CH to SH is the tap's median.")
    if any(row["since_due_p99_ms"] is None for row in rows):
        print("A 99th percentile needs 299 connections.")


def print_capacity(rows: list[dict[str, Any]]) -> None:
    """Rows of the view `capacity`."""
    print_table(rows, _CAPACITY)
    print("Rates are handshakes a second. The estimate is the server's cores over its CPU time for one.")
    if any(map(_is_not_the_servers, rows)):
        print("Where the server was not the limit, its capacity is unknown, and at least the sustained rate.")
    if any(row["capacity_per_s"] is not None and row["capacity_ci_low_per_s"] is None for row in rows):
        print("An interval needs 6 valid runs in which the server was the limit.")


def _is_not_the_servers(row: Row) -> bool:
    return bool(row["limited_by"] != "server")


def _behind(row: Row) -> str | None:
    return (
        f"{row['limited_by']}, in {row['runs_behind']} of {row['runs']} runs" if row["limited_by"] else None
    )


def _remark(row: Row) -> str:
    remarks = {
        row["apart"]: row["apart"],
        f"fell back to {row['group_name']}": row["classical_fallback"],
        "it kept up with no load that was tried": row.get("sustained_per_s") == 0,
    }
    return ", ".join(text for text, applies in remarks.items() if applies)


_SHARED: Columns = {
    "server CPU us": (rounded("server_cpu_us", 0), always),
    "server busy %": (rounded("server_busy", 0, 100), always),
    "client busy %": (rounded("client_busy", 0, 100), always),
    "remark": (_remark, _remark),
}
_LOAD: Columns = {
    "offered": (rounded("offered_per_s", 1), always),
    "achieved": (rounded("achieved_per_s", 1), always),
    "median": (rounded("since_due_ms"), always),
    "95% interval": (between("since_due_ci_low_ms", "since_due_ci_high_ms"), always),
    "99th": (rounded("since_due_p99_ms"), always),
    "CH to SH": (rounded("ch_to_sh_ms"), always),
    "connections": (itemgetter("connections"), always),
    "failures": (itemgetter("failures"), always),
    "most open": (itemgetter("most_open"), itemgetter("hold")),
    "B per connection": (itemgetter("bytes_per_connection"), itemgetter("hold")),
    "limited by": (_behind, _behind),
    **_SHARED,
}
_CAPACITY: Columns = {
    "capacity": (rounded("capacity_per_s", 0), always),
    "95% interval": (between("capacity_ci_low_per_s", "capacity_ci_high_per_s", 0), always),
    "limited by": (itemgetter("limited_by"), always),
    "sustained": (rounded("sustained_per_s", 0), _is_not_the_servers),
    "estimate": (rounded("estimated_per_s", 0), always),
    "99th ms": (rounded("since_due_p99_ms", 1), itemgetter("max_p99_ms")),
    **_SHARED,
}
