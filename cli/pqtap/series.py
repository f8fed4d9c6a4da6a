"""Puts together what the database says of a series and what its folder says of the last night."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property

from pqtap.output import print_grid
from pqtap_campaign import clock, nights
from pqtap_campaign.status import Status
from pqtap_campaign.store import Campaign
from pqtap_db import Database
from pqtap_eval.history import History
from pqtap_eval.results.history import series_by_night
from pqtap_model.errors import UsageError, nearest, utf8
from pqtap_model.units import spell_seconds


@dataclass(frozen=True)
class Morning:
    """How a series stands."""

    history: History
    last_night: Status | None
    """None if this results folder has none that is over."""
    max_age: timedelta | None = None
    planned_at: datetime | None = None
    """Of its first night, as long as none has results."""

    @classmethod
    def of(cls, db: Database, name: str, max_age: timedelta | None = None) -> "Morning":
        """A series exists as soon as a night was planned, or could not start."""
        history = History.of(db, utf8(name))
        planned = [] if history.series.nights else [*Campaign.of_series(db.results, name)]
        planned_at = planned[-1].plan.created_at if planned else None
        found = cls(history, nights.last_night(db.results, name), max_age, planned_at)
        if not (history.series.nights or found.last_night or planned):
            known = dict.fromkeys(series_by_night(db).values())
            remedy = nearest(name, known) if known else "Begin one with `pqtap run --series NAME`."
            raise UsageError(f"There is no series '{name}'.", remedy)
        return found

    @cached_property
    def trouble(self) -> str | None:
        """With the last night."""
        if self.last_night and (trouble := nights.trouble(self.last_night)):
            return trouble
        why = self.history.total_failure()
        return why and f"The last night, '{self.history.series.nights[-1].campaign}', has no valid run: {why}"

    @cached_property
    def lateness(self) -> str | None:
        """If a night is missing."""
        measured = self.history.series.nights
        since = measured[-1].started_at if measured else self.planned_at
        if self.max_age is None or since is None or (age := clock.now() - since) <= self.max_age:
            return None
        what = (
            f"the last with results, '{measured[-1].campaign}', began"
            if measured
            else "none has results, and the first was planned"
        )
        return f"A night is missing: {what} {spell_seconds(age.total_seconds())} ago, more than --max-age."

    @property
    def alarms(self) -> list[str]:
        """A line for each thing that needs the operator."""
        regressions = (f"Regression in {self.history.sentence(each)}" for each in self.history.regressions)
        return [*filter(None, [self.trouble, self.lateness]), *regressions]


def print_history(history: History) -> None:
    """The changes, and what they rest on."""
    if history.changes:
        print_grid(history.table())
    for note in history.notes():
        print(note)
