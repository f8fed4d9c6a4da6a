"""Programs from conda-forge, installed into the cache without conda and without root."""

import logging
import os
import shutil
import sys
from pathlib import Path

from pqtap_builds.cache import build_once, run_step
from pqtap_model.hashing import digest
from pqtap_model.paths import cache_dir

log = logging.getLogger(__name__)

# In a process of its own, because rattler's threads must not live on beside a measurement.
_INSTALL = """
import asyncio, os, sys
from pathlib import Path
import rattler

async def install(prefix, downloads, *specs):
    gateway = rattler.Gateway(cache_dir=Path(downloads, "index"))
    machine = rattler.VirtualPackage.detect()
    records = await rattler.solve(["conda-forge"], specs, gateway=gateway, virtual_packages=machine)
    await rattler.install(records, prefix, cache_dir=Path(downloads, "packages"), show_progress=False)

asyncio.run(install(*sys.argv[1:]))
os._exit(0)
"""


def install(name: str, *specs: str) -> Path:
    """The prefix that holds the packages `specs`, such as `openssl=3.5.4`."""

    def build(prefix: Path) -> None:
        log.info("Installing %s from conda-forge (once)", ", ".join(specs))
        run_step([sys.executable, "-c", _INSTALL, prefix, cache_dir() / "downloads", *specs])

    return build_once(name, digest(*specs), build, movable=False)


def tools(**specs: str) -> dict[str, str]:
    """What to add to the environment for these programs, each with its package if the machine lacks it."""
    missing = [spec for program, spec in specs.items() if not shutil.which(program)]
    return {"PATH": f"{install('tools', *missing) / 'bin'}:{os.environ['PATH']}"} if missing else {}
