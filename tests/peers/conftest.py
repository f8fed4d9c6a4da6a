import json
import sys
from pathlib import Path

import pytest

from tests.run.conftest import run, tamper, testbed  # noqa: F401

SCRIPTED = Path(__file__).with_name("scripted_server.py")


@pytest.fixture
def peer_file(tmp_path):
    """Writes a peer file with these keys."""

    def write(**keys):
        keys = {"name": "mine", "role": "server", **keys}
        path = tmp_path / f"{keys['name']}.toml"
        path.write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))
        return str(path)

    return write


@pytest.fixture
def scripted(peer_file):
    """A server on Python's ssl module, which has the habit that is named."""
    variables = [f"{{{{ {name} }}}}" for name in ("address", "port", "chain", "key", "page_bytes")]
    return lambda habit: peer_file(name=habit, command=[sys.executable, str(SCRIPTED), habit, *variables])
