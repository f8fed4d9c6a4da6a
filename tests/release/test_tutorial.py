"""The authors' and the analysts' first pages, followed word for word."""

import re
import shlex
from pathlib import Path

import pytest

from tests.eval.reading import typeset

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "tutorial.md").read_text()


def blocks(kind, page=PAGE):
    return re.findall(rf"```{kind}\n(.*?)```", page, re.DOTALL)


@pytest.mark.heavy
@pytest.mark.sample
def test_the_tutorial_leads_to_a_paper_and_its_artifact(pqtap, tmp_path):
    (tmp_path / "paper.toml").write_text(*blocks("toml"))
    (tmp_path / "paper.tex").write_text(*blocks("latex"))
    for line in "".join(blocks("sh")).splitlines():
        last = pqtap(*shlex.split(line)[1:], cwd=tmp_path)

    rows = pqtap.sql("select sig, certificates, round_trips from latency")
    assert sorted(row["round_trips"] for row in rows) == [1, 1, 1, 2]
    assert {"sig": "mldsa44", "certificates": "web", "round_trips": 2} in rows
    text = " ".join(typeset(tmp_path, "paper").split())
    assert re.search(r"takes [\d.]+ % \([\d.]+ to [\d.]+\) more time than with ECDSA", text)
    assert "Figure 1: Handshake latency at an RTT of 20 ms." in text
    assert "files are identical" in last.stdout
    figure = "campaigns/first/plot.pdf"
    assert (tmp_path / "artifact/figures" / figure).read_bytes() == (tmp_path / "pqtap" / figure).read_bytes()


@pytest.mark.heavy
@pytest.mark.sample
def test_the_analysts_page_leads_from_a_run_to_its_answers(pqtap):
    page = (DOCS / "database.md").read_text().partition("## From Python")[0]
    run, overview, _psql = blocks("sh", page)[0].splitlines()
    pqtap(*shlex.split(run)[1:], "--seconds", 0.05)
    assert pqtap(*shlex.split(overview, comments=True)[1:]).stdout.count("nightly") == 4
    latency, cost, cpu, histogram, spelled = map(pqtap.sql, blocks("sql", page))
    assert [len(rows) for rows in (latency, cost, cpu, spelled)] == [4, 3, 4, 2]
    assert all(row["percent_ci_low"] <= row["percent"] <= row["percent_ci_high"] for row in cost)
    assert [{"sum": sum(row["count"] for row in histogram)}] == pqtap.sql(
        "select sum(handshakes) from latency"
    )
