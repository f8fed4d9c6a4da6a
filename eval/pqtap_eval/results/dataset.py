"""The results of some campaigns: read once, filtered, and in an order that only the data decides."""

import json
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar

from pydantic import JsonValue

from pqtap_db import Database
from pqtap_db.campaigns import is_taken, view_name
from pqtap_eval.results import conditions, mixes, queries, views
from pqtap_eval.results.measured import Failed, Measured
from pqtap_eval.results.measures import TOTAL, TOTAL_BYTES, Measure
from pqtap_eval.results.others import Concern, Headroom, Note, Profile, RunGroup, Stack, Unsupported
from pqtap_eval.results.result import KEY, PAIR, Filter, R, Result, group, natural
from pqtap_eval.results.views import View
from pqtap_model.catalogue import Kind, Spelling, declaring
from pqtap_model.declared import Model
from pqtap_model.errors import UsageError
from pqtap_model.factors import Value, as_shown
from pqtap_model.intervals import Estimate
from pqtap_model.mix import Weight

T = TypeVar("T")

_RANKED = {"latency": TOTAL, "bytes": TOTAL_BYTES}
ORDERS = ("level", "name", *_RANKED)
_SHARES = [*(step / 100 for step in range(95)), *(1 - 0.05 * 0.8**step for step in range(45)), 1]
_TIES = (*views.LINK_NUMBERS, *KEY, "stamps", "emulator", "variant")


@dataclass(frozen=True)
class Dataset:
    """What a summary, a comparison or a report may use."""

    db: Database
    campaigns: tuple[str, ...]
    filters: tuple[Filter, ...] = ()
    order: str | tuple[str, ...] = "level"
    """One of ORDERS, or algorithms in the order wanted."""
    weights: tuple[Weight, ...] = ()
    """Those that replace the planned ones of a mix."""
    compared: dict[Hashable, tuple[Measured, Measured, Measure]] = field(default_factory=dict)
    """The comparisons that were made of it, or of its parts. Those of a report are its claims."""
    medians_only: bool = False
    """Rows of `latency` come without their runs, and so cannot be compared."""
    _cache: dict[Hashable, Any] = field(default_factory=dict)

    @classmethod
    def of(cls, db: Database, campaigns: Sequence[str] = ()) -> Self:
        """The named campaigns, or all of them."""
        known = campaign_names(db)
        return cls(db, tuple(dict.fromkeys([view_name(db, name) for name in campaigns] or known)))

    def narrowed(self, where: Filter, order: str | tuple[str, ...] | None = None) -> Self:
        """The part that also passes `where`."""
        where = {name: [self._in_views(name, each) for each in values] for name, values in where.items()}
        return replace(self, filters=(*self.filters, where), order=order or self.order)

    def weighted(self, weights: tuple[Weight, ...]) -> Self:
        """With other weights for some of the factors that its campaigns mix."""
        mixed = [row["factor"] for row in self._query(queries.MIXED)] if weights else []
        for factor in (each.factor for each in weights if each.factor not in mixed):
            raise UsageError(
                f"[mix] weighs {factor}, but these campaigns mix {' and '.join(mixed) or 'no factor'}.",
                f"Remove it, or measure with {factor} under [mix] in the experiment.",
            )
        return replace(self, weights=weights, _cache={})

    def side(self, typed: Mapping[str, Value]) -> dict[str, Value]:
        """With its campaign under the name that results have."""
        return {name: self._in_views(name, value) for name, value in typed.items()}

    @property
    def is_ranked(self) -> bool:
        """Whether rows are in the order of a measure."""
        return self.order in _RANKED

    def is_filtered_by(self, dimension: str) -> bool:
        """Whether the user has chosen its values."""
        return any(dimension in where for where in self.filters)

    def rows(self, view: View[R]) -> list[R]:
        """A view's rows that pass the filters."""
        return self._passing(self._once((view, self.order), lambda: sorted(self._all(view), key=self._place)))

    def measured(self) -> list[Measured]:
        """The rows of `latency`, `load` and `capacity`, and the configurations that failed in every run."""
        kinds: tuple[View[Measured], ...] = views.LATENCY, views.LOAD, views.CAPACITY, views.FAILED
        return sorted((row for view in kinds for row in self.rows(view)), key=self._place)

    def sequential(self) -> list[Measured]:
        """Those of them whose handshakes followed one another."""
        return [*self.rows(views.LATENCY), *(row for row in self.rows(views.FAILED) if not row.under_load)]

    def failed(self, campaign: str) -> list[Failed]:
        """Its configurations that failed in every run."""
        return [row for row in self.rows(views.FAILED) if row.campaign == campaign]

    def of_configuration(self, view: View[R], row: Result) -> list[R]:
        """A view's rows of a row's configuration, whatever the filters."""
        index = self._once((view, group), lambda: group(self._all(view), lambda each: each.configuration))
        return index.get(row.configuration, [])

    def parts_of(self, scenario: mixes.Scenario) -> list[mixes.Part]:
        """All of them, whatever the filters."""
        return [part for part in self._all(mixes.PARTS) if part.whose == scenario.whose]

    def notes_on(self, runs: RunGroup) -> list[Note]:
        """What went wrong in them."""
        found = self._indexed(queries.NOTES, queries.VERDICT).get(runs.verdict, [])
        return [Note(Concern(row["what"]), row["detail"], row["runs"], row["handshakes"]) for row in found]

    def unsupported(self) -> list[Unsupported]:
        """The configurations that the plans left out."""
        return self._passing(
            [
                Unsupported(
                    dimensions=as_shown(row["factors"]) | {name: row[name] for name in KEY[:3]},
                    pool="",
                    conditions={},
                    reason=row["reason"],
                )
                for row in self._query(queries.UNSUPPORTED)
            ]
        )

    def headroom(self, row: Result) -> Headroom:
        """Of a row of `latency`."""
        (found,) = self._indexed(queries.HEADROOM, ["pool"])[(row.pool,)]
        return Headroom(found["headroom_bytes"], found["windows"])

    def percentiles(self, row: Measured, time: Measure, percents: Sequence[int]) -> list[Estimate]:
        """Over all its handshakes, as the views have the 95th and the 99th."""
        asked = _runs(row) | {"time": time.name, "percents": list(percents)}
        return [Estimate(*each) for each in self.db.column(queries.PERCENTILES, asked)[0]]

    def distribution(self, row: Measured, time: Measure) -> list[tuple[float, float]]:
        """Times, each with the share of all its handshakes that took no longer. The tail has more of them."""
        (found,) = self.db.query(queries.DISTRIBUTION, _runs(row) | {"time": time.name, "shares": _SHARES})
        count = found["count"]
        ranks = (max(1, math.ceil(share * count)) for share in _SHARES)
        return list(
            {rank: (ms, rank / count) for rank, ms in zip(ranks, found["ms"] or (), strict=False)}.values()
        )

    def run_percentiles(self, row: Measured, measure: Measure) -> dict[str, float]:
        """By run: a percentile of its own handshakes. Empty unless every run has enough of them."""
        assert measure.basis
        asked = _runs(row) | {"time": measure.basis.name, "percents": [measure.percentile]}
        rows = self._once((row.pool, measure), lambda: self.db.query(queries.RUN_PERCENTILES, asked))
        return {each["run"]: each["ms"] for each in rows if all(each["ms"] is not None for each in rows)}

    def tls_bytes(self, row: Measured) -> tuple[int | None, int | None]:
        """The client's and the server's, over all its handshakes, complete or not."""
        (found,) = self.db.query(queries.TLS_BYTES, _runs(row))
        return found["client"], found["server"]

    def stacks(self, profile: Profile) -> list[Stack]:
        """Its call stacks."""
        return [
            Stack(**row) for row in self.db.query(queries.STACKS, [profile.configuration, *profile.recording])
        ]

    def records(self, rows: Sequence[Result], heading: str) -> list[tuple[str, JsonValue]]:
        """The distinct entries of their runs' `versions`, `hosts` or `implementations`."""
        pools = tuple(row.pool for row in rows)
        found = self._once(pools, lambda: self.db.query(queries.RECORDS, {"pools": list(pools)}))
        return [(row["key"], row["value"]) for row in found if row["heading"] == heading]

    def _in_views(self, dimension: str, value: T) -> T | str:
        is_known = dimension == "campaign" and is_taken(self.db, str(value))
        return view_name(self.db, str(value)) if is_known else value

    def _once(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._cache:
            self._cache[key] = make()
        found: T = self._cache[key]
        return found

    def _passing(self, rows: list[R]) -> list[R]:
        return [row for row in rows if all(row.passes(where) for where in self.filters if where)]

    def _all(self, view: View[R]) -> list[R]:
        return self._once(view, lambda: conditions.marked(self._read(view)))

    def _read(self, view: View[R]) -> list[R]:
        # In one snapshot, since a campaign may be loading its runs meanwhile.
        with self.db.transaction():
            self.db.query("set transaction isolation level repeatable read")
            weights = json.dumps([each.model_dump() for each in self.weights])
            self.db.query("select set_config('pqtap.mix', %s, true)", [weights])
            rows = self._query(view.sql)
            runs_sql = None if self.medians_only and view is views.LATENCY else view.runs_sql
            runs = group(self._query(runs_sql) if rows and runs_sql else (), lambda run: run["pool"])
        rows.sort(key=lambda row: [natural(row[name]) for name in (*view.ties, "pool")])
        planned = self._indexed(queries.SCENARIOS, ["configuration"])
        whole = ({**planned.get((row.get("configuration"),), [{}])[0], **row} for row in rows)
        parsed = (view.parse(row, runs.get(row["pool"], ())) for row in whole)
        return [self._with_models(self._with_slow_curves(row)) for row in parsed]

    def _with_models(self, row: R) -> R:
        if isinstance(row, mixes.Scenario):
            place = row.campaign, row.testbed, row.scenario
            found = self._indexed(queries.MODELS, ("campaign", "testbed", "scenario")).get(place, [])
        else:
            found = self._indexed(queries.MODELS, ["pool"]).get((row.pool,), [])
        models = dict.fromkeys(Model.model_validate(each["declaration"]) for each in found)
        return replace(row, models=tuple(models)) if models else row

    def _with_slow_curves(self, row: R) -> R:
        slow = self._indexed(queries.SLOW_CURVES, ["pool"]).get((row.pool,), [])
        names = tuple(each["name"] for each in slow if each["name"] in row.algorithms)
        return replace(row, slow_curves=names) if names else row

    def _indexed(self, sql: str, columns: Sequence[str]) -> dict[tuple[object, ...], list[views.Row]]:
        return self._once(
            (sql, *columns), lambda: group(self._query(sql), lambda row: tuple(row[name] for name in columns))
        )

    def _query(self, sql: str) -> list[views.Row]:
        return [*self.db.query(sql, {"campaigns": list(self.campaigns)})]

    def _place(self, row: Result) -> tuple[object, ...]:
        ties = (natural(row.dimensions.get(name)) for name in _TIES)
        by_level = (_by_level(row, kind) for kind in PAIR[::-1])
        return self.campaigns.index(row.campaign), self._chosen_place(row), *by_level, *ties

    def _chosen_place(self, row: Result) -> object:
        if isinstance(order := self.order, tuple):
            return [order.index(name) if (name := row.used(kind)) in order else len(order) for kind in PAIR]
        if order in _RANKED:
            return natural(row[_RANKED[order]].value if isinstance(row, Measured) else None)
        return [str(name or "").lower() for name in row.key(PAIR)] if order == "name" else 0


def campaign_names(db: Database) -> list[str]:
    """All campaigns, the oldest first, of which there is at least one."""
    if names := db.column(queries.CAMPAIGNS):
        return names
    raise UsageError(
        "There are no results yet. Measure with `pqtap run quick`, or name a folder with --results."
    )


def declared_names(db: Database) -> AbstractContextManager[None]:
    """Within it, a user may also name the modelled and provided algorithms that the database has."""
    return declaring(Spelling(row["name"], row["kind"], row["name"]) for row in db.query(queries.DECLARED))


def _runs(row: Measured) -> dict[str, object]:
    return {"runs": [run.id for run in row.replicates]}


def _by_level(row: Result, kind: Kind) -> tuple[object, ...]:
    if model := row.model(kind):  # It has no level.
        return math.inf, (model.sweep or model.name).lower(), *model.numbers.values()
    name = str(row.key([kind])[0] or "").lower()
    return row.level(kind) or 0, not row.is_classical(kind), row.is_hybrid(kind), name
