"""What a report would hold, without drawing it."""

import csv
import io
import subprocess
import xml.etree.ElementTree as ElementTree
from dataclasses import replace

import pqtap_db
from pqtap_eval.canvas import styled
from pqtap_eval.look import drawn
from pqtap_eval.drawing.names import Names
from pqtap_eval.report.build import plan
from pqtap_eval.report.settings import Settings
from pqtap_eval.report.source import Source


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


def results(db, name, *campaigns, **show):
    return [row for entry in entries(db, name, *campaigns, **show) for row in entry.item.part.rows]


def faults(entry):
    with styled(entry.look.font_size):
        return drawn(entry.item, entry.look)[1]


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
