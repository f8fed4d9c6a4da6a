import subprocess

from pqtap_builds import commit
from tests.analyze import handmade
from tests.db.folders import write_run


def test_the_commit_is_shown_and_keeps_no_runs_apart(db, ask):
    for made_by in ("a" * 40, "b" * 40 + "-dirty", None):
        write_run(db.results, [1], pqtap_commit=made_by)
    assert [row["pqtap_commit"] for row in ask("select * from runs order by pqtap_commit")] == [
        "a" * 40,
        "b" * 40 + "-dirty",
        None,
    ]
    assert ask("select runs from latency") == [{"runs": 3}]


def test_an_import_records_the_commit(cli, db, tmp_path):
    cli("load", handmade.write(tmp_path / "a.pcap", handmade.handshake()))
    assert db.column("select pqtap_commit from runs") == [commit.of_pqtap()]


def test_a_checkout_tells_its_commit_and_its_changes_and_no_other_folder_does(tmp_path):
    def git(*arguments):
        command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", *arguments]
        return subprocess.run(
            command, cwd=tmp_path, check=True, capture_output=True, text=True
        ).stdout.strip()

    (tmp_path / "inner").mkdir()
    (file := tmp_path / "inner/file").write_text("1")
    git("init")
    assert commit.of_checkout(tmp_path) is None
    git("add", ".")
    git("commit", "-m", "First")
    assert commit.of_checkout(tmp_path) == git("rev-parse", "HEAD")
    assert commit.of_checkout(tmp_path / "inner") is None
    file.write_text("2")
    assert commit.of_checkout(tmp_path) == git("rev-parse", "HEAD") + "-dirty"
