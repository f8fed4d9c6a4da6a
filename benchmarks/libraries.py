"""Our server on each library, beside that library's own example server. They take turns, with one client."""

import json
import shutil
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.common import pqtap, report
from pqtap_builds import crates
from pqtap_builds.cache import run_step
from pqtap_model.paths import asset
from pqtap_testbed.stacks.others import cargo_target, fork_install, fork_source, go_toolchain

REFERENCES = Path(__file__).with_name("references")
PLAIN = ["{{ address }}:{{ port }}", "{{ chain }}", "{{ key }}"]
SLOWEST = 1.05


def tool(name: str, program: Path) -> list[str]:
    """`bssl server`. It sends tickets and prints, but only after the handshake."""
    root, install = fork_source(name), fork_install(name)
    owner = (
        root
        if name == "boringssl"
        else crates.crate_source(REFERENCES / "Cargo.toml", "aws-lc-sys") / "aws-lc"
    )
    source = shutil.copytree(owner / "tool", program.with_suffix(".source") / "tool")
    (source.parent / "crypto").symlink_to(root / "crypto")  # It includes the library's inner headers.
    parts = ("server", "transport_common", "args", "file", "fd")
    files = [REFERENCES / "tool.cc", *(source / f"{part}.cc" for part in parts)]
    search_path = f"-Wl,--disable-new-dtags,-rpath,{install.library_path()}"
    run_step(
        ["c++", "-std=c++17", "-O2", "-w", "-I", source, *files, *install.flags(), search_path, "-o", program]
    )
    credentials = ["-cert", "{{ chain }}", "-key", "{{ key }}"]
    return ["-loop", "-accept", "{{ port }}", "-curves", "{{ groups }}", *credentials]


def rustls(program: Path) -> list[str]:
    """Its crate ships no example, so this one is ours."""
    where: list[str | Path] = [
        "--manifest-path",
        asset("peers/rustls/Cargo.toml"),
        "--target-dir",
        cargo_target(),
    ]
    crates.cargo("build", "--release", "--locked", "--example", "plain", *where)
    shutil.copy(cargo_target() / "release/examples/plain", program)
    return PLAIN


def go(program: Path) -> list[str]:
    """net/http."""
    run_step(["go", "build", "-o", program, REFERENCES / "server.go"], env=go_toolchain())
    return PLAIN


BUILDS: dict[str, Callable[[Path], list[str]]] = {
    **{name: partial(tool, name) for name in ("aws-lc", "boringssl")},
    "rustls": rustls,
    "go": go,
}


def main(folder: Path) -> None:
    """The cheapest usual handshake, in which an endpoint's own cost shows most."""
    servers = []
    for name, build in BUILDS.items():
        command = [f"./{name}", *build(folder / name)]
        (file := folder / f"{name}.toml").write_text(
            f'name = "own {name}"\nrole = "server"\ncommand = {json.dumps(command)}'
        )
        servers += [name, str(file)]
    factors = ("--kem", "X25519MLKEM768", "--sig", "ecdsa_p256", "--set", "cipher=TLS_AES_128_GCM_SHA256")
    pqtap("run", *factors, "--server", ",".join(servers), "--seconds", "0.5", "--results", folder / "results")
    query = "select * from latency join cpu using (pool, server_peer) where side = 'server'"
    rows = json.loads(pqtap("sql", query, "--format", "json", "--results", folder / "results"))
    found = {row["server_peer"]: (row["total_ms"], row["cpu_us_per_handshake"]) for row in rows}
    for name in BUILDS:
        (ms, cpu_us), (their_ms, their_us) = found[name], found[f"own {name}"]
        measured = f"{ms / their_ms:.2f} times the time, {cpu_us / their_us:.2f} times the CPU"
        report(
            f"our server on {name}",
            measured,
            f"at most {SLOWEST}",
            max(ms / their_ms, cpu_us / their_us) <= SLOWEST,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
