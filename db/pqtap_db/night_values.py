"""What one night says of each configuration: its values, and its times over those of its reference."""

import json
import math
import statistics
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from pqtap_db.database import Database
from pqtap_model.contrast import TIMES, Timing, fitting_time
from pqtap_model.counts import COUNTS, NOT_JUDGED
from pqtap_model.hashing import digest
from pqtap_model.intervals import Estimate, median, ratio

Run = Mapping[str, Any]

_RUNS = """
select
    r.run_key, configuration, pool, round, valid, invalid_reason, under_load, conditions,
    testbed, label, factors, page_bytes, link_loses, transport, s.group_name, s.handshakes,
    s.failures as failed, m.position, m.reference_of, m.turns ->> 'group' as turn_group, m.builds,
    m.pqtap_version, m.models, m.search is not null as searched,
    total_ms as total, ch_to_sh_ms as ch_to_sh, sh_to_fin_ms as sh_to_fin, client_ms as client,
    ttlb_ms as ttlb, last_byte_ms as last_byte, connect_ms as connect,
    store.cpu_us(r.usage -> 'client') / 1e3 as client_cpu,
    store.cpu_us(r.usage -> 'server') / 1e3 as server_cpu,
    client_bytes, server_bytes, client_tls_bytes, server_tls_bytes,
    nullif(coalesce(flight_round_trips, timed_round_trips), 'Infinity') as round_trips,
    100 * s.classical_fallback::integer as fallback
from store.verdicts r
join store.configurations using (configuration)
left join store.summaries s using (run_key)
cross join jsonb_to_record(manifest) as m (
    position integer, reference_of integer, turns jsonb, builds jsonb, pqtap_version text, search jsonb,
    checks jsonb, models jsonb
)
where campaign = %s and kind = 'handshakes' and not profiled and excluded_for is null
    and not store.is_spoiled(m.checks)
order by m.position, configuration, started_at
"""
_UNDER_LOAD = """
select run_key, l.since_due_ms as since_due, capacity_per_s as capacity,
    l.client_cpu_us / 1e3 as client_cpu, l.server_cpu_us / 1e3 as server_cpu
from store.loads l left join store.searches using (run_key) where step = 0 and run_key = any (%s)
"""
_UNSUPPORTED = """
select testbed, label, factors, min(reason) as reason from unsupported where campaign = %s
group by 1, 2, 3 order by 1, 2, 3
"""
_QUANTILES = """
select run_key, measure, percentile_disc(%s::float8[]) within group (order by ms) as ms
from unnest(%s::text[]) as measure, store.times(%s, measure) group by 1, 2
"""
_SHARES = [(step + 0.5) / 40 for step in range(40)]
_OF_EACH_RUN = """
select run_key, store.percentiles(array[run_key], %s, %s) as ms from unnest(%s::integer[]) as run_key
"""
_PERCENTS = [95, 99]
_OF_SOME_INVALID = 6
"""The error of a night's failures. One invalid run of six may be an accident, but two are none."""
_SCATTER_OF_BYTES = """
select stddev(client_tls_bytes)::float8 as client_tls_bytes,
    stddev(server_tls_bytes)::float8 as server_tls_bytes
from store.handshakes where run_key = %s and status = 'complete' and not warmup
"""
_MEDIAN_ERROR = math.sqrt(math.pi / 2)
"""Of a normal sample's median, over that of its mean."""


class Value(NamedTuple):
    """The columns of `store.night_values`."""

    measure: str
    value: float
    reference_value: float | None = None
    relative: float | None = None
    relative_ci_low: float | None = None
    relative_ci_high: float | None = None
    error: float | None = None


class Summary(NamedTuple):
    """The columns of `store.night_configurations`, and its values."""

    testbed: str
    label: str
    factors: Mapping[str, object]
    values: list[Value]
    problem: str | None
    facts: Mapping[str, object]
    configuration: str | None = None
    pool: str | None = None
    reference: str | None = None


def of_campaign(db: Database, campaign: str) -> Iterator[Summary]:
    """In the order of its plan. Runs that the apparatus spoiled, or that are excluded, say nothing."""
    runs = db.query(_RUNS, [campaign])
    if keys := [run["run_key"] for run in runs if run["under_load"]]:
        loads = {row["run_key"]: row for row in db.query(_UNDER_LOAD, [keys])}
        runs = [run | loads.get(run["run_key"], {}) for run in runs]
    configurations = [list(own) for _, own in groupby(runs, lambda run: run["configuration"])]
    references = {own[0]["reference_of"]: own for own in configurations if own[0]["reference_of"] is not None}
    for own in configurations:
        if own[0]["reference_of"] is None:
            yield _summary(db, own, references.get(own[0]["position"], []))
    for row in db.query(_UNSUPPORTED, [campaign]) if runs else ():
        failures, problem = Value("failures", 100, error=0), f"unsupported: {row['reason']}"
        yield Summary(row["testbed"], row["label"], row["factors"], [failures], problem, {})


def _summary(db: Database, runs: Sequence[Run], reference: Sequence[Run]) -> Summary:
    last = next((run for run in reversed(runs) if run["valid"]), runs[-1])
    valid = [run for run in runs if run["valid"] and run["pool"] == last["pool"]]
    by_turn = {run["turn_group"]: run for run in reference if run["valid"] and run["turn_group"]}
    pairs = [(run, by_turn[run["turn_group"]]) for run in valid if run["turn_group"] in by_turn]
    reasons = Counter(run["invalid_reason"] for run in runs if not run["valid"])
    builds = {f"{side}'s build": build for side, build in (last["builds"] or {}).items()}
    facts = {"group": last["group_name"], **last["conditions"], **builds, "pqtap": last["pqtap_version"]}
    return Summary(
        last["testbed"],
        last["label"],
        last["factors"],
        [*(_measures(db, valid, pairs) if valid else ()), _failures(runs)],
        reasons.most_common(1)[0][0] if reasons else None,
        facts | ({"models": last["models"]} if last["models"] else {}),
        last["configuration"],
        last["pool"],
        digest(json.dumps(reference[0]["factors"], sort_keys=True)) if pairs else None,
    )


def _measures(db: Database, runs: Sequence[Run], pairs: Sequence[tuple[Run, Run]]) -> Iterator[Value]:
    first = runs[0]
    if first["under_load"]:
        times = [time := "capacity" if first["searched"] else "since_due"]
    else:
        known = [name for name in TIMES if all(run[name] is not None for run in runs)]
        time = fitting_time(
            [Timing(bool(first["page_bytes"]), first["link_loses"], first["transport"], known)]
        )
        times = list(dict.fromkeys([time, "total", "ch_to_sh", "sh_to_fin"]))
    keys = [run["run_key"] for pair in pairs for run in pair]
    rows = db.query(_QUANTILES, [_SHARES, times, keys]) if keys else []
    quantiles = {(row["run_key"], row["measure"]): row["ms"] for row in rows}
    for name in (*times, "client_cpu", "server_cpu"):
        if values := [run[name] for run in runs if run[name] is not None]:
            timed = [pair for pair in pairs if all(0 < (run[name] or 0) < math.inf for run in pair)]
            ratios = [
                _typical_ratio(*(quantiles.get((run["run_key"], name), [run[name]]) for run in pair))
                for pair in timed
            ]
            error = _error([math.log(each) for each in ratios or values if 0 < each < math.inf])
            theirs = median([other[name] for _, other in timed]).value
            yield Value(name, statistics.median(values), theirs, *median(ratios), error)
    if not first["searched"]:
        yield from _tails(db, time, runs, pairs)
    # Where sizes take a few values, as a browser's padding does, all medians may jump from one to the next.
    [scatter] = db.query(_SCATTER_OF_BYTES, [first["run_key"]])
    for name in (*NOT_JUDGED, *COUNTS):
        if name != "failures" and (values := [run[name] for run in runs if run[name] is not None]):
            yield Value(
                name,
                statistics.median_low(values),
                error=max(_error(values) or 0, (scatter.get(name) or 0) / 2),
            )


def _typical_ratio(own: Sequence[float], other: Sequence[float]) -> float:
    """Of any one time to any of the other run's (Hodges and Lehmann).

    It scatters half as much as the ratio of the medians, which jump where the machine has two speeds.
    """
    return statistics.median(one / two for one in own for two in other if 0 < two < math.inf)


def _tails(db: Database, time: str, runs: Sequence[Run], pairs: Sequence[tuple[Run, Run]]) -> Iterator[Value]:
    """Over all handshakes. As in `compare`, runs are paired if each has a percentile of its own."""
    keys = [[run["run_key"] for run in side] for side in (runs, [other for _, other in pairs])]
    own, theirs = (
        db.column("select store.percentiles(%s::integer[], %s, %s)", [its, time, _PERCENTS])[0]
        for its in keys
    )
    rows = db.query(_OF_EACH_RUN, [time, _PERCENTS, keys[0] + keys[1]]) if pairs else []
    by_run = {row["run_key"]: row["ms"] for row in rows}
    for place, percent in enumerate(_PERCENTS):
        tail, other = Estimate(*own[place]), Estimate(*theirs[place])
        rounds = [[by_run[run["run_key"]][place][0] for run in pair] for pair in pairs]
        if rounds and all(0 < (ms or 0) < math.inf for pair in rounds for ms in pair):
            relative = median(ratios := [one / two for one, two in rounds])
            error = _error([*map(math.log, ratios)])
        else:
            relative = ratio(tail, other) if tail.finite and other.finite else Estimate()
            low, high = (relative if relative.value else tail).limits or (0, 0)
            error = math.log(high / low) / (2 * 1.96) if 0 < low <= high < math.inf else None
        if tail.value is not None:
            yield Value(f"{time}_p{percent}", tail.value, other.finite, *relative, error)


def _failures(runs: Sequence[Run]) -> Value:
    """The mean of the runs' shares of failed handshakes, in percent. An invalid run has failed wholly."""
    counts = [(run["failed"], run["failed"] + run["handshakes"]) for run in runs if run["valid"]]
    shares, invalid = [100 * failed / (total or 1) for failed, total in counts], len(runs) - len(counts)
    total = sum(total for _, total in counts)
    chance = (sum(failed for failed, _ in counts) + 0.5) / (total + 1)
    errors = [100 * math.sqrt(chance * (1 - chance) / total), _error(shares) or 0] if total else [0]
    error = max(*errors, _OF_SOME_INVALID * (0 < invalid < len(runs)))
    return Value("failures", statistics.fmean([*shares, *[100] * invalid]), error=error)


def _error(values: Sequence[float]) -> float | None:
    """Of their median. Their mean distance gives their scatter, on which one stray round weighs little."""
    if (count := len(values)) < 2:
        return None
    distances = sum((2 * rank - count + 1) * value for rank, value in enumerate(sorted(values)))
    return _MEDIAN_ERROR * max(0, math.sqrt(math.pi) * distances / (count * (count - 1))) / math.sqrt(count)
