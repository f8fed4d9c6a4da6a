"""A series in a bundle."""

import pytest

from pqtap_model import acceptances
from tests.artifact.conftest import asked
from tests.db.test_history import night
from tests.eval.reading import parse_csv
from tests.support.unpacking import holding, unpacked

TABLE = "campaigns/night-2/history-table.csv"


@pytest.fixture(scope="module")
def file(module_pqtap):
    """A report file. The second night has a change that was accepted."""
    for number in (1, 2):
        night(module_pqtap.results, number, size=1200 + 100 * number, rounds=1, testbed="hyrule")
    module_pqtap("history", "nightly", "--accept", "night-2", "--reason", "hyrule got /srv/zelda/chain")
    (file := module_pqtap.results.with_name("r.toml")).write_text(
        'campaigns = ["nightly"]\nshow = {name = "history"}'
    )
    return file


@pytest.mark.parametrize("options", [["nightly"], ["--anonymous"]], ids=str)
@pytest.mark.heavy
@pytest.mark.sample
def test_its_name_brings_all_nights_and_what_was_accepted(module_pqtap, file, tmp_path, options):
    said = module_pqtap("bundle", *options, "--file", file, "--out", out := tmp_path / "artifact").stderr
    assert "lacks earlier nights" not in said
    (row,) = parse_csv((out / "figures" / TABLE).read_bytes())
    assert (row["since"], row["verdict"]) == ("night-2", "accepted")
    assert "are identical" in module_pqtap("verify", out).stdout
    assert "| Night by night | past nights cannot be measured again |" in (out / "README.md").read_text()
    (theirs,) = acceptances.read_all(module_pqtap.results)
    private = ["zelda", *(["hyrule", *theirs.covers] if "--anonymous" in options else [])]
    assert holding(unpacked(out), *private) == []


@pytest.mark.heavy
@pytest.mark.sample
def test_one_night_comes_alone_and_its_author_hears_of_it(module_pqtap, file, tmp_path):
    (plot := tmp_path / "r.toml").write_text('show = {name = "table"}')
    said = module_pqtap("bundle", "night-2", "--file", plot, "--out", out := tmp_path / "artifact").stderr
    assert "The history of 'nightly' lacks earlier nights" in said
    assert asked(out, "select distinct campaign from runs") == [{"campaign": "night-2"}]
