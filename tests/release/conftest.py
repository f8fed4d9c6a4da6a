"""The stored `sample` that a module names, in the two forms that a user may have it in."""

import gzip
import shutil
import subprocess

import pytest

import pqtap_db
from pqtap_db.server import program


@pytest.fixture
def stored(pqtap, sample):
    shutil.copytree(sample / "results", pqtap.results)
    return pqtap


@pytest.fixture
def stored_database(pqtap, tmp_path, sample):
    """A shared database, whose run folders are elsewhere."""
    with pqtap_db.connect(tmp_path / "server") as admin:
        admin.query("create database stored")
        pqtap.env["PQTAP_DB"] = dsn = f"{admin.dsn}&dbname=stored"
        dump = gzip.decompress((sample / "database.sql.gz").read_bytes())
        outdated = b"update store.migrations set digest = null;"  # so that even its own release upgrades it
        psql = [program("psql"), "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", dsn]
        subprocess.run(psql, input=dump + outdated, check=True)
        yield pqtap
