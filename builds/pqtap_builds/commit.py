"""The git commit of this pqtap. The wheel's build imports this: use only the standard library."""

import os
import subprocess
from functools import cache
from pathlib import Path

from pqtap_model.paths import asset

STAMP = "commit.txt"
"""Among a wheel's assets."""


@cache
def of_pqtap() -> str | None:
    """That of the checkout, or the one that the wheel was built from."""
    stamp = asset(STAMP)
    return stamp.read_text(encoding="ascii") if stamp.exists() else of_checkout(asset("."))


def of_checkout(root: Path) -> str | None:
    """Its hash, with `-dirty` if tracked files differ from it; None if git cannot tell."""
    if not (root / ".git").exists():  # A repository further up is someone else's.
        return None
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}

    def git(*arguments: str) -> bytes:
        command = ["git", "--no-optional-locks", *arguments]
        return subprocess.run(command, cwd=root, env=environment, capture_output=True, check=True).stdout

    try:
        changed = git("status", "--porcelain", "--untracked-files=no")
        return git("rev-parse", "HEAD").decode().strip() + "-dirty" * bool(changed)
    except (OSError, subprocess.CalledProcessError):
        return None
