"""Algorithms beside one another: sweeps, ranks, the Pareto front, and security levels."""

import math
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pqtap_eval.drawing.quantities import resolve
from pqtap_eval.drawing.slices import MOST_ROWS, OTHER, Slice
from pqtap_eval.drawing.wording import number
from pqtap_eval.report.computed import Given
from pqtap_eval.results.measured import Latency
from pqtap_eval.results.measures import IN_10_S, OTHERS, TOTAL_BYTES, TOTAL_TLS_BYTES, other
from pqtap_eval.results.result import PAIR, R, Result, group
from pqtap_eval.statistics.contrasts import compare, fails, fitting
from pqtap_model.catalogue import Kind

_RANK, _LAST_RANK, _LEAST_RANKED = other("rank", "Rank"), 9, 3
_UNRANKED = re.compile(r"90s|_aes|^rsa:1024$|^rsa3072_")
_MEAN, _DEVIATION = other("mean_per_s", "Handshakes a second"), other("stdev_per_s")
_SMALLEST = other("smallest_tls_bytes")
_CHANGES = {IN_10_S: other("rate_change_percent"), TOTAL_TLS_BYTES: other("bytes_change_percent")}


def sweeps(whole: Slice[Latency], _: Given) -> Iterator[Slice[Result]]:
    """The key agreements, and the signatures, beside a fixed partner."""
    for kind in PAIR:
        if (part := whole.sweep(kind)).rows:
            measure, macros = fitting(part.rows), dict[str, str]()
            sound = {row: row.value(measure) for row in part.rows if not fails(row, measure)}
            for name, choose in {"fastest": min, "slowest": max}.items() if len(sound) > 1 else ():
                row = choose(sound, key=sound.__getitem__)
                macros |= {name: part.names.algorithm(row, kind), f"{name}_ms": number(sound[row])}
            rows = (row.having(**{f"{kind}_level": row.level(kind)}) for row in part.rows)
            yield replace(part.keeping(rows, kind), macros=macros)


def ranks(whole: Slice[Latency], given: Given) -> Iterator[Slice[Result]]:
    """Of the measure in `also`: its logarithm, scaled from 0 to 9 within each sweep."""
    measure, names, ranked = resolve(given.recipe.also[-1], whole.rows), whole.names, []
    assert measure
    for kind in PAIR:
        rows = (row for row in whole.sweep(kind).rows if not _UNRANKED.search(row.used(kind) or ""))
        logs = {row: math.log(row.value(measure)) for row in rows if not fails(row, measure)}
        least, most = min(logs.values(), default=0), max(logs.values(), default=0)
        for row in sorted(logs, key=logs.__getitem__) if len(logs) >= _LEAST_RANKED else ():
            own = row.adding({_RANK: round(_LAST_RANK * (logs[row] - least) / (most - least or 1))})
            heading = f"{names.title(kind)}s, beside {names.algorithm(row, OTHER[kind])}"
            ranked.append(own.having(kind=kind, kind_name=heading, algorithm=names.algorithm(row, kind)))
    if ranked:
        yield replace(whole, rows=ranked, varying=("kind", "algorithm")).noting(f"It ranks: {measure.title}.")


def front(whole: Slice[Latency], _: Given) -> Iterator[Slice[Result]]:
    """The post-quantum, unbroken rows that no other such row beats in both time and bytes."""
    part = whole.where(lambda row: not fails(row, fitting([row])))
    measure, best = fitting(part.rows), list[Latency]()
    for row in sorted(part.rows, key=lambda row: (row.value(TOTAL_BYTES), row.value(measure))):
        is_candidate = not row.broken and any(map(row.is_post_quantum, PAIR))
        if is_candidate and (not best or row.value(measure) < best[-1].value(measure)):
            best.append(row)
    named = "the line" if len(best) > 1 else f"{part.label(best[0])} alone" if best else "empty"
    note = f"Among unbroken post-quantum ones, the Pareto front of the medians is {named}."
    note += " Only its points are named; the CSV names all." * (len(part.rows) > MOST_ROWS)
    if len(part.rows) > 1:
        yield part.keeping(row.having(on_front=row in best) for row in part.rows).noting(note)


def by_level(part: Slice[Result], _: Given) -> Iterator[Slice[Result]]:
    """With the `level` of the algorithm that varies; of the key agreement if both do. Scenarios have none."""
    kind: Kind = "sig" if part.differing == ["sig"] else "kem"
    yield part.keeping(
        row if "scenario" in part.varying else with_level(part, row, kind) for row in part.rows
    )


def with_level(part: Slice[Result], row: R, kind: Kind) -> R:
    """As the dimension `level`."""
    text = {None: "unknown level", 0: "below level 1"}.get(level := row.level(kind), f"level {level}")
    return row.having(level=level, level_name=f"{part.names.title(kind)}: {text}")


def best_of_levels(part: Slice[Latency], given: Given) -> Iterator[Slice[Result]]:
    """The fastest pair of each level, with the smallest, and how both have changed from the lowest level."""
    known = (row for row in part.rows if row[IN_10_S].value and row[TOTAL_TLS_BYTES].value)
    levels = group(known, lambda row: min(row.level(kind) or 0 for kind in PAIR))
    rows, lowest = [], tuple[Latency, ...]()
    for level in sorted(filter(None, levels)):
        fastest = max(levels[level], key=lambda row: row.value(IN_10_S))
        smallest = min(levels[level], key=lambda row: row.value(TOTAL_TLS_BYTES))
        best, found = (fastest, smallest), {_SMALLEST: smallest[TOTAL_TLS_BYTES].value}
        for (measure, change), a, b in zip(_CHANGES.items(), lowest, best, strict=False):
            found[change] = compare(given.data, a, b, measure).contrast.percent.value
        row = fastest.adding(found, level=level, smallest_kem=smallest.kem, smallest_sig=smallest.sig)
        rows.append(
            row.having(fastest_name=part.names.pair(fastest), smallest_name=part.names.pair(smallest))
        )
        lowest = lowest or best
    if len(rows) > 1:
        yield part.keeping(rows)


def matrices(whole: Slice[Latency], _: Given) -> Iterator[Slice[Result]]:
    """With the mean and the spread of the runs' rates. A matrix with gaps is divided by level."""
    is_full = len(whole.rows) == math.prod(_sides(whole.rows))
    levels = group(whole.rows, lambda row: 0 if is_full else max(2, *(row.level(kind) or 0 for kind in PAIR)))
    for level, rows in sorted(levels.items()):
        if len(rows) >= sum(_sides(rows)):
            part = whole.keeping(map(_with_spread, rows), f"level-{level}" if level else "")
            note = f"Level {level}{' and below' * (level == 2)}, by the stronger algorithm."
            yield part.noting(note) if level else part


def leverage(part: Slice[Result], given: Given) -> Iterator[Slice[Result]]:
    """With macros for the largest ratios."""
    values = {name: [row[OTHERS[name]].value or 0 for row in part.rows] for name in given.recipe.measures}
    macros = {f"largest_{name}": number(max(own)) for name, own in values.items() if any(own)}
    yield replace(part, macros=macros)


def _with_spread(row: Latency) -> Latency:
    rates = [count / 10 for count in row.of_runs(IN_10_S)]
    return row.adding(
        {_MEAN: statistics.fmean(rates), _DEVIATION: statistics.stdev(rates) if rates[1:] else None}
    )


def _sides(rows: Sequence[Result]) -> list[int]:
    return [len({row.key([kind]) for row in rows}) for kind in PAIR]
