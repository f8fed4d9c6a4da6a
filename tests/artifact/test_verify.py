"""`pqtap verify`, on bundles that are sound, changed or hostile."""

import base64
import gzip
import json
import os
import shutil
from pathlib import Path

import matplotlib
import pytest

from pqtap.artifact import figures, sums
from pqtap.artifact.figures import Likeness
from pqtap.artifact.layout import Description
from pqtap.artifact.sums import Problem
from pqtap_eval.drawing import files
from pqtap_eval.drawing.sheet import Sheet
from tests.foreign.hostile import ESCAPE, contents

PLOT = "figures/campaigns/night/plot"


@pytest.fixture
def bundle(made, tmp_path):
    return shutil.copytree(made, tmp_path / "copy")


def flip(file, place):
    content = bytearray(file.read_bytes())
    content[place] ^= 1
    file.write_bytes(content)


def test_a_copy_verifies_without_any_results_or_database_of_the_user(bundle, pqtap):
    before = contents(bundle)
    said = pqtap("verify", ".", cwd=bundle, env=pqtap.env | {"PQTAP_DB": "host=/nowhere"}).stdout
    assert "Sums: all" in said
    assert "Figures: all 8 files are identical" in said
    assert (contents(bundle), pqtap.results.exists()) == (before, False)


def test_one_changed_bit_in_any_file_is_named(bundle):
    for name in sums.files_of(bundle).keys() - {"SHA256SUMS"}:
        flip(bundle / name, place := (bundle / name).stat().st_size // 2)
        assert sums.check(bundle)[1] == {name: Problem.CHANGED}
        flip(bundle / name, place)


def test_so_is_any_in_the_sums_themselves(bundle):
    for place in (*range(90), -1):
        flip(bundle / "SHA256SUMS", place)
        assert sums.check(bundle)[1], place
        flip(bundle / "SHA256SUMS", place)


def test_changed_missing_and_added_files_are_named_and_nothing_is_measured(bundle, pqtap):
    table = min(bundle.glob("results/campaigns/night/runs/*/handshakes.csv.gz"))
    flip(table, 40)
    (bundle / "README.md").unlink()
    (bundle / f"results/new\n{ESCAPE}").touch()
    done = pqtap("verify", bundle, "--rerun", status=1)
    assert done.stdout.splitlines()[:3] == [
        "missing: README.md",
        f"changed: {table.relative_to(bundle)}",
        r"added: results/new\n\x1b]0;owned\x07",
    ]
    assert f"differs: {PLOT}.csv" in done.stdout
    assert "Nothing was measured" in done.stderr


def test_a_figure_that_the_data_does_not_give_is_found_although_the_sums_fit(bundle, pqtap):
    (data := bundle / f"{PLOT}.csv").write_text(data.read_text().replace(",23.", ",22."))
    (bundle / f"{PLOT}.svg").rename(bundle / "figures/extra.svg")
    description = json.loads((bundle / "bundle.json").read_text())
    description["versions"]["matplotlib"] = "3.9.0"
    (bundle / "bundle.json").write_text(json.dumps(description))
    sums.write(bundle)
    done = pqtap("verify", bundle, "--format", "json", status=1)
    assert {
        row["file"]: row["verdict"] for row in json.loads(done.stdout) if row["verdict"] != "identical"
    } == {
        f"{PLOT}.csv": "differs",
        f"{PLOT}.svg": "not in the bundle",
        "figures/extra.svg": "not from the data",
    }
    assert "pip install matplotlib==3.9.0" in done.stderr


def test_links_and_pipes_are_named_and_never_read(bundle, pqtap, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    os.mkfifo(bundle / "results/pipe")
    (bundle / "paper.toml").unlink()
    (bundle / "paper.toml").symlink_to(pipe)
    (bundle / "results/imported").symlink_to(tmp_path)
    with (bundle / "SHA256SUMS").open("a") as file:
        file.write(f"{'0' * 64}  ../pipe\n{'0' * 64}  {pipe}\n")
    assert sorted(pqtap("verify", bundle, status=1, timeout=120).stdout.splitlines()) == [
        "missing: ../pipe",
        f"missing: {pipe}",
        *(f"not a regular file: {name}" for name in ("paper.toml", "results/imported", "results/pipe")),
    ]


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"report": "../paper.toml"}, "is damaged: report"),
        ({"versions": {"pqtap": "1", "commit": None, "fonttools": "1", "matplotlib": "1; id"}}, "is damaged"),
        ({"format": 2}, "Upgrade pqtap"),
        ({"format": None}, "is damaged"),
    ],
)
@pytest.mark.heavy
@pytest.mark.sample
def test_a_description_is_a_strangers_data(bundle, pqtap, change, said):
    (file := bundle / "bundle.json").write_text(json.dumps(json.loads(file.read_text()) | change))
    sums.write(bundle)
    assert said in pqtap("verify", bundle, status=2).stderr


def test_what_is_no_bundle_is_refused(bundle, pqtap, tmp_path):
    assert "Name the folder" in pqtap("verify", tmp_path, status=2).stderr
    assert "Unpack it" in pqtap("verify", bundle / "README.md", status=2).stderr
    assert "Add --rerun" in pqtap("verify", bundle, "--rounds", 1, status=2).stderr


def test_another_pythons_packing_and_rounding_is_no_difference(tmp_path, monkeypatch):
    def pdf(width, level):
        monkeypatch.setattr(matplotlib, "rcdefaults", lambda: matplotlib.rc("pdf", compression=level))
        return files.picture(Sheet(width, 100), "pdf")

    def page(text, level):
        return b'<p data-x="%s">' % base64.b64encode(gzip.compress(text, level, mtime=0))

    versions = {
        "a.pdf": (pdf(100, 6), pdf(100, 1), pdf(101, 6)),
        "a.html": (page(b"flame", 9), page(b"flame", 1), page(b"frame", 9)),
        "a.csv": (b"x,0.30000000000000004,7\n", b"x,0.3,7\n", b"x,0.3000001,7\n"),
    }
    for place, folder in enumerate(("drawn", "same/figures", "other/figures")):
        (tmp_path / folder).mkdir(parents=True)
        for name, each in versions.items():
            (tmp_path / folder / name).write_bytes(each[place])
    assert set(figures.compare(tmp_path / "same", tmp_path / "drawn").values()) == {Likeness.SAME}
    assert set(figures.compare(tmp_path / "other", tmp_path / "drawn").values()) == {Likeness.DIFFERS}


def test_a_stored_bundle_opens():
    """A later release may draw it differently."""
    bundle = Path(__file__).parents[1] / "stored/bundle-1"
    assert sums.check(bundle)[1] == {}
    with figures.fresh_database(bundle) as db:
        assert figures.read_settings(db, bundle, Description.read(bundle).report).campaigns == ["night"]
        assert (db.column("select distinct testbed from latency"), db.unloaded) == (["testbed-1"], {})
