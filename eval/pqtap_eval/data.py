"""The views' rows for some campaigns: read once, filtered, and in an order that only the data decides."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pqtap_db import Database
from pqtap_model.errors import UsageError, nearest
from pqtap_model.factors import FACTORS
from pqtap_model.link import Link

Row = dict[str, Any]
Filter = Mapping[str, Sequence[object]]
"""The values that each column may have."""

KEY = ("campaign", "testbed", "label", *FACTORS)
"""The columns that name a configuration."""


@dataclass(frozen=True)
class Dataset:
    """What a report may use."""

    db: Database
    campaigns: tuple[str, ...]
    filters: tuple[Filter, ...] = ()
    order: str | Sequence[str] = "level"
    """A key of ORDERS, or algorithms in the order wanted."""
    _read: dict[object, list[Row]] = field(default_factory=dict)

    @classmethod
    def of(cls, db: Database, campaigns: Sequence[str] = ()) -> "Dataset":
        """The named campaigns, or all of them."""
        known = campaign_names(db)
        for name in campaigns:
            if name not in known:
                raise UsageError(f"There is no campaign '{name}'. {nearest(name, known)}")
        return cls(db, tuple(dict.fromkeys(campaigns or known)))

    def narrowed(self, where: Filter, order: str | Sequence[str] | None = None) -> "Dataset":
        """The part that also passes `where`."""
        return replace(self, filters=(*self.filters, where), order=order or self.order)

    def view(self, name: str) -> list[Row]:
        """A view's rows. Each also gets what the catalogue says of its algorithms."""
        if name not in self._read:
            rows = self.db.query(f"select * from {name} where campaign = any(%s)", [list(self.campaigns)])
            self._read[name] = self._described(rows)
        rows = [row for row in self._read[name] if all(_passes(row, where) for where in self.filters)]
        return sorted(rows, key=self._place)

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
        """The rows of `run_latency` behind a row of `latency`."""
        if "runs by origin" not in self._read:
            self._read["runs by origin"] = Dataset(self.db, self.campaigns, _read=self._read).view(
                "run_latency"
            )
            for run in self._read["runs by origin"]:
                self._read.setdefault(_origin(run), []).append(run)
        return self._read.get(_origin(row), [])

    def _described(self, rows: list[Row]) -> list[Row]:
        if "algorithms" not in self._read:
            self._read["algorithms"] = self.db.query("select * from algorithms")
        catalogue = {(entry["kind"], entry["name"]): entry for entry in self._read["algorithms"]}
        broken = {name for (_, name), entry in catalogue.items() if entry["broken"]}
        emulators: dict[str, set[str]] = {}
        for row in rows:
            if row.get("emulator") not in (None, "none"):
                emulators.setdefault(row["campaign"], set()).add(row["emulator"])
        for row in rows:
            if "algorithm" in row:
                row[row["kind"]] = row["algorithm"]
            for kind in ("kem", "sig"):
                entry = catalogue.get((kind, row.get(kind)), {})
                for fact in _FACTS:
                    row.setdefault(f"{kind}_{fact}", entry.get(fact))
            named = " ".join(row.get(column) or "" for column in _NAME_ALGORITHMS)
            row["broken_names"] = broken.intersection(re.findall(r"\w+", named))
            row["broken"] = bool(row["broken_names"])
            # One emulator in a campaign is part of its links; two must be told apart.
            row["emulated_by"] = row.get("emulator") if len(emulators.get(row["campaign"], ())) > 1 else None
        return rows

    def _place(self, row: Row) -> tuple[object, ...]:
        if isinstance(self.order, str):
            chosen = ORDERS[self.order](row)
        else:
            names = [*self.order, row.get("kem"), row.get("sig")]
            chosen = tuple(min(names.index(row.get(kind)), len(self.order)) for kind in ("kem", "sig"))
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


def total_bytes(row: Row) -> int | None:
    """The bytes of both directions."""
    sides = row.get("client_bytes"), row.get("server_bytes")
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


def _origin(row: Row) -> tuple[object, ...]:
    return row["configuration"], row["stamps"], row["emulator"]


def _passes(row: Row, where: Filter) -> bool:
    return all(row[column] in values for column, values in where.items() if column in row)


def _by_level(row: Row) -> tuple[object, ...]:
    def place(kind: str) -> tuple[object, ...]:
        classical = row[f"{kind}_standing"] == "classical"
        return (
            row[f"{kind}_level"] or 0,
            not classical,
            bool(row[f"{kind}_hybrid"]),
            (row.get(kind) or "").lower(),
        )

    return *place("sig"), *place("kem")


_FACTS = ("level", "family", "standing", "hybrid")
_NAME_ALGORITHMS = ("kem", "sig", "chain", "client_groups", "server_groups", "group_name")
_LINK = ("link_rtt_ms", "link_loss_percent", "link_rate_bps")
# With KEY, these make the rows of every view unique.
_TIES = (
    *("stamps", "emulator", "round", "started_at", "run"),
    *("side", "scope", "user_only", "library", "operation"),
    *("implementation", "build", "ram_limit_bytes", "stack_limit_bytes", "tcp_window_bytes", "role"),
)
ORDERS: dict[str, Callable[[Row], tuple[object, ...]]] = {
    "level": lambda row: (),
    "name": lambda row: ((row.get("kem") or "").lower(), (row.get("sig") or "").lower()),
    "latency": lambda row: natural(row.get("total_ms")),
    "bytes": lambda row: natural(total_bytes(row)),
}
