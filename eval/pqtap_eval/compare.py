"""Two campaigns, or two values of some factors, configuration by configuration."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

from pqtap_db import Database
from pqtap_eval import methods, pools
from pqtap_eval.contrasts import contrast
from pqtap_eval.data import KEY, LAST, Dataset, Row, campaign_names, is_lossy
from pqtap_eval.measures import Measure, limit_columns, measure_named
from pqtap_eval.sides import Side, check_sides, match, parse_side, rows_of, spell_side
from pqtap_eval.slices import PAIR, spelling
from pqtap_eval.stats import Estimate
from pqtap_eval.verdicts import Margin, despite_failures
from pqtap_eval.wording import MINUS, more_or_less
from pqtap_model.errors import UsageError

PERCENT = limit_columns("percent")
FAILING = ("failing", "A failing")
_AMOUNTS = {"slower": "larger", "faster": "smaller"}
_MOST_NOTES = 5

log = logging.getLogger(__name__)


def compare(
    db: Database, a: str, b: str, *, campaigns: Sequence[str] = (), measure: str = "total", margin: str = "2%"
) -> list[Row]:
    """B against A. Each is a campaign, or `factor=value,...` within `campaigns`."""
    chosen = cost_named(measure)
    allowed = Margin.parse(margin, chosen.unit)
    known = campaign_names(db)
    first, second = ({"campaign": text} if text in known else parse_side(text) for text in (a, b))
    check_sides(first, second)
    named = [str(side["campaign"]) for side in (first, second) if "campaign" in side]
    data = Dataset.of(db, named or campaigns)
    matches = matched(measured(data, data.view("latency"), chosen), first, second, chosen)
    results = [result(data, one, two, first.keys(), chosen, allowed) for one, two in matches]
    if others := list(dict.fromkeys(row["also_differs"] for row in results if row["also_differs"])):
        log.warning("A and B also differ in this: %s.", "; ".join(others))
    for side, compared in zip("AB", zip(*matches, strict=True), strict=True):
        _warn(data, side, list({row["pool"]: row for row in compared}.values()))
    if chosen.misses_loss and any(is_lossy(row) for pair in matches for row in pair):
        log.warning(
            "The tap misses what is lost before it. For the whole cost of loss, use --measure client."
        )
    if chosen.timed and chosen.name not in ("client", "connect") and any(map(_crosses_transports, matches)):
        log.warning("This leaves out TCP's own round trip, which QUIC saves. Use --measure connect.")
    return results


def _crosses_transports(pair: tuple[Row, Row]) -> bool:
    return bool({row["transport"] for row in pair} == {"tcp", "quic"})


def cost_named(text: str) -> Measure:
    """A measure of which more is worse, and which each run has."""
    if not (measure := measure_named(text)).of_runs or measure.name == "rate":
        raise UsageError(f"{text} cannot be compared.", "Choose a median time, bytes, packets or CPU time.")
    return measure


def measured(data: Dataset, rows: Sequence[Row], measure: Measure) -> list[Row]:
    """Those with the measure. A row in which all handshakes failed has none, yet is a result."""
    return [
        row
        for row in rows
        if measure.of(data, row).value is not None or (row["failures"] and not row["handshakes"])
    ]


def matched(rows: Sequence[Row], a: Side, b: Side, measure: Measure) -> list[tuple[Row, Row]]:
    """The rows of A, each with its like of B."""
    for side in (a, b):
        if not rows_of(rows, side):
            raise UsageError(
                f"No valid run of {spell_side(side)} has {measure.column}. See: pqtap sql invalid-runs"
            )
    return match(rows_of(rows, a), rows_of(rows, b), list(a))


def result_columns(measure: Measure) -> tuple[str, ...]:
    """A, B, and the difference with its limits. Their names end in the unit."""
    suffix = "_" + measure.unit.replace(" ", "_")
    return f"a{suffix}", f"b{suffix}", *limit_columns("difference", suffix)


def for_people(results: list[Row], measure: str = "total") -> list[Row]:
    """The same in few columns, for a terminal."""
    names = [
        name
        for name in KEY
        if len({row[name] for row in results}) > 1 or (name in PAIR and results[0][name] is not None)
    ]
    unit = cost_named(measure).unit
    a, b, difference, low, high = result_columns(cost_named(measure))
    kinds = {bool(row["paired_rounds"]) for row in results}
    how = "median of paired " if kinds == {True} else ""
    return [
        {name: row[name] for name in names}
        | {f"A median {unit}": row[a], f"B median {unit}": row[b], f"{how}B - A": row[difference]}
        | {"95% interval": _limits(row[low], row[high], 3 if unit == "ms" else 0)}
        | {f"{how}B / A": row["ratio"], "B costs": _cost(row)}
        | {"B is": row["verdict"] + (f" within {row['margin']}" if row["verdict"] == "equivalent" else "")}
        | {"interval": row["interval"]}
        | ({"paired rounds": row["paired_rounds"]} if len(kinds) > 1 else {})
        | ({"broken": row["broken"]} if any(row["broken"] for row in results) else {})
        | {heading: cell(row) for heading, cell in _REMARKS.items() if any(map(cell, results))}
        for row in results
    ]


def _cost(row: Row) -> str:
    if row["verdict"] in FAILING or row["percent"] is None:
        return ""
    return more_or_less(Estimate(*(row[name] for name in PERCENT))).replace(MINUS, "-")


def _failed(row: Row, side: str) -> str:
    failures = row[f"failures_{side}"]
    return f"{failures} of {failures + row[f'handshakes_{side}']}" if failures else ""


def _negotiated(row: Row, side: str) -> str:
    used = row[f"group_name_{side}"] or ""
    if row[f"classical_fallback_{side}"]:
        return f"{used} (fell back)".strip()
    return "" if used == row[f"kem_{side}"] else used


_REMARKS: dict[str, Callable[[Row], object]] = {
    f"{side.upper()} {heading}": partial(cell, side=side)
    for heading, cell in {
        "failed": _failed,
        "negotiated": _negotiated,
        "under": lambda row, side: row[f"conditions_{side}"],
    }.items()
    for side in "ab"
}


def _limits(low: float | None, high: float | None, decimals: int) -> str:
    return "" if low is None or high is None else f"{low:.{decimals}f} to {high:.{decimals}f}"


def result(
    data: Dataset, one: Row, two: Row, compared: Collection[str], measure: Measure, margin: Margin
) -> Row:
    """One line of a comparison."""
    found = contrast(data, one, two, measure, within_run=True)
    shared = {name: one[name] if one[name] == two[name] else None for name in KEY}
    verdict = despite_failures(margin.verdict(found.difference, found.ratio), one, two, measure)
    facts = {"a": _facts(data, one), "b": _facts(data, two)}
    a, b, *difference = result_columns(measure)
    return (
        {name: value for name, value in shared.items() if name not in LAST}
        | {a: measure.of(data, one).value, b: measure.of(data, two).value}
        | found.difference.under(difference)
        | found.ratio.under(limit_columns("ratio"))
        | {"verdict": verdict if measure.unit == "ms" else _AMOUNTS.get(verdict, verdict)}
        | {"margin": f"{margin.amount:g}{margin.unit}", "interval": found.interval}
        | {"runs_a": one["runs"], "runs_b": two["runs"], "broken": one["broken"] or two["broken"]}
        | {"also_differs": "; ".join(_differences(one, two, compared)) or None}
        | {f"{name}_{side}": facts[side][name] for name in facts["a"] for side in facts}
        | found.percent.under(PERCENT)
        | {"paired_rounds": found.rounds}
        | {name: shared[name] for name in LAST}
    )


def _differences(one: Row, two: Row, compared: Collection[str]) -> Iterator[str]:
    values = {name: (one[name], two[name]) for name in KEY if name not in compared}
    values |= {
        name: (pools.condition(one, name), pools.condition(two, name)) for name in pools.differing([one, two])
    }
    if one["link"] != two["link"] and "none" in values.get("emulator", ()):
        del values["emulator"]  # The bare link has none.
    if one["kem"] == two["kem"]:
        values["group_name"] = one["kem_used"], two["kem_used"]
    return (f"{name} {a!r} against {b!r}" for name, (a, b) in values.items() if a != b)


def _facts(data: Dataset, row: Row) -> Row:
    """What a reader must know of one side."""
    runs = _runs(data, row)
    siblings = data.lookup("latency", "configuration", row["configuration"])
    return {
        **{name: row[name] for name in ("handshakes", "failures", "kem", "group_name", "classical_fallback")},
        "invalid_runs": sum(each["runs"] for each in _invalid_runs(data, row)),
        "warnings": "; ".join(methods.notes(data, runs, "Warning")) or None,
        "unverified": "; ".join(methods.notes(data, runs, "Unverified")) or None,
        "conditions": pools.spelled(row, pools.differing(siblings)) or None,
        "pool": row["pool"],
    }


def _warn(data: Dataset, side: str, rows: list[Row]) -> None:
    runs = [run for row in rows for run in _runs(data, row)]
    invalid = [run for row in rows for run in _invalid_runs(data, row)]
    others = (spelling(row, "kem") for row in rows if row["kem_name"] != row["kem"])
    notes = {
        "negotiated": list(dict.fromkeys(others)),
        "has warnings": methods.notes(data, runs, "Warning"),
        "is unverified": methods.notes(data, runs, "Unverified"),
        "leaves out invalid runs": methods.notes(data, invalid, "Invalid"),
    }
    for what, texts in notes.items():
        if texts:
            more = f"; and {len(texts) - _MOST_NOTES} more" if len(texts) > _MOST_NOTES else ""
            log.warning("%s %s: %s%s", side, what, "; ".join(texts[:_MOST_NOTES]), more)


def _runs(data: Dataset, row: Row) -> list[Row]:
    return [
        run for run in data.lookup("run_groups", "pool", row["pool"]) if run["valid"] and not run["profiled"]
    ]


def _invalid_runs(data: Dataset, row: Row) -> list[Row]:
    """By configuration, since a run that broke off may not have recorded its conditions."""
    runs = data.lookup("run_groups", "configuration", row["configuration"])
    return [run for run in runs if not (run["valid"] or run["excluded"] or run["profiled"])]
