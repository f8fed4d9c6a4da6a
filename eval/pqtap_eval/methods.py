"""How each campaign was measured, and what went wrong in it."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator

from pqtap_eval import pools, sources
from pqtap_eval.data import Dataset, Row, natural
from pqtap_eval.exhibit import Table, text_column, value_column
from pqtap_eval.slices import Slice, group, marked
from pqtap_eval.wording import counted, number
from pqtap_model.factors import FACTORS
from pqtap_model.runfolder import slug

_RECORDED = {
    "Timestamps": "stamps",
    "Capture": "capture_backend",
    "Link emulator": "emulator",
    "Connections at once": "overlap",
    "pqtap": "pqtap_version",
}
_SPLIT = "Runs of one configuration were measured under different conditions, and are shown apart."
_POOLED = "Several campaigns have this name, and their runs are pooled."
_TURNS = (
    "took turns: configurations of one round and network alternated, a few handshakes at a time, so that "
    "changes in the machine's speed reached them alike."
)
_VARYING = ("label", *FACTORS)
_MOST_VALUES = 60
_MOST_NAMED = 3


def totals(data: Dataset) -> dict[str, str]:
    """How much the latencies rest on."""
    rows = data.view("latency")
    sums = {name: sum(row[name] for row in rows) for name in ("runs", "handshakes", "failures")}
    return {name: number(count) for name, count in {"configurations": len(rows), **sums}.items()}


def facts(data: Dataset) -> dict[tuple[str, str], dict[str, str]]:
    """Facts by campaign and testbed. Where runs differ in one, all its values are listed."""
    return {
        place: {name: text for name, text in (*_facts(groups), *_records(data, groups)) if text}
        for place, groups in _by_place(data).items()
    }


def problems(data: Dataset) -> Table | None:
    """Invalid runs, failed handshakes, unverified checks and warnings, with equal ones counted together."""
    rows = []
    for groups in _by_place(data).values():
        part = Slice(groups, _VARYING)
        for (what, detail), same in sorted(group(_notes(data, groups), _text).items()):
            labels = list(dict.fromkeys(_label(part, note["of"]) for note in same))
            where = "; ".join(labels) if len(labels) <= _MOST_NAMED else counted(len(labels), "configuration")
            counts = {
                "count": sum(note["runs"] for note in same),
                "failed": sum(note.get("handshakes") or 0 for note in same) or None,
            }
            rows.append(groups[0] | counts | {"what": what, "where": where, "detail": detail})
    for campaign, (first, *_) in group(data.view("run_groups"), lambda row: row["campaign"]).items():
        for message in data.db.unloaded:
            if f"/{slug(campaign)}/" in (detail := message.replace(f"{data.db.results}/", "")):
                rows.append(
                    first | {"what": "Not loaded", "count": 1, "failed": None, "where": "", "detail": detail}
                )
    columns = [
        text_column("Campaign", "campaign"),
        text_column("Testbed", "testbed"),
        text_column("What", "what"),
        value_column("Handshakes", "failed"),
        value_column("Runs", "count"),
        text_column("Detail", "detail"),
        text_column("Where", "where"),
    ]
    return Table(Slice(rows, ()), "", columns) if rows else None


def notes(data: Dataset, groups: Iterable[Row], what: str) -> list[str]:
    """The distinct notes of one kind on some rows of `run_groups`."""
    return sorted({note["detail"] for each in groups for note in data.notes_on(each) if note["what"] == what})


def _by_place(data: Dataset) -> dict[tuple[str, str], list[Row]]:
    return group(data.view("run_groups"), lambda row: (row["campaign"], row["testbed"]))


def _text(note: Row) -> tuple[str, str]:
    return note["what"], note["detail"]


def _label(part: Slice, row: Row) -> str:
    return part.label(row) if row["kind"] == "handshakes" else str(row["kind"])


def _notes(data: Dataset, groups: list[Row]) -> Iterator[Row]:
    splits = Counter({row["pool"]: row["configuration"] for row in groups if row["valid"]}.values())
    for same in group(groups, lambda row: tuple(row[name] for name in sources.GROUP)).values():
        first = same[0]
        yield from (note | {"of": first} for note in data.notes_on(first))
        rounds = Counter(index for row in same for index in row["rounds"])
        is_split = first["kind"] == "handshakes" and splits[first["configuration"]] > 1
        concerned = {
            _SPLIT: sum(row["runs"] for row in same) * is_split,
            _POOLED: sum(count for count in rounds.values() if count > 1) * (not first["profiled"]),
        }
        for detail, runs in concerned.items():
            if runs and first["valid"]:
                yield {"what": "Warning", "detail": detail, "runs": runs, "of": first}


def _facts(groups: list[Row]) -> Iterator[tuple[str, str]]:
    kinds: Counter[str] = Counter()
    for row in groups:
        kinds["invalid" if not row["valid"] else "profiled" if row["profiled"] else "valid"] += row["runs"]
    yield "Runs", ", ".join(f"{count:,} {kind}" for kind, count in sorted(kinds.items(), reverse=True))
    yield "Of", _distinct(row["kind"] for row in groups)
    if any(row["imported"] for row in groups):
        yield "Source", "Imported from captures that pqtap did not take."
    first, last = min(row["first_at"] for row in groups), max(row["last_at"] for row in groups)
    yield "Started", f"{first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} UTC"
    yield "Rounds", str(len({index for row in groups for index in row["rounds"]}) or "")
    if seconds := [row[name] for row in groups for name in ("shortest_s", "longest_s") if row[name]]:
        yield "Measured in a run", f"{number(min(seconds))} to {number(max(seconds))} s"
    handshakes = [row for row in groups if row["kind"] == "handshakes"]
    yield "Turns", _turns(handshakes)
    yield "Cores kept awake", _share(handshakes, sum(row["runs"] for row in handshakes if _is_awake(row)))
    yield from ((name, _distinct(row[column] for row in handshakes)) for name, column in _RECORDED.items())
    for name in FACTORS:
        yield name, _distinct(marked(row, name) if row["broken_names"] else row[name] for row in handshakes)


def _turns(groups: list[Row]) -> str:
    share = _share(groups, sum(row["in_turns"] for row in groups))
    others = " The others ran one after another." * any(row["in_turns"] < row["runs"] for row in groups)
    return share and f"{share} {_TURNS}{others}"


def _is_awake(row: Row) -> bool:
    return pools.condition(row, "keep_awake") == "true"


def _share(groups: list[Row], runs: int) -> str:
    return f"{runs:,} of {counted(sum(row['runs'] for row in groups), 'run')}" if runs else ""


def _records(data: Dataset, groups: list[Row]) -> Iterator[tuple[str, str]]:
    values: dict[str, set[object]] = {}
    for record in data.db.query(sources.RECORDS, {"pools": [row["pool"] for row in groups]}):
        for path, value in _leaves(record["value"], record["path"]):
            values.setdefault(path, set()).add(value)
    for heading in ("Version of", "Host", "Code of"):
        yield from ((path, _distinct(values[path])) for path in sorted(values) if path.startswith(heading))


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
