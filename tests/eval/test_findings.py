"""What the page says in words."""

import re
from uuid import uuid4

import pytest
from markupsafe import Markup

import pqtap_db
from pqtap_eval import effects, methods, tables
from pqtap_eval.data import Dataset
from pqtap_eval.report import write_report
from pqtap_eval.settings import Settings
from pqtap_model.manifest import Turns
from tests.db.folders import failed, write_run
from tests.eval.campaigns import rehearse


def dataset(db, campaign):
    pqtap_db.catch_up(db)
    return Dataset.of(db, [campaign])


def problems(db, campaign):
    grid = tables.grid(methods.problems(dataset(db, campaign)))
    return [dict(zip((column.heading for column in grid.columns), line, strict=True)) for line in grid.lines]


def test_the_findings_begin_with_the_largest_effect_of_each_factor(authored):
    link, sig, chain = effects.largest(dataset(authored, "author"))
    assert link.text.startswith("Link: going from “direct link” to “50 ms RTT, 5 Mbit/s up, 20 Mbit/s down”")
    assert sig.text.startswith("Signature: going from “RSA-2048” to “ECDSA P-256”")
    assert "50.0 % (50.0 to 50.0) shorter" in sig.text
    assert chain.text == (
        "Certificate chain: going from “no intermediate” to “with intermediate” makes the handshake "
        "96.2 % (96.2 to 96.2) longer. The medians are 52.0 and 102 ms "
        "(ML-DSA-65, 50 ms RTT, 5 Mbit/s up, 20 Mbit/s down)."
    )
    assert "in 12 comparisons" in chain.covers
    assert "Campaign author" in chain.covers


def test_a_clear_effect_comes_before_a_larger_one_that_may_be_noise(scratch):
    for index, noisy in enumerate((5, 30, 30, 30, 30, 30), 1):
        for factors, ms in (({}, 10), ({"flush": "buffered"}, 11), ({"auth": "mutual"}, noisy)):
            write_run(scratch.results, [ms], campaign="noisy", round=index, factors=factors)
    clear, unclear = effects.largest(dataset(scratch, "noisy"))
    assert "“buffered” makes the handshake 10.0 % (10.0 to 10.0) longer" in clear.text
    assert "may be noise" in unclear.covers


def test_survivors_are_no_effect(scratch):
    for kem, handshakes in {"X25519": [10], "MLKEM512": [11], "MLKEM768": [1, failed("alert")]}.items():
        write_run(scratch.results, handshakes, campaign="lucky", factors={"kem": kem})
    (effect,) = effects.largest(dataset(scratch, "lucky"))
    assert "“ML-KEM-512” makes the handshake 10.0 % (no interval) longer" in effect.text
    assert "Failures rule out 1 more." in effect.covers


def test_the_experiment_on_chains_has_findings(scratch):
    rehearse(scratch.results, "chains", ["chains"], profiled=False)
    assert any(
        each.text.startswith("Certificate chain") for each in effects.largest(dataset(scratch, "chains"))
    )


def test_the_largest_asymmetry_on_the_page_is_the_largest_of_its_macros(authored, tmp_path):
    write_report(authored, ["author"], tmp_path, Settings.parse({"show": {"name": "asymmetry"}}, ""))
    macros = re.findall(r"\{largest_bytes_ratio\}\{(.*)\}", (tmp_path / "macros.tex").read_text())
    assert macros == ["5.71", "11.4"]
    page = Markup((tmp_path / "index.html").read_text()).striptags()
    assert "11.4 times the client's bytes (ML-DSA-65, 20 ms RTT, with intermediate)" in page
    assert "Covers 24 configurations." in page


def test_failed_handshakes_are_counted_apart_from_their_runs(scratch):
    for index in (1, 2):
        write_run(scratch.results, [1, *[failed("timeout")] * 3], campaign="counts", round=index)
    (row,) = (row for row in problems(scratch, "counts") if row["What"] == "Failed handshakes")
    assert (row["Handshakes"], row["Runs"]) == ("6", "2")


def test_a_warning_appears_once(scratch):
    behind = "the link emulator fell behind by up to 3 ms"
    emulation = {"emulator": "relay", "fell_behind": True}
    for kem in ("X25519", "MLKEM768"):
        write_run(
            scratch.results,
            [1],
            campaign="late",
            factors={"kem": kem},
            warnings=[behind] * 2,
            emulation=emulation,
        )
    warnings = [(row["Detail"], row["Runs"]) for row in problems(scratch, "late") if row["What"] == "Warning"]
    assert warnings == [(behind, "2")]


@pytest.mark.parametrize(
    ("in_turns", "text"), [(0, None), (1, "1 of 2 runs took turns"), (2, "2 of 2 runs took turns")]
)
def test_the_methods_say_how_many_runs_took_turns(scratch, in_turns, text):
    campaign = f"{in_turns} in turns"
    turns = Turns(group=uuid4(), runs=2, turn_ns=1, taken=1, longest_ns=1)
    for index, link in enumerate(("none", "5g")):
        method = (
            {"turns": turns, "settings": {"interleave": True, "keep_awake": True}} if index < in_turns else {}
        )
        write_run(scratch.results, [1], campaign=campaign, factors={"link": link}, **method)
    (facts,) = methods.facts(dataset(scratch, campaign)).values()
    assert (facts.get("Turns", "").partition(":")[0] or None) == text
    assert ("The others ran one after another." in facts.get("Turns", "")) == (in_turns == 1)
    assert facts.get("Cores kept awake") == (text and text.removesuffix(" took turns"))
