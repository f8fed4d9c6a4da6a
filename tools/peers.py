"""Lints the endpoints in peers/, with the toolchains that build them."""

import os
import subprocess
import sys

from pqtap_builds import crates
from pqtap_model.paths import asset
from pqtap_testbed.stacks.others import cargo_target, go_toolchain

if __name__ == "__main__":
    # In the profile and the folder of the stack's build, so that AWS-LC is compiled once.
    crate = ["--package", "pqtap-rustls", "--package", "pqtap-protocol"]
    clippy = ["cargo", "clippy", "--release", "--locked", "--quiet", "--all-targets", *crate]
    clippy += ["--target-dir", str(cargo_target())]
    steps = [
        ("rustls", crates.toolchain(), ["cargo", "fmt", "--all", "--check"]),
        ("rustls", crates.toolchain(), [*clippy, "--", "-D", "warnings"]),
        ("../benchmarks/references", go_toolchain(), ["sh", "-c", "! gofmt -l . | grep . && go vet *.go"]),
        ("go", go_toolchain(), ["sh", "-c", "! gofmt -l . | grep . && go vet ."]),
    ]
    for folder, environment, command in steps:
        if subprocess.run(
            command, cwd=asset(f"peers/{folder}"), env=os.environ | environment, check=False
        ).returncode:
            sys.exit(1)
