"""For each factor that a campaign varies, its largest effect on latency, in a sentence."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from pqtap_eval.contrasts import Contrast, contrast
from pqtap_eval.data import Dataset, Row, is_lossy
from pqtap_eval.layout import followers, levels
from pqtap_eval.measures import MEASURES, TOTAL, Measure
from pqtap_eval.slices import ANY_FACTOR, Slice, group, split, values, words
from pqtap_eval.sweeps import results
from pqtap_eval.verdicts import fails
from pqtap_eval.wording import bracketed, counted, number
from pqtap_model.factors import DEFAULTS, FACTORS

_MANY_TIMES = 3
_CLOCKS = {"client": " by the client's clock", "connect": " from the first packet"}


@dataclass(frozen=True)
class Effect:
    """A finding, and its rank among the others."""

    campaign: str
    text: str
    covers: str
    rank: tuple[bool, float]


@dataclass(frozen=True)
class _Change:
    before: Row
    after: Row
    measure: Measure
    found: Contrast

    @property
    def rank(self) -> tuple[bool, float]:
        """Those whose interval excludes zero come first."""
        low, high = self.found.difference.low, self.found.difference.high
        is_clear = low is not None and high is not None and (low > 0 or high < 0)
        return is_clear, abs(math.log(self.found.ratio.value or 1))


def largest(data: Dataset) -> list[Effect]:
    """The largest first."""
    found = [effect for whole in split(results(data), ANY_FACTOR) for effect in _effects(data, whole)]
    return sorted(found, key=lambda effect: effect.rank, reverse=True)


def _effects(data: Dataset, whole: Slice) -> Iterator[Effect]:
    leaders = followers(whole)
    for factor in (name for name in whole.differing if name in FACTORS and name not in leaders):
        changing = [factor, *(name for name, leader in leaders.items() if leader == factor)]
        context = [name for name in whole.differing if name not in changing]
        pairs = [
            pair
            for same in group(whole.rows, lambda row: values(row, context)).values()  # noqa: B023
            for pair in _against_reference(same, factor)
        ]
        if changes := [change for before, after in pairs if (change := _change(data, before, after))]:
            most = max(changes, key=lambda change: change.rank)
            said = [name for name in changing if name != "label"]
            text = f"{whole.names.title(factor)}: {_sentence(most, said, context)}"
            yield Effect(
                whole.campaign, text, f"{_coverage(changes, len(pairs))} {whole.conditions()}", most.rank
            )


def _against_reference(rows: list[Row], factor: str) -> list[tuple[Row, Row]]:
    """Against the default, or else the first: the two extremes of many would differ by noise alone."""
    ordered = [same[0] for same in levels(rows, (factor,))]
    reference = next((row for row in ordered if values(row, [factor]) == (DEFAULTS[factor],)), ordered[0])
    return [(reference, row) for row in ordered if row is not reference]


def _change(data: Dataset, before: Row, after: Row) -> _Change | None:
    both = before, after
    by_client = any(map(is_lossy, both)) and all(row["client_ms"] is not None for row in both)
    measure = MEASURES["client"] if by_client else TOTAL
    if before["transport"] != after["transport"] and not by_client:
        measure = MEASURES["connect"]
    if any(fails(row, measure) for row in both):
        return None
    found = contrast(data, before, after, measure)
    return _Change(before, after, measure, found) if found.ratio.value else None


def _sentence(change: _Change, changing: list[str], context: list[str]) -> str:
    ratio, percent = change.found.ratio, change.found.percent
    if (ratio.value or 0) >= _MANY_TIMES:
        effect = f"{bracketed(ratio)} times as long"
    elif (percent.value or 0) >= 0:
        effect = f"{bracketed(percent, '%')} longer"
    else:
        effect = f"{bracketed(percent.negated(), '%')} shorter"
    both = change.before, change.after
    before, after = (words(row, changing) for row in both)
    first, second = (number(row[change.measure.column]) for row in both)
    clock = _CLOCKS.get(change.measure.name, "")
    where = f" ({words(change.after, context)})" if context else ""
    return (
        f"going from “{before}” to “{after}” makes the handshake {effect}. "
        f"The medians{clock} are {first} and {second} ms{where}."
    )


def _coverage(changes: list[_Change], pairs: int) -> str:
    clear = sum(change.rank[0] for change in changes)
    if all(change.found.interval == "none" for change in changes):
        text = f"The largest of {counted(len(changes), 'comparison')}, without intervals, so it may be noise."
    elif clear:
        text = f"The largest clear effect in {counted(len(changes), 'comparison')}, with {clear} clear."
    else:
        text = f"The largest of {counted(len(changes), 'comparison')}; none is clear, so it may be noise."
    return text + f" Failures rule out {pairs - len(changes)} more." * (pairs > len(changes))
