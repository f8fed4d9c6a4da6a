"""For each factor that a campaign varies, its largest clear effect on latency, in a sentence."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pqtap_eval.layout import followers
from pqtap_eval.results.measured import Measured
from pqtap_eval.results.result import KEY, group
from pqtap_eval.results.views import LATENCY
from pqtap_eval.slices import ANY_FACTOR, Slice
from pqtap_eval.source import Source
from pqtap_eval.statistics.contrasts import Comparison, compare
from pqtap_eval.statistics.significance import Evidence
from pqtap_eval.wording import bracketed, counted, number
from pqtap_model.baselines import rank
from pqtap_model.factors import FACTORS

_MOST_NAMED = 5


@dataclass(frozen=True)
class Effect:
    """A finding."""

    campaign: str
    text: str
    covers: str
    size: float


@dataclass(frozen=True)
class Effects:
    """What the comparisons of some campaigns found."""

    clear: list[Effect]
    """The largest first."""
    without: dict[str, str]
    """By campaign: a sentence on its comparisons, of which none is clear."""
    failures: dict[str, str]
    """By campaign: a sentence on the configurations that failed in every run."""


def largest(data: Source) -> Effects:
    """An effect is clear only if it is so among all comparisons of its campaign."""
    found, without = [], {}
    wholes = data.results(LATENCY).split(ANY_FACTOR)
    for campaign, parts in group(wholes, lambda whole: whole.campaign).items():
        sweeps = [(whole, *sweep) for whole in parts for sweep in _sweeps(data, whole)]
        every = [each for *_, comparisons in sweeps for each in comparisons]
        effects = [
            _effect(whole, changing, comparisons, clear)
            for whole, changing, comparisons in sweeps
            if (clear := [each for each in comparisons if Evidence.of(each.contrast).is_clear(len(every))])
        ]
        found += effects
        if every and not effects:
            few = "" if any(each.contrast.difference.limits for each in every) else " That takes six rounds."
            total = counted(len(every), "comparison")
            without[campaign] = (
                f"In campaign {campaign}, no effect is clear in {total}.{few}{_failing(every)}"
            )
    failures = {campaign: text for campaign in data.campaigns if (text := _failed(data, campaign))}
    return Effects(sorted(found, key=lambda effect: -effect.size), without, failures)


def _failed(data: Source, campaign: str) -> str:
    if not (failed := data.failed(campaign)):
        return ""
    every = Slice([row for row in data.measured() if row.campaign == campaign], data.names, KEY[1:])
    names = "; ".join(map(every.label, failed[:_MOST_NAMED])) + "; and others" * (len(failed) > _MOST_NAMED)
    return f"In campaign {campaign}, {counted(len(failed), 'configuration')} failed in every run: {names}."


def _sweeps(data: Source, whole: Slice[Measured]) -> Iterator[tuple[list[str], list[Comparison]]]:
    """Each factor with those that follow it, and its values against the baseline's.

    The two extremes of many values would differ by noise alone.
    """
    leaders = followers(whole)
    for factor in (name for name in whole.differing if name in FACTORS and name not in leaders):
        changing = [factor, *(name for name, leader in leaders.items() if leader == factor)]
        context = [name for name in whole.differing if name not in changing]
        comparisons = []
        for same in group(whole.rows, lambda row: row.key(context)).values():  # noqa: B023
            ranks = {
                row: rank(factor, value, row.position)
                for row in same
                if (value := row.dimensions[factor]) is not None
            }
            if ranks:
                base = min(ranks, key=ranks.__getitem__)
                comparisons += [compare(data, base, row) for row in ranks if row is not base]
        yield changing, comparisons


def _effect(
    whole: Slice[Measured], changing: list[str], comparisons: list[Comparison], clear: list[Comparison]
) -> Effect:
    most = max(clear, key=_size)
    before, after = (
        whole.names.words(row, [name for name in changing if name != "label"]) for row in (most.a, most.b)
    )
    first, second = (number(row[most.measure].value) for row in (most.a, most.b))
    context = [name for name in whole.differing if name not in changing]
    where = f" ({whole.names.words(most.b, context)})" if context else ""
    text = (
        f"{whole.names.title(changing[0])}: going from “{before}” to “{after}” costs "
        f"{bracketed(most.contrast.percent, '%', signed=True)}. "
        f"{most.measure.title}: {first} and {second} ms{where}."
    )
    covers = (
        f"The largest of {counted(len(clear), 'clear effect')} in {counted(len(comparisons), 'comparison')}."
    )
    return Effect(whole.campaign, text, f"{covers}{_failing(comparisons)} {whole.conditions()}", _size(most))


def _size(comparison: Comparison) -> float:
    return abs(math.log(comparison.contrast.ratio.value or 1))


def _failing(comparisons: Sequence[Comparison]) -> str:
    count = sum(each.contrast.a.fails or each.contrast.b.fails for each in comparisons)
    return f" Failures rule out {count} of them." * bool(count)
