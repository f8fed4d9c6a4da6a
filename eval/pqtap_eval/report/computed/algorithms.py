"""Algorithms beside one another: sweeps, ranks, the Pareto front, and security levels."""

import math
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pqtap_eval.drawing.quantities import resolve
from pqtap_eval.drawing.slices import OTHER, Slice
from pqtap_eval.drawing.wording import number
from pqtap_eval.report.computed import Given
from pqtap_eval.results.measured import Latency
from pqtap_eval.results.measures import IN_10_S, OTHERS, TOTAL_BYTES, TOTAL_TLS_BYTES, other
from pqtap_eval.results.result import PAIR, R, Result, group
from pqtap_eval.statistics.contrasts import compare, fails, fitting
from pqtap_model.catalogue import Kind

_RANK, _LAST_RANK = other("rank", "Rank"), 9
_UNRANKED = re.compile(r"90s|_aes|^rsa:1024$|^rsa3072_")
_LEAST_RANKED = 3
_MEAN, _DEVIATION = other("mean_per_s", "Handshakes a second"), other("stdev_per_s")
_SMALLEST, _RATE_CHANGE, _BYTES_CHANGE = map(
    other, ("smallest_tls_bytes", "rate_change_percent", "bytes_change_percent")
)


def sweeps(given: Given) -> Iterator[Slice[Result]]:
    """The key agreements, and the signatures, beside a fixed partner."""
    for whole, kind in ((whole, kind) for whole in given.of(Latency) for kind in PAIR):
        if part := whole.sweep(kind):
            measure, macros = fitting(part.rows), dict[str, str]()
            sound = sorted(
                (row for row in part.rows if not fails(row, measure)), key=lambda row: row.value(measure)
            )
            for name, row in zip(
                ("fastest", "slowest"), sound[:: len(sound) - 1] if sound[1:] else (), strict=False
            ):
                macros |= {name: part.names.algorithm(row, kind), f"{name}_ms": number(row.value(measure))}
            rows = (row.having(**{f"{kind}_level": row.level(kind)}) for row in part.rows)
            yield replace(part.keeping(rows, kind), macros=macros)


def ranks(given: Given) -> Iterator[Slice[Result]]:
    """Of the measure in `also`: its logarithm, scaled from 0 to 9 within each sweep."""
    for whole in given.of(Latency):
        measure, ranked = resolve(given.recipe.also[-1], whole.rows), []
        assert measure
        for kind in PAIR:
            rows = [
                row
                for row in (whole.sweep(kind) or whole.keeping([])).rows
                if not _UNRANKED.search(row.used(kind) or "")
            ]
            logs = {row: math.log(row.value(measure)) for row in rows if not fails(row, measure)}
            least, most = min(logs.values(), default=0), max(logs.values(), default=0)
            for row in sorted(logs, key=logs.__getitem__) if len(logs) >= _LEAST_RANKED else ():
                heading = f"{whole.names.title(kind)}s, beside {whole.names.algorithm(row, OTHER[kind])}"
                names = {"kind": kind, "kind_name": heading, "algorithm": whole.names.algorithm(row, kind)}
                ranked.append(
                    row.adding(
                        {_RANK: round(_LAST_RANK * (logs[row] - least) / (most - least or 1))}, **names
                    )
                )
        if ranked:
            yield replace(whole, rows=ranked, varying=("kind", "algorithm")).noting(
                f"It ranks: {measure.title}."
            )


def front(given: Given) -> Iterator[Slice[Result]]:
    """The post-quantum, unbroken rows that no other such row beats in both time and bytes."""
    for whole in given.of(Latency):
        part = whole.where(lambda row: not fails(row, fitting([row])))
        measure, best = fitting(part.rows), list[Latency]()
        for row in sorted(part.rows, key=lambda row: (row.value(TOTAL_BYTES), row.value(measure))):
            is_candidate = not row.broken and any(map(row.is_post_quantum, PAIR))
            best += [row] * (is_candidate and (not best or row.value(measure) < best[-1].value(measure)))
        named = "the line" if len(best) > 1 else f"{part.label(best[0])} alone" if best else "empty"
        note = f"Among unbroken post-quantum ones, the Pareto front of the medians is {named}."
        if len(part.rows) > 1:
            yield part.keeping(row.having(on_front=row in best) for row in part.rows).noting(note)


def by_level(given: Given) -> Iterator[Slice[Result]]:
    """With the `level` of the algorithm that varies; of the key agreement if both do. Scenarios have none."""
    for part in given.parts:
        kind: Kind = "sig" if part.differing == ["sig"] else "kem"
        yield (
            part
            if "scenario" in part.varying
            else part.keeping(with_level(part, row, kind) for row in part.rows)
        )


def with_level(part: Slice[Result], row: R, kind: Kind) -> R:
    """As the dimension `level`."""
    text = {None: "unknown level", 0: "below level 1"}.get(level := row.level(kind), f"level {level}")
    return row.having(level=level, level_name=f"{part.names.title(kind)}: {text}")


def best_of_levels(given: Given) -> Iterator[Slice[Result]]:
    """The fastest pair of each level, with the smallest, and how both have changed from the lowest level."""
    for part in given.of(Latency):
        known = (row for row in part.rows if row[IN_10_S].value and row[TOTAL_TLS_BYTES].value)
        best = [
            (
                level,
                max(rows, key=lambda row: row.value(IN_10_S)),
                min(rows, key=lambda row: row.value(TOTAL_TLS_BYTES)),
            )
            for level, rows in sorted(
                group(known, lambda row: min(row.level(kind) or 0 for kind in PAIR)).items()
            )
            if level
        ]
        rows: list[Latency] = []
        for level, fastest, smallest in best:
            changes = {
                _RATE_CHANGE: (best[0][1], fastest, IN_10_S),
                _BYTES_CHANGE: (best[0][2], smallest, TOTAL_TLS_BYTES),
            }
            found = {
                each: compare(given.data, *sides).contrast.percent.value
                for each, sides in changes.items()
                if rows
            }
            names = {"fastest_name": part.names.pair(fastest), "smallest_name": part.names.pair(smallest)}
            found |= {_SMALLEST: smallest.value(TOTAL_TLS_BYTES)}
            rows.append(
                fastest.adding(
                    found, level=level, smallest_kem=smallest.kem, smallest_sig=smallest.sig, **names
                )
            )
        if len(rows) > 1:
            yield part.keeping(rows)


def matrices(given: Given) -> Iterator[Slice[Result]]:
    """With the mean and the spread of the runs' rates. A matrix with gaps is divided by level."""
    for whole in given.of(Latency):
        is_full = len(whole.rows) == math.prod(_sides(whole.rows))
        levels = {0: whole.rows} if is_full else group(whole.rows, _stronger)
        for level, rows in sorted(levels.items()):
            rates = {row: [count / 10 for count in row.of_runs(IN_10_S)] for row in rows}
            found = (
                row.adding(
                    {_MEAN: statistics.fmean(own), _DEVIATION: statistics.stdev(own) if own[1:] else None}
                )
                for row, own in rates.items()
            )
            note = f"Level {level}{' and below' * (level == 2)}, by the stronger algorithm."
            if len(rows) >= sum(_sides(rows)):
                yield (
                    whole.keeping(found, "level", str(level)).noting(note) if level else whole.keeping(found)
                )


def leverage(given: Given) -> Iterator[Slice[Result]]:
    """With macros for the largest ratios."""
    for part in given.parts:
        known = {
            name: [row.value(OTHERS[name]) for row in part.rows if row.has(OTHERS[name])]
            for name in given.recipe.measures
        }
        yield replace(
            part, macros={f"largest_{name}": number(max(own)) for name, own in known.items() if own}
        )


def _stronger(row: Result) -> int:
    return max(2, *(row.level(kind) or 0 for kind in PAIR))


def _sides(rows: Sequence[Result]) -> list[int]:
    return [len({row.key([kind]) for row in rows}) for kind in PAIR]
