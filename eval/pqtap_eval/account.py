"""How each campaign was measured, and what went wrong in it."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator

from pqtap_eval.data import Dataset, Row, natural
from pqtap_eval.exhibit import Table, text_column, value_column
from pqtap_eval.slices import Slice, algorithm, group
from pqtap_eval.wording import counted, number
from pqtap_model.factors import FACTORS

_RECORDED = {
    "Timestamps": "stamps",
    "Capture": "capture_backend",
    "Link emulator": "emulator",
    "Connections at once": "overlap",
    "pqtap": "pqtap_version",
}
_FLAGS = {
    "fell_behind": "The link emulator fell behind.",
    "classical_fallback": "A side that prefers a post-quantum group got a classical one.",
    "pooled": "Several campaigns have this name, and their runs are pooled.",
}
_VARYING = ("label", *FACTORS)
_FAILURES = """
    select distinct status, failure from handshakes where run = %s and status <> 'complete' and not warmup"""
_MOST_VALUES = 60
_MOST_NAMED = 3


def totals(data: Dataset) -> dict[str, str]:
    """How much the latencies rest on."""
    rows = data.view("latency")
    sums = {name: sum(row[name] for row in rows) for name in ("runs", "handshakes", "failures")}
    return {name: number(count) for name, count in {"configurations": len(rows), **sums}.items()}


def methods(data: Dataset) -> dict[tuple[str, str], dict[str, str]]:
    """Facts by campaign and testbed. Where runs differ in one, all its values are listed."""
    return {
        place: {name: text for name, text in _facts(runs) if text} for place, runs in _by_place(data).items()
    }


def problems(data: Dataset) -> Table | None:
    """Invalid runs, failed handshakes and warnings, with equal ones counted together."""
    rows = []
    for runs in _by_place(data).values():
        rounds = Counter(map(_round, runs))
        part = Slice([run | {"pooled": _round(run) and rounds[_round(run)] > 1} for run in runs], _VARYING)
        found = (
            {
                "what": what,
                "detail": detail,
                "label": part.label(run) if run["kind"] == "handshakes" else run["kind"],
            }
            for run in part.rows
            for what, detail in _problems(data, run)
        )
        for (what, detail), same in sorted(group(found, lambda row: (row["what"], row["detail"])).items()):
            labels = list(group(same, lambda row: row["label"]))
            where = "; ".join(labels) if len(labels) <= _MOST_NAMED else counted(len(labels), "configuration")
            rows.append(part.rows[0] | {"what": what, "count": len(same), "where": where, "detail": detail})
    columns = [
        text_column("Campaign", "campaign"),
        text_column("Testbed", "testbed"),
        text_column("What", "what"),
        value_column("Runs", "count"),
        text_column("Detail", "detail"),
        text_column("Where", "where"),
    ]
    return Table(Slice(rows, ()), "", columns) if rows else None


def _by_place(data: Dataset) -> dict[tuple[str, str], list[Row]]:
    return group(data.view("runs"), lambda run: (run["campaign"], run["testbed"]))


def _round(run: Row) -> tuple[str, int] | None:
    """What only one run of a campaign can be in `latency`."""
    return (
        (run["configuration"], run["round"])
        if run["valid"] and run["round"] and not run["profiled"]
        else None
    )


def _problems(data: Dataset, run: Row) -> Iterator[tuple[str, str]]:
    if not run["valid"]:
        yield "Excluded" if run["excluded"] else "Invalid", run["invalid_reason"] or "by an operator"
    elif run["failures"] and run["negotiation"] != "failure":
        for row in data.db.query(_FAILURES, [run["run"]]):
            yield "Failed handshakes", ": ".join(filter(None, row.values()))
    yield from (("Tried again", reason) for reason in dict.fromkeys(run["failed_attempts"] or ()))
    yield from (("Warning", warning) for warning in dict.fromkeys(run["warnings"] or ()))
    yield from (("Warning", text) for flag, text in _FLAGS.items() if run[flag])


def _facts(runs: list[Row]) -> Iterator[tuple[str, str]]:
    kinds = Counter(
        "invalid" if not run["valid"] else "profiled" if run["profiled"] else "valid" for run in runs
    )
    yield "Runs", ", ".join(f"{count:,} {kind}" for kind, count in sorted(kinds.items(), reverse=True))
    yield "Of", _distinct(run["kind"] for run in runs)
    if any(run["imported_from"] for run in runs):
        yield "Source", "Imported from captures that pqtap did not take."
    first, last = min(run["started_at"] for run in runs), max(run["started_at"] for run in runs)
    yield "Started", f"{first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} UTC"
    yield "Rounds", str(len({run["round"] for run in runs} - {None}) or "")
    if seconds := [run["measured_s"] for run in runs if run["measured_s"]]:
        yield "Measured in a run", f"{number(min(seconds))} to {number(max(seconds))} s"
    handshakes = [run for run in runs if run["kind"] == "handshakes"]
    yield from ((name, _distinct(run[column] for run in handshakes)) for name, column in _RECORDED.items())
    for name in FACTORS:
        yield name, _distinct(algorithm(run, name) if run["broken"] else run[name] for run in handshakes)
    for column, heading in (("versions", "Version of"), ("hosts", "Host"), ("implementations", "Code of")):
        leaves = [
            {"path": path, "value": value} for run in runs for path, value in _leaves(run[column], heading)
        ]
        for path, same in sorted(group(leaves, lambda leaf: str(leaf["path"])).items()):
            yield path, _distinct(leaf["value"] for leaf in same)


def _leaves(value: object, path: str) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, f"{path} {key}")
    else:
        yield path, json.dumps(value, sort_keys=True) if isinstance(value, list | bool) else value


def _distinct(values: Iterable[object]) -> str:
    ordered = sorted(set(values) - {None}, key=natural)
    more = f"; and {len(ordered) - _MOST_VALUES} more" if len(ordered) > _MOST_VALUES else ""
    return "; ".join(map(str, ordered[:_MOST_VALUES])) + more
