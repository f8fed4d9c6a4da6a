"""OpenSSL's early data on a delayed link, through a tap's two ports, against tshark with the keys."""

import socket
import subprocess
from contextlib import ExitStack

import pytest

import pqtap_wire as wire
from pqtap_importing.grouping import mode
from pqtap_wire.records import dissect
from tests.live.network import PATIENCE_S, network
from tests.support.tshark import handshake_times

pytestmark = pytest.mark.alone

DELAY = {"delay_ns": 10_000_000}


def serve(stack, net, folder):
    """`openssl s_server` behind the adapter, which waits until it listens."""
    key = ["-newkey", "ed25519", "-nodes", "-subj", "/CN=server", "-keyout", "key.pem", "-out", "cert.pem"]
    subprocess.run(["openssl", "req", "-x509", *key], cwd=folder, check=True, capture_output=True)
    server = ["openssl", "s_server", "-accept", net.server(4433), "-cert", "cert.pem", "-key", "key.pem"]
    options = ["--port=4433", "--name=s_server", f"--folder={folder}", f"--rows={folder}/rows"]
    adapter = ["adapt", "server", *options, "--timeout-ms=1000", "--", *server, "-early_data"]
    stack.callback(net.start("guard", "--", wire.wire_binary(), *adapter, node="server").stop)


def visit(net, folder, *options):
    """The server's tickets have come when the client says so. Its input ends then, and so does it."""
    command = [*net.enter("client"), "openssl", "s_client", "-connect", net.server(4433), *options]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        ["timeout", str(PATIENCE_S), "stdbuf", "-oL", *command, "-keylogfile", "keys"], cwd=folder, **pipes
    ) as client:
        assert any(b"New Session Ticket arrived" in line for line in client.stdout)
        client.communicate()


@pytest.mark.parametrize("family", [socket.AF_INET, socket.AF_INET6], ids=["IPv4", "IPv6"])
def test_a_ticket_is_good_for_early_data_once_and_finished_is_tsharks(tmp_path, family):
    (tmp_path / "request").write_text("GET / HTTP/1.1\r\n\r\n")
    with network(family=family) as net, ExitStack() as stack:
        serve(stack, net, tmp_path)
        net.relay(DELAY, DELAY)
        capture = net.capture(tmp_path, "out")
        visit(net, tmp_path, "-sess_out", "ticket")
        for _ in range(2):
            visit(net, tmp_path, "-sess_in", "ticket", "-early_data", "request")
        capture.stop()
    ports = [tmp_path / "to-server.pcap", tmp_path / "to-client.pcap"]
    merged = {port: tmp_path / f"{port}.pcap.zst" for port in (4433, 4434)}
    senders = [each.senders for each in wire.merge(ports, merged).inputs]
    assert senders == [[net.addresses["client"]], [net.addresses["server"]]]
    with dissect([merged[4434]]) as (others, _):
        assert not list(others)
    truth = handshake_times(merged[4433], tmp_path / "keys")
    for secrets in (b"", (tmp_path / "keys").read_bytes()):
        with dissect([merged[4433]], secrets=secrets) as (found, _):
            rows = list(found)
        assert [row.early_data for row in rows] == [None, "accepted", "rejected"]
        assert [mode(row) for row in rows] == ["full", "early", "full"]
        assert [{name: getattr(row, name) for name in truth[0]} for row in rows] == truth
        assert [(row.fin_inferred, row.round_trips) for row in rows] == [(False, 1)] * 3
