"""Which runs a plan still calls for, and in which order. No clock and no files."""

import math
import random
import statistics
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pqtap_model.intervals import median_interval
from pqtap_model.manifest import Manifest
from pqtap_model.runfolder import slug
from pqtap_testbed.planning import groups
from pqtap_testbed.planning.plan import HandshakePlan, Plan
from pqtap_testbed.planning.settings import Settings

FIRST_LOOK = 6


@dataclass(frozen=True, order=True)
class Slot:
    """One planned run."""

    round: int
    entry: int
    profiled: bool = False

    def folder_name(self, title: str) -> str:
        """Its run folder's name, which `from_folder_name` reads."""
        return f"{self.round:04}-{self.entry:04}-{'profiled' if self.profiled else 'plain'}-{slug(title)}"

    @classmethod
    def from_folder_name(cls, name: str) -> "Slot":
        """Raises ValueError for a folder that no campaign wrote."""
        round_, entry, kind, _title = name.split("-", 3)
        return cls(int(round_), int(entry), kind == "profiled")

    def seed(self, plan: Plan) -> int:
        """The seed of its random choices, such as packet loss."""
        return random.Random(f"{plan.seed}/{self.round}/{self.entry}/{self.profiled}").getrandbits(31)


def median_of(run: Manifest) -> float | None:
    """What a run adds to its configuration's interval: nothing, a time that may be infinite, or a rate."""
    if not run.valid or run.negotiation == "failure":
        return None
    if run.search:
        return run.search.sustained_per_s
    if run.load:
        return math.inf if run.load.median_ns is None else run.load.median_ns
    return math.inf if run.median_total_ns is None else run.median_total_ns


class Aim(NamedTuple):
    """An interval that is to become narrow."""

    setting: Literal["precision", "cost_precision"]
    precision: float
    entries: tuple[int, ...]
    """Whose runs it needs: the entry's, and for a cost its baseline's."""
    values: dict[int, float | None]
    """By finished round."""

    @property
    def is_met(self) -> bool:
        """By all rounds so far."""
        return is_precise([value for value in self.values.values() if value is not None], self.precision)


def aims(plan: HandshakePlan, medians: Mapping[Slot, float | None]) -> Iterator[Aim]:
    """What `precision` and `cost_precision` ask for. `medians` has each finished run's `median_of`."""
    by_entry: list[dict[int, float | None]] = [{} for _ in plan.entries]
    for slot, median in medians.items():
        if not slot.profiled:
            by_entry[slot.entry][slot.round] = median
    for index, entry in enumerate(plan.entries):
        own, settings = by_entry[index], entry.settings
        if settings.precision:
            yield Aim("precision", settings.precision, (index,), own)
        if settings.cost_precision and (base := plan.baselines.get(index)) is not None:
            ratios = {n: _ratio(own[n], by_entry[base][n]) for n in own.keys() & by_entry[base].keys()}
            yield Aim("cost_precision", settings.cost_precision, (index, base), ratios)


def _ratio(own: float | None, base: float | None) -> float | None:
    return None if own is None or not base or math.isinf(base) else own / base


def pending(plan: HandshakePlan, medians: Mapping[Slot, float | None]) -> list[Slot]:
    """The runs known to be needed, in order."""
    wanted = [entry.settings.rounds for entry in plan.entries]
    for aim in aims(plan, medians):
        rounds = rounds_wanted(plan.entries[aim.entries[0]].settings, aim.precision, aim.values)
        for index in aim.entries:
            wanted[index] = max(wanted[index], rounds)
    slots = []
    for index, entry in enumerate(plan.entries):
        slots += [Slot(n + 1, index) for n in range(wanted[index])]
        slots += [Slot(n + 1, index, True) for n in range(entry.settings.rounds) if entry.settings.profile]
    # A run's place in its round depends on nothing else, so resuming keeps the order.
    return sorted((slot for slot in slots if slot not in medians), key=lambda s: (s.round, s.seed(plan)))


def batches(plan: HandshakePlan, slots: list[Slot]) -> list[list[Slot]]:
    """One round's pending runs, with those together that take turns."""
    plain = {slot.entry: slot for slot in slots if not slot.profiled}
    found = [[plain[index] for index in group] for group in groups.group(plan.entries, plain)]
    found += [[slot] for slot in slots if slot.profiled]
    return sorted(found, key=lambda batch: batch[0].seed(plan))


def rounds_wanted(settings: Settings, precision: float, medians: Mapping[int, float | None]) -> int:
    """How many rounds an interval needs, as far as its values by round tell.

    It looks only after 6, 12, 24, ... rounds: stopping at the first narrow interval would spoil its coverage.
    """
    look = FIRST_LOOK
    while look < most_rounds(settings):
        rounds = range(1, look + 1)
        if look >= settings.rounds:
            if any(n not in medians for n in rounds):
                break
            values = [median for n in rounds if (median := medians[n]) is not None]
            if not values or is_precise(values, precision):
                break
        look *= 2
    return min(look, most_rounds(settings))


def is_precise(medians: list[float], precision: float) -> bool:
    """Whether the interval's half-width is within `precision` of the median."""
    low, high = median_interval(medians) or (0, math.inf)
    return math.isfinite(high) and (high - low) / 2 <= precision * statistics.median(medians)


def most_rounds(settings: Settings) -> int:
    """The rounds that a configuration may get at most."""
    return max(settings.rounds, settings.max_rounds if settings.precision or settings.cost_precision else 0)
