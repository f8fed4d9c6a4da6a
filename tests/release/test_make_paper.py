"""What `make paper` would run."""

from argparse import Namespace

import pytest
from typer.main import get_command

from pqtap.app import app
from tools.headlines import quoted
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


def test_the_campaign_that_needs_the_users_own_build_comes_first():
    assert next(iter(planned(oqs_openssl="/prefix"))) == "fork"


def test_headlines_are_copied_from_the_macros():
    page = 'From [1 %][cost] to [2,000][size] B.\n[cost]: a "m/ML-DSA cost"\n[size]: a "m/x bytes"\n'
    macros = "\\pqtapdefine{m/ML-DSA}{cost}{$-$6.1 \\% more}\n\\pqtapdefine{m/x}{bytes}{17,975}\n"
    assert quoted(page, macros).startswith("From [\N{MINUS SIGN}6.1 % more][cost] to [17,975][size] B.")
    with pytest.raises(SystemExit, match="no macro m/x bytes"):
        quoted(page, macros.splitlines()[0])
