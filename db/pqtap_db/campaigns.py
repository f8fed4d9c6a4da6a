"""What the commands ask about one campaign."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal
from uuid import UUID

from pqtap_db.database import Database
from pqtap_db.load import stamp
from pqtap_model.errors import UsageError, nearest
from pqtap_model.identity import Identity, own_runs

ViewRow = dict[str, Any]
View = Literal["latency", "operation_share", "load", "capacity", "outcomes"]

_CAMPAIGNS_OF_RUNS = """
select distinct campaign from store.runs join store.configurations using (configuration)
where run = any (%s::uuid[])
"""
_ORIGINS = """
select campaign, min(testbed) || to_char(min(started_at), ', YYYY-MM-DD HH24:MI "UTC"') as origin
from store.runs join store.configurations using (configuration)
where campaign = any (%s) group by campaign order by min(started_at), campaign
"""
_EXCLUDED_FOR = """
select excluded_for from store.runs left join store.verdicts using (run) where run = any (%s::uuid[])
"""
_BY_OPERATION = "array_position(array['keygen', 'encapsulate', 'decapsulate', 'sign', 'verify'], operation)"


@dataclass(frozen=True)
class LeftOut:
    """The runs that no view counts, although they are valid."""

    excluded: Counter[str]
    """By the exclusions' reasons."""
    missing: int

    @property
    def count(self) -> int:
        """Both kinds together."""
        return self.excluded.total() + self.missing


def view_name(db: Database, name: str) -> str:
    """What the views call the campaign that a user or a plan calls `name`. The results folder's own wins."""
    known = db.query("select distinct name, campaign from store.campaigns order by campaign")
    found = [row["campaign"] for row in known if name in row.values()]
    if own := list(map(str, own_runs(db.results, name))):
        mine = db.column(_CAMPAIGNS_OF_RUNS, [own])
        if not mine:
            other = "Another campaign has that name there. " * bool(found)
            raise UsageError(
                f"The database lacks the campaign '{name}' of {db.results}.", f"{other}Run `pqtap load`."
            )
        found = mine
    if not found:
        choices = [row["campaign"] for row in known]
        raise UsageError(f"There is no campaign '{name}'.", nearest(name, choices) if choices else None)
    if len(found) > 1:
        choices = [f"{row['campaign']} ({row['origin']})" for row in db.query(_ORIGINS, [found])]
        raise UsageError(f"Several campaigns are named '{name}'.", f"Choose from: {', '.join(choices)}.")
    return str(found[0])


def name_of(db: Database, identity: Identity) -> str:
    """What the views call a plan's campaign. Empty if they have none of its runs."""
    return "".join(db.column("select campaign from store.campaigns where identity = %s", [identity.key]))


def is_taken(db: Database, name: str) -> bool:
    """Whether a campaign has the name. Namesakes are kept apart, but each then needs a suffix."""
    sql = "select 1 from store.campaigns where %s in (campaign, name, split_part(name, '@', 1)) limit 1"
    return bool(db.query(sql, [name]))


def all_runs(db: Database, campaign: str) -> set[UUID]:
    """Superseded ones too."""
    sql = "select run from store.runs join store.configurations using (configuration) where campaign = %s"
    return set(map(UUID, db.column(sql, [campaign])))


def left_out(db: Database, runs: Sequence[str]) -> LeftOut:
    """Which of these runs are excluded, or were not loaded."""
    rows = db.query(_EXCLUDED_FOR, [list(runs)])
    return LeftOut(Counter(filter(None, (row["excluded_for"] for row in rows))), len(runs) - len(rows))


def unloaded(db: Database, campaign: str) -> dict[Path, str]:
    """The run folders beside a campaign's that the database lacks, within the results folder, with why."""
    sql = "select folder from runs where campaign = %s and folder is not null"
    homes = {Path(folder).parts[:2] for folder in db.column(sql, [campaign])} if db.unloaded else set()
    found = {
        Path(stamp(db, folder)[0]): why.replace(f"{db.results}/", "") for folder, why in db.unloaded.items()
    }
    return {folder: why for folder, why in found.items() if folder.parts[:2] in homes}


def handshake_runs(db: Database, campaign: str | None) -> set[UUID]:
    """The runs with handshakes, of one campaign or of all."""
    sql = "select run from runs where handshakes + failures is not null and campaign = coalesce(%s, campaign)"
    return set(map(UUID, db.column(sql, [campaign and view_name(db, campaign)])))


def rows(db: Database, view: View, campaign: str) -> list[ViewRow]:
    """All of a view's columns."""
    return db.query(f"select * from {view} where campaign = %s", [campaign])


def overflows(db: Database, campaign: str) -> dict[str, float]:
    """By configuration, the share of packets that a link's `limit` dropped in the worse direction."""
    sql = """
        select configuration, max(share) as share from (
            select configuration, store.ratio(
                sum((emulation -> way ->> 'overflowed')::bigint),
                sum((emulation -> way ->> 'packets')::bigint)
            ) as share
            from runs, unnest(array['up', 'down']) as way
            where campaign = %s and link <> 'none' and valid and not profiled group by configuration, way
        ) as ways
        where share > 0 group by configuration
    """
    return {row["configuration"]: row["share"] for row in db.query(sql, [campaign])}


def speed(db: Database, campaign: str) -> list[ViewRow]:
    """The table of `pqtap speed`."""
    sql = f"""
        select algorithm, kind, level, broken, operation, rounds,
            operations_per_s, operations_per_s_ci_low, operations_per_s_ci_high, median_us,
            public_key_bytes, output_bytes, certificate_bytes, implementation
        from speed where campaign = %s order by kind, level, algorithm, {_BY_OPERATION}
    """
    return db.query(sql, [campaign])


def embedded(db: Database, campaign: str, order: list[str]) -> list[ViewRow]:
    """The handshakes of `pqtap embedded`, with the algorithms in this order."""
    sql = """
        select role, kem, sig, build, ram_limit_bytes, stack_limit_bytes, tcp_window_bytes, status,
            handshakes, instructions, instructions_min, instructions_max, tls_bytes,
            peak_heap_bytes, peak_stack_bytes, static_ram_bytes, flash_bytes, reason, auth,
            instructions_ci_low, instructions_ci_high
        from embedded where campaign = %s
        order by array_position(%s, kem), array_position(%s, sig), build, auth, role
    """
    return db.query(sql, [campaign, order, order])


def embedded_primitives(db: Database, campaign: str) -> list[ViewRow]:
    """The operations of `pqtap embedded`."""
    sql = f"""
        select algorithm, kind, operation, build, status, samples,
            instructions, instructions_min, instructions_max, public_key_bytes, output_bytes, reason,
            instructions_ci_low, instructions_ci_high
        from embedded_primitives where campaign = %s order by kind, level, algorithm, build, {_BY_OPERATION}
    """
    return db.query(sql, [campaign])
