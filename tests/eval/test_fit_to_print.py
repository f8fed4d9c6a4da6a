"""The papers' figures and tables on experiments that they were not made for."""

import itertools
import re

import pytest

import pqtap_db
from pqtap_eval.drawing.font import wrap
from pqtap_eval.report.build import write_report
from pqtap_eval.report.presets import presets
from pqtap_eval.report.settings import Settings
from pqtap_model import catalogue
from tests.db.folders import write_run
from tests.eval.campaigns import LINKS, SIGS
from tests.eval.looking import panels
from tests.eval.reading import entries, pdflatex, results, rows, svg_texts

DIRECT = {"link": "none", "chain": "sig/sig"}


def texts(db, name):
    (figure,) = entries(db, name, "author", where=DIRECT)
    return svg_texts(figure.files["svg"])


@pytest.mark.parametrize("name", ["phases", "distributions", "algorithms", "pareto"])
def test_all_the_links_that_a_filter_names_are_drawn(authored, name):
    links = ["none", "delay 10ms"]
    assert {row["link"] for row in rows(authored, name, "author", where={"link": links})} == set(links)


@pytest.mark.parametrize("name", ["phases", "algorithms", "pareto"])
def test_a_campaign_without_the_default_link_is_drawn(scratch, name):
    for link in ("5g", "lte-m"):
        for kem in ("X25519", "MLKEM768"):
            write_run(scratch.results, [1], campaign=f"mobile {name}", factors={"kem": kem, "link": link})
    assert {row["link"] for row in rows(scratch, name, f"mobile {name}")} == {"5g", "lte-m"}


def test_three_values_are_all_drawn_and_of_more_the_caption_says_that_one_is(authored, swept):
    assert {row["link"] for row in rows(authored, "pareto", "author")} == set(LINKS)
    assert entries(authored, "pareto", "author")[0].key == "author/pareto"
    (figure,) = entries(swept, "pareto", "sweep")
    assert "The campaign has 31 values for the MTU; only one is shown." in figure.caption


@pytest.mark.heavy
@pytest.mark.sample
@pytest.mark.heavy
@pytest.mark.sample
def test_a_long_sweep_does_not_multiply_the_figures(swept):
    made = {name: entries(swept, name, "sweep") for name in presets() if name != "latencies"}
    assert max(map(len, made.values())) <= 2
    assert {row["mtu"] for row in made["pareto"][0].item.records} == {1500}
    assert len(made["plot"][0].item.records) == 62
    asked = entries(swept, "pareto", "sweep", where={"mtu": [600, 630]})
    assert [figure.key for figure in asked] == ["sweep/pareto-mtu-600", "sweep/pareto-mtu-630"]


def test_labels_that_overprint_give_a_warning(authored, tmp_path, caplog):
    show = {"name": "phases", "width": "6cm", "height": "4cm"}
    write_report(authored, ["author"], tmp_path, Settings.parse({"show": show}, ""))
    assert "campaigns/author/phases.pdf is not fit to print" in caplog.text
    assert "Not fit to print" in (tmp_path / "index.html").read_text()


def test_the_pareto_figure_names_each_of_a_few_points(authored):
    assert set(SIGS.values()) <= set(texts(authored, "pareto"))
    (figure,) = entries(authored, "pareto", "author", where=DIRECT)
    assert "the Pareto front of the medians is ECDSA P-256 alone." in figure.caption


def test_of_very_many_points_it_names_those_of_the_front(scratch):
    kems = ("MLKEM512", "MLKEM768", "MLKEM1024")
    for ms, (kem, sig) in enumerate(itertools.product(kems, catalogue.algorithms("sig")[:20]), 1):
        write_run(scratch.results, [ms], campaign="crowd", factors={"kem": kem, "sig": sig.name})
    (figure,) = entries(scratch, "pareto", "crowd")
    assert [text.split()[0] for text in svg_texts(figure.files["svg"]) if " + " in text] == ["ML-KEM-512"]
    assert (len(figure.item.records), figure.faults) == (60, [])


@pytest.mark.parametrize("name", ["volume", "rates"])
def test_signatures_are_headed_by_their_own_level(authored, name):
    headings = [text for text in texts(authored, name) if "level" in text.lower()]
    assert headings == [f"Signature: {text}" for text in ("below level 1", "level 1", "level 2", "level 3")]


def test_a_ranking_has_no_empty_rows(authored):
    ranks = [row["rank"] for row in rows(authored, "ranking-latency", "author", where=DIRECT)]
    assert [text for text in texts(authored, "ranking-latency") if text.isdigit()][-4:] == list(
        map(str, ranks)
    )


def test_the_table_of_links_has_intervals(authored):
    (table,) = entries(authored, "links", "author")
    assert "ML-DSA-65, with intermediate & 2.00 & {[}1.90, 2.10{]} & 42.0 & {[}39.9, 44.1{]}" in (
        table.files["tex"].decode()
    )


@pytest.mark.heavy
@pytest.mark.sample
@pytest.mark.heavy
@pytest.mark.sample
def test_the_control_stands_in_no_result_unless_it_is_asked_for(scratch):
    for kem, label in (("X25519", ""), ("MLKEM768", ""), ("X25519", "control-a"), ("X25519", "control-b")):
        for link in ("none", "5g"):
            write_run(
                scratch.results,
                [1],
                campaign="night shift",
                label=label,
                round=1,
                factors={"kem": kem, "link": link},
            )
    pqtap_db.catch_up(scratch)
    showing = [name for name in presets() if any(row.label for row in results(scratch, name, "night shift"))]
    assert showing == ["control", "configurations", "latencies"]
    assert {row["label"] for row in rows(scratch, "compare", "night shift", a="link=none", b="link=5g")} == {
        ""
    }
    assert len(rows(scratch, "plot", "night shift", where={"label": "control-a"})) == 2


def test_a_long_title_breaks_after_a_comma():
    assert (
        wrap("50 ms RTT, 5 Mbit/s up, 20 Mbit/s down", 1.8 * 72) == "50 ms RTT,\n5 Mbit/s up, 20 Mbit/s down"
    )


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("X25519MLKEM768 + ECDSA P-256", ["X25519MLKEM768 +", "ECDSA P-256"]),
        ("X25519 + P-256/SPHINCS+-Haraka-128f-simple", ["X25519 +", "P-256/SPHINCS+-Haraka-128f-simple"]),
    ],
)
def test_a_pair_breaks_after_its_plus(text, lines):
    assert wrap(text, 100).splitlines() == lines


def test_an_experiment_is_named_only_where_two_measured_the_same(scratch):
    for label, kem, sig in (
        *(("all-kem", kem, "rsa:2048") for kem in ("X25519", "MLKEM768")),
        *(("all-sig", "X25519", sig) for sig in ("rsa:2048", "mldsa44")),
    ):
        write_run(
            scratch.results,
            [1],
            campaign="two",
            label=label,
            experiment=label,
            factors={"kem": kem, "sig": sig},
        )
    (figure,) = entries(scratch, "phases", "two")
    assert {point.place for point in figure.item.body.points} == {
        "X25519 + RSA-2048, all-kem",
        "X25519 + RSA-2048, all-sig",
        "ML-KEM-768 + RSA-2048",
        "X25519 + ML-DSA-44",
    }


def test_a_character_that_the_font_lacks_is_a_fault_and_no_warning(authored, recwarn):
    (figure,) = entries(authored, "plot", "author", where=DIRECT, names={"mldsa44": "测"})
    assert all(figure.files.values())
    assert figure.faults == ["the font lacks the character U+6D4B"]
    assert not recwarn.list


def test_an_axis_shows_a_small_difference_as_small(scratch):
    for kem, ms in (("X25519", 100), ("MLKEM768", 100.1)):
        write_run(scratch.results, [ms], campaign="flat", factors={"kem": kem})
    for show, most in (({"marks": "dots", "ylog": False}, 0), ({"baseline": "kem=X25519"}, -2)):
        (figure,) = entries(scratch, "plot", "flat", **show)
        (panel,) = panels(figure)
        assert (panel.x(panel.box.left) if "marks" in show else panel.y(panel.box.bottom)) < most + 1e-6


def test_a_figure_that_a_column_would_make_taller_than_a_page_is_as_wide_as_the_text(scratch):
    for number in range(45):
        label = f"a scenario whose name takes two lines, {number}"
        write_run(scratch.results, [1], campaign="tall", label=label, factors={"extra_bytes": 1000 + number})
    (figure,) = entries(scratch, "phases", "tall")
    assert (figure.sheet.width, figure.sheet.height < 8.5 * 72) == (7 * 72, True)


@pytest.mark.parametrize(
    ("name", "campaign", "column"),
    [
        ("pareto", "matrix", "total_bytes"),
        ("size", "sizes", "server_tls_bytes"),
        ("pages", "pages", "page_bytes"),
        ("volume", "matrix", "total_tls_bytes"),
    ],
)
def test_the_limits_of_an_axis_of_bytes_are_kilobytes(stocked, name, campaign, column):
    most = max(row[column] for row in rows(stocked, name, campaign)) / 1000
    for limit, faults in ((1.01 * most, []), (0.99 * most, ["the limits of x cut off marks"])):
        (figure,) = entries(stocked, name, campaign, xlim=[0.5, limit] if name == "pages" else [0, limit])
        assert [each for each in dict.fromkeys(figure.faults) if "limits" in each] == faults


def test_a_table_that_cannot_fit_says_by_how_much(authored):
    (table,) = entries(authored, "costs", "author", width="1.5in", font_size=14)
    assert re.fullmatch(r"it is \d+ pt too wide", *table.faults)


@pytest.mark.heavy
@pytest.mark.parametrize("width", ["column", "text", "2.5in"])
def test_every_table_is_as_narrow_in_latex_as_it_claims(stocked, tmp_path, width):
    made = [each for name in presets() if name != "flames" for each in entries(stocked, name, width=width)]
    tables = [each.files["tex"].decode() for each in made if each.grid and not each.faults]
    assert len(tables) >= 0.9 * sum(bool(each.grid) for each in made)
    boxes = "".join(rf"\sbox0{{{text.strip()}}}\typeout{{WIDTH \the\wd0}}" + "\n" for text in tables)
    (tmp_path / "widths.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs,xcolor}}\begin{{document}}{boxes}\end{{document}}"
    )
    points = re.findall(r"WIDTH ([\d.]+)pt", pdflatex(tmp_path, "widths.tex").stdout)
    assert len(points) == len(tables)
    assert max(map(float, points)) <= 72.27 * {"column": 3.33, "text": 7, "2.5in": 2.5}[width]
