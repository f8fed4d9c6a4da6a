"""A link in a results folder is read through, and never written through."""

import shutil
from pathlib import Path

import pytest

from pqtap_campaign import upkeep
from pqtap_campaign.status import status_of
from pqtap_campaign.store import Campaign
from pqtap_eval.report.outfolder import CONTENTS, replace_files
from pqtap_importing.pool import only_writer
from pqtap_model import exclusions
from pqtap_model.errors import UsageError
from pqtap_testbed.planning.request import make_plan
from tests.foreign.hostile import contents, link

STORED = Path(__file__).parents[1] / "stored/format-1/results"


def night(results):
    return Campaign.open(results, "night")


def exclude(results):
    exclusions.write(results, exclusions.Exclusion(reason="noise", campaign="night"))


def load(results):
    with only_writer(results):
        pass


def begin(results):
    Campaign.create(results, make_plan(["quick"], {}, name="new"))


@pytest.mark.parametrize(
    ("linked", "write"),
    [
        ("campaigns", begin),
        ("campaigns/new", begin),
        ("campaigns/night", lambda results: upkeep.delete(night(results))),
        ("campaigns/night/runs", lambda results: upkeep.set_rounds(night(results), 9)),
        ("campaigns/night/damaged", lambda results: upkeep.set_rounds(night(results), 9)),
        ("campaigns/night/runs/0001-0001-*", lambda results: upkeep.prune(night(results))),
        ("exclusions", exclude),
        ("imported", load),
        ("imported/theirs/runs", load),
    ],
)
def test_a_folder_of_data_behind_a_link_is_read_but_not_changed(tmp_path, linked, write):
    shutil.copytree(STORED, results := tmp_path / "results")
    path, aim = min(results.glob(linked), default=results / linked), tmp_path / "outside"
    path.mkdir(parents=True, exist_ok=True)
    link(path, path.rename(aim))
    before = contents(aim)
    assert status_of(night(results)).done == 6
    with pytest.raises(UsageError, match=f"is a symbolic link to {aim}"):
        write(results)
    assert contents(aim) == before


@pytest.mark.parametrize("linked", ["", "figures", "figures/a.svg", "old", CONTENTS])
def test_a_report_takes_the_place_of_a_link_in_its_results_folder(tmp_path, linked):
    out, outside = tmp_path / "results/report", tmp_path / "outside"
    replace_files(out, {"figures/a.svg": b"1", "old/b.svg": b"1"}, out.parent)
    with (out / CONTENTS).open("a") as listed:
        listed.write(f"../../outside/kept\n{outside}/kept\n\n.\n")
    outside.mkdir()
    (outside / "kept").touch()
    link(out / linked, (out / linked).rename(outside / "aim"))
    before = contents(outside)
    replace_files(out, {"figures/a.svg": b"2"}, out.parent)
    assert (out / "figures/a.svg").read_bytes() == b"2"
    assert contents(outside) == before


def test_elsewhere_the_folder_that_was_named_may_be_a_link_but_holds_none(tmp_path):
    (paper := tmp_path / "paper").mkdir()
    link(out := tmp_path / "out", paper)
    replace_files(out, {"a.svg": b"1"}, tmp_path / "results")
    link(paper / "figures", tmp_path)
    with pytest.raises(UsageError, match="symbolic link"):
        replace_files(out, {"figures/b.svg": b"1"}, tmp_path / "results")
    assert (paper / "a.svg").read_bytes() == b"1"
