"""What pqtap sends to a server that is not its own, what it records, and what it leaves alone."""

import json
import shutil
import subprocess
import sys
from itertools import pairwise

import pytest

from pqtap_model import runfolder
from tests.running.world import NAME, SERVER, Servers, enter, make_chain
from tests.support import pki, tshark

pytestmark = pytest.mark.heavy

CLASSICAL = ("--kem", "X25519")
OTHER_TRAFFIC = f"""
import socket, ssl, time
for _ in range(600):
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"private", ("{SERVER}", 443))
    with ssl._create_unverified_context().wrap_socket(socket.create_connection(("{SERVER}", 443))):
        print(flush=True)
        time.sleep(0.1)
"""
PLAIN_TRAFFIC = f"""
import socket, time
for _ in range(1200):
    with socket.create_connection(("{SERVER}", 443)) as connection:
        connection.sendall(b"GET /private HTTP/1.0\\r\\n\\r\\n")
    print(flush=True)
    time.sleep(0.1)
"""
DATAGRAMS = f"""
import socket, time
for _ in range(6000):
    socket.socket(type=socket.SOCK_DGRAM).sendto(b"private", ("{SERVER}", 443))
    print(flush=True)
    time.sleep(0.02)
"""


def conversations(folder):
    lines = tshark.fields(folder / runfolder.CAPTURE, "ip.src", "tcp.srcport", "ip.dst", "tcp.dstport")
    return {frozenset((f"{a}:{a_port}", f"{b}:{b_port}")) for a, a_port, b, b_port in lines}


def test_the_capture_holds_the_measured_connections_alone_and_no_setting_changes(world):
    world.servers.modern(443)
    before = world.client.settings()
    with subprocess.Popen(
        [*enter(world.client), sys.executable, "-c", OTHER_TRAFFIC], stdout=subprocess.PIPE
    ) as other:
        try:
            assert other.stdout.readline()
            world.run(f"{SERVER}:443", *CLASSICAL)
            # A program's ports are not known, so its connections could not be told from the others.
            said = world.run(f"{SERVER}:443", "--client", "curl", "--set", "retries=0", status=1).stderr
            assert "Something besides curl connects" in said
            assert other.poll() is None
        finally:
            other.kill()
    [folder] = (file.parent for file in world.pqtap.results.rglob(runfolder.CAPTURE))
    measured = {
        frozenset((row["client"], row["server"])) for row in runfolder.read_table(folder, "handshakes")
    }
    assert len(measured) == 2
    assert conversations(folder) == measured
    assert world.client.settings() == before


def test_a_programs_capture_keeps_no_other_connection_that_lacks_tls(world):
    world.servers.modern(443)
    with subprocess.Popen(
        [*enter(world.client), sys.executable, "-c", PLAIN_TRAFFIC], stdout=subprocess.PIPE
    ) as other:
        try:
            assert other.stdout.readline()
            said = world.run(f"{SERVER}:443", "--client", "curl", "--set", "retries=0", status=1).stderr
        finally:
            other.kill()
    assert "Something besides curl connects" in said
    assert not list(world.pqtap.results.rglob(runfolder.CAPTURE))


def test_a_browsers_capture_keeps_no_datagram_that_another_process_sends_to_the_server(world):
    world.servers.modern(443, "--quic")
    with subprocess.Popen(
        [*enter(world.client), sys.executable, "-c", DATAGRAMS], stdout=subprocess.PIPE
    ) as other:
        try:
            assert other.stdout.readline()
            world.run(f"{SERVER}:443", "--client", "chromium", "--set", "transport=quic")
        finally:
            other.kill()
    [folder], [manifest] = world.pqtap.run_folders(), world.pqtap.manifests()
    ports = [port for (port,) in tshark.fields(folder / runfolder.CAPTURE, "udp.srcport")]
    own = {row["client"].rpartition(":")[2] for row in runfolder.read_table(folder, "handshakes")}
    assert set(ports) == {"443", *own}
    assert len(ports) < manifest["capture"]["packets"]
    assert world.pqtap.sql("select outcome, verified from outcomes") == [
        {"outcome": "works", "verified": True}
    ]
    world("explain", manifest["campaign"])


def test_what_the_kernel_repeats_of_a_programs_stalled_run_does_not_spoil_the_next(world):
    world.servers.modern(443)
    world.lose_large_packets()
    world.client.sh("ethtool -K eth0 tso off gso off")
    asked = ["--client", "curl", "--kem", "X25519MLKEM768", "--set", "timeout=1", "--set", "retries=0"]
    world.run(f"{SERVER}:443", *asked, "--name", "narrow")
    world("resume", "narrow", "--rounds", 3)
    assert world.pqtap.sql("select outcome, runs from outcomes") == [{"outcome": "stalled", "runs": 3}]


def test_of_a_servers_two_chains_each_client_is_recorded_with_the_one_that_it_can_get(world):
    folder = world.servers.folder
    pki.issue(folder, "new", pki.ML_DSA, "issuer", ["-addext", f"subjectAltName=DNS:{NAME}"])
    pki.join(folder, "new.pem", "new.crt", "issuer.crt")
    world.servers.nginx("ssl_certificate new.pem; ssl_certificate_key new.key;")
    world.run(f"{NAME}:443", "--client", "stack,firefox", "--set", "hello_pause=0")
    rows = world.pqtap.sql("select client_peer, observed_sig from outcomes order by 1")
    assert [tuple(row.values()) for row in rows] == [("firefox", "ecdsa_p256"), ("stack", "mldsa44")]


def test_a_server_on_this_machine_is_captured_once(world, tmp_path):
    with Servers(world.client, tmp_path / "near") as near:
        near.modern(443)
        world.run(near.peer_file(443, address="127.0.0.1"), *CLASSICAL)
    [row] = world.pqtap.sql("table latency")
    assert (row["client_packets"], row["retransmissions_per_handshake"], row["round_trips"]) == (2, 0, 1)


def test_a_whole_campaign_keeps_to_four_connections_a_second(world):
    world.servers.classical(443)
    world.run(f"{SERVER}:443", "--kem", "X25519,X25519MLKEM768", "--name", "gentle")
    world("resume", "gentle", "--rounds", 2)
    times = world.servers.connection_times()
    # The rehearsal; and for each of the six runs, the question for the software and two handshakes.
    assert len(times) == 1 + 6 * 3
    assert min(later - earlier for earlier, later in pairwise(times)) >= 0.25


def test_a_peer_file_can_allow_a_load(world):
    world.servers.modern(443)
    file = world.servers.peer_file(443, name="appliance", max_load="50/s")
    world("run", "--server", file, "--set", "load=40", "--rounds", 1, "--seconds", 1)
    [manifest] = world.pqtap.manifests()
    assert manifest["checks"]["capture"]["result"] == "pass"
    assert manifest["load"]["server"] is None
    assert [(each["outcome"], each["handshakes"]) for each in manifest["running"]["outcomes"]] == [
        ("works", manifest["load"]["connections"])
    ]
    assert 20 < manifest["load"]["connections"] < 60


def test_a_name_is_resolved_once_and_each_change_of_the_server_starts_a_pool(world):
    servers = world.servers
    servers.classical(443)
    world.run(f"{NAME}:443", *CLASSICAL, "--name", "staging")
    world.hosts_file.write_text(f"192.0.2.99 {NAME}\n")
    (servers.folder / "drop-once").touch()  # A request that gets no answer is no change.
    world("resume", "staging", "--rounds", 2)
    assert not (servers.folder / "drop-once").exists()
    (servers.folder / "software").write_text("appliance/2.0")
    world("resume", "staging", "--rounds", 3)
    pki.issue(servers.folder, "leaf", pki.RSA, "issuer", ["-addext", f"subjectAltName=DNS:{NAME}"])
    pki.join(servers.folder, "chain.pem", "leaf.crt", "issuer.crt")
    pki.join(servers.folder, "key.pem", "leaf.key")
    said = world("resume", "staging", "--rounds", 4)
    rows = world.pqtap.sql("select * from outcomes order by started_at")
    assert [(row["runs"], row["software"], row["observed_sig"]) for row in rows] == [
        (2, "appliance/1.0", "ecdsa_p256"),
        (1, "appliance/2.0", "ecdsa_p256"),
        (1, "appliance/2.0", "rsa:2048"),
    ]
    assert {(row["server_peer"], row["address"]) for row in rows} == {(f"{NAME}:443", f"{SERVER}:443")}
    assert len(world.pqtap.sql("table latency")) == 3
    assert "software appliance/1.0, then appliance/2.0" in said.stdout


@pytest.mark.parametrize("transport", ["tcp", "quic"])
def test_a_chain_that_does_not_verify_is_named_and_nothing_is_measured(world, tmp_path, transport):
    world.servers.modern(443, *["--quic"] * (transport == "quic"))
    other = make_chain(tmp_path / "other") / "ca.pem"
    for keys, why in (
        ({"ca": str(other)}, "unable to get local issuer"),
        ({"host": "else.example"}, "hostname mismatch"),
    ):
        file = world.servers.peer_file(443, **keys)
        said = world.run(file, *CLASSICAL, "--set", f"transport={transport}", status=1).stderr
        assert "does not verify" in said and why in said
    assert not world.pqtap.run_folders()


def test_a_chain_that_stops_verifying_is_untrusted_and_not_refused(world):
    world.servers.classical(443)
    shutil.copy(world.servers.folder / "ca.pem", world.servers.folder / "first.pem")
    world.run(world.servers.peer_file(443, ca="first.pem"), *CLASSICAL, "--name", "renewed")
    make_chain(world.servers.folder)
    world("resume", "renewed", "--rounds", 2)
    first, second = world.pqtap.sql("select * from outcomes order by started_at")
    assert (first["outcome"], second["outcome"]) == ("works", "untrusted")
    assert "certificate verify failed" in second["reason"]
    assert second["observed_chain"] not in (None, first["observed_chain"])


def test_a_wrong_port_name_or_route_is_a_mistake_and_no_result(world):
    assert (
        "Nothing answers at 192.0.2.2:444: Connection refused" in world.run(f"{SERVER}:444", status=1).stderr
    )
    assert "Cannot resolve else.example" in world.run("else.example:443", status=2).stderr
    assert "no route to 198.51.100.1" in world.run("198.51.100.1:443", status=1).stderr
    assert not world.pqtap.run_folders()


def test_a_campaign_from_elsewhere_asks_before_it_connects(world, tmp_path):
    world.servers.classical(443)
    world.run(f"{NAME}:443", *CLASSICAL, "--name", "theirs")
    before = world.servers.connection_times()
    shutil.copytree(world.pqtap.results / "campaigns", (copy := tmp_path / "copy") / "campaigns")
    for command in (
        ("resume", "theirs", "--rounds", 2, "--results", copy),
        ("run", copy / "campaigns/theirs"),
    ):
        said = world(*command, status=2).stderr
        assert f"4 connections a second to {SERVER}:443, for the name {NAME}" in said
    assert world.servers.connection_times() == before


def test_an_anonymous_bundle_does_not_name_the_server(world, tmp_path):
    world.servers.classical(443)
    world.run(world.servers.peer_file(443), *CLASSICAL)
    world("bundle", "--anonymous", "--out", bundle := tmp_path / "bundle")
    [manifest] = (json.loads(file.read_text()) for file in bundle.rglob("manifest.json"))
    assert manifest["running"]["outcomes"][0]["outcome"] == "works"
    texts = {file: file.read_bytes() for file in bundle.rglob("*") if file.is_file()}
    assert [file for file, text in texts.items() if NAME.encode() in text or SERVER.encode() in text] == []
    world.pqtap("verify", bundle)
