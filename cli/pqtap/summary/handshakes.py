"""The table and the figure that `pqtap run` ends with."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from pqtap.options import Format
from pqtap.output import print_dicts, print_rows
from pqtap.summary.display import Display
from pqtap.summary.load import print_capacity, print_load
from pqtap.summary.mixes import print_mix
from pqtap.summary.outcomes import print_outcomes
from pqtap.summary.rows import Table, interval_of, keys_of, value_of
from pqtap_campaign.store import Campaign
from pqtap_db import Database, campaigns
from pqtap_eval.drawing.grid import Column
from pqtap_eval.drawing.wording import counted, noise_floor
from pqtap_eval.report.mixes import mixes_of
from pqtap_eval.report.selection import Source
from pqtap_eval.results import measures, mixes, views
from pqtap_eval.results.measured import Failed, Latency, M, Measured
from pqtap_eval.results.measures import MEASURES, TOTAL, Measure
from pqtap_eval.results.others import Share
from pqtap_eval.results.result import Result, group
from pqtap_eval.statistics.contrasts import compare, costs, fitting
from pqtap_eval.statistics.noise import floors
from pqtap_model.factors import FACTORS, Value
from pqtap_model.text import one_line
from pqtap_testbed.planning.plan import HandshakePlan

log = logging.getLogger(__name__)

_VIEWS: tuple[campaigns.View, ...] = ("latency", "load", "capacity")
_OF_RUNNING_SERVERS: tuple[campaigns.View, ...] = ("outcomes", "load")
_MOST_PARTS = 12
_HEADERS = {
    TOTAL: "total",
    measures.CONNECT: "connect",
    measures.CLIENT: "at client",
    measures.LAST_BYTE: measures.LAST_BYTE.noun,
    measures.TTLB: measures.TTLB.noun,
}


def results(db: Database, campaign: Campaign) -> dict[str, list[dict[str, Any]]]:
    """The campaign's rows in each view that has any, in the order of its plan."""
    assert isinstance(campaign.plan, HandshakePlan)
    place, name = _places(campaign.plan), campaigns.name_of(db, campaign.identity)
    wanted = _OF_RUNNING_SERVERS if campaign.plan.has_running_servers else _VIEWS
    return {
        view: sorted(rows, key=lambda row: (place(row), row.get("started_at")))
        for view in wanted
        if (rows := campaigns.rows(db, view, name))
    }


def show(db: Database, campaign: Campaign, display: Display) -> bool:
    """Print the results, and draw them."""
    plan, format = campaign.plan, display.format
    assert isinstance(plan, HandshakePlan)
    data = Source(db, (campaigns.name_of(db, campaign.identity),), medians_only=display.brief)
    if all(isinstance(row, Failed) for row in data.measured()):
        return False
    if format is Format.TABLE:
        if plan.has_running_servers:
            print_outcomes(results(db, campaign)["outcomes"])
        _print_tables(data, plan, brief=display.brief)
    else:
        first, *others = found = results(db, campaign)
        print_dicts(found[first], format)
        for view in [*others, *["mix"] * any(entry.mix for entry in plan.entries)]:
            log.warning("The campaign has more rows, with other columns: pqtap sql 'table %s'", view)
    if display.brief:
        return True
    from pqtap_eval.report.quicklook import overview  # Matplotlib is slow to import

    for floor in floors(data, data.rows(views.LATENCY)):
        log.info("%s", noise_floor(floor))
    if figure := overview(data, campaign.folder):
        # Beside the table for people; apart from the rows for programs.
        (print if format is Format.TABLE else log.info)(f"Figure: {figure}")
    return True


def _places(plan: HandshakePlan) -> Callable[[Mapping[str, Value | None]], int]:
    order = {(each.settings.label, *each.applied.values()): index for index, each in enumerate(plan.subjects)}
    return lambda row: order.get(tuple(row[name] for name in ("label", *FACTORS)), len(order))


def _print_tables(data: Source, plan: HandshakePlan, *, brief: bool) -> None:
    place, is_first = _places(plan), not plan.has_running_servers
    percentiles = {} if brief else dict(enumerate(each.settings.percentile for each in plan.subjects))

    def order(row: Result) -> int:
        return place(row.dimensions)

    def at_target(row: Result, time: Measure) -> Measure:
        """The percentile of that time whose precision the row's experiment aims at."""
        return MEASURES.get(f"{time.name}_p{percentiles.get(order(row))}", time)

    def show_view(
        view: views.View[M], load: Callable[[float | None], bool], printer: Callable[[Table[M]], None]
    ) -> None:
        nonlocal is_first
        if rows := data.rows(view):
            failed = [row for row in data.rows(views.FAILED) if load(row.number("load"))]
            every: list[Measured] = [*rows, *failed]
            print(end="" if is_first else "\n")
            printer(Table(rows, failed, {} if brief else costs(data, every), order))
            is_first = False

    for mix in mixes_of(data):
        print(end="" if is_first else "\n")
        print_mix(mix)
        is_first = False
    if not plan.has_running_servers:
        show_view(views.LATENCY, lambda load: load == 0, partial(_print_latency, data, at_target))
    show_view(views.LOAD, bool, print_load)
    show_view(views.CAPACITY, lambda load: load is None, print_capacity)
    if shares := data.rows(views.OPERATIONS):
        _print_profile(sorted(shares, key=lambda row: (row.side, order(row))))


def _print_profile(shares: Sequence[Share]) -> None:
    keys, lines = keys_of(shares), []
    for key, operations in group(shares, lambda row: (*map(row.dimensions.get, keys), row.side)).items():
        largest = sorted(operations, key=lambda row: -row.share)[:3]
        where = ", ".join(f"{row.part} {row.share:.0%}" for row in largest)
        lines.append([*key, round(sum(row.cpu_us_per_handshake or 0 for row in operations)), where])
    print()
    print_rows([*keys, "side", "CPU us", "largest operations"], lines)


def _print_latency(
    data: Source, at_target: Callable[[Result, Measure], Measure], table: Table[Latency]
) -> None:
    overflows = campaigns.overflows(data.db, data.campaigns[0])

    def remarks(row: Latency) -> dict[str, object]:
        dropped = overflows.get(row.configuration or "", 0)
        return {
            "broken scheme": row.broken,
            f"used {row.group_name}": row.group_name not in (None, row.kem) and not row.classical_fallback,
            f"the link's limit dropped {100 * dropped:.2g}% of packets": dropped,
            "amplification limit": row.amplification_waits,
            "QUIC's window": row.window_waits,
            "planned failure": row.negotiation == "failure",
        }

    parts = {part.configuration for part in data.rows(mixes.PARTS)} - {None}
    if len(parts) > _MOST_PARTS:
        folded = (row for row in table.rows if row.configuration in parts)
        said = Counter(text for row in folded for text in table.remarks(row, remarks(row)))
        for text, count in said.items():
            print(one_line(f"In {counted(count, 'part')}: {text}."))
        print(f"For each of the {len(parts)} parts, see `pqtap report` or the view mix_parts.")
        rows = [row for row in table.rows if row.configuration not in parts]
        failed = [row for row in table.failed if row.configuration not in parts]
        if not (table := replace(table, rows=rows, failed=failed)).rows and not failed:
            return
    fit = [(row, fitting([row])) for row in table.rows] + [(b, it.measure) for b, it in table.costs.items()]
    answers = {each for row, time in fit for each in (time, at_target(row, time))}
    aimed = {b: compare(data, it.a, b, at_target(b, it.measure)) for b, it in table.costs.items()}
    times: list[Column[Latency]] = [
        Column("CH to SH", value_of(measures.CH_TO_SH)),
        Column("SH to Fin", value_of(measures.SH_TO_FIN)),
        *(column for each in _HEADERS for column in _time_columns(each, answers)),
    ]
    replace(table, costs=aimed).print(times, _COUNTS, remarks)
    few = " An interval needs 6 valid runs." * (not all(row[TOTAL].limits for row in table.rows))
    tails = ", but for the percentiles" * any(each.percentile for each in answers)
    print(f"Times are medians in ms{tails}; bytes are IP bytes.{few}")


def _time_columns(measure: Measure, answers: set[Measure]) -> Iterator[Column[Latency]]:
    """A time that is the answer for some row comes with its interval, and so do such percentiles of it."""
    is_answer = measure in answers
    context: dict[Measure, Callable[[Latency], object]] = {
        TOTAL: lambda _: True,
        measures.CONNECT: lambda row: row.text("transport") == "quic",
        measures.CLIENT: lambda row: row.is_lossy,
    }
    yield Column(
        _HEADERS[measure],
        value_of(measure),
        wanted=lambda row: is_answer or (measure in context and context[measure](row)),
    )
    yield Column("95% interval", interval_of(measure), wanted=lambda _: is_answer)
    for tail in sorted((each for each in answers if each.basis is measure), key=lambda each: each.name):
        yield Column(f"{tail.percentile}th", value_of(tail))
        yield Column("95% interval", interval_of(tail))


_COUNTS: list[Column[Latency]] = [
    Column(
        "round trips",
        lambda row: row[measures.ROUND_TRIPS].value,
        wanted=lambda row: row.number("link_rtt_ms") or (row[measures.ROUND_TRIPS].value or 0) > 1,
    ),
    Column("client B", lambda row: row[measures.CLIENT_BYTES].value),
    Column("server B", lambda row: row[measures.SERVER_BYTES].value),
    Column("handshakes", lambda row: row.handshakes),
    Column("failures", lambda row: row.failures),
]
