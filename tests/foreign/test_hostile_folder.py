"""Every command that reads, on a folder that was made to run its sender's commands."""

import csv
import json
from types import SimpleNamespace

import pytest

import pqtap as api
from pqtap_db.server import Server
from tests.foreign import hostile
from tests.support.cli import Pqtap

pytestmark = [pytest.mark.heavy, pytest.mark.sample]

TIMES = "select kem, total_ms, server_bytes from latency where campaign = 'night' order by kem"
CAMPAIGN = ("--kem", "X25519,MLKEM768", "--sig", "ed25519", "--rounds", 1, "--seconds", 0.05)


@pytest.fixture(scope="module")
def sent(module_pqtap, tmp_path_factory):
    sender, outside = module_pqtap, tmp_path_factory.mktemp("outside")
    sender("run", *CAMPAIGN, "--name", "night")
    (file := sender.results.with_name("report.toml")).write_text('[[show]]\nname = "plot"\n')
    sender("report", "--file", file)
    times = sender.sql(TIMES)
    hostile.poison_database(sender.results, outside / "marker")
    assert len(sender.sql(TIMES)) == 1
    (outside / "marker").unlink()  # The poison works where the database is trusted.
    hostile.copy(sender.results, results := tmp_path_factory.mktemp("inbox") / "results", outside)
    with Pqtap(results) as reader:
        yield SimpleNamespace(reader=reader, outside=outside, times=times, report_file=file)
    Server(results).erase()


@pytest.fixture
def reader(sent):
    """Whatever a test does with it, nothing outside changes, their database stays, and no escape gets out."""

    def run(*arguments, **options):
        done = sent.reader(*arguments, timeout=300, **options)
        assert "\x1b" not in done.stdout + done.stderr
        assert "Finding out what" not in done.stderr
        return done

    watched = (sent.outside, sent.reader.results / "postgres")
    before = list(map(hostile.contents, watched))
    yield run
    assert list(map(hostile.contents, watched)) == before


def test_queries_give_the_numbers_of_the_run_folders(sent, reader):
    first = reader("sql", TIMES, "--format", "json")
    assert json.loads(first.stdout) == sent.times
    assert "was not made by you in this place" in first.stderr
    assert api.query(TIMES, results=sent.reader.results) == sent.times
    assert "MLKEM768" in reader("sql", input=f"{TIMES};").stdout
    (row,) = json.loads(reader("compare", "kem=X25519", "kem=MLKEM768", "--format", "json").stdout)
    assert [row["b_ms"], row["a_ms"]] == pytest.approx([each["total_ms"] for each in sent.times])


def test_so_does_the_report(sent, reader):
    reader("report", "night", "--file", sent.report_file)
    with (sent.reader.results / "report/campaigns/night/plot.csv").open() as file:
        drawn = {row["kem"]: float(row["total_ms"]) for row in csv.DictReader(file)}
    assert drawn == pytest.approx({row["kem"]: row["total_ms"] for row in sent.times})


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        ("status", 0, "night"),
        ("status night", 0, r"\x1b]0;owned"),
        ("exclude", 0, r"a backup ran\x1b"),
        ("load", 1, "no regular file"),
        ("load --redissect", 1, "symbolic link"),
        ("db check", 1, "Some run folders are damaged"),
        ("db url", 0, "databases"),
        ("db stop", 0, "has stopped"),
        ("db rebuild", 1, "2 loaded"),
        ("db trust", 2, "free of symbolic links"),
        ("campaign stop night", 0, "not running"),
    ],
)
def test_the_other_commands(reader, command, status, said):
    done = reader(*command.split(), status=status)
    assert said in done.stdout + done.stderr


def test_its_runs_load_into_ones_own_folder(sent, reader, pqtap):
    reader("load", sent.reader.results, "--results", pqtap.results, status=1)  # The pipe is no run.
    assert pqtap.sql(TIMES) == sent.times


def test_resume_shows_all_that_would_run_and_runs_none_of_it(sent, reader):
    said = reader("resume", "night", "--rounds", 2, "--allow-changes", status=2).stderr
    for line in (
        f"the shell command: touch {sent.outside}/marker",
        f"testbed file {sent.reader.results}/lab.toml",
        f"the libraries in {sent.reader.results}/openssl",
        "the server theirs, command: sh -c 'touch ",
        "repeat the command with --trust",
    ):
        assert line in said


def test_it_can_be_pruned_renamed_and_deleted(sent, reader):
    assert "Captures deleted: 2" in reader("campaign", "prune", "night").stderr
    reader("campaign", "rename", "night", "theirs")
    reader("campaign", "delete", "theirs", "--yes")
    assert not (sent.reader.results / "campaigns/theirs").exists()
