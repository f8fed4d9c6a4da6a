"""What `make paper` would run."""

from argparse import Namespace

import pytest
from typer.main import get_command

from pqtap.app import app
from tools.paper import PAPERS, commands


def planned(**options):
    return commands(
        Namespace(**{"paper": None, "full": False, "testbed": None, "oqs_openssl": None} | options)
    )


@pytest.mark.parametrize("full", [False, True])
def test_every_command_has_options_that_pqtap_knows(full):
    for name, (word, *arguments) in planned(full=full, testbed="lab.toml", oqs_openssl="/prefix").items():
        parsed = get_command(app).commands[word].make_context(word, arguments).params
        assert parsed["name"] == name
        assert word == "embedded" or str(parsed["testbed"]) == "lab.toml"


def test_the_papers_together_are_the_whole():
    assert [name for paper in PAPERS for name in planned(paper=paper)] == list(planned())
    assert "fork" not in planned()
