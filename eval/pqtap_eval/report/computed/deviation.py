"""Rows against others that stand for what one would expect of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from pqtap_eval.drawing.slices import DIMENSIONS, Slice, by_pair
from pqtap_eval.drawing.wording import noise_floor, number
from pqtap_eval.report.computed import Given
from pqtap_eval.results import conditions
from pqtap_eval.results.measured import Latency
from pqtap_eval.results.measures import IN_10_S, TOTAL, TOTAL_BYTES, TOTAL_TLS_BYTES, other
from pqtap_eval.results.result import PAIR, Result
from pqtap_eval.statistics import independence, noise
from pqtap_eval.statistics.contrasts import compare
from pqtap_eval.statistics.sums import latency_sum
from pqtap_model.factors import DEFAULTS

_DEVIATION, _GAIN, _EXPECTED_GAIN = (
    other(name, "", "_ms", interval=True) for name in ("deviation", "gain", "expected_gain")
)
_EXPECTED, _PUSHED = other("expected_ms"), other("pushed_total_ms")
_SERVER_ONLY = {
    each: other(f"server_only_{each.name}", interval=each is IN_10_S)
    for each in (IN_10_S, TOTAL_BYTES, TOTAL_TLS_BYTES)
}
_BY_ROUND = "Each value is the median over rounds of what that round's runs give."
_APART = "Two campaigns share no rounds, so the intervals miss any drift between them."


def deviations(given: Given) -> Iterator[Slice[Result]]:
    """How far each pair of algorithms is from the sum of its parts."""
    for part in given.of(Latency):
        rows = [
            row.adding(
                {
                    _DEVIATION: latency_sum(given.data, [kem, sig], [base, row]),
                    _EXPECTED: latency_sum(given.data, [kem, sig], [base]).value,
                }
            )
            for row, (kem, sig, base) in independence.terms(part.rows).items()
            if _is_in_figure(row)
        ]
        if known := [row for row in rows if row.has(_DEVIATION)]:
            yield replace(part.keeping(known), telling=(*part.telling, "flush")).noting(_BY_ROUND)


def push_gains(given: Given) -> Iterator[Slice[Result]]:
    """What the server gains by sending its ServerHello at once, and what it would under independence."""
    for part, pushed, theirs in _counterparts(given.of(Latency), "flush", "buffered"):
        slow, fast, rows = independence.terms(part.rows), independence.terms(pushed.rows), []
        for row, base in theirs.items():
            found = {_GAIN: compare(given.data, base, row, TOTAL).contrast.difference, _PUSHED: base[TOTAL]}
            if (one := slow.get(row)) and (two := fast.get(base)):
                found[_EXPECTED_GAIN] = latency_sum(given.data, [*one[:2], two.base], [*two[:2], one.base])
            rows += [row.adding(found)] * (found[_GAIN].value is not None)
        method = _BY_ROUND if pushed.campaign == part.campaign else _APART
        if shown := list(filter(_is_in_figure, rows)) or rows:
            yield part.keeping(shown).noting(
                f"The pushed runs are those of campaign {pushed.campaign}.", method
            )


def server_only(given: Given) -> Iterator[Slice[Result]]:
    """Mutually authenticated rows, with the measures of their likes without a client's certificate."""
    for part, plain, theirs in _counterparts(given.of(Latency), "auth", "mutual"):
        rows = (
            row.adding({new: base[old] for old, new in _SERVER_ONLY.items()}) for row, base in theirs.items()
        )
        yield part.keeping(rows).noting(
            f"The runs without a client's certificate are those of campaign {plain.campaign}."
        )


def control(given: Given) -> Iterator[Slice[Result]]:
    """A row for each run of the control."""
    for part in given.of(Latency):
        for floor in noise.floors(given.data, part.rows):
            runs = (
                (row, run) for row in floor.rows for run in row.replicates if run.round and not run.later_turn
            )
            rows = [
                row.adding({TOTAL: run.values.get(TOTAL)}, round=run.round, run=run.id) for row, run in runs
            ]
            macros = {"floor_ms": number(floor.floor_ms), "drift_percent": number(floor.drift.value)}
            yield replace(part.keeping(rows), varying=("label", "round"), macros=macros).noting(
                noise_floor(floor)
            )


def _is_in_figure(row: Result) -> bool:
    """As in Sosnowski et al.'s Figure 3: no hybrids, and of RSA only 3072 bits."""
    other_rsa = (sig := row.algorithm("sig")) and sig.family == "RSA" and sig.name != "rsa:3072"
    return independence.is_combination(row) and not (any(map(row.is_hybrid, PAIR)) or other_rsa)


def _counterparts(
    slices: Sequence[Slice[Latency]], factor: str, value: str
) -> Iterator[tuple[Slice[Latency], Slice[Latency], dict[Latency, Latency]]]:
    """Each slice where `factor` has `value`, its like at the default, and that one's row for each of its own.

    That is taken from the same campaign, or else from the one whose algorithms are most alike. Labels
    may differ, since each experiment of a campaign has its own.
    """
    fixed = [name for name in DIMENSIONS if name not in ("campaign", "label", "variant", factor, *PAIR)]
    for part in slices:
        first, own = part.rows[0], by_pair(part.rows)
        likeness = {
            index: (
                base.campaign == first.campaign,
                base.label == first.label,
                len(own.keys() & its) / len(own.keys() | its),
            )
            for index, (base, its) in enumerate((each.rows[0], by_pair(each.rows).keys()) for each in slices)
            if (first.text(factor), base.text(factor)) == (value, DEFAULTS[factor])
            and first.key(fixed) == base.key(fixed)
            and conditions.are_alike(first, base)
            and len(own.keys() & its) > 1
        }
        if likeness:
            theirs = by_pair((like := slices[max(likeness, key=likeness.__getitem__)]).rows)
            yield part, like, {row: theirs[key] for key, row in own.items() if key in theirs}
