"""flush=push and flush=buffered, against OpenSSL's own server with and without the patch."""

import shutil
import subprocess
import tempfile
from itertools import product
from pathlib import Path

import pytest

from pqtap_builds import cache
from pqtap_builds.crates import crate_source
from pqtap_model.hashing import digest
from pqtap_model.paths import asset
from pqtap_testbed import stacks
from pqtap_testbed.planning.request import make_plan
from tests.endpoint.loopback import CIPHER, Loopback
from tests.endpoint.writes import endpoint_flights, flights, strace

MANIFESTS = {
    "1.1.1": asset("openssl-fork/stacks/crates/openssl-1.1.1w/Cargo.toml"),
    "3.5": Path(__file__).with_name("openssl-3.5") / "Cargo.toml",
}
CONFIGURE = {"1.1.1": [], "3.5": ["no-module"]}
# Signatures of a fixed length. Flights within libssl's buffer, beyond it, and beyond one record.
CHAINS = {"small": ["rsa:2048"] * 2, "large": ["ed25519"] * 25, "huge": ["ed25519"] * 80}


def test_push_writes_hello_certificate_and_the_rest_apart(stack, tmp_path):
    loopback = Loopback(stack, tmp_path, chain=CHAINS["small"])
    [pushed, _] = endpoint_flights(loopback)
    [buffered, _] = endpoint_flights(loopback, server={"flush": "buffered"})
    assert pushed == [127, 783, 360]
    assert buffered == [sum(pushed)]


def patched_libssl(version, stack):
    """A folder with libssl alone, patched and linked against the stack's libcrypto."""
    patch = asset(f"openssl-fork/patches/push-openssl-{version}.patch")
    [libcrypto] = (stack.root / "lib").glob("libcrypto.so.*")
    libssl = libcrypto.name.replace("crypto", "ssl")

    def build(folder):
        with tempfile.TemporaryDirectory() as scratch:
            tree = Path(scratch, "tree")
            shutil.copytree(crate_source(MANIFESTS[version], "openssl-src") / "openssl", tree)
            (tree / "apps/include").mkdir(exist_ok=True)
            cache.run_step(["patch", "-p1", "--fuzz=0", "-i", patch], tree)
            cache.run_step(["sh", "config", "shared", "no-tests", "-O0", *CONFIGURE[version]], tree)
            cache.run_step(["make", "build_generated"], tree)
            for name in ("libcrypto.so", libcrypto.name):
                (tree / name).symlink_to(libcrypto)
            (tree / "libssl.ld").write_text("{ global: *; };")  # the crate of 3.5 lacks this file's generator
            kept = [f"--old-file={name}" for name in ("libcrypto.so", libcrypto.name, "libssl.ld")]
            cache.run_step(["make", "-j2", *kept, "libssl.so"], tree)
            shutil.copy(tree / libssl, folder)

    return cache.build_once(f"patched-libssl-{version}", digest(patch, MANIFESTS[version]), build) / libssl


def s_server_flights(loopback, libssl, groups):
    *_, intermediates = (loopback.keys / "server.pem").read_text().partition("-----END CERTIFICATE-----\n")
    chain = loopback.folder / "intermediates.pem"
    chain.write_text(intermediates)
    log = loopback.folder / "s_server.strace"
    *environment, openssl = loopback.stack.openssl()
    command = [
        *(*strace(log), *environment, f"LD_PRELOAD={libssl or ''}"),
        *(openssl, "s_server", "-accept", "127.0.0.1:0", "-naccept", "1", "-www"),
        *("-groups", groups, "-ciphersuites", CIPHER, "-num_tickets", "0"),
        *("-cert", loopback.keys / "server.pem", "-key", loopback.keys / "server.key"),
        *(["-cert_chain", chain] if intermediates else []),
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        port = next(line for line in server.stdout if line.startswith("ACCEPT")).split(":")[-1].strip()
        client = loopback.client(port, groups="X25519:P-256", min_handshakes=1, page_bytes=1)
    assert client.column("peer_sigalg") == [loopback.codepoint]
    return flights(log)


@pytest.mark.heavy
@pytest.mark.parametrize("version", MANIFESTS)
@pytest.mark.parametrize("flush", ["push", "buffered"])
@pytest.mark.parametrize(("size", "groups"), [*((size, "X25519") for size in CHAINS), ("small", "P-256")])
def test_the_endpoint_makes_the_same_writes_as_s_server(tmp_path, version, flush, size, groups):
    stack = stacks.ensure(f"openssl-{version}")
    loopback = Loopback(stack, tmp_path, chain=CHAINS[size])
    *ours, _closing = endpoint_flights(
        loopback, {"groups": "X25519:P-256"}, {"groups": groups, "flush": flush}
    )
    *theirs, _page = s_server_flights(
        loopback, patched_libssl(version, stack) if flush == "push" else None, groups
    )
    assert ours == theirs
    assert len(ours) == (2 if groups == "P-256" else 1)
    assert sum(ours[-1]) > {"small": 1000, "large": 4096, "huge": 16384}[size]


@pytest.mark.heavy
def test_a_users_patched_openssl_cannot_buffer(tmp_path):
    stock = stacks.ensure("openssl-3.5")
    shutil.copytree(stock.prefix / "include", tmp_path / "include")
    (tmp_path / "lib").mkdir()
    for library in (patched_libssl("3.5", stock), *stock.root.glob("lib/libcrypto.so.*")):
        shutil.copy(library, tmp_path / "lib")
        (tmp_path / "lib" / library.stem).symlink_to(library.name)
    factors = {"stack": [str(tmp_path), str(stock.prefix)], "flush": ["push", "buffered"]}
    planned = {
        (each.configuration.stack, each.configuration.flush) for each in make_plan([], factors).entries
    }
    assert set(product(*factors.values())) - planned == {(str(tmp_path), "buffered")}
