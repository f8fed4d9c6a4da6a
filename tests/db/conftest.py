import shutil
from uuid import uuid4

import pytest

import pqtap_db
from pqtap_db import schema
from tests.support.cli import Pqtap


@pytest.fixture(scope="session")
def cluster(tmp_path_factory):
    """One server for many tests, since making one takes seconds."""
    with pqtap_db.connect(tmp_path_factory.mktemp("cluster")) as admin:
        yield admin


@pytest.fixture(scope="session")
def template(cluster):
    cluster.query("create database prepared")
    with pqtap_db.connect(cluster.results, f"{cluster.dsn}&dbname=prepared"):
        return "prepared"


@pytest.fixture
def new_dsn(cluster, template):
    """Makes a database with nothing loaded; from template0, it has no schema either."""

    def create(source=template):
        name = f"test_{uuid4().hex}"
        cluster.query(f"create database {name} template {source}")
        return f"{cluster.dsn}&dbname={name}"

    return create


@pytest.fixture
def db(new_dsn, tmp_path):
    with pqtap_db.connect(tmp_path / "results", new_dsn()) as database:
        yield database


@pytest.fixture
def ask(db):
    """Answers a query, once the results folder is loaded."""

    def query(sql, parameters=None):
        assert not pqtap_db.catch_up(db).failed
        return db.query(sql, parameters)

    return query


@pytest.fixture
def cli(db):
    """The program, on the same results folder and database as `db`."""
    program = Pqtap(db.results)
    program.env["PQTAP_DB"] = db.dsn
    return program


@pytest.fixture
def sources(tmp_path, monkeypatch):
    """The SQL files of a later release."""
    copy = shutil.copytree(schema.SOURCES, tmp_path / "later", ignore=shutil.ignore_patterns("pqtap_db"))
    monkeypatch.setattr(schema, "SOURCES", copy)
    return copy
