"""What `pqtap history` and a series' report say: the changes, in rows and in words."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from pqtap_db import Database
from pqtap_eval.drawing.grid import Column, Grid, Record
from pqtap_eval.drawing.names import ARROW, MODELLED, marked, modelled_note
from pqtap_eval.drawing.wording import cost, counted, some
from pqtap_eval.results.history import Line, Series
from pqtap_eval.results.result import KEY, PAIR, Filter, group
from pqtap_eval.statistics.changes import TIME, Change, Stretch, Verdict, judge
from pqtap_eval.statistics.steps import LEAST_NIGHTS
from pqtap_model.acceptances import Acceptance
from pqtap_model.counts import COUNTS
from pqtap_model.errors import UsageError, nearest
from pqtap_model.factors import DEFAULTS, as_typed

COLUMNS = (
    *("series", *KEY[1:], "measure", "percent", "percent_ci_low", "percent_ci_high", "before", "after"),
    *("against", "since", "since_at", "verdict", "changed", "reason", "modelled"),
)
"""Of its records."""
_TOO_FEW = f"Too little history to judge the times of {{}}: that takes {LEAST_NIGHTS} nights."
_NO_REFERENCE = (
    "With no turns or no reference, the times of {} are judged by their own scatter between nights."
)
_NEW_REFERENCE = "The reference of {} came later or has changed, so the nights before that are judged apart."


@dataclass(frozen=True)
class History:
    """A series, judged."""

    series: Series
    stretches: Sequence[Stretch]
    changes: Sequence[Change]
    measure: str | None = None
    """The one that it was narrowed to."""

    @classmethod
    def of(cls, db: Database, name: str, through: str | None = None) -> "History":
        """Up to the campaign `through`, or to its last night."""
        series = Series.read(db, name, through)
        return cls(series, *judge(series))

    def narrowed(self, where: Filter, measure: str | None = None) -> "History":
        """What one configuration's verdict is does not depend on which others are shown."""
        if measure and measure not in self.series.values:
            raise UsageError(f"The series has no measure '{measure}'. {nearest(measure, self.series.values)}")
        kept = [
            each
            for each in self.stretches
            if each.line.latest.passes(where) and measure in (None, each.measure)
        ]
        ids = set(map(id, kept))
        changes = [each for each in self.changes if id(each.stretch) in ids]
        return replace(self, stretches=kept, changes=changes, measure=measure or self.measure)

    def news(self) -> "History":
        """With the regressions that stand, and the other changes of the last week's nights."""
        first = len(self.series.nights) - 7
        kept = [
            each for each in self.changes if each.verdict is Verdict.REGRESSION or each.step.night >= first
        ]
        return replace(self, changes=kept)

    @property
    def regressions(self) -> list[Change]:
        """Those that stand."""
        return [change for change in self.changes if change.verdict is Verdict.REGRESSION]

    @cached_property
    def keys(self) -> list[str]:
        """The dimensions that tell its lines apart."""
        rows = [line.latest.dimensions for line in self.series.lines]
        varying = (name for name in KEY[1:] if len({row[name] for row in rows}) > 1)
        return list(dict.fromkeys([*PAIR, *varying]))

    def name(self, line: Line) -> str:
        """As pqtap spells it, without defaults."""
        values = ((name, line.latest.dimensions[name]) for name in self.keys)
        words = " ".join(
            str(x) if name in PAIR else as_typed(name, x)
            for name, x in values
            if x not in ("", None) and (name in PAIR or x != DEFAULTS.get(name))
        )
        return marked(line.latest, words) + MODELLED * line.latest.modelled

    def subject(self, change: Change) -> str:
        """What changed."""
        line = change.stretch.line
        return f"the testbed {line.latest.testbed}" if change.stretch.of_reference else self.name(line)

    def since(self, change: Change) -> str:
        """The campaign of its first night."""
        return self.series.nights[change.step.night].campaign

    def size(self, change: Change) -> str:
        """With its interval, or with the two levels."""
        if change.stretch.kind == TIME:
            return cost(change.percent)
        before, after = (
            round(level, 1) if change.stretch.kind == "failures" else round(level) for level in change.levels
        )
        unit = COUNTS[change.stretch.measure].unit
        return f"{after - before:+,g}{unit} (from {before:,g} to {after:,g})"

    def changed(self, change: Change) -> str:
        """What else changed on its first night."""
        entries, night = change.stretch.line.entries, change.step.night
        old, new = entries[int(change.step.before.nights[-1])], entries[night]
        if change.stretch.of_reference:
            machine = {name: old.facts.get(name) for name in ("kernel", "cpu")}
            return "; ".join(_differences(machine, new.facts))
        factors, facts = [*_differences(old.factors, new.factors)], [*_differences(old.facts, new.facts)]
        # Another stack or version has another build too, which then says nothing more.
        is_named = factors or any("version" in text for text in facts)
        facts = [text for text in facts if not (is_named and "'s build " in text)]
        problem = [new.problem] if new.problem and change.stretch.kind == "failures" else []
        return "; ".join([*problem, *factors, *facts])

    def sentence(self, change: Change) -> str:
        """All of it, in a line."""
        changed = self.changed(change)
        return (
            f"{self.subject(change)}: {change.stretch.measure} {self.size(change)} since {self.since(change)}"
            f"{changed and f'. On that night: {changed}'}."
        )

    def records(self) -> list[Record]:
        """A row for each change, under COLUMNS."""
        return [dict(zip(COLUMNS, self._record(change), strict=True)) for change in self.changes]

    def columns(self) -> list[Column[Change]]:
        """For people."""
        return [
            Column("configuration", self.subject, numeric=False),
            Column("measure", lambda change: change.stretch.measure, numeric=False),
            Column("change (95% interval)", self.size, numeric=False),
            Column("since", self.since, numeric=False),
            Column("verdict", lambda change: change.verdict.value, numeric=False),
            Column("changed", self.changed, numeric=False, wanted=self.changed),
            Column(
                "reason",
                lambda change: change.reason or "",
                numeric=False,
                wanted=lambda change: change.reason,
            ),
        ]

    def table(self) -> Grid:
        """Of its changes."""
        return Grid.of(self.changes, self.columns())

    def total_failure(self) -> str | None:
        """Why, if nothing worked in the last night. A series that never worked has no step to show that."""
        last = len(self.series.nights) - 1
        lines = [(row, line) for row, line in enumerate(self.series.lines) if last in line.entries]
        if lines and all(self.series.values["failures"].value[row, last] == 100 for row, _ in lines):
            return next((line.entries[last].problem for _, line in lines if line.entries[last].problem), None)
        return None

    def notes(self) -> Iterator[str]:
        """How much it rests on, and what it cannot tell."""
        nights, times = self.series.nights, [each for each in self.stretches if each.kind == TIME]
        standing = counted(len(self.regressions), "regression") if self.regressions else "no regression"
        yield f"The series '{self.series.name}' has {counted(len(nights), 'night')}, and {standing}."
        tonight = (each for each in times if not (each.of_reference or math.isnan(each.track.values[-1])))
        current = group(tonight, lambda each: each.line)
        kinds = {
            _TOO_FEW: [line for line, own in current.items() if not any(each.is_judged for each in own)],
            _NO_REFERENCE: [line for line, own in current.items() if not own[0].reference],
            _NEW_REFERENCE: [line for line, own in current.items() if own[0].reference and _has_break(line)],
        }
        for text, own in kinds.items():
            if own:
                whose = "all configurations" if len(own) == len(current) else some([*map(self.name, own)], 3)
                yield text.format(whose)
        yield from filter(None, [modelled_note(line.latest for line in self.series.lines)])
        if not nights:
            yield "Too little history: no night has results yet."

    def acceptance(self, campaign: str, reason: str | None) -> Acceptance:
        """Of the regressions that began with this campaign. Without a reason, it takes that back."""
        wanted = Verdict.REGRESSION if reason else Verdict.ACCEPTED
        by_night = group((change for change in self.changes if change.verdict is wanted), self.since)
        if campaign not in by_night:
            what = "regression" if reason else "accepted change"
            raise UsageError(
                f"No {what} of '{self.series.name}' began with '{campaign}'.",
                nearest(campaign, by_night) if by_night else None,
            )
        night = by_night[campaign][0].step.night
        lines = group(by_night[campaign], lambda change: change.stretch.line.entries[night].hash)
        covers = {
            key: sorted({self.measure or change.stretch.kind for change in own}) for key, own in lines.items()
        }
        return Acceptance(
            series=self.series.name, night=self.series.nights[night].started_at, covers=covers, reason=reason
        )

    def _record(self, change: Change) -> Iterator[str | float | None]:
        stretch = change.stretch
        own = (
            {"testbed": stretch.line.latest.testbed}
            if stretch.of_reference
            else stretch.line.latest.dimensions
        )
        yield from (
            self.series.name,
            *map(own.get, KEY[1:]),
            stretch.measure,
            *change.percent,
            *change.levels,
        )
        yield "reference" if stretch.reference and not stretch.of_reference else "itself"
        yield from (self.since(change), self.series.nights[change.step.night].started_at.isoformat())
        yield from (change.verdict.value, self.changed(change), change.reason, stretch.line.latest.modelled)


def _has_break(line: Line) -> bool:
    """A single night whose reference failed is none."""
    return any(
        reference or nights[0] == min(line.entries)
        for reference, nights in line.by_reference.items()
        if line.last not in nights
    )


def _differences(old: Mapping[str, object], new: Mapping[str, object]) -> Iterator[str]:
    """What a failed night did not record has not changed."""
    for name, before in old.items():
        if None not in (before, after := new.get(name)) and before != after:
            yield f"{name.replace('file version', 'file')} {before} {ARROW} {after}"
