"""Copies run folders into the database, each in one transaction."""

import json
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from uuid import NAMESPACE_URL, uuid5

from psycopg2.extras import Json

from pqtap_db.database import Database, RefusedError
from pqtap_db.tables import copy_table
from pqtap_model import runfolder
from pqtap_model.errors import PqtapError, UsageError
from pqtap_model.factors import DEFAULTS, Value
from pqtap_model.link import Link
from pqtap_model.manifest import Manifest

log = logging.getLogger(__name__)

_FROM_MANIFEST = (
    *("kind", "round", "started_at", "invalid_reason", "profiled", "overlap", "measured_ns"),
    *("negotiation", "classical_fallback", "imported_from", "supersedes"),
)
# In the order of their foreign keys.
_TABLES = (
    *("handshakes", "speed", "embedded", "embedded_primitives"),
    *("cpu_windows", "cpu_libraries", "cpu_operations", "cpu_symbols", "cpu_stacks"),
)
_HAS_GROWN = """
select count(*) > 2 * (select reltuples from pg_class where oid = 'store.runs'::regclass) from store.runs
"""
_POOLED = """
select distinct campaign, testbed
from (
    select configuration from store.counted where round is not null
    group by configuration, round having count(*) > 1
) as twice
join store.configurations using (configuration)
"""
_ANALYZE = """
analyze (skip_locked) store.runs, store.configurations, store.summaries, store.exclusions, store.algorithms,
    store.tails, store.cpu_windows, store.handshakes (run_key)
"""
_REFRESH_TAILS = """
with pools as materialized (select run_keys from store.pools),
outdated as (
    delete from store.tails where ctid in (
        select ctid from store.tails t
        where not exists (select from pools p where p.run_keys = t.run_keys) for update skip locked
    )
)
insert into store.tails
select run_keys, store.p95_ms(run_keys) from pools p
where not exists (select from store.tails t where t.run_keys = p.run_keys)
order by run_keys
on conflict do nothing
"""


@dataclass
class Loaded:
    """What became of the runs that were offered."""

    new: int = 0
    known: int = 0
    failed: list[str] = field(default_factory=list)

    def fail(self, message: str) -> None:
        """Note a run that was not loaded, and tell the user."""
        if message not in self.failed:
            log.warning("%s", message)
            self.failed.append(message)


def load_runs(db: Database, folders: Iterable[Path]) -> Loaded:
    """Load the run folders that the database lacks. A bad one is reported, and the others go on."""
    loaded = Loaded()
    for folder in folders:
        load_run(db, folder, loaded)
    if loaded.new:
        refresh(db)
    return loaded


def load_run(db: Database, folder: Path, loaded: Loaded) -> bool:
    """Load one folder and count it in `loaded`. True if the run is new."""
    try:
        is_new = _load(db, folder)
    except (UsageError, OSError, ValueError) as error:
        loaded.fail(f"{folder} was not loaded: {error}")
        return False
    loaded.new += is_new
    loaded.known += not is_new
    return is_new


def refresh(db: Database) -> None:
    """After a change: keep queries fast, and warn of campaigns that have become one."""
    # The private server seldom lives long enough for autovacuum to gather statistics.
    if db.column(_HAS_GROWN)[0]:
        db.query(_ANALYZE)
    db.query(_REFRESH_TAILS)
    for row in db.query(_POOLED):
        _warn_of_pooling(**row)


def stamp(db: Database, folder: Path) -> tuple[str, int]:
    """How `store.folders` knows a run folder."""
    path = folder.absolute()
    name = path.relative_to(db.results) if path.is_relative_to(db.results) else path
    return str(name), (path / runfolder.MANIFEST).stat().st_mtime_ns


@cache  # once, though a campaign loads after every run
def _warn_of_pooling(campaign: str, testbed: str) -> None:
    log.warning(
        "Several campaigns are named '%s' on testbed %s, and the views pool their runs. "
        "To keep only one, use `pqtap exclude` with --since or --until.",
        campaign,
        testbed,
    )


def _load(db: Database, folder: Path) -> bool:
    try:
        manifest = runfolder.read_manifest(folder)
    except PqtapError as error:
        raise RefusedError(error) from None
    with db.transaction():
        # Whoever loads the same run at the same time waits here, and then finds it loaded.
        keys = _insert_run(db, manifest)
        if keys:
            check_files(folder, manifest)
            _insert_tables(db, folder, manifest, keys[0])
        known = db.query(
            "select run_key, manifest -> 'files' as files from store.runs where run = %s", [str(manifest.id)]
        )[0]
        if _table_hashes(known["files"]) != _table_hashes(manifest.files):
            raise RefusedError(f"the database has run {manifest.id} with other rows.")
        db.query(
            "insert into store.folders values (%s, %s, %s) on conflict do nothing",
            [*stamp(db, folder), known["run_key"]],
        )
    return bool(keys)


def _table_hashes(files: dict[str, str]) -> dict[str, str]:
    return {name: sha256 for name, sha256 in files.items() if name.endswith(runfolder.TABLE_SUFFIX)}


def check_files(folder: Path, manifest: Manifest) -> None:
    """Refuse a folder whose files are not those that its manifest lists."""
    for name, sha256 in manifest.files.items():
        if Path(name).name != name:
            raise RefusedError(f"its manifest lists {name}, which is outside it.")
        if name == runfolder.CAPTURE and not (folder / name).exists():
            continue  # discarded to save space
        if runfolder.sha256(folder / name) != sha256:
            raise RefusedError(f"{name} has changed since it was written. Restore it, or remove the folder.")


def _insert_run(db: Database, manifest: Manifest) -> list[int]:
    stored = manifest.model_dump(mode="json")
    row = {name: stored[name] for name in _FROM_MANIFEST} | {
        "run": stored["id"],
        "configuration": _insert_configuration(db, manifest),
        "stamps": manifest.capture and manifest.capture.stamps,
        "emulator": manifest.emulation and manifest.emulation.emulator,
        "manifest": Json(stored),
    }
    sql = f"insert into store.runs ({', '.join(row)}) values %s on conflict do nothing returning run_key"
    return db.column(sql, [tuple(row.values())])


def _insert_configuration(db: Database, manifest: Manifest) -> str:
    factors = _unusual_factors(manifest)
    names = (manifest.campaign, manifest.testbed, manifest.label)
    key = str(uuid5(NAMESPACE_URL, json.dumps([*names, factors], sort_keys=True)))
    row = (key, *names, Json(factors), *_link_columns(factors.get("link", DEFAULTS["link"])))
    db.query("insert into store.configurations values %s on conflict do nothing", [row])
    return key


def _unusual_factors(manifest: Manifest) -> dict[str, Value | None]:
    """Leaving defaults out gives a run from before a factor existed the same key as a later one."""
    factors = dict.fromkeys(DEFAULTS) if manifest.kind != "handshakes" else {}
    for name, value in manifest.factors.items():
        if name not in DEFAULTS:
            raise RefusedError(f"its factor '{name}' is from a newer pqtap. Upgrade pqtap.")
        factors[name] = None if value is None else type(DEFAULTS[name])(value)
    return {name: value for name, value in factors.items() if value != DEFAULTS[name]}


def _link_columns(text: Value | None) -> tuple[object, ...]:
    if text is None:
        return None, None, None, None
    link = Link.parse(str(text))
    bursts = link.up.gemodel_percent or link.down.gemodel_percent
    loss = None if bursts else max(link.up.loss_percent, link.down.loss_percent)
    return link.rtt_ns, loss, link.slowest_bps, link.loses


def _insert_tables(db: Database, folder: Path, manifest: Manifest, key: int) -> None:
    for table in _TABLES:
        if table + runfolder.TABLE_SUFFIX in manifest.files:
            copy_table(db, table, folder / (table + runfolder.TABLE_SUFFIX), key)
    if manifest.kind == "handshakes":
        has_page = bool(manifest.factors.get("page_bytes"))
        db.query("call store.summarize(%s, %s, %s)", [key, manifest.imported_from is None, has_page])
