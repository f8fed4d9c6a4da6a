import re
import shutil
import xml.etree.ElementTree as ElementTree

import pytest

from pqtap_db import catch_up
from pqtap_eval.drawing.latex import latex_text
from pqtap_eval.drawing.wording import number
from pqtap_eval.report.build import write_report
from pqtap_eval.report.quicklook import overview
from pqtap_eval.report.settings import Settings
from pqtap_model.errors import UsageError
from pqtap_model.manifest import Check
from pqtap_model.runfolder import slug
from tests.db.folders import write_run
from tests.eval.campaigns import HOSTILE
from tests.eval.reading import entries, parse_csv, source, svg_texts, tree


def settings(*shows, **others):
    return Settings.parse(
        {"show": [{"name": s} if isinstance(s, str) else s for s in shows], **others}, "r.toml"
    )


@pytest.mark.heavy
def test_a_real_campaign_gives_the_same_report_after_the_database_is_rebuilt(pqtap, tmp_path):
    pqtap("run", "--kem", "X25519,X25519MLKEM768", "--rounds", 2, "--seconds", 0.1, "--name", HOSTILE)
    chosen = tmp_path / "r.toml"
    chosen.write_text('show = [{name = "distributions"}, {name = "phases"}, {name = "algorithms"}]')
    page = pqtap("report", HOSTILE, "--file", chosen).stdout.strip()
    assert page == str(pqtap.results / "report/index.html")
    first = tree(pqtap.results / "report")

    pqtap("db", "stop")  # A server that is still ending would change the folder meanwhile.
    shutil.rmtree(pqtap.results / "postgres")
    elsewhere = {**pqtap.env, "TZ": "Asia/Tokyo", "PYTHONHASHSEED": "7", "MATPLOTLIBRC": str(tmp_path / "rc")}
    (tmp_path / "rc").write_text("font.size: 20\nlines.linewidth: 9\nsavefig.bbox: tight\n")
    pqtap("report", "--file", chosen, "--out", tmp_path / "again", env=elsewhere)
    assert tree(tmp_path / "again") == first

    drawn = parse_csv(first[f"campaigns/{slug(HOSTILE)}/phases.csv"])
    measured = {row["kem"]: row["total_ms"] for row in pqtap.sql("select * from latency")}
    assert {row["kem"]: float(row["total_ms"]) for row in drawn} == measured
    assert {row["campaign"] for row in drawn} == {HOSTILE}


def test_a_name_stays_text_in_every_format(stocked, tmp_path):
    write_report(stocked, [HOSTILE, "control"], tmp_path, settings("algorithms", "flames", title=HOSTILE))
    files = tree(tmp_path)
    assert all(re.fullmatch(r"[\w./-]+", name) for name in files)
    assert b"<i>50" not in files["index.html"]
    assert b"Busy: &lt;i&gt;50%_o&#39;x" in files["index.html"]
    assert rb"Campaign $<$i$>$50\%\_o'x on testbed" in files["report.tex"]
    flame = files[f"campaigns/{slug(HOSTILE)}/flames-X25519-rsa2048-server.svg"]
    assert "<i>&x" in "".join(ElementTree.fromstring(flame).itertext())

    overview(source(stocked, HOSTILE), tmp_path)
    assert HOSTILE in " ".join(svg_texts((tmp_path / "overview.svg").read_bytes()))


def test_labels_stay_text_in_figures_and_spreadsheets(scratch):
    labels = ["=1+1", r"$\alpha$ & <b>", "测试\x07"]
    for label in labels:
        write_run(scratch.results, [1], campaign="labels", label=label)
    (figure,) = entries(scratch, "phases", "labels")
    assert r"$\alpha$ & <b>" in " ".join(svg_texts(figure.files["svg"]))
    assert {row["label"] for row in parse_csv(figure.files["csv"])} == {"'=1+1", *labels[1:]}


@pytest.mark.parametrize(
    ("text", "latex"),
    [
        (r"\input{x}", r"\texttt{\char92}input\texttt{\char123}x\texttt{\char125}"),
        ("a--b [1]", "a-{}-b {[}1{]}"),
        ("Döring\n测", "Döring(U+000A)(U+6D4B)"),
    ],
)
def test_latex_gets_only_text(text, latex):
    assert latex_text(text) == latex


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.9996, "1.00"),
        (1002.19, "1,002"),
        (0.01234, "0.0123"),
        (-1e-9, "0.0000"),
        (7, "7"),
        (float("inf"), "∞"),
    ],
)
def test_numbers_keep_three_digits(value, text):
    assert number(value) == text


def test_a_figure_has_the_size_asked_for_and_carries_its_font(stocked):
    (figure,) = entries(stocked, "phases", HOSTILE, width="10.16cm", height="2 in")
    assert re.search(rb"/MediaBox \[ 0 0 288 144 \]", figure.files["pdf"])
    assert b"/FontFile2" in figure.files["pdf"]
    assert b"/Type3" not in figure.files["pdf"]
    assert b"@font-face" in figure.files["svg"]


def test_the_page_accounts_for_invalid_runs_and_warnings(stocked, tmp_path):
    write_report(stocked, ["control", "negotiation"], tmp_path, settings("configurations"))
    page = (tmp_path / "index.html").read_text()
    assert "The capture dropped 3 packets." in page
    assert "12 valid, 1 invalid" in page
    assert "got a classical one" in page


def test_the_page_shows_unverified_checks_and_runs_that_recorded_none(scratch, tmp_path):
    checks = {
        "passed": {"group": Check(result="pass")},
        "unsure": {"drops": Check(result="unverified", reason="The capture has no counter.")},
        "unchecked": {},
    }
    pages = {}
    for campaign, recorded in checks.items():
        write_run(scratch.results, [1], campaign=campaign, checks=recorded)
        catch_up(scratch)
        write_report(scratch, [campaign], tmp_path, settings("configurations"))
        pages[campaign] = (tmp_path / "index.html").read_text()
    assert [name for name, page in pages.items() if "no check was unverified" in page] == ["passed"]
    assert "drops: The capture has no counter." in pages["unsure"]
    assert "No checks were recorded." in pages["unchecked"]


def test_a_new_report_replaces_the_old_one_and_nothing_else(stocked, tmp_path):
    (tmp_path / "paper.tex").write_text("mine")
    write_report(stocked, ["matrix", "mutual"], tmp_path, settings("algorithms"))
    write_report(stocked, ["matrix"], tmp_path, settings({"name": "latencies", "file": "times"}))
    ours = {".pqtap-report", "index.html", "macros.tex", "report.tex", "campaigns/matrix/times.csv"}
    assert tree(tmp_path).keys() == {"paper.tex", *ours}
    assert not (tmp_path / "campaigns/mutual").exists()


def test_a_file_that_no_report_wrote_is_not_overwritten(stocked, tmp_path):
    (tmp_path / "report.tex").write_text("mine")
    with pytest.raises(UsageError, match=r"report\.tex is not from a report"):
        write_report(stocked, ["matrix"], tmp_path, settings("latencies"))
    assert tree(tmp_path) == {"report.tex": b"mine"}


def test_asking_for_what_cannot_be_drawn_fails_with_the_experiment(stocked, pqtap, tmp_path):
    (tmp_path / "r.toml").write_bytes(b'\xef\xbb\xbfCampaigns = "matrix"\r\n[[show]]\r\nname = "Windows"\r\n')
    result = pqtap(
        "report", "--results", stocked.results, "--file", tmp_path / "r.toml", "--out", tmp_path, status=1
    )
    assert "pqtap run initcwnd" in result.stderr
    assert "pqtap run initcwnd" in (tmp_path / "index.html").read_text()


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"titel": "x"}, "there is no key titel. Did you mean title"),
        ({"show": [{"name": "phase"}]}, "Did you mean phases"),
        ({"show": [{"name": "phases", "widht": "3in"}]}, "there is no key show.widht. Did you mean width"),
        ({"show": [{"name": "phases", "width": 3}]}, "such as 85mm"),
        ({"show": [{"name": "phases", "file": "../x"}]}, "show.file"),
        ({"show": [{"name": "phases"}, {"name": "phases"}]}, "shown twice"),
        ({"where": {"kem": "kyber513"}}, "kyber512"),
        ({"where": {"colour": "red"}}, "Cannot filter by 'colour'"),
        ({"where": {"kem_level": "high"}}, "where"),
        ({"order": "speed"}, "latency"),
    ],
)
def test_a_mistake_in_a_report_file_names_the_file_and_the_remedy(table, message):
    with pytest.raises(UsageError, match=rf"^r\.toml: .*{message}"):
        Settings.parse(table, "r.toml")


def test_a_report_of_nothing_is_refused(stocked, tmp_path):
    with pytest.raises(UsageError, match="Did you mean matrix"):
        write_report(stocked, ["matirx"], tmp_path, Settings())
    with pytest.raises(UsageError, match="No run passes"):
        write_report(stocked, ["matrix"], tmp_path, settings(where={"testbed": "moon"}))
    assert overview(source(stocked, "primitives"), tmp_path) is None
    assert not tree(tmp_path)
