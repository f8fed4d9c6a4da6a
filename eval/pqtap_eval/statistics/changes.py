"""What changed in a series, since when, and whether it stands."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from enum import StrEnum
from typing import NamedTuple

import numpy as np

from pqtap_eval.results.history import Line, Series
from pqtap_eval.results.result import group
from pqtap_eval.statistics import steps
from pqtap_eval.statistics.steps import Array, Noise, Step, Track
from pqtap_model.contrast import TIMES
from pqtap_model.counts import COUNTS
from pqtap_model.intervals import Estimate

TIME = "time"
"""The kind of all measures that depend on the machine's speed."""

_CHANCE = 0.01
"""Of a false step, shared among all tracks and all nights that it could begin on."""
_CHANCE_BESIDE = 0.005
"""Of one in the whole time, on a night that is known to have changed a part of it."""
_MOST_SHIFT = 2
"""By how many nights a small step's beginning may seem to move, as more nights come."""
_ABSENCE = timedelta(days=3)
_BESIDE_REFERENCE = Noise(least_step=0.005, least_error=0.0005, trust=12)
# A machine's speed wanders, so many nights in a row say little more than one.
_ALONE = Noise(least_step=0.02, least_error=0.001, trust=0, most_nights=1)


class Verdict(StrEnum):
    """What has become of a change, the gravest first."""

    REGRESSION = "regression"
    ACCEPTED = "accepted"
    RECOVERED = "recovered"
    RETIRED = "retired"
    IMPROVEMENT = "improvement"
    TESTBED = "testbed"


class Stretch(NamedTuple):
    """The nights in which one measure of a line was judged in one way."""

    line: Line
    measure: str
    track: Track
    """A time's has logarithms."""
    reference: str | None = None
    of_reference: bool = False
    """It is the reference's own time."""

    @property
    def kind(self) -> str:
        """An acceptance covers all measures of a kind."""
        return COUNTS[self.measure].kind if self.measure in COUNTS else TIME

    @property
    def is_fault(self) -> bool:
        """Whether it is the share of handshakes that went wrong in some way."""
        return self.measure in COUNTS and bool(COUNTS[self.measure].share_title)

    def worsening(self, step: Step) -> float:
        """By how much a step is for the worse."""
        return (step.after.mean - step.before.mean) * (-1 if self.measure == "capacity" else 1)

    @property
    def is_judged(self) -> bool:
        """Whether it has enough nights."""
        least = steps.LEAST_NIGHTS if self.kind == TIME else 2
        return bool(np.count_nonzero(~np.isnan(self.track.values)) >= least)


@dataclass(frozen=True)
class Change:
    """A step, and what is known about it."""

    stretch: Stretch
    step: Step
    verdict: Verdict
    reason: str | None = None
    """Why it was accepted."""

    @property
    def levels(self) -> tuple[float, float]:
        """Before and after. Beside a reference, a time's are ratios to that."""
        before, after = self.step.before.mean, self.step.after.mean
        return (math.exp(before), math.exp(after)) if self.stretch.kind == TIME else (before, after)

    @property
    def percent(self) -> Estimate:
        """Of the level before. What was zero has none."""
        if self.stretch.kind == TIME:
            return Estimate(*(None if x is None else math.exp(x) for x in self.step.size)).as_percent()
        before = self.step.before.mean
        return (
            self.step.size.times(100 / before) if before > self.stretch.track.noise.least_step else Estimate()
        )


class Judged(NamedTuple):
    """A series' tracks, and their changes with the gravest first."""

    stretches: list[Stretch]
    changes: list[Change]


def judge(series: Series) -> Judged:
    """Find the steps of all lines, and of each testbed."""
    candidates = [*(each for name in series.values for each in _stretches(series, name)), *_testbeds(series)]
    judged = [(stretch, cuts) for stretch, cuts in candidates if stretch.is_judged]
    chance = _CHANCE / max(1, len(judged) * len(series.nights))
    found = [(stretch, stretch.track.steps(cuts, chance) if cuts else []) for stretch, cuts in judged]
    machines = {stretch.line.latest.testbed: its for stretch, its in found if stretch.of_reference}
    changes = [
        Change(stretch, step, Verdict.TESTBED)
        for stretch, its in found
        if stretch.of_reference
        for step in its
    ]
    current = _current(series)
    for line, own in group(
        (each for each in found if not each[0].of_reference), lambda each: each[0].line
    ).items():
        for change in _of_line(own, machines.get(line.latest.testbed, [])):
            is_over = change.verdict is Verdict.REGRESSION and line not in current
            changes.append(replace(change, verdict=Verdict.RETIRED) if is_over else change)
    lines = {line: place for place, line in enumerate(series.lines)}
    changes = _with_acceptances(series, changes)
    changes.sort(
        key=lambda each: (list(Verdict).index(each.verdict), -each.step.night, lines[each.stretch.line])
    )
    return Judged([stretch for stretch, _ in candidates], changes)


def _stretches(series: Series, measure: str) -> Iterator[tuple[Stretch, list[int]]]:
    """Each with the nights that may begin a level. Ratios to different references cannot be compared."""
    value, relative, error, _ = series.values[measure]
    rows: dict[Noise, list[tuple[int, str | None, Array]]] = {}
    for row, line in enumerate(series.lines):
        if count := COUNTS.get(measure):
            exact = Noise(count.least_step, count.least_error, trust=math.inf)
            rows.setdefault(exact, []).append((row, None, value[row]))
            continue
        for reference, nights in line.by_reference.items():
            own = np.full(len(series.nights), np.nan)
            own[nights] = _logarithms((relative if reference else value)[row, nights])
            rows.setdefault(_BESIDE_REFERENCE if reference else _ALONE, []).append((row, reference, own))
    for noise, every in rows.items():
        if own_rows := [each for each in every if not np.isnan(each[2]).all()]:
            numbers, references, values = zip(*own_rows, strict=True)
            found = steps.tracks(np.array(values), error[list(numbers)], noise)
            for row, reference, (track, cuts) in zip(numbers, references, found, strict=True):
                yield Stretch(series.lines[row], measure, track, reference), cuts


def _testbeds(series: Series) -> Iterator[tuple[Stretch, list[int]]]:
    """The time of each testbed's reference with the most nights."""
    every = [
        (line, reference, nights, row)
        for row, line in enumerate(series.lines)
        for reference, nights in line.by_reference.items()
        if reference
    ]
    for own in group(every, lambda each: each[0].latest.testbed).values():
        line, reference, nights, row = max(own, key=lambda each: len(each[2]))
        values = np.full((1, len(series.nights)), np.nan)
        values[0, nights] = _logarithms(series.values["total"].reference_value[row, nights])
        [(track, cuts)] = steps.tracks(values, np.full_like(values, np.nan), _ALONE)
        yield Stretch(line, "total", track, reference, of_reference=True), cuts


def _logarithms(times: Array) -> Array:
    """A timeout has none. It counts among the failures."""
    return np.log(np.where(np.isfinite(times) & (times > 0), times, np.nan))


def _current(series: Series) -> set[Line]:
    """The lines that are still measured. The last night may be under way, and others may be trials by day."""
    found: set[Line] = set()
    for lines in group(series.lines, lambda line: line.latest.testbed).values():
        nights = sorted({night for line in lines for night in line.entries})
        times = [series.nights[night].started_at for night in nights[-2:]]
        found.update(
            line
            for line in lines
            if series.nights[line.last].started_at >= min(times[0], times[-1] - _ABSENCE)
        )
    return found


def _of_line(found: Sequence[tuple[Stretch, list[Step]]], machine: Sequence[Step]) -> Iterator[Change]:
    """The changes of one line's measures. `machine` has the steps of its testbed."""
    timed = {step.night for stretch, its in found if stretch.kind == TIME for step in its}
    mended = {
        step.night
        for stretch, its in found
        if stretch.is_fault
        for step in its
        if stretch.worsening(step) < 0
    }
    for stretch, own in found:
        its = own or (
            stretch.track.steps(timed, _CHANCE_BESIDE) if timed and stretch.measure in TIMES else []
        )
        for at, step in enumerate(its):
            if _is_the_machines(stretch, step, machine):
                yield Change(stretch, step, Verdict.TESTBED)
            elif stretch.worsening(step) < 0:
                yield Change(stretch, step, Verdict.IMPROVEMENT)
            else:
                # A fault can make a handshake smaller or faster. Its end is no regression.
                is_brief = len(step.before.nights) < steps.LEAST_NIGHTS or step.night in mended
                ends_dip = (
                    at > 0 and is_brief and not stretch.is_fault and _undoes(stretch, its[at - 1], step)
                )
                is_undone = any(
                    stretch.worsening(later) < 0 and _undoes(stretch, step, later) for later in its[at + 1 :]
                )
                yield Change(
                    stretch, step, Verdict.RECOVERED if ends_dip or is_undone else Verdict.REGRESSION
                )


def _undoes(stretch: Stretch, earlier: Step, later: Step) -> bool:
    """Whether the level after the later step is no worse than that before the earlier one."""
    _, low, high = (each or 0 for each in later.size)
    return stretch.worsening(later._replace(before=earlier.before)) < max(
        stretch.track.noise.least_step, (high - low) / 2
    )


def _is_the_machines(stretch: Stretch, step: Step, machine: Sequence[Step]) -> bool:
    """For want of a reference: the testbed changed as much at that time, and it sets this measure."""
    is_computed = stretch.measure.endswith("_cpu") or stretch.line.latest.text("link") == "none"
    alike = (each for each in machine if abs(each.night - step.night) <= 1)
    explained = ((each.after.mean - each.before.mean) / stretch.worsening(step) for each in alike)
    return (
        stretch.kind == TIME
        and not stretch.reference
        and is_computed
        and any(share > 0.5 for share in explained)
    )


def _with_acceptances(series: Series, changes: list[Change]) -> list[Change]:
    """Each covers, for a line and a kind, the regressions of the night that is nearest to its own."""
    numbers = {night.started_at: number for number, night in enumerate(series.nights)}
    standing = [at for at, change in enumerate(changes) if change.verdict is Verdict.REGRESSION]
    alike = group(standing, lambda at: (changes[at].stretch.line, changes[at].stretch.kind))
    for acceptance in (each for each in series.acceptances if each.night in numbers):
        night = numbers[acceptance.night]
        for (line, kind), own in alike.items():
            covered = acceptance.covers.get(line.entries[night].hash, ()) if night in line.entries else ()
            meant = (at for at in own if kind in covered or changes[at].stretch.measure in covered)
            known = (
                at for at in meant if series.nights[changes[at].step.night].started_at < acceptance.created_at
            )
            by_shift = group(known, lambda at: abs(changes[at].step.night - night))  # noqa: B023
            if by_shift and min(by_shift) <= _MOST_SHIFT * (kind == TIME):
                verdict = Verdict.ACCEPTED if acceptance.reason else Verdict.REGRESSION
                for at in by_shift[min(by_shift)]:
                    changes[at] = replace(changes[at], verdict=verdict, reason=acceptance.reason)
    return changes
