"""What a bundle holds, and what `pqtap bundle` refuses."""

import json
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml

from pqtap_model import exclusions
from tests.artifact.conftest import REPORT, asked, write_night
from tests.db.folders import run_id, write_run
from tests.eval.campaigns import TWO, everything
from tests.foreign.hostile import contents
from tests.support.cli import Pqtap
from tests.support.unpacking import holding, unpacked

STORED = Path(__file__).parents[1] / "stored"
RESULTS = "select campaign, pool, runs, total_ms, server_bytes from latency order by pool"
RUNS = "select run, campaign, valid, excluded, pool from runs order by run"


def test_its_figures_are_those_of_the_paper_and_its_sums_are_sha256sums(made, module_pqtap, tmp_path):
    module_pqtap("report", "--file", made.with_name("paper.toml"), "--out", tmp_path)
    for name in (
        "macros.tex",
        *(f"campaigns/night/{each}" for each in ("plot.pdf", "plot.csv", "costs.tex")),
    ):
        assert (made / "figures" / name).read_bytes() == (tmp_path / name).read_bytes()
    subprocess.run(["sha256sum", "--check", "--strict", "--quiet", "SHA256SUMS"], cwd=made, check=True)
    assert (made / "paper.toml").read_text().replace('campaigns = ["night"]\n', "").split() == REPORT.split()


def test_it_credits_those_who_were_named(made):
    cff = yaml.safe_load((made / "CITATION.cff").read_text())
    assert cff["authors"] == [{"family-names": "Müller", "given-names": "Ada"}, {"name": "The X project"}]
    assert (cff["title"], cff["type"], cff["license"]) == ("Costs of 5 * [3]", "dataset", "CC-BY-4.0")
    zenodo = json.loads((made / ".zenodo.json").read_text())
    assert zenodo["creators"] == [{"name": "Müller, Ada"}, {"name": "The X project"}]
    assert (made / "README.md").read_text().startswith("# Costs of 5 \\* \\[3\\]\n")


def test_reading_it_adds_nothing_to_it(made, module_pqtap):
    before = contents(made)
    assert asked(made, RESULTS) == module_pqtap.sql(RESULTS)
    assert "bundle" in module_pqtap("run", "quick", "--results", made / "results", status=2).stderr
    assert contents(made) == before


@pytest.mark.heavy
@pytest.mark.sample
def test_exclusions_names_and_times(pqtap, tmp_path):
    night, runs = datetime(2020, 1, 1, tzinfo=UTC), []
    for number in range(8):  # Ten seconds each, on two nights.
        began = night + timedelta(days=number // 4, seconds=10 * (number % 4))
        times = {"started_at": began, "ended_at": began + timedelta(seconds=10), "campaign_created_at": night}
        runs.append(write_run(pqtap.results, [1 + number], campaign="draft", round=number + 1, **times))
    write_night(pqtap.results, "private")
    pqtap("exclude", "--campaign", "draft", "--since", "2020-01-02T00:00:15Z", "--reason", "a backup ran")
    pqtap("exclude", "--campaign", "private", "--reason", "my own business")
    exclusions.write(pqtap.results, mistake := exclusions.Exclusion(reason="mistaken", run=run_id(runs[0])))
    exclusions.write(pqtap.results, exclusions.Exclusion(reason="taken back", undoes=mistake.exclusion))
    pqtap("campaign", "rename", "draft", "final")
    (file := tmp_path / "r.toml").write_text('campaigns = ["private"]\nshow = {name = "plot"}')
    before = [contents(pqtap.results / name) for name in ("campaigns", "exclusions")]

    said = pqtap("bundle", "final", "--file", file, "--out", out := tmp_path / "artifact").stderr
    assert [contents(pqtap.results / name) for name in ("campaigns", "exclusions")] == before
    assert asked(out, RUNS) == [run for run in pqtap.sql(RUNS) if run["campaign"] == "final"]
    assert asked(out, "select reason, runs from exclusions") == [{"reason": "a backup ran", "runs": 2}]
    assert holding(unpacked(out), "private", "draft", "my own business", "mistaken") == []
    assert "| final has no plan | 80 s |" in (out / "README.md").read_text()
    assert "names no author" in said
    with Pqtap(tmp_path / "reader") as reader:
        reader("load", out / "results")
        assert reader.sql(RUNS) == asked(out, RUNS)
    assert "creators" not in json.loads((out / ".zenodo.json").read_text())


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (["nihgt"], "Did you mean night?"),
        (["--anonymous", "--author", "Müller, Ada"], "names no author"),
        (["--hide", "x"], "Add --anonymous"),
        (["--license", "free for all"], "CC-BY-4.0"),
        (["--author", "A, B, C"], "for each"),
    ],
)
@pytest.mark.heavy
@pytest.mark.sample
def test_a_mistake_leaves_nothing(made, module_pqtap, tmp_path, options, said):
    assert said in module_pqtap("bundle", *options, "--out", tmp_path / "new", status=2).stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.heavy
@pytest.mark.sample
def test_a_shared_database_gives_the_same_but_not_other_peoples_runs(made, module_pqtap, pqtap, tmp_path):
    dsn = module_pqtap("db", "url").stdout.strip()
    options = ("--db", dsn, "--file", made.with_name("paper.toml"), "--out", tmp_path / "new")
    assert "has no folder in" in pqtap("bundle", *options, status=2).stderr
    module_pqtap("bundle", *options)
    assert unpacked(tmp_path / "new/figures") == unpacked(made / "figures")


def test_it_overwrites_nothing(made, module_pqtap):
    assert "exists" in module_pqtap("bundle", "--out", made, status=2).stderr
    assert "beside it" in module_pqtap("bundle", "--out", module_pqtap.results / "new", status=2).stderr


@pytest.mark.heavy
@pytest.mark.sample
def test_a_figure_that_cannot_be_drawn_leaves_nothing(made, module_pqtap, tmp_path):
    (file := tmp_path / "r.toml").write_text('show = {name = "flames"}')
    said = module_pqtap("bundle", "--file", file, "--out", tmp_path / "new", status=1).stderr
    assert ("Cannot draw flames" in said, list(tmp_path.iterdir())) == (True, [file])


@pytest.mark.heavy
@pytest.mark.sample
def test_damaged_runs_and_namesakes_are_refused(pqtap, tmp_path):
    first, *_ = write_night(pqtap.results, campaign_created_at=datetime(2020, 1, 1, tzinfo=UTC))
    pqtap("load")
    (first / "handshakes.csv.gz").write_bytes(b"")
    assert f"{first} is damaged" in pqtap("bundle", "--out", tmp_path / "new", status=1).stderr
    shutil.rmtree(first)
    write_night(tmp_path / "theirs", campaign_created_at=datetime(2021, 1, 1, tzinfo=UTC))
    pqtap("load", tmp_path / "theirs")
    assert "campaign rename 'night~" in pqtap("bundle", "night", "--out", tmp_path / "new", status=2).stderr


@pytest.mark.heavy
@pytest.mark.parametrize("stored", ["format-1", "format-2", "format-2/deployments", "release-0.3"])
@pytest.mark.parametrize("options", [["--captures"], ["--anonymous"]], ids=str)
def test_what_earlier_releases_stored_is_bundled_whole(pqtap, tmp_path, stored, options):
    shutil.copytree(STORED / stored / "results", pqtap.results)
    pqtap("bundle", *options, "--out", out := tmp_path / "artifact")
    assert "are identical" in pqtap("verify", out).stdout
    runs = "select run, campaign, valid, excluded, handshakes from runs order by run"
    assert asked(out, runs) == pqtap.sql(runs)
    assert holding(unpacked(out), "/var/cache", "/tmp/", "/home/", "/root/") == []
    before = contents(out)
    pqtap("status", "--results", out / "results")
    assert contents(out) == before


@pytest.mark.heavy
def test_every_figure_is_drawn_again_byte_for_byte(pqtap, tmp_path):
    everything(pqtap.results, TWO, ["X25519", "kyber512"], ["rsa:2048", "dilithium2"], 2)
    pqtap("bundle", "--anonymous", "--out", out := tmp_path / "artifact")
    elsewhere = pqtap.env | {"TZ": "Asia/Tokyo", "LC_ALL": "C", "PYTHONHASHSEED": "7"}
    rows = json.loads(pqtap("verify", out, "--format", "json", env=elsewhere).stdout)
    assert len(rows) > 200
    assert [row for row in rows if row["verdict"] != "identical"] == []
