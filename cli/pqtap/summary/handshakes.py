"""The table and the figure that `pqtap run` ends with."""

import logging
from typing import Any

from pqtap.options import Format
from pqtap.output import print_dicts, print_rows
from pqtap.summary.display import Display
from pqtap.summary.load import print_capacity, print_load
from pqtap.summary.rows import Columns, Row, always, between, in_order, keys_of, print_table, rounded
from pqtap_campaign.store import Campaign
from pqtap_db import Database, campaigns
from pqtap_model.link import Link
from pqtap_testbed.planning.plan import HandshakePlan

log = logging.getLogger(__name__)

_VIEWS: tuple[campaigns.View, ...] = ("latency", "load", "capacity")


def results(db: Database, plan: HandshakePlan) -> dict[str, list[dict[str, Any]]]:
    """The campaign's rows in each view that has any, in the order of its plan."""
    return {view: in_order(rows, plan) for view in _VIEWS if (rows := campaigns.rows(db, view, plan.name))}


def show(db: Database, campaign: Campaign, display: Display) -> bool:
    """Print the results, and draw them."""
    import pqtap_eval

    plan, format = campaign.plan, display.format
    assert isinstance(plan, HandshakePlan)
    if not (found := results(db, plan)):
        return False
    if format is Format.TABLE:
        _print_tables(db, plan, found, brief=display.brief)
    else:
        rows, *_ = found.values()
        print_dicts(rows, format)
        for view in list(found)[1:]:
            log.warning("The campaign has more rows, with other columns: pqtap sql 'table %s'", view)
    if display.brief or "latency" not in found:
        return True
    for floor in pqtap_eval.noise_floor(db, plan.name):
        log.info("%s", floor)
    if figure := pqtap_eval.overview(db, plan.name, campaign.folder):
        # Beside the table for people; apart from the rows for programs.
        (print if format is Format.TABLE else log.info)(f"Figure: {figure}")
    return True


def _print_tables(
    db: Database, plan: HandshakePlan, found: dict[str, list[dict[str, Any]]], *, brief: bool
) -> None:
    import pqtap_eval

    if rows := found.get("latency"):
        overflows = campaigns.overflows(db, plan.name)
        costs = {} if brief else pqtap_eval.costs(db, plan.name)
        for row in rows:
            row.update(overflowed=overflows.get(row["configuration"], 0), cost=costs.get(row["pool"]))
    printers = {"latency": _print_latency, "load": print_load, "capacity": print_capacity}
    for index, (view, rows) in enumerate(found.items()):
        print(end="\n" if index else "")
        printers[view](rows)
    if shares := campaigns.rows(db, "operation_share", plan.name):
        _print_profile(in_order(shares, plan))


def _print_profile(shares: list[dict[str, Any]]) -> None:
    keys = [*keys_of(shares), "side"]
    sides: dict[tuple[object, ...], list[Row]] = {}
    for row in sorted(shares, key=lambda row: row["side"]):
        sides.setdefault(tuple(row[key] for key in keys), []).append(row)
    lines = []
    for key, operations in sides.items():
        largest = sorted(operations, key=lambda row: -row["share"])[:3]
        where = ", ".join(f"{row['operation']} {row['share']:.0%}" for row in largest)
        lines.append([*key, round(sum(row["cpu_us_per_handshake"] for row in operations)), where])
    print()
    print_rows([*keys, "CPU us", "largest operations"], lines)


def _print_latency(rows: list[dict[str, Any]]) -> None:
    print_table(rows, _COLUMNS)
    print("Times are medians in ms; bytes are IP bytes.", end=" ")
    print("An interval needs 6 valid runs." if any(row["total_ci_low_ms"] is None for row in rows) else "")


def _cost(row: Row) -> str | None:
    if not (cost := row["cost"]):
        return None
    interval = "" if cost.low is None else f" ({cost.low:+.1f} to {cost.high:+.1f})"
    return f"{cost.percent:+.1f}%{interval}"


def _remark(row: Row) -> str:
    remarks = {
        row["apart"]: row["apart"],
        "broken scheme": row["broken"],
        f"fell back to {row['group_name']}": row["classical_fallback"],
        f"used {row['group_name']}": row["group_name"] not in (None, row["kem"])
        and not row["classical_fallback"],
        f"the link's limit dropped {100 * row['overflowed']:.2g}% of packets": row["overflowed"],
        "amplification limit": row["amplification_waits"],
        "QUIC's window": row["window_waits"],
        "planned failure": row["negotiation"] == "failure",
    }
    return ", ".join(text for text, applies in remarks.items() if applies)


_COLUMNS: Columns = {
    "CH to SH": (rounded("ch_to_sh_ms"), always),
    "SH to Fin": (rounded("sh_to_fin_ms"), always),
    "total": (rounded("total_ms"), always),
    "95% interval": (between("total_ci_low_ms", "total_ci_high_ms"), always),
    "cost (95% interval)": (_cost, _cost),
    "over": (lambda row: row["cost"] and row["cost"].baseline, _cost),
    "at client": (rounded("client_ms"), lambda row: Link.parse(row["link"] or "none").loses),
    "connect": (rounded("connect_ms"), lambda row: row["transport"] == "quic"),
    "last byte": (rounded("last_byte_ms"), lambda row: row["page_bytes"]),
    "round trips": (
        lambda row: row["round_trips"],
        lambda row: row["link_rtt_ms"] or (row["round_trips"] or 0) > 1,
    ),
    "client B": (lambda row: row["client_bytes"], always),
    "server B": (lambda row: row["server_bytes"], always),
    "handshakes": (lambda row: row["handshakes"], always),
    "failures": (lambda row: row["failures"], always),
    "remark": (_remark, _remark),
}
