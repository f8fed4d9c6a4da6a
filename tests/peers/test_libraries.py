"""Every built-in peer, with every other and with the factors."""

import csv
import os
import re
import subprocess

import pytest

from pqtap_model.paths import asset
from pqtap_testbed import stacks
from pqtap_testbed.peers.files import built_in
from pqtap_testbed.peers.program import _installed
from tests.support.tshark import handshake_times

pytestmark = pytest.mark.heavy

LIBRARIES = ["aws-lc", "boringssl", "rustls", "go"]
CLIENTS, SERVERS = [*LIBRARIES, "curl"], [*LIBRARIES, "nginx", "caddy"]
HYBRID = {"kem": "X25519MLKEM768", "sig": "ecdsa_p256"}


def test_every_client_works_with_every_server(pqtap):
    pqtap("run", "interop", "--name", "all")
    runs = pqtap.sql("select * from runs")
    assert [run["invalid_reason"] for run in runs] == [None] * (6 * 7 + 5 * 5)
    assert min(run["handshakes"] for run in runs) >= 4
    assert {row["reason"] for row in pqtap.sql("select * from unsupported")} == {
        "go lacks mldsa65",
        "caddy lacks mldsa65",
    }
    pqtap("report")
    (table,) = pqtap.results.glob("report/campaigns/all/interop*mldsa65.csv")
    cells = {
        row["client_peer"]: (row["server nginx"], row["server caddy"]) for row in csv.DictReader(table.open())
    }
    assert cells["go"] == ("unsupported", "unsupported")
    assert cells["rustls"] == ("works", "unsupported")


@pytest.mark.sample(client="rustls", keys={"auth": "mutual"})
@pytest.mark.sample(client="go", keys={"auth": "mutual"})
@pytest.mark.sample(client="curl", keys={"auth": "mutual"})
@pytest.mark.parametrize(
    "keys", [{}, {"auth": "mutual"}, {"auth": "mutual", "sig": "mldsa87", "certificates": "web"}], ids=str
)
@pytest.mark.parametrize("client", CLIENTS)
def test_each_clients_finished_is_the_one_that_tshark_decrypts(run, tamper, tmp_path, client, keys):
    tamper(server=["--keylog", tmp_path / "keys.log"])
    made = run(
        client_peer=client,
        **HYBRID | keys | ({"sig": "rsa:2048"} if client == "go" and "sig" in keys else {}),
    )
    expected = handshake_times(made.folder / "capture.pcap.zst", tmp_path / "keys.log")
    assert len(expected) >= 5
    assert [int(row["t_fin_ns"]) for row in made.rows] == [times["t_fin_ns"] for times in expected]


@pytest.mark.sample(server="rustls", keys={"mode": "hrr"})
@pytest.mark.sample(server="go", keys={"mode": "resume"})
@pytest.mark.sample(server="caddy", keys={"auth": "mutual"})
@pytest.mark.parametrize(
    "keys",
    [
        {"auth": "mutual"},
        {"mode": "resume"},
        {"mode": "hrr"},
        {"hello": "browser", "certificates": "web", "page_bytes": 100_000},
        {"cipher": "TLS_CHACHA20_POLY1305_SHA256", "sig": "rsa:2048"},
        {"link": "delay 3ms loss 5%", "overlap": 4, "min_handshakes": 20},
    ],
    ids=str,
)
@pytest.mark.parametrize("server", SERVERS)
@pytest.mark.alone
def test_each_server_honours_the_factors(run, server, keys):
    made = run(server_peer=server, **HYBRID | keys)
    is_untold = "auth" in keys and server not in LIBRARIES  # A program does not say what it verified.
    assert [*made.manifest.unverified] == ["signature"] * is_untold
    assert {row["status"] for row in made.rows} == {"complete"}


@pytest.mark.parametrize(
    ("client", "keys"),
    [
        *((client, {"page_bytes": 100_000, "gap": 1}) for client in CLIENTS),
        *(
            (client, {"mode": "resume", "server_peer": server})
            for client in LIBRARIES
            for server in ("stack", "nginx")
        ),
        *((client, {"mode": "hrr"}) for client in ("boringssl", "rustls", "curl")),
        *(
            (client, {"client_groups": "*X25519MLKEM768:*X25519", "server_groups": "X25519"})
            for client in CLIENTS
        ),
        *(
            (
                client,
                {"link": "delay 3ms loss 5%", "overlap": 4, "min_handshakes": 20, "server_peer": "nginx"},
            )
            for client in LIBRARIES
        ),
        ("curl", {"link": "delay 3ms loss 5%", "min_handshakes": 20}),
        *(("rustls", {"compression": kind, "certificates": "web"}) for kind in ("zlib", "brotli")),
        ("stack", {"compression": "brotli", "certificates": "web", "server_peer": "rustls"}),
    ],
    ids=str,
)
@pytest.mark.alone
def test_each_client_honours_the_factors(run, client, keys):
    made = run(client_peer=client, **HYBRID | keys)
    assert [*made.manifest.unverified] == ["signature"] * (client == "curl")
    assert {row["status"] for row in made.rows} == {"complete"}
    assert not any("key shares" in warning for warning in made.manifest.warnings)


@pytest.mark.sample(client="rustls")
@pytest.mark.sample(client="go")
@pytest.mark.parametrize("client", CLIENTS)
def test_each_client_refuses_a_chain_from_another_authority(run, monkeypatch, client):
    from pqtap_testbed import certificates
    from pqtap_testbed.certificates.credentials import Generated

    other = certificates.ensure(stacks.ensure("openssl-3.5"), ["ecdsa_p256"] * 2, 2) / "ca.pem"
    monkeypatch.setattr(Generated, "root", lambda *_: other)
    assert "no handshake completed" in run(False, client_peer=client, **HYBRID).manifest.invalid_reason


@pytest.mark.skipif(os.geteuid() != 0, reason="only root sees the kernel in a profile")
def test_profiles_tell_libraries_and_operations_in_static_peers_too(pqtap):
    expected = {
        "rustls": "aws-lc",
        "go": "Go crypto",
        "boringssl": "libcrypto",
        "aws-lc": "libcrypto",
        "nginx": "libcrypto",
    }
    servers = ",".join(expected)
    pqtap(
        "run",
        "--server",
        servers,
        "--client",
        "curl,go",
        "--sig",
        "rsa:4096",
        "--rounds",
        1,
        "--seconds",
        0.5,
        "--profile",
    )
    for view, column in (("cpu_share", "library"), ("operation_share", "operation")):
        # The largest outside the kernel, where a busy host can charge a wake-up with a third of the time.
        rows = pqtap.sql(
            f"select distinct on (server_peer) * from {view} where side = 'server' and client_peer = 'go'"
            f" and {column} not in ('kernel', 'network stack') and share > 0.3"
            " order by server_peer, share desc"
        )
        wanted = expected if column == "library" else dict.fromkeys(expected, "signing")
        assert {row["server_peer"]: row[column] for row in rows} == wanted
    assert pqtap.sql(
        "select 1 from cpu_share where side = 'client' and client_peer = 'curl' and library = 'libcrypto'"
    )


def test_the_recorded_versions_are_the_pinned_ones():
    def locked(folder, crate):
        return re.search(
            rf'name = "{crate}"\nversion = "(.*)"', asset(f"peers/{folder}/Cargo.lock").read_text()
        )[1]

    assert stacks.ensure("rustls").versions == {
        crate: locked("rustls", crate) for crate in ("rustls", "aws-lc-rs", "quinn-proto")
    }
    assert stacks.ensure("boringssl").title == f"BoringSSL of boring-sys {locked('boringssl', 'boring-sys')}"
    aws, go, caddy = stacks.ensure("aws-lc"), stacks.ensure("go"), built_in()["caddy"]
    assert aws.title in subprocess.check_output([*aws.endpoint(), "version"], text=True)
    assert f"go{go.versions['go']}".encode() in (go.root / go.program).read_bytes()
    built = subprocess.check_output([_installed(caddy) / "bin/caddy", "build-info"], text=True)
    assert built.split()[1] == caddy.library.replace("Go ", "go")
