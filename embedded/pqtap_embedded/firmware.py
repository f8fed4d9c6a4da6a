"""The firmware's images, built on first use from the sources that two pinned crates carry."""

import functools
import logging
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pqtap_builds.cache import build_once, run_step
from pqtap_builds.crates import crate_source
from pqtap_model.errors import PqtapError
from pqtap_model.hashing import digest
from pqtap_model.paths import asset

log = logging.getLogger(__name__)

COMPILER = "arm-none-eabi-gcc"
EMULATOR = "qemu-system-arm"

_FIRMWARE = asset("embedded/firmware")
_CRATES = asset("embedded/sources/Cargo.toml")
_LIBRARY_INPUTS = [_FIRMWARE / name for name in ("Makefile", "user_settings.h", "board.h")]


@dataclass(frozen=True)
class Firmware:
    """Two images with the same wolfSSL, and the versions of what made and runs them."""

    handshake: Path
    primitives: Path
    versions: dict[str, str]


def require_tools() -> None:
    """Say what to install, unless the cross compiler, its C library and QEMU are there."""
    present = {
        "make": shutil.which("make"),
        "gcc-arm-none-eabi": shutil.which(COMPILER),
        "libnewlib-arm-none-eabi": shutil.which(COMPILER) and _has_newlib(),
        "qemu-system-arm": shutil.which(EMULATOR),
    }
    if missing := [package for package, found in present.items() if not found]:
        raise PqtapError(
            "The emulated Cortex-M4 needs a cross compiler and QEMU. On Debian or Ubuntu, run: "
            f"sudo apt-get install --no-install-recommends {' '.join(missing)}"
        )


def ensure(families: Sequence[str], build: str, tcp_window_bytes: int) -> Firmware:
    """The firmware with these families of algorithms; `build` is `fast` or `small`."""
    settings = [f"FAMILIES={' '.join(families)}", f"BUILD={build.upper()}"]
    window = f"TCP_WINDOW={tcp_window_bytes}"
    library_key = digest(*settings, _version(COMPILER), _CRATES.parent, *_LIBRARY_INPUTS)

    def build_library(folder: Path) -> None:
        log.info("Building wolfSSL for the Cortex-M4 with %s, %s (once)", ", ".join(families), build)
        _make(folder, *settings, "wolfssl.a")

    def build_images(folder: Path) -> None:
        library = build_once("m4-wolfssl", library_key, build_library)
        shutil.copy(library / "wolfssl.a", folder)
        _make(folder, *settings, window, "--old-file=wolfssl.a")
        (folder / "wolfssl.a").unlink()
        for name, version in _source_versions().items():
            (folder / f"{name}.version").write_text(version)

    folder = build_once("m4-firmware", digest(library_key, window, _FIRMWARE), build_images)
    versions = {file.stem: file.read_text() for file in sorted(folder.glob("*.version"))}
    tools = {tool: _version(tool) for tool in (COMPILER, EMULATOR)}
    return Firmware(folder / "handshake.elf", folder / "primitives.elf", versions | tools)


def _make(folder: Path, *arguments: str) -> None:
    # Through links, because make cannot handle a space in a path.
    links = {folder / name: source for name, source in {"firmware": _FIRMWARE, **_sources()}.items()}
    for link, source in links.items():
        link.symlink_to(source)
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    run_step(["make", "-f", "firmware/Makefile", jobs, *arguments], folder, {"MAKEFLAGS": ""})
    for leftover in [*links, *folder.glob("*.o")]:
        leftover.unlink()


@functools.cache
def _sources() -> dict[str, Path]:
    return {
        "wolfssl": crate_source(_CRATES, "wolfssl-sys") / "wolfssl-src",
        "lwip": crate_source(_CRATES, "lwip"),
    }


def _source_versions() -> dict[str, str]:
    wolfssl = (_sources()["wolfssl"] / "wolfssl/version.h").read_text()
    lwip = (_sources()["lwip"] / "src/include/lwip/init.h").read_text()
    numbers = re.findall(r"#define LWIP_VERSION_(?:MAJOR|MINOR|REVISION) +(\d+)", lwip)
    in_development = re.search(r"#define LWIP_VERSION_RC +LWIP_RC_DEVELOPMENT", lwip)
    return {
        "wolfssl": re.findall(r'LIBWOLFSSL_VERSION_STRING "(.*)"', wolfssl)[0],
        "lwip": ".".join(numbers) + ("d" if in_development else ""),
    }


@functools.cache
def _version(tool: str) -> str:
    return run_step([tool, "--version"]).splitlines()[0]


def _has_newlib() -> bool:
    return Path(run_step([COMPILER, "-print-file-name=libc.a"]).strip()).is_absolute()
