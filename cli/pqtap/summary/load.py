"""The tables of runs under load, and of searches for the capacity."""

from pqtap.summary.rows import Table, interval_of, rounded, value_of
from pqtap_eval.drawing.grid import Column
from pqtap_eval.drawing.wording import needs
from pqtap_eval.results.measured import Capacity, Load, Loaded
from pqtap_eval.results.measures import ACHIEVED, CAPACITY, CH_TO_SH, ESTIMATED, SINCE_DUE


def print_load(table: Table[Load]) -> None:
    """Rows of the view `load`."""
    table.print(_LOAD_TIMES, _LOAD, lambda _: {}, "load")
    print("Rates are a second. Times are in ms from the intended start; CH to SH is the tap's median.")
    if not all(row.has(SINCE_DUE.at(99)) for row in table.rows):
        print(f"{needs(99)}.")


def print_capacity(table: Table[Capacity]) -> None:
    """Rows of the view `capacity`."""
    table.print(
        _RATES, _CAPACITY, lambda row: {"it kept up with no load that was tried": not row.sustained_per_s}
    )
    print("Rates are handshakes a second. The estimate is the server's cores over its CPU time for one.")
    if table.costs:
        print("A cost is the change of a rate, so a negative one is a loss.")
    if not all(row.has(CAPACITY) for row in table.rows):
        print("Where the server was not the limit, its capacity is unknown, and at least the sustained rate.")
    if any(row.has(CAPACITY) and not row[CAPACITY].limits for row in table.rows):
        print("An interval needs 6 valid runs in which the server was the limit.")


def _behind(row: Load) -> str | None:
    return row.limited_by and f"{row.limited_by}, in {row.runs_behind} of {row.runs} runs"


def _is_held(row: Load) -> bool:
    return bool(row.number("hold"))


_SHARED: list[Column[Loaded]] = [
    Column("server CPU us", lambda row: rounded(row.server_cpu_us, 0)),
    Column("server busy %", lambda row: rounded(row.server_busy, 0, 100)),
    Column("client busy %", lambda row: rounded(row.client_busy, 0, 100)),
]
_LOAD_TIMES: list[Column[Load]] = [
    Column("offered", lambda row: rounded(row.offered_per_s, 1)),
    Column("achieved", value_of(ACHIEVED, 1)),
    Column("median", value_of(SINCE_DUE)),
    Column("95% interval", interval_of(SINCE_DUE)),
]
_LOAD: list[Column[Load]] = [
    Column("99th", value_of(SINCE_DUE.at(99))),
    Column("CH to SH", value_of(CH_TO_SH)),
    Column("connections", lambda row: row.connections),
    Column("failures", lambda row: row.failures),
    Column("most open", lambda row: row.most_open, wanted=_is_held),
    Column("B per connection", lambda row: row.bytes_per_connection, wanted=_is_held),
    Column("limited by", _behind, wanted=_behind),
    *_SHARED,
]
_RATES: list[Column[Capacity]] = [
    Column("capacity", value_of(CAPACITY, 0)),
    Column("95% interval", interval_of(CAPACITY, 0)),
    Column("limited by", lambda row: row.limited_by),
    Column(
        "sustained", lambda row: rounded(row.sustained_per_s, 0), wanted=lambda row: not row.has(CAPACITY)
    ),
    Column("estimate", value_of(ESTIMATED, 0)),
]
_CAPACITY: list[Column[Capacity]] = [
    Column("99th ms", value_of(SINCE_DUE.at(99), 1), wanted=lambda row: row.max_p99_ms),
    *_SHARED,
]
