"""A private database that is damaged, crashed, out of room or out of reach."""

import os
import shlex
import shutil
import signal
import subprocess
import time

import pytest

import pqtap_db
from pqtap_builds import cache
from pqtap_db import keeper
from pqtap_db.server import Server
from pqtap_model.paths import cache_dir
from tests.support.cli import PROGRAM, Pqtap

COUNT = "select count(*) from handshakes"


@pytest.fixture(scope="module")
def measured(module_pqtap):
    module_pqtap(
        "run",
        "--kem",
        "X25519",
        "--sig",
        "ed25519",
        "--rounds",
        1,
        "--set",
        "min_handshakes=300",
        "--seconds",
        0.01,
    )
    return module_pqtap.results


@pytest.fixture
def copy(measured, tmp_path):
    with Pqtap.on_copy(measured, tmp_path / "results") as pqtap:
        yield pqtap


def in_mounts(pqtap, script):
    """Run a script with mounts of its own, in which $0 is the results folder."""
    command = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        f"pqtap={shlex.quote(str(PROGRAM))}; {script}",
    ]
    return subprocess.run(
        [*command, pqtap.results], env=pqtap.env, capture_output=True, text=True, check=False
    )


@pytest.mark.heavy
@pytest.mark.sample
def test_a_table_cut_at_a_page_is_found_and_rebuilt(copy):
    whole = copy.sql(COUNT)
    assert "agrees" in copy("db", "check").stderr
    (row,) = copy.sql("select pg_relation_filepath('store.handshakes') as file")
    copy("db", "stop")
    os.truncate(next(copy.results.glob(f"postgres/data-*/{row['file']}")), 2 * 8192)
    assert "is damaged" in copy("db", "check", status=1).stderr
    copy("db", "trust")  # A disk that fails leaves the files' sizes and times as they were.
    said = copy("db", "check", status=1).stderr
    assert f"not {whole[0]['count']}" in said
    assert "pqtap db rebuild" in said
    copy("db", "rebuild")
    assert copy.sql(COUNT) == whole
    copy("db", "check")


def test_a_folder_that_was_damaged_after_loading_is_not_blamed_on_the_database(copy):
    (copy.run_folders()[0] / "handshakes.csv.gz").write_bytes(b"")
    assert "Some run folders are damaged" in copy("db", "check", status=1).stderr


def test_a_shared_database_is_not_rebuilt(copy):
    assert "Create an empty database" in copy("db", "rebuild", "--db", "host=/nowhere", status=2).stderr


@pytest.mark.heavy
def test_a_server_that_does_not_finish_its_shutdown_is_made_to(copy):
    server = Server(copy.results)
    with server.running(stay=True), pqtap_db.connect(copy.results) as db:
        (checkpointer,) = db.column("select pid from pg_stat_activity where backend_type = 'checkpointer'")
    os.kill(checkpointer, signal.SIGSTOP)
    began = time.monotonic()
    assert server.stop()
    assert time.monotonic() - began > keeper.SECONDS_TO_STOP
    assert copy.sql(COUNT)[0]["count"] >= 300


@pytest.mark.heavy
def test_a_read_only_results_folder_is_queried_and_reported_on(copy, tmp_path):
    whole = copy.sql(COUNT)[0]["count"]
    result = in_mounts(
        copy,
        f"""mount --bind -o ro "$0" "$0"; mount -t tmpfs tmpfs {shlex.quote(str(databases()))}
        $pqtap sql '{COUNT}' --format csv; $pqtap status --format csv; $pqtap report
        $pqtap report --out {shlex.quote(str(tmp_path / "out"))}""",
    )
    assert f"count\n{whole}\n" in result.stdout, result.stderr
    assert ",finished," in result.stdout
    assert "Read-only file system. Run pqtap as its owner, or write elsewhere with --out" in result.stderr
    assert (tmp_path / "out/index.html").exists()


def databases():
    (folder := cache_dir() / "databases").mkdir(exist_ok=True)
    return folder


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_another_users_database_in_the_folder_is_left_alone(copy):
    whole = copy.sql(COUNT)
    os.chown(copy.results / "postgres", 1234, 1234)
    try:
        assert Server(copy.results).folder.parent == databases()
        assert copy.sql(COUNT) == whole
    finally:
        Server(copy.results).stop()
        shutil.rmtree(Server(copy.results).folder)
        os.chown(copy.results / "postgres", 0, 0)


def test_a_full_disk_is_called_that(copy):
    result = in_mounts(copy, 'mount -t tmpfs -o size=2m tmpfs "$0"; $pqtap sql "select 1"')
    assert "is full, with" in result.stderr
    assert "damaged" not in result.stderr


def test_what_holds_its_own_path_is_made_again_in_a_copied_cache(tmp_path, monkeypatch):
    def install(movable):
        folder = cache.build_once(
            f"tool-{movable}", "1", lambda at: (at / "path").write_text(str(at)), movable=movable
        )
        return (folder / "path").read_text() == str(folder)

    monkeypatch.setenv("PQTAP_CACHE", str(tmp_path / "first"))
    assert (install(True), install(False)) == (True, True)
    monkeypatch.setenv("PQTAP_CACHE", str(shutil.copytree(tmp_path / "first", tmp_path / "second")))
    assert (install(True), install(False)) == (False, True)
