"""The manual's report file and paper, through the command and LaTeX."""

import re
import subprocess
from pathlib import Path

import pytest

from tests.eval.reading import svg_texts, tree, typeset

pytestmark = pytest.mark.heavy

MANUAL = (Path(__file__).parents[2] / "docs/figures.md").read_text()
REPORT_FILE, PAPER = (re.search(rf"```{kind}\n(.*?)```", MANUAL, re.DOTALL)[1] for kind in ("toml", "latex"))


def report(pqtap, db, folder, text, out="pqtap"):
    (folder / "paper.toml").write_text(text)
    result = pqtap("report", "--results", db.results, "--file", folder / "paper.toml", "--out", folder / out)
    assert "not fit to print" not in result.stderr
    return tree(folder / out)


def test_a_short_report_file_gives_a_two_column_figure_and_a_sentence(authored, pqtap, tmp_path):
    assert len(REPORT_FILE.splitlines()) < 20
    files = report(pqtap, authored, tmp_path, REPORT_FILE)
    assert files == report(pqtap, authored, tmp_path, REPORT_FILE, "again")
    assert re.search(rb"/MediaBox \[ 0 0 504 ", files["campaigns/author/plot.pdf"])

    (tmp_path / "paper.tex").write_text(PAPER)
    text = " ".join(typeset(tmp_path, "paper").split())
    assert "the handshake takes 90.9 % (90.9 to 90.9) more time." in text  # 42 ms against 22
    assert "Figure 1: An intermediate costs ML-DSA-65 a round trip." in text
    assert "Metro" in text
    assert "ML-DSA-65 (ours)" in svg_texts(files["campaigns/author/plot.svg"])
    assert "Overfull" not in (tmp_path / "paper.log").read_text(errors="replace")


def test_an_authors_names_and_captions_stay_text(authored, pqtap, tmp_path):
    name = "5%_a$b$<i>"
    chosen = f"""
        campaigns = "author"
        where.link = "none"
        names = {{ mldsa65 = "{name}", sig = "{name}" }}
        show = [
            {{ name = "plot", caption = "{name}", ylabel = "{name}" }},
            {{ name = "table", caption = "{name}", x = "sig", series = "chain" }},
        ]"""
    files = report(pqtap, authored, tmp_path, chosen)
    assert svg_texts(files["campaigns/author/plot.svg"]).count(name) == 2
    figure = subprocess.check_output(
        ["pdftotext", tmp_path / "pqtap/campaigns/author/plot.pdf", "-"], text=True
    )
    assert figure.count(name) == 2
    assert name.encode() not in files["index.html"]
    assert files["index.html"].count(b"5%_a$b$&lt;i&gt;") >= 4
    # LaTeX draws an underscore as a rule, which is no text.
    printed = re.sub(r"[\s_]", "", typeset(tmp_path / "pqtap", "report"))
    assert printed.count(name.replace("_", "")) == 6
