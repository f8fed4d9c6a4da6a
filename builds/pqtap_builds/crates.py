"""Cargo, and the C libraries whose sources come inside crates."""

import json
import os
import re
import shutil
from pathlib import Path

from pqtap_builds import conda
from pqtap_builds.cache import run_step
from pqtap_model.errors import PqtapError

OLDEST_RUST = (1, 88)
FALLBACK_RUST = "rust>=1.88,<2"


def cargo(*arguments: str | Path, cwd: Path | None = None) -> str:
    """Run cargo, and return its output."""
    return run_step(["cargo", *arguments], cwd, toolchain())


def toolchain() -> dict[str, str]:
    """What to add to the environment: conda-forge's Rust, if the system's is missing or too old."""
    if _system_cargo_will_do():
        return {}
    return {"PATH": f"{conda.install('rust', FALLBACK_RUST) / 'bin'}:{os.environ['PATH']}"}


def crate_source(manifest: Path, crate: str) -> Path:
    """The unpacked source of `crate`, as the lock file beside `manifest` pins it. Do not write there."""
    metadata = json.loads(cargo("metadata", "--locked", "--format-version=1", "--manifest-path", manifest))
    return next(Path(item["manifest_path"]).parent for item in metadata["packages"] if item["name"] == crate)


def _system_cargo_will_do() -> bool:
    if not shutil.which("cargo"):
        return False
    try:
        version = re.search(r"(\d+)\.(\d+)", run_step(["cargo", "--version"]))
    except PqtapError:  # rustup without a toolchain
        return False
    return version is not None and (int(version[1]), int(version[2])) >= OLDEST_RUST
