"""Campaigns that began when peers read a user's certificates as they were saved."""

import json
import os

import pytest

from pqtap_testbed.planning import upgrade
from pqtap_testbed.planning.plan import HandshakePlan
from pqtap_testbed.planning.request import make_plan
from tests.support import pki, saved

STORED_KEYS = ("folder", "host", "digest", "algorithms", "oids", "der_bytes")


def as_stored_then(text):
    plan = json.loads(text)
    plan["conditions"]["stack openssl-3.5"] = "an earlier build"
    for entry in plan["entries"]:
        if own := entry["own_chain"]:
            entry["own_chain"] = {key: own[key] for key in STORED_KEYS}
    return json.dumps(plan)


@pytest.fixture
def folder(tmp_path):
    return pki.make(tmp_path / "mine", [pki.P256] * 3)


@pytest.mark.parametrize(
    ("form", "keys", "is_apart"),
    [
        ("CRLF", {}, False),
        ("remarks", {"auth": "mutual"}, False),
        ("root in a bundle", {}, False),
        ("root in a bundle", {"auth": "mutual"}, True),
        ("root in a bundle", {"client_peer": "curl"}, True),
        ("BOM before later blocks", {}, True),
        ("indented", {}, True),
        ("run together, no final newline", {}, True),
    ],
)
def test_later_runs_are_kept_apart_where_peers_may_have_read_something_else(folder, form, keys, is_apart):
    made = make_plan([], {"certificates": str(saved.FORMS[form](folder)), **keys})
    assert upgrade.normalise_certificates(made) == []
    plan = HandshakePlan.model_validate_json(as_stored_then(made.model_dump_json()))
    notes = upgrade.normalise_certificates(plan)
    assert (plan.entries[0].own_chain.pools_apart, len(notes)) == (is_apart, is_apart)
    assert upgrade.normalise_certificates(plan) == []


@pytest.mark.heavy
@pytest.mark.parametrize(("form", "is_apart"), [("seed-priv", True), ("oqskeypair", False)])
def test_later_runs_are_kept_apart_where_openssl_signed_in_place_of_liboqs(tmp_path, form, is_apart):
    pki.ml_dsa_key_as(pki.make(tmp_path, [pki.ML_DSA] * 3), form)
    made = make_plan([], {"certificates": str(tmp_path), "stack": "oqs-0.13"})
    plan = HandshakePlan.model_validate_json(as_stored_then(made.model_dump_json()))
    assert ["in place of liboqs" in note for note in upgrade.normalise_certificates(plan)] == [
        True
    ] * is_apart


@pytest.mark.parametrize(("saved_again", "runs"), [(False, [2]), (True, [1, 1])])
def test_a_stored_campaign_goes_on_in_its_pool_unless_its_files_were_saved_again(
    pqtap, folder, saved_again, runs
):
    options = ("--set", f"certificates={folder},minimal", "--rounds", 1, "--seconds", 0.05, "--name", "n")
    pqtap("run", *options)
    pools = (
        "select configuration, pool, runs from latency where certificates <> 'minimal' order by started_at"
    )
    (before,) = pqtap.sql(pools)
    file = pqtap.results / "campaigns/n/campaign.json"
    file.write_text(as_stored_then(file.read_text()))
    if saved_again:
        os.utime(folder / "chain.pem")
    said = pqtap("resume", "--rounds", 2).stderr
    after = pqtap.sql(pools)
    assert [row["runs"] for row in after] == runs
    assert (after[0]["pool"], after[-1]["configuration"]) == (before["pool"], before["configuration"])
    assert ("are not pooled with later ones" in said) == saved_again
    assert json.loads(file.read_text())["entries"][0]["own_chain"]["pools_apart"] == saved_again
