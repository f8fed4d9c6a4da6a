"""The manual's report file and paper, through the command and LaTeX."""

import re
import subprocess
from pathlib import Path

import pytest

from pqtap_eval.drawing.wording import MINUS, number
from tests.eval.reading import svg_texts, tree, typeset

pytestmark = pytest.mark.heavy

MANUAL = (Path(__file__).parents[2] / "docs/reports.md").read_text()
EXPERIMENT, REPORT_FILE, PAPER = re.findall(r"```(?:toml|latex)\n(.*?)```", MANUAL, re.DOTALL)[:3]


def report(pqtap, db, folder, text, out="pqtap"):
    (folder / "paper.toml").write_text(text)
    result = pqtap("report", "--results", db.results, "--file", folder / "paper.toml", "--out", folder / out)
    assert "not fit to print" not in result.stderr
    return tree(folder / out)


def test_a_short_report_file_gives_a_two_column_paper_of_real_scenarios(pqtap, tmp_path):
    assert len(REPORT_FILE.splitlines()) < 30
    (tmp_path / "migration.toml").write_text(EXPERIMENT)
    pqtap("run", tmp_path / "migration.toml", "--name", "migration")
    files = report(pqtap, pqtap, tmp_path, REPORT_FILE)
    assert files == report(pqtap, pqtap, tmp_path, REPORT_FILE, "again")
    assert re.search(rb"/MediaBox \[ 0 0 504 ", files["campaigns/migration/loss.pdf"])
    assert {"today", "ML-DSA"} <= set(svg_texts(files["campaigns/migration/cdf.svg"]))

    (tmp_path / "paper.tex").write_text(PAPER)
    text = " ".join(typeset(tmp_path, "paper").split()).replace(MINUS, "-")
    (row,) = pqtap.sql("""
        select percent, ttlb_p99_ms from cost join latency using (pool)
        where cost.label = 'ML-DSA' and cost.link = 'delay 15ms loss 3%'""")
    percent, way = re.search(r"ML-DSA takes (-?[\d.]+) % .*? (more|less) time", text).groups()
    assert float(percent) * (-1 if way == "less" else 1) == pytest.approx(row["percent"], abs=0.05)
    assert f"is {number(row['ttlb_p99_ms'])} ms" in text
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
