"""The manual and the help texts agree with the program."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from pqtap.app import app
from pqtap_model.factors import FACTORS
from pqtap_testbed.planning.request import make_plan
from pqtap_testbed.planning.settings import SETTINGS

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
COMMANDS = get_command(app).commands


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    inline = re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text := page.read_text())
    defined = re.findall(r"^\[\S+\]: (?!http)([^\s#]*)#?(\S*)", text, re.MULTILINE)
    for target, anchor in inline + defined:
        path = page.parent / target if target else page
        assert path.exists(), target
        assert not anchor or anchor in anchors(path), f"{target}#{anchor}"


def test_commands_in_the_manual_use_real_options():
    text = "\n".join(page.read_text() for page in PAGES).replace("\\\n", " ")
    lines = re.findall(r"^(?:    )?pqtap ([a-z]+)( .*)?$", text, re.MULTILINE)
    lines = [(name, rest) for name, rest in lines if name in COMMANDS and not rest.endswith((".", ","))]
    assert len(lines) > 30
    for name, rest in lines:
        commands = [COMMANDS[name], *getattr(COMMANDS[name], "commands", {}).values()]
        known = {option for command in commands for parameter in command.params for option in parameter.opts}
        used = {
            word.partition("=")[0]
            for word in shlex.split(rest.partition("|")[0], comments=True)
            if word[:2] == "--"
        }
        assert used <= known, f"pqtap {name}{rest}"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_commands_help_has_an_example(name):
    assert re.search(rf"Examples?:\s+.*pqtap {name}", COMMANDS[name].help, re.DOTALL)


def test_the_experiments_page_has_every_key_and_an_example_that_works(tmp_path):
    page = (ROOT / "docs/experiments.md").read_text()
    assert [key for key in (*FACTORS, *SETTINGS) if f"`{key}`" not in page] == []
    (file := tmp_path / "example.toml").write_text(re.search(r"```toml\n(.*?)```", page, re.DOTALL)[1])
    assert {entry.settings.label for entry in make_plan([str(file)], {}).entries} == {"", "mutual"}
