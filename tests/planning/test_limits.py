"""Typed files that are past a limit get a message, and neither a traceback nor the machine's memory."""

import json

import pytest

from pqtap_model.errors import UsageError
from pqtap_model.tomlfile import read_toml
from pqtap_testbed.peers import PeerFile
from pqtap_testbed.planning.request import make_plan


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a = " + "[" * 5000 + "]" * 5000, "20 levels"),
        ("a = " + "{a = " * 5000 + "1" + "}" * 5000, "20 levels"),
        ("a" + ".a" * 400_000 + " = 1", "20 levels"),
        ('x = {"="' + ".a" * 400_000 + " = 1}", "20 levels"),
        ("[a" + ".a" * 30 + "]", "20 levels"),
        ("a = " + "9" * 5000, "thousands of digits"),
        ("#" * 10**6 + "\n", "limit of 1 MB"),
    ],
    ids=["lists", "tables", "dotted key", "inline key", "header", "number", "size"],
)
def test_toml(tmp_path, text, cause):
    (file := tmp_path / "mine.toml").write_text(text)
    with pytest.raises(UsageError, match=cause):
        read_toml(file)


def test_a_long_sweep_is_within_the_limits(tmp_path):
    (file := tmp_path / "mine.toml").write_text(f"gap = {[step / 10 for step in range(5000)]}\n#{'.' * 5000}")
    assert len(read_toml(file)["gap"]) == 5000


def peer_with(tmp_path, config):
    command = json.dumps(["server", "{{ port }}", "{{ chain }}", "{{ config }}"])
    text = f'name = "mine"\nrole = "server"\ncommand = {command}\nconfig = {json.dumps(config)}'
    (file := tmp_path / "mine.toml").write_text(text)
    return PeerFile.read(file)


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ("{{ 'x' * 10**10 }}", "past the limit"),
        ("{{ 'x' * 200000 }}", "past the limit"),
        ("{{ 'x' | center(10000000000) }}", "past the limit"),
        ("{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}", "past the limit"),
        ("{{ " + "(" * 5000 + "1" + ")" * 5000 + " }}", "recursion"),
    ],
    ids=["memory", "text", "filter", "time", "depth"],
)
def test_a_template(tmp_path, config, cause):
    with pytest.raises(UsageError, match=cause):
        peer_with(tmp_path, config)


def test_a_template_that_only_the_real_values_take_past_it(tmp_path):
    file, values = (
        peer_with(tmp_path, "{{ 'x' * page_bytes }}"),
        dict.fromkeys(("port", "chain", "config"), ""),
    )
    assert file.render(values | {"page_bytes": 3}).config == "xxx"
    with pytest.raises(UsageError, match="past the limit of 100 kB"):
        file.render(values | {"page_bytes": 10**10})


def test_a_number_may_have_an_exponent():
    keys = {"page_bytes": "1e3", "initcwnd": "2E1", "min_handshakes": 1e3, "seconds": "5e-1", "gap": "1e+1"}
    (entry,) = make_plan([], keys).entries
    assert (entry.configuration.page_bytes, entry.configuration.initcwnd, entry.configuration.gap) == (
        1000,
        20,
        10,
    )
    assert (entry.settings.min_handshakes, entry.settings.seconds) == (1000, 0.5)
