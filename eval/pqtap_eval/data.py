"""The views' rows for some campaigns: read once, filtered, and in an order that only the data decides."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from pqtap_db import Database
from pqtap_db.configurations import later_factors
from pqtap_eval import pools, sources
from pqtap_eval.names import Names
from pqtap_eval.rows import Row as Row
from pqtap_eval.rows import group
from pqtap_model.errors import UsageError, nearest
from pqtap_model.factors import DEFAULTS, FACTORS
from pqtap_model.link import Link

Filter = Mapping[str, Sequence[object]]
"""The values that each column may have."""

KEY = ("campaign", "testbed", "label", *FACTORS)
"""The columns that name a configuration."""
LAST = later_factors()
"""Those of KEY that end a line of output, so that the others keep their places."""


@dataclass(frozen=True)
class Dataset:
    """What a report may use."""

    db: Database
    campaigns: tuple[str, ...]
    filters: tuple[Filter, ...] = ()
    order: str | Sequence[str] = "level"
    """A key of ORDERS, or algorithms in the order wanted."""
    names: Names = field(default_factory=Names)
    _read: dict[object, list[Row]] = field(default_factory=dict)
    _indexes: dict[object, dict[object, list[Row]]] = field(default_factory=dict)

    @classmethod
    def of(cls, db: Database, campaigns: Sequence[str] = (), names: Names | None = None) -> "Dataset":
        """The named campaigns, or all of them."""
        known = campaign_names(db)
        for name in campaigns:
            if name not in known:
                raise UsageError(f"There is no campaign '{name}'. {nearest(name, known)}")
        return cls(db, tuple(dict.fromkeys(campaigns or known)), names=names or Names())

    def narrowed(self, where: Filter, order: str | Sequence[str] | None = None) -> "Dataset":
        """The part that also passes `where`."""
        return replace(self, filters=(*self.filters, where), order=order or self.order)

    @property
    def is_ranked(self) -> bool:
        """Whether rows are in the order of a measure."""
        return self.order in ("latency", "bytes")

    def is_filtered_by(self, column: str) -> bool:
        """Whether the user has chosen this column's values."""
        return any(column in where for where in self.filters)

    def view(self, name: str) -> list[Row]:
        """A view's rows. Each also gets the names of the algorithms that it used, and their catalogue facts.

        `kem` stays the factor. `kem_name`, which names a row, equals it only if it was negotiated.
        """
        if name not in self._read:
            sql = sources.VIEWS.get(name, f"select * from {name} where campaign = any(%(campaigns)s)")
            self._read[name] = self._described(self._query(sql))
        if (key := (name, str(self.order))) not in self._read:
            self._read[key] = sorted(self._read[name], key=self._place)
        return [row for row in self._read[key] if all(_passes(row, where) for where in self.filters)]

    def handshakes(self, select: str, row: Row, condition: str = "true") -> list[Row]:
        """A query over the handshakes behind a row of `latency`."""
        sql = f"""
            select {select} from handshakes
            where run = any(%s::uuid[]) and not warmup and {condition}"""
        runs = tuple(run["run"] for run in self.runs_of(row))
        if (sql, runs) not in self._read:
            self._read[sql, runs] = self.db.query(sql, [list(runs)])
        return self._read[sql, runs]

    def runs_of(self, row: Row) -> list[Row]:
        """The measures of the runs behind a row of `latency`."""
        return self._indexed(sources.RUNS, ["pool"], row)

    def notes_on(self, runs: Row) -> list[Row]:
        """What went wrong in a row of `run_groups`."""
        return self._indexed(sources.NOTES, sources.GROUP, runs)

    def unsupported(self) -> list[Row]:
        """The configurations that the plans left out, each with its `reason`."""
        if sources.UNSUPPORTED not in self._read:
            rows = self._query(sources.UNSUPPORTED)
            self._read[sources.UNSUPPORTED] = [DEFAULTS | row.pop("factors") | row for row in rows]
        return [
            row
            for row in self._read[sources.UNSUPPORTED]
            if all(_passes(row, where) for where in self.filters)
        ]

    def lookup(self, view: str, column: str, value: object) -> list[Row]:
        """A view's rows with this value in a column, whatever the filters."""
        if (view, column) not in self._indexes:
            self._indexes[view, column] = group(replace(self, filters=()).view(view), lambda row: row[column])
        return self._indexes[view, column].get(value, [])

    def _indexed(self, sql: str, columns: Sequence[str], like: Row) -> list[Row]:
        if sql not in self._indexes:
            self._indexes[sql] = group(self._query(sql), lambda row: tuple(map(row.pop, columns)))
        return self._indexes[sql].get(tuple(like[name] for name in columns), [])

    def _query(self, sql: str) -> list[Row]:
        return self.db.query(sql, {"campaigns": list(self.campaigns)})

    def _described(self, rows: list[Row]) -> list[Row]:
        if "algorithms" not in self._read:
            self._read["algorithms"] = self.db.query("select * from algorithms")
        catalogue = {(entry["kind"], entry["name"]): entry for entry in self._read["algorithms"]}
        broken = {name for (_, name), entry in catalogue.items() if entry["broken"]}
        shared: dict[object, object] = {}
        for row in rows:
            # Thousands of rows repeat a few values.
            row |= {name: shared.setdefault(repr(row[name]), row[name]) for name in _REPEATED if name in row}
            row["names"] = self.names
            if "server_bytes" in row:
                row["total_bytes"] = total_bytes(row)
            if "server_tls_bytes" in row:
                row["total_tls_bytes"] = total_bytes(row, "tls_bytes")
            if "algorithm" in row:
                row[row["kind"]] = row["algorithm"]
            row |= {"kem_used": _group(row), "sig_used": row.get("sig")}
            row |= {"kem_name": _group_name(row), "sig_name": row.get("sig")}
            for kind in ("kem", "sig"):
                entry = catalogue.get((kind, row[f"{kind}_used"]), {})
                for fact in _FACTS:
                    row.setdefault(f"{kind}_{fact}", entry.get(fact))
            if row.get("classical_fallback") and not row["kem_used"]:
                row["kem_standing"] = "classical"
            row["broken_names"] = tuple(broken & _words(row, (*_USED, *_OFFERED)))
            slow = self._indexed(sources.SLOW_CURVES, ["pool"], row) if "pool" in row else []
            row["slow_curves"] = tuple(each["name"] for each in slow if each["name"] in _used(row))
            row["broken"] = bool(broken & _words(row, _USED))
        pools.mark(rows)
        return rows

    def _place(self, row: Row) -> tuple[object, ...]:
        if isinstance(self.order, str):
            chosen = ORDERS[self.order](row)
        else:
            names = [*self.order, row["kem_used"], row["sig_used"]]
            chosen = tuple(min(names.index(row[used]), len(self.order)) for used in ("kem_used", "sig_used"))
        ties = (natural(row.get(column)) for column in (*_LINK, *KEY, *_TIES))
        return (self.campaigns.index(row["campaign"]), *chosen, *_by_level(row), *ties)


def campaign_names(db: Database) -> list[str]:
    """All campaigns, of which there is at least one."""
    if names := sorted(row["campaign"] for row in db.query("select distinct campaign from runs")):
        return names
    raise UsageError(
        "There are no results yet. Measure with `pqtap run quick`, or name a folder with --results."
    )


def natural(value: object) -> tuple[int, float, str]:
    """A sort key for a value of any type: unknown first, then numbers, then text."""
    if isinstance(value, int | float):
        return 1, value, ""
    return (0, 0, "") if value is None else (2, 0, str(value))


def total_bytes(row: Row, kind: str = "bytes") -> int | None:
    """The bytes of both directions."""
    sides = row.get(f"client_{kind}"), row.get(f"server_{kind}")
    return None if sides[0] is None or sides[1] is None else int(sides[0] + sides[1])


def times_sql(measure: str) -> str:
    """SQL for a handshake's time in milliseconds as the views rank it: a timeout is infinite."""
    return f"case status when 'complete' then {measure}_ns::float8 / 1e6 when 'timeout' then 'Infinity' end"


def is_lossy(row: Row) -> bool:
    """Whether a row's link is known to drop packets on purpose."""
    return bool(row["link"]) and Link.parse(row["link"]).loses


def is_finite(value: float | None) -> bool:
    """Whether a value was measured, and is no timeout."""
    return value is not None and math.isfinite(value)


def _group(row: Row) -> str | None:
    """Where no handshake completed, `kem` stands in, unless the plan was to fall back from it."""
    return row.get("group_name") or (None if row.get("classical_fallback") else row.get("kem"))


def _group_name(row: Row) -> str | None:
    used, asked = _group(row), row.get("kem")
    remarks = ["fell back"] if row.get("classical_fallback") else []
    remarks += [f"kem={asked}"] if asked not in (None, used) else []
    return f"{used or 'a classical group'} ({', '.join(remarks)})" if remarks else used


def _words(row: Row, columns: Sequence[str]) -> set[str]:
    return set(re.findall(r"\w+", " ".join(row.get(column) or "" for column in columns)))


def _used(row: Row) -> list[str]:
    return [row["kem_used"], row["sig_used"], *(row.get("chain") or "").split("/")]


def _passes(row: Row, where: Filter) -> bool:
    return all(row[column] in values for column, values in where.items() if column in row)


def _by_level(row: Row) -> tuple[object, ...]:
    def place(kind: str) -> tuple[object, ...]:
        classical = row[f"{kind}_standing"] == "classical"
        return (
            row[f"{kind}_level"] or 0,
            not classical,
            bool(row[f"{kind}_hybrid"]),
            (row[f"{kind}_name"] or "").lower(),
        )

    return *place("sig"), *place("kem")


_REPEATED = (*KEY, "conditions")
_FACTS = ("level", "family", "standing", "hybrid")
_USED = ("kem_used", "sig", "chain")
_OFFERED = ("kem", "client_groups", "server_groups")
_LINK = ("link_rtt_ms", "link_loss_percent", "link_rate_bps")
# With KEY, these make the rows of every view unique.
_TIES = (
    *("stamps", "emulator", "variant", "round", "started_at", "run"),
    *("step", "kind", "valid", "excluded", "profiled", "pqtap_version", "group_name"),
    *("side", "scope", "user_only", "library", "operation"),
    *("implementation", "build", "ram_limit_bytes", "stack_limit_bytes", "tcp_window_bytes", "role", "pool"),
)
ORDERS: dict[str, Callable[[Row], tuple[object, ...]]] = {
    "level": lambda row: (),
    "name": lambda row: ((row["kem_name"] or "").lower(), (row["sig_name"] or "").lower()),
    "latency": lambda row: natural(row.get("total_ms")),
    "bytes": lambda row: natural(total_bytes(row)),
}
