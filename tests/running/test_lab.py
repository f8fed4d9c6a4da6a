"""A lab whose testbed file has no login to the server."""

import os
import re

import pytest

from tests.lab.rack import Rack
from tests.running.world import Servers

pytestmark = [pytest.mark.heavy, pytest.mark.skipif(os.geteuid() != 0, reason="sshd needs root")]


def test_a_labs_client_and_timestamper_measure_a_running_server(pqtap, tmp_path_factory):
    with (
        Rack(tmp_path_factory.mktemp("rack")) as rack,
        Servers(rack.hosts["server"], tmp_path_factory.mktemp("server")) as servers,
    ):
        rack.hosts["server"].sh("ip address add 10.0.0.2/24 dev wire0")
        for options in ((), ("--quic",)):
            servers.modern(443, *options)
        testbed, pqtap.env["PATH"], before = rack.file(), rack.path, rack.settings()
        testbed.write_text(re.sub(r"\[server\][^[]*", "", testbed.read_text()))
        brief = ["--rounds", 1, "--seconds", 0.001, "--set", "min_handshakes=2", "--testbed", testbed]
        asked = ["--kem", "X25519MLKEM768", "--set", "transport=tcp,quic"]
        pqtap("run", "--server", servers.peer_file(443, address="10.0.0.2"), *asked, *brief)
        assert rack.settings() == before
        assert "has no login to its server" in pqtap("run", *asked, *brief, status=2).stderr
        assert "no login to a server" in pqtap("doctor", "--testbed", testbed).stdout
    rows = pqtap.sql("select testbed, transport, hello_pause, outcome, verified from outcomes order by 2, 3")
    assert [tuple(row.values()) for row in rows] == [
        ("rack", "quic", 0, "works", True),
        ("rack", "tcp", 0, "works", True),
        ("rack", "tcp", 100, "works", True),
    ]
    assert {tuple(manifest["hosts"]) for manifest in pqtap.manifests()} == {("client", "timestamper")}
