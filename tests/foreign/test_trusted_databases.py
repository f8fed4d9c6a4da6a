"""Only a database that this user made in this place is started."""

import shutil
import subprocess

import pytest

import pqtap_db
from pqtap_db.server import Server
from tests.db.folders import write_run
from tests.support.cli import Pqtap


def has_own_view(results):
    with pqtap_db.connect_current(results) as db:
        assert db.column("select total_ms from latency") == [7]
        return db.column("select to_regclass('mine') is not null") == [True]


@pytest.fixture(autouse=True)
def stand_ins(tmp_path, monkeypatch):
    monkeypatch.setattr("pqtap_db.home.cache_dir", lambda: tmp_path / "cache")


@pytest.fixture
def own(tmp_path):
    write_run(results := tmp_path / "own", [7])
    with pqtap_db.connect_current(results) as db:
        db.query("create view mine as select kem from latency")
    Server(results).stop()  # It may still be ending.
    return results


def forget(monkeypatch, tmp_path):
    """As after a release that kept no record."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "empty"))


def test_a_copy_is_foreign_until_its_user_vouches_for_it(own, tmp_path):
    subprocess.run(["cp", "-a", own, copy := tmp_path / "copy"], check=True)
    assert not has_own_view(copy)
    Pqtap(copy)("db", "trust")
    assert has_own_view(copy)


def test_ones_own_stays_trusted_when_it_is_moved_and_without_a_record(own, tmp_path, monkeypatch):
    assert has_own_view(own := own.rename(tmp_path / "moved"))
    forget(monkeypatch, tmp_path)
    assert Server(own).folder == own / "postgres"


def test_the_record_suffices_where_files_have_no_time_of_birth(own, monkeypatch):
    monkeypatch.setattr("pqtap_model.trust._birth", lambda _: 0)
    assert Server(own).folder == own / "postgres"


@pytest.mark.parametrize("flags", ["-r", "-a"])
def test_a_copy_in_the_place_of_ones_own_is_foreign(own, tmp_path, monkeypatch, flags):
    shutil.copytree(own, returned := tmp_path / "returned")
    monkeypatch.setattr("pqtap_model.trust._SOON_SECONDS", 0.5)  # This database is seconds old.
    subprocess.run(["cp", flags, returned / "postgres", own], check=True)
    assert Server(own).folder.is_relative_to(tmp_path / "cache")
    shutil.rmtree(own)
    subprocess.run(["cp", flags, returned, own], check=True)
    assert Server(own).folder.is_relative_to(tmp_path / "cache")


def test_a_link_to_ones_own_database_is_not_followed(own, tmp_path):
    (theirs := tmp_path / "theirs").mkdir()
    (theirs / "postgres").symlink_to(own / "postgres")
    assert Server(theirs).folder.is_relative_to(tmp_path / "cache")


def test_another_folder_in_the_same_place_gets_another_database(own, tmp_path):
    shutil.copytree(own, inbox := tmp_path / "inbox")
    first = Server(inbox).folder
    shutil.rmtree(inbox)
    shutil.copytree(own, inbox)
    assert Server(inbox).folder != first
