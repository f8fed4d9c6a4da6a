"""Builds the Rust program; `python -m tools.wire cargo ARGUMENTS` runs the same cargo in wire/."""

import logging
import os
import subprocess
import sys

from pqtap_builds import crates
from pqtap_model.errors import PqtapError
from pqtap_model.paths import WIRE_BINARY, asset


def build() -> None:
    """Build it statically, since it is copied to lab hosts with other C libraries."""
    if not asset(WIRE_BINARY).exists():
        print("Building pqtap-wire (a minute or two, once)", file=sys.stderr)
    target = ["--package", "pqtap-wire", "--bin", "pqtap-wire", "--target-dir", "target"]
    static = ["--", "-C", "target-feature=+crt-static"]
    crates.cargo("rustc", "--release", "--locked", *target, *static, cwd=asset("wire"))


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        if sys.argv[1:]:
            environment = os.environ | crates.toolchain()
            sys.exit(subprocess.run(sys.argv[1:], cwd=asset("wire"), env=environment, check=False).returncode)
        build()
    except PqtapError as error:
        sys.exit(str(error))
