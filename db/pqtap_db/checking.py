"""Compares the database with the run folders, which are the truth."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from pqtap_db.database import Database
from pqtap_db.load import TABLES
from pqtap_model import exclusions, runfolder
from pqtap_model.errors import PqtapError

# An index can be whole although its table is not.
_READ_TABLES = "set enable_indexscan = off; set enable_indexonlyscan = off; set enable_bitmapscan = off"
_ORPHANS = """
select count(*) from store.runs left join store.configurations using (configuration) where campaign is null
"""


def differences(db: Database) -> Iterator[tuple[bool, str]]:
    """Each difference, and whether it is the database's fault, not a folder's."""
    db.query(_READ_TABLES)
    keys = {row["run"]: row["run_key"] for row in db.query("select run, run_key from store.runs")}
    stored = {table: _counts(db, table) for table in (*TABLES, "summaries")}
    for folder in runfolder.run_folders(db.results):
        try:
            run, wanted = _rows(folder)
        except (PqtapError, OSError) as error:
            yield False, f"{folder} is damaged: {error}"
            continue
        if run not in keys and db.private:  # A shared one has only what was uploaded.
            yield True, f"The database lacks {folder}."
        for table, counts in stored.items() if run in keys else ():
            if (found := counts[keys[run]]) != wanted[table]:
                yield True, f"The database has {found} rows of {table} for {folder}, not {wanted[table]}."
    if orphans := db.column(_ORPHANS)[0]:
        yield True, f"The database lacks the configurations of {orphans} runs."
    known = set(db.column("select exclusion from store.exclusions"))
    for entry in exclusions.read_all(db.results):
        if entry.exclusion not in known and db.private:
            yield True, f"The database lacks the exclusion {entry.exclusion}."


def _counts(db: Database, table: str) -> Counter[int]:
    rows = db.query(f"select run_key, count(*) from store.{table} group by run_key")
    return Counter({row["run_key"]: row["count"] for row in rows})


def _rows(folder: Path) -> tuple[str, Counter[str]]:
    """A run's id, and how many rows of each table it should have."""
    manifest = runfolder.read_manifest(folder)
    runfolder.check_files(folder, manifest)
    counts = Counter(summaries=int(manifest.kind == "handshakes"))
    for table in TABLES:
        if table + runfolder.TABLE_SUFFIX in manifest.files:
            counts[table] = sum(1 for _ in runfolder.read_table(folder, table))
    return str(manifest.id), counts
