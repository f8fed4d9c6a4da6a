"""What a report would hold, without drawing it."""

import csv
import io
import subprocess
import xml.etree.ElementTree as ElementTree
from dataclasses import replace

import pqtap_db
from pqtap_eval.drawing.names import Names
from pqtap_eval.report.build import plan
from pqtap_eval.report.findings import findings
from pqtap_eval.report.macros import macros
from pqtap_eval.report.selection import Source
from pqtap_eval.report.settings import Settings


def source(db, *campaigns):
    pqtap_db.catch_up(db)
    return Source.of(db, campaigns)


def entries(db, name, *campaigns, names=None, **show):
    settings = Settings.parse({"show": {"name": name, **show}}, "test")
    (section,) = plan(replace(source(db, *campaigns), names=Names(names)), settings)
    return section.entries


def rows(db, name, *campaigns, **show):
    """The lines of the CSV files."""
    return [row for entry in entries(db, name, *campaigns, **show) for row in entry.item.records]


def said(db, campaign):
    """Its findings."""
    return findings(source(db, campaign))[campaign]


def named(db, name, *campaigns, **show):
    """The macros, by their keys."""
    return macros(source(db, *campaigns), entries(db, name, *campaigns, **show))


def lines_of(grid):
    return [dict(zip(grid.headings, line, strict=True)) for line in grid.lines]


def results(db, name, *campaigns, **show):
    return [row for entry in entries(db, name, *campaigns, **show) for row in entry.item.part.rows]


def svg_texts(content):
    return [element.text for element in ElementTree.fromstring(content).findall(".//{*}text")]


def parse_csv(content):
    return list(csv.DictReader(io.StringIO(content.decode())))


def pdflatex(folder, name):
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", name]
    return subprocess.run(command, cwd=folder, capture_output=True, errors="replace", check=False)


def typeset(folder, name):
    result = pdflatex(folder, f"{name}.tex")
    assert result.returncode == 0, result.stdout[-2000:]
    return subprocess.check_output(["pdftotext", f"{name}.pdf", "-"], cwd=folder, text=True)


def tree(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
