"""A series as it is stored: for each line and night, a configuration and its values."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from pqtap_db import Database
from pqtap_db.nights import Night, all_acceptances, all_nights, subject_hash
from pqtap_eval.results.result import Result, group
from pqtap_model.acceptances import Acceptance
from pqtap_model.counts import NOT_JUDGED
from pqtap_model.declared import Model
from pqtap_model.factors import Value, as_shown

# Few of the texts are ever parsed.
_ENTRIES = """
select night_key, campaign, line, testbed, label, factors::text, facts::text, reference, problem
from store.night_configurations where campaign = any (%s) order by position
"""
_VALUES = """
select
    measure, array_agg(night_key) as keys, array_agg(value) as value,
    array_agg(coalesce(relative, 'NaN')) as relative, array_agg(coalesce(error, 'NaN')) as error,
    array_agg(coalesce(reference_value, 'NaN')) as reference_value
from store.night_values join store.night_configurations using (night_key)
where campaign = any (%s) and measure not in %s group by measure
"""


class Entry(NamedTuple):
    """A configuration in one night."""

    testbed: str
    label: str
    factors_json: str
    facts_json: str
    reference: str | None
    problem: str | None

    @property
    def factors(self) -> dict[str, Value | None]:
        """All of them."""
        return as_shown(json.loads(self.factors_json))

    @property
    def facts(self) -> dict[str, str | None]:
        """What else was recorded of it, by name."""
        facts = {name: fact for name, fact in json.loads(self.facts_json).items() if name != "models"}
        return facts | {f"model {each.name}": each.description for each in self.models}

    @property
    def models(self) -> tuple[Model, ...]:
        """Its modelled algorithms."""
        return tuple(map(Model.model_validate, json.loads(self.facts_json).get("models", ())))

    @property
    def hash(self) -> str:
        """As acceptances name it."""
        return subject_hash(self.testbed, self.label, json.loads(self.factors_json))


@dataclass(frozen=True, eq=False)
class Line:
    """A configuration over the nights, whatever became of its software and its certificates."""

    entries: Mapping[int, Entry]
    """By the nights' numbers, from 0, in order."""
    key: str = ""
    """The view's column `line`."""

    @property
    def last(self) -> int:
        """The last night that has it."""
        return max(self.entries)

    @cached_property
    def by_reference(self) -> dict[str | None, list[int]]:
        """Its nights, by the reference that they had."""
        return group(self.entries, lambda night: self.entries[night].reference)

    @cached_property
    def latest(self) -> Result:
        """As it was then."""
        entry = self.entries[self.last]
        dimensions = {"testbed": entry.testbed, "label": entry.label, **entry.factors}
        return Result(dimensions=dimensions, pool="", conditions={}, models=entry.models)


class Values(NamedTuple):
    """One measure, with a row for each line and a column for each night. NaN is none."""

    value: NDArray[np.float64]
    relative: NDArray[np.float64]
    error: NDArray[np.float64]
    reference_value: NDArray[np.float64]


@dataclass(frozen=True)
class Series:
    """All that its history is made from."""

    name: str
    nights: Sequence[Night]
    lines: Sequence[Line]
    values: Mapping[str, Values]
    acceptances: Sequence[Acceptance] = ()

    @classmethod
    def read(cls, db: Database, name: str, through: str | None = None) -> "Series":
        """Its nights up to the campaign `through`, or all."""
        with db.transaction():  # In one snapshot, since a night may be loading meanwhile.
            db.query("set transaction isolation level repeatable read")
            nights = [night for night in all_nights(db) if night.series == name and night.counts]
            campaigns = [night.campaign for night in nights]
            campaigns = campaigns[: campaigns.index(through) + 1] if through else campaigns
            entries, measures = db.query(_ENTRIES, [campaigns]), db.query(_VALUES, [campaigns, NOT_JUDGED])
            accepted = [each for each in all_acceptances(db) if each.series == name]
        numbers = {campaign: number for number, campaign in enumerate(campaigns)}
        lines: dict[str, dict[int, Entry]] = {}
        rows: dict[str, int] = {}
        places = np.zeros((2, 1 + max((row["night_key"] for row in entries), default=0)), np.intp)
        for row in sorted(entries, key=lambda row: numbers[row["campaign"]]):
            key, campaign, line, *entry = row.values()
            lines.setdefault(line, {})[numbers[campaign]] = Entry(*entry)
            places[:, key] = rows.setdefault(line, len(rows)), numbers[campaign]
        values = {}
        for row in measures:
            values[row["measure"]] = own = Values(*np.full((4, len(lines), len(campaigns)), np.nan))
            for matrix, column in zip(own, Values._fields, strict=True):
                matrix[*places[:, row["keys"]]] = row[column]
        return cls(name, nights[: len(campaigns)], [*map(Line, lines.values(), lines)], values, accepted)


def series_by_night(db: Database) -> dict[str, str]:
    """By campaign, for those that are nights, the oldest first."""
    return {night.campaign: night.series for night in all_nights(db) if night.counts}
