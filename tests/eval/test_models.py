"""No output passes a modelled algorithm off as measured."""

import pytest

from pqtap_eval.compare import compare
from pqtap_eval.report import methods
from pqtap_eval.report.mixes import mixes_of
from pqtap_eval.report.presets import presets
from pqtap_eval.results import views
from pqtap_model.mix import Part, Weight
from pqtap_testbed.planning.models import read_model
from tests.db.folders import write_run
from tests.eval.campaigns import DRIFT, candidates
from tests.eval.reading import entries, named, parse_csv, said, source, svg_texts

FAST, SLOW = "mine-sig500-sign0.1ms", "mine-sig9000-sign5ms"
SIZES = {"kind": "sig", "public_key_bytes": 900, "signature_bytes": 700, "verify": "0.1ms"}


@pytest.fixture(scope="module")
def db(scratch):
    candidates(scratch.results, "models", ("delay 10ms", "delay 20ms"))
    return source(scratch).db


def measure(db, campaign, ms, sign=None, sig="mine", **manifest):
    models = read_model(sig, {**SIZES, "sign": sign}) if sign else []
    factors = {"sig": sig, **manifest.pop("factors", {})}
    for index, drift in enumerate(DRIFT, 1):
        write_run(
            db.results,
            [ms * drift],
            campaign=campaign,
            factors=factors,
            models=models,
            round=index,
            **manifest,
        )


@pytest.mark.parametrize("view", ["runs", "handshakes", "run_latency", "latency", "headroom", "cost"])
def test_the_views_mark_the_modelled_rows(db, view):
    rows = db.query(f"select distinct sig, modelled from {view} where campaign = 'models'")
    assert len(rows) >= 6
    assert all(row["modelled"] == (row["sig"] != "mldsa44") for row in rows)


def test_the_view_models_has_the_declaration_and_sql_spells_its_name(db):
    sql = """select distinct sweep, public_key_bytes, output_bytes, sign_ms, verify_ms, keygen_ms
        from models where campaign = 'models' and name = spell_sig('MINE_SIG9000_SIGN5MS')"""
    assert [list(row.values()) for row in db.query(sql)] == [["mine", 900, 9000, 5, 0.1, None]]


def test_two_declarations_under_one_name_never_pool(db):
    measure(db, "redeclared", 1, "1ms")
    measure(db, "redeclared", 9, "9ms")
    assert [row.runs for row in source(db, "redeclared").rows(views.LATENCY)] == [6, 6]


def test_a_real_algorithm_is_not_marked_for_a_model_of_its_name_in_another_campaign(db):
    measure(db, "planned", 1, "1ms")
    measure(db, "implemented", 2)
    (figure,) = entries(db, "plot", "planned", "implemented", x="campaign")
    assert {"planned‡", "implemented"} <= set(svg_texts(figure.files["svg"]))
    (real,) = entries(db, "plot", "implemented")
    assert "‡" not in real.caption + real.files["svg"].decode()


def test_one_figure_shows_which_sizes_and_times_beat_ml_dsa_on_each_link(db):
    (figure,) = entries(db, "sweep", "models")
    texts = set(svg_texts(figure.files["svg"]))
    assert {"Signature (bytes)", "% over ML-DSA-44", "signing 0.1 ms", "20 ms RTT", "40 ms RTT"} <= texts
    assert "clearly so in 4 of 12" in figure.caption
    assert figure.faults == []
    rows = [row for row in parse_csv(figure.files["csv"]) if row["link"] == "delay 10ms"]
    winners = {(row["signature_bytes"], row["sign_ms"]) for row in rows if row["verdict"] == "faster"}
    assert winners == {("500", "0.1"), ("2420", "0.1")}
    assert float(rows[0]["percent"]) == pytest.approx(100 * (20.6 / 23.42 - 1))


@pytest.mark.heavy
@pytest.mark.sample
def test_every_figure_and_table_with_a_model_says_so_even_under_the_authors_caption(db):
    made = [entry for name in presets() for entry in entries(db, name, "models", caption="Ours wins.")]
    shown = [entry for entry in made if entry.kind in ("plot", "table")]
    assert len(shown) > 8
    for entry in shown:
        assert "‡ is modelled" in entry.caption, entry.key
        assert any(row["modelled"] == "true" for row in parse_csv(entry.files["csv"])), entry.key
        text = " ".join(map(str, entry.grid.lines)) if entry.grid else entry.files["svg"].decode()
        assert text.count(FAST) == text.count(f"{FAST}‡"), entry.key
    assert rb"$^\ddagger$" in next(entry for entry in shown if entry.name == "costs").files["tex"]


def test_findings_macros_and_methods_say_so(db):
    about_models = [text for text in said(db, "models") if "mine" in text]
    assert about_models
    assert all("declared, not measured" in text for text in about_models)
    macros = named(db, "costs", "models")
    own = next(values for key, values in macros.items() if key.startswith(f"models/X25519/{SLOW}"))
    real = next(values for key, values in macros.items() if key.startswith("models/X25519/mldsa44"))
    assert own["cost"].endswith("more (modelled)")
    assert ("modelled" in own, "modelled" in real) == (True, False)
    data = source(db, "models")
    (facts,) = methods.facts(data, data.rows(views.RUN_GROUPS)).values()
    assert FAST in facts["Modelled"]


def test_compare_takes_a_models_name_and_marks_either_side(db):
    for a, b, side in ((f"sig={FAST.upper()}", "sig=mldsa44", "A"), ("sig=mldsa44", f"sig={FAST}", "B")):
        found = compare(db, a, b, campaigns=["models"])
        assert {(row["modelled"], row["also_differs"]) for row in found.records()} == {(True, None)}
        assert f"{side} is modelled, not measured: {FAST}" in found.warnings
        assert "modelled" in found.table().headings


def test_a_report_file_may_name_a_model(db, pqtap, tmp_path):
    candidates(pqtap.results, "models")
    text = f'order = ["{SLOW}"]\nwhere = {{ sig = ["mldsa44", "{SLOW}"] }}\n[[show]]\nname = "table"'
    (tmp_path / "r.toml").write_text(text)
    pqtap("report", "--file", tmp_path / "r.toml")
    (table,) = pqtap.results.glob("report/campaigns/models/table*.csv")
    assert [row["sig"] for row in parse_csv(table.read_bytes())] == [SLOW, "mldsa44"]


@pytest.mark.heavy
@pytest.mark.sample
def test_a_sweeps_name_in_a_report_file_stands_for_all_its_points(pqtap, tmp_path):
    candidates(pqtap.results, "models")
    sweep = SLOW.partition("-")[0]
    (tmp_path / "r.toml").write_text(f'where = {{ sig = "{sweep}" }}\n[[show]]\nname = "table"')
    assert "`where`" not in pqtap("report", "--file", tmp_path / "r.toml").stderr
    (table,) = pqtap.results.glob("report/campaigns/models/table*.csv")
    points = {row["name"] for row in pqtap.sql("table models")}
    assert {row["sig"] for row in parse_csv(table.read_bytes())} == points > {SLOW}


def test_a_scenario_and_a_mix_are_marked_although_their_labels_name_no_algorithm(db):
    weights = [Weight(factor="link", value="none", share=1)]
    for position, (label, sig, sign) in enumerate([("today", "ed25519", None), ("ours", "mine", "1ms")]):
        part = Part(scenario=label, weights=weights, own=weights)
        measure(
            db, "labelled", 1 + position, sign, sig, label=label, position=position, mix=part, experiment=""
        )
    (figure,) = entries(db, "plot", "labelled")
    assert {"today", "ours‡"} <= set(svg_texts(figure.files["svg"]))
    (mix,) = mixes_of(source(db, "labelled"))
    assert [mix.name(row) for row in mix.whole.rows] == ["today", "ours‡"]
    assert db.column("select modelled from mix where campaign = 'labelled' order by position") == [
        False,
        True,
    ]


def test_the_sheets_of_other_authors_mark_a_model_and_give_it_no_level(db):
    for kem in ("X25519", "MLKEM768"):
        measure(db, "sheets", 1, sig="rsa:2048", factors={"kem": kem})
        measure(db, "sheets", 2, "1ms", factors={"kem": kem})
    for name in ("latencies", "deviations"):
        (sheet,) = entries(db, name, "sheets")
        found = {(row["sig"], row["modelled"], bool(row["level"])) for row in parse_csv(sheet.files["csv"])}
        assert found == {("rsa:2048", "false", True), ("mine", "true", False)}


def test_the_data_of_a_historys_figure_marks_a_model(db):
    for night in ("first", "second"):
        measure(db, night, 1 + len(night), "1ms", series="nightly")
    (figure, *_) = entries(db, "history", "second")
    assert {row["modelled"] for row in parse_csv(figure.files["csv"])} == {"true"}
