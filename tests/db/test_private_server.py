import fcntl
import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

import pqtap_db
from pqtap_db.server import Server
from pqtap_model import exclusions
from pqtap_model.errors import PqtapError
from tests.db.folders import write_run
from tests.support.cli import PROGRAM, Pqtap
from tests.support.processes import wait_for

NOBODY = 65534


def processes(results):
    """Those that work in the database's folder."""

    def works_there(process):
        try:
            return (process / "cwd").readlink().is_relative_to(results)
        except OSError:
            return False

    return [process for process in Path("/proc").glob("[0-9]*") if works_there(process)]


def postmaster(results):
    return int(next(results.glob("postgres/*/postmaster.pid")).read_text().split()[0])


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """Its results have a long, odd path below a private folder, which root gives to another user."""
    home = tmp_path_factory.mktemp("home")
    results = home / ("a long name, with 'spaces' & ü " * 4) / "results"
    results.mkdir(parents=True)
    home.chmod(0o700)
    if os.geteuid() == 0:
        os.chown(home, NOBODY, NOBODY)
    with Pqtap(results) as pqtap:
        yield pqtap


def test_several_commands_at_once_share_a_server_that_ends_with_the_last(program):
    commands = [program.start("sql", "select count(*) from runs", "--format", "csv") for _ in range(3)]
    assert [command.communicate() for command in commands] == [("count\n0\n", "")] * 3
    wait_for(lambda: not processes(program.results))


def test_after_db_url_it_stays_for_other_programs_until_db_stop(program):
    reader, writer = os.pipe()
    url = program("db", "url", pass_fds=[writer]).stdout.strip()
    os.close(writer)
    with os.fdopen(reader) as pipe:
        assert pipe.read() == ""  # It would wait for ever if the server had inherited the pipe.
    with pqtap_db.connect(program.results):
        pass
    answer = subprocess.run(
        [pqtap_db.server.program("psql"), url, "-Atc", "select 42"], capture_output=True, check=True
    )
    assert answer.stdout == b"42\n"
    assert "has stopped" in program("db", "stop").stderr
    assert not processes(program.results)


def test_it_stops_when_its_last_user_is_killed(program):
    user = program.start("sql", "select pg_sleep(600)")
    wait_for(lambda: len(processes(program.results)) > 5)
    user.kill()
    user.communicate()
    wait_for(lambda: not processes(program.results))


@pytest.mark.parametrize(
    "end",
    [lambda results: os.kill(postmaster(results), signal.SIGKILL), lambda results: Server(results).stop()],
)
def test_a_lost_server_is_an_error_and_the_next_use_starts_another(program, end):
    folder = write_run(program.results, [1])
    with pqtap_db.connect(program.results) as db:
        end(program.results)
        wait_for(lambda: not processes(program.results))
        with pytest.raises(PqtapError, match="The database failed"):
            pqtap_db.load_runs(db, [folder])
        with pqtap_db.connect_current(program.results) as again:
            assert again.query("select 1 from runs where folder like %s", ["%" + folder.name])


def test_a_server_that_hangs_as_it_stops_holds_no_one_up_for_ever(program, monkeypatch):
    (program.results / "postgres").mkdir(exist_ok=True)
    monkeypatch.setattr("pqtap_db.server._PATIENCE_S", 0.2)
    with (program.results / "postgres" / "users.lock").open("a") as users:
        fcntl.flock(users, fcntl.LOCK_EX)  # as its keeper does
        with pytest.raises(PqtapError, match="did not stop"), pqtap_db.connect(program.results):
            pass


def test_it_forgets_the_folders_and_exclusions_that_were_deleted(program):
    kept, deleted = (write_run(program.results, [ms], campaign="forget") for ms in (1, 9))
    exclusions.write(program.results, exclusions.Exclusion(reason="oops", campaign="forget"))
    with pqtap_db.connect_current(program.results) as db:
        shutil.rmtree(deleted)
        shutil.rmtree(program.results / "exclusions")
        os.utime(kept / "manifest.json", (1, 1))  # as after a copy
        pqtap_db.catch_up(db)
        assert db.column("select total_ms from latency where campaign = 'forget'") == [1]
        assert db.column("select count(*) from store.handshakes where total_ns > 5e6") == [0]


@pytest.mark.heavy
def test_a_database_that_is_deleted_while_it_runs_is_rebuilt(pqtap):
    write_run(pqtap.results, [1])
    pqtap("db", "start")
    before, old = pqtap.sql("table latency"), postmaster(pqtap.results)
    shutil.rmtree(pqtap.results / "postgres")
    assert pqtap.sql("table latency") == before
    with suppress(ProcessLookupError):
        os.kill(old, signal.SIGQUIT)  # By itself, it takes up to a minute to notice.


@pytest.mark.heavy
def test_an_ordinary_user_has_a_database_too(pqtap):
    disguise = ["unshare", "--user", f"--map-user={NOBODY}", f"--map-group={NOBODY}"] * (os.geteuid() == 0)
    command = [*disguise, PROGRAM, "sql", "select 42", "--format", "csv"]
    assert subprocess.run(command, env=pqtap.env, capture_output=True, check=True).stdout.endswith(b"42\n")


@pytest.mark.heavy
def test_a_damaged_database_names_its_remedy(pqtap):
    pqtap("sql", "select 1")
    wait_for(lambda: not processes(pqtap.results))  # A server that is still ending would write the file anew.
    next(pqtap.results.glob("postgres/*/global/pg_control")).write_text("nonsense")
    assert "`pqtap db rebuild`" in pqtap("sql", "select 1", status=1).stderr


def test_a_server_that_is_down_is_named_without_its_password(tmp_path):
    with (
        pytest.raises(PqtapError, match="Cannot reach") as error,
        pqtap_db.connect(tmp_path, f"host={tmp_path} password=hunter2"),
    ):
        pass
    assert "hunter2" not in str(error.value)
    assert not (tmp_path / "postgres").exists()
