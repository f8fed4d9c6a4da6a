"""Makes the database agree with its results folder."""

import logging

from pqtap_db.database import Database
from pqtap_db.load import Loaded, load_run, refresh, stamp
from pqtap_model import exclusions, runfolder

log = logging.getLogger(__name__)

_INSERT_EXCLUSION = """
insert into store.exclusions select * from jsonb_populate_record(null::store.exclusions, %s)
on conflict do nothing
"""


def catch_up(db: Database, loaded: Loaded | None = None) -> Loaded:
    """Load the runs and exclusions that the database lacks. The private one also forgets deleted ones."""
    loaded = loaded or Loaded()
    known = {(row["folder"], row["modified_ns"]) for row in db.query("select * from store.folders")}
    known_exclusions = set(db.column("select exclusion from store.exclusions"))
    present = {stamp(db, folder): folder for folder in runfolder.run_folders(db.results)}
    for folder in runfolder.unreadable(db.results):
        loaded.fail(f"{folder} was not loaded: it is not readable. Check its owner and mode.")
    present_exclusions = {entry.exclusion: entry for entry in exclusions.read_all(db.results)}
    missing = [folder for key, folder in present.items() if key not in known]
    missing_exclusions = [entry for key, entry in present_exclusions.items() if key not in known_exclusions]
    if not db.writable:
        if missing or missing_exclusions:
            log.warning("The database is read-only, and lacks some of what is in %s.", db.results)
        return loaded

    gone = [key for key in known - present.keys() if not _exists(db, *key)] if db.private else []
    gone_exclusions = list(known_exclusions - present_exclusions.keys()) if db.private else []
    if gone or gone_exclusions:
        _forget(db, gone, gone_exclusions)
    for entry in missing_exclusions:
        db.query(_INSERT_EXCLUSION, [entry.model_dump_json()])
    if len(missing) > 20:
        log.info("Loading %d runs into the database", len(missing))
    for folder in missing:
        load_run(db, folder, loaded)
    if loaded.new or gone or gone_exclusions or missing_exclusions:
        refresh(db)
    db.unloaded[:] = loaded.failed
    return loaded


def _exists(db: Database, folder: str, modified_ns: int) -> bool:
    return stamp(db, db.results / folder) == (folder, modified_ns)


def _forget(db: Database, folders: list[tuple[str, int]], exclusion_ids: list[str]) -> None:
    with db.transaction():
        db.query("delete from store.exclusions where exclusion = any (%s)", [exclusion_ids])
        db.query(
            """
            delete from store.folders
            where (folder, modified_ns) in (select * from unnest(%s::text[], %s::bigint[]));
            with orphans as (
                delete from store.runs r
                where not exists (select from store.folders f where f.run_key = r.run_key) returning run_key
            )
            delete from store.handshakes where run_key = any (array(select run_key from orphans))
            """,
            [[folder for folder, _ in folders], [modified_ns for _, modified_ns in folders]],
        )
