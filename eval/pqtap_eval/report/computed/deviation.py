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
from pqtap_eval.statistics.independence import latency_sum
from pqtap_model.factors import DEFAULTS

_DEVIATION, _GAIN = other("deviation", "", "_ms", interval=True), other("gain", "", "_ms", interval=True)
_EXPECTED, _EXPECTED_GAIN = other("expected_ms"), other("expected_gain", "", "_ms", interval=True)
_PUSHED = other("pushed_total_ms")
_OF_BOTH = (IN_10_S, TOTAL_BYTES, TOTAL_TLS_BYTES)
_SERVER_ONLY = {each: other(f"server_only_{each.name}", interval=each is IN_10_S) for each in _OF_BOTH}
_BY_ROUND = "Each value is the median over rounds of what that round's runs give."
_APART = "Two campaigns share no rounds, so the intervals miss any drift between them."


def deviations(part: Slice[Latency], given: Given) -> Iterator[Slice[Result]]:
    """How far each pair of algorithms is from the sum of its parts."""
    rows = []
    for row, (kem, sig, base) in independence.terms(part.rows).items():
        if _is_in_figure(row) and (off := latency_sum(given.data, [kem, sig], [base, row])).value is not None:
            rows.append(row.adding({_DEVIATION: off, _EXPECTED: latency_sum(given.data, [kem, sig], [base])}))
    if rows:
        yield replace(part.keeping(rows), telling=(*part.telling, "flush")).noting(_BY_ROUND)


def push_gains(part: Slice[Latency], given: Given) -> Iterator[Slice[Result]]:
    """What the server gains by sending its ServerHello at once, and what it would under independence."""
    for pushed, theirs in _counterpart(part, given.parts, "flush", "buffered"):
        slow, fast, rows = independence.terms(part.rows), independence.terms(pushed.rows), []
        for row, base in theirs.items():
            found = {_GAIN: compare(given.data, base, row, TOTAL).contrast.difference, _PUSHED: base[TOTAL]}
            if (one := slow.get(row)) and (two := fast.get(base)):
                found[_EXPECTED_GAIN] = latency_sum(given.data, [*one[:2], two.base], [*two[:2], one.base])
            if found[_GAIN].value is not None:
                rows.append(row.adding(found))
        method = _BY_ROUND if pushed.campaign == part.campaign else _APART
        if shown := list(filter(_is_in_figure, rows)) or rows:
            yield part.keeping(shown).noting(f"The pushed runs are of campaign {pushed.campaign}.", method)


def server_only(part: Slice[Latency], given: Given) -> Iterator[Slice[Result]]:
    """Mutually authenticated rows, with the measures of their likes without a client's certificate."""
    for plain, theirs in _counterpart(part, given.parts, "auth", "mutual"):
        rows = (row.adding({new: theirs[row][old] for old, new in _SERVER_ONLY.items()}) for row in theirs)
        yield part.keeping(rows).noting(f"The runs of the server alone are of campaign {plain.campaign}.")


def control(part: Slice[Latency], given: Given) -> Iterator[Slice[Result]]:
    """A row for each run of the control."""
    for floor in noise.floors(given.data, part.rows):
        runs = (
            (row, run) for row in floor.rows for run in row.replicates if run.round and not run.later_turn
        )
        rows = [row.adding({TOTAL: run.values.get(TOTAL)}, round=run.round, run=run.id) for row, run in runs]
        macros = {"floor_ms": number(floor.floor_ms), "drift_percent": number(floor.drift.value)}
        yield replace(part, rows=rows, varying=("label", "round"), macros=macros).noting(noise_floor(floor))


def _is_in_figure(row: Result) -> bool:
    """As in Sosnowski et al.'s Figure 3: no hybrids, and of RSA only 3072 bits."""
    other_rsa = (sig := row.algorithm("sig")) and sig.family == "RSA" and sig.name != "rsa:3072"
    return independence.is_combination(row) and not (any(map(row.is_hybrid, PAIR)) or other_rsa)


def _counterpart(
    part: Slice[Latency], others: Sequence[Slice[Latency]], factor: str, value: str
) -> Iterator[tuple[Slice[Latency], dict[Latency, Latency]]]:
    """Where `factor` has `value`: the slice's like at the default, and that one's row for each of its own.

    That is taken from the same campaign, or else from the one whose algorithms are most alike. Labels
    may differ, since each experiment of a campaign has its own.
    """
    fixed = [name for name in DIMENSIONS if name not in ("campaign", "label", "variant", factor, *PAIR)]
    first, own, likeness = part.rows[0], by_pair(part.rows), {}
    for index, each in enumerate(others if first.text(factor) == value else ()):
        base, pairs = each.rows[0], by_pair(each.rows).keys()
        is_alike = first.key(fixed) == base.key(fixed) and conditions.are_alike(first, base)
        if is_alike and base.text(factor) == DEFAULTS[factor] and len(shared := pairs & own) > 1:
            share = len(shared) / len(pairs | own.keys())
            likeness[index] = base.campaign == first.campaign, base.label == first.label, share
    if likeness:
        theirs = by_pair((like := others[max(likeness, key=likeness.__getitem__)]).rows)
        yield like, {row: theirs[key] for key, row in own.items() if key in theirs}
