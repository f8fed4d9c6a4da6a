"""Only a database that this user made in this place is started."""

import shutil
import subprocess

import pytest

import pqtap_db
from pqtap_db.server import Server
from pqtap_model.errors import PqtapError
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


def is_foreign(results):
    return Server(results).folder != results / "postgres"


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
    assert not is_foreign(own)


def test_the_record_suffices_where_files_have_no_time_of_birth(tmp_path, monkeypatch):
    monkeypatch.setattr("pqtap_model.trust._birth", lambda _: 0)
    with pqtap_db.connect(tmp_path / "own"):
        pass
    assert not is_foreign(tmp_path / "own")


def test_a_change_of_modes_and_a_backup_by_hard_links_leave_it_trusted(own, tmp_path):
    subprocess.run(["chmod", "-R", "u+rw", own], check=True)
    subprocess.run(["cp", "-al", own, tmp_path / "backup"], check=True)
    assert has_own_view(own)
    assert is_foreign(tmp_path / "backup")


@pytest.mark.parametrize("name", ["postgresql.auto.conf", "base/5/2618", "recovery.signal"])
def test_any_file_that_is_copied_over_it_keeps_it_from_starting(own, name):
    file = own / "postgres/data-17" / name
    file.write_bytes(file.read_bytes() if file.exists() else b"")
    with pytest.raises(PqtapError, match=r"copied over it\. `pqtap db rebuild`"):
        has_own_view(own)
    Server(own).erase()
    assert not has_own_view(own)


@pytest.mark.parametrize("flags", ["-r", "-a"])
def test_a_copy_in_the_place_of_ones_own_is_foreign(own, tmp_path, flags):
    shutil.copytree(own, returned := tmp_path / "returned")
    shutil.rmtree(own)
    subprocess.run(["cp", flags, returned, own], check=True)
    assert is_foreign(own)


def test_a_link_to_ones_own_database_is_not_followed(own, tmp_path):
    (theirs := tmp_path / "theirs").mkdir()
    (theirs / "postgres").symlink_to(own / "postgres")
    assert is_foreign(theirs)


def test_another_folder_in_the_same_place_gets_another_database(own, tmp_path):
    shutil.copytree(own, inbox := tmp_path / "inbox")
    first = Server(inbox).folder
    shutil.rmtree(inbox)
    shutil.copytree(own, inbox)
    assert Server(inbox).folder != first
