"""What a report would hold, without drawing it."""

import csv
import io
import subprocess
import xml.etree.ElementTree as ElementTree

import pqtap_db
from pqtap_eval.canvas import styled
from pqtap_eval.data import Dataset
from pqtap_eval.look import drawn
from pqtap_eval.names import Names
from pqtap_eval.report import plan
from pqtap_eval.settings import Settings


def entries(db, name, *campaigns, names=None, **show):
    pqtap_db.catch_up(db)
    settings = Settings.parse({"show": {"name": name, **show}}, "test")
    (section,) = plan(Dataset.of(db, campaigns, Names(names)), settings)
    return section.entries


def rows(db, name, *campaigns, **show):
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
