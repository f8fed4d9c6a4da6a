"""The OpenSSL under a built-in stack: installed from conda-forge, or built from a crate's sources."""

import logging
import os
import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pqtap_builds import cache, conda
from pqtap_builds.crates import crate_source
from pqtap_model.factors import COMPRESSION, MOST_KEY_SHARES
from pqtap_model.hashing import digest
from pqtap_model.paths import asset
from pqtap_testbed.stacks.compiler import cc
from pqtap_testbed.stacks.features import Features

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class OpenSSL:
    """One `[openssl.<version>]` table of stacks.toml."""

    version: str
    seconds: int
    conda: str = ""
    configure: list[str] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    lacks: list[str] = field(default_factory=list)
    conditions: dict[str, str] = field(default_factory=dict)

    @cached_property
    def features(self) -> Features:
        """What follows from its version and its options."""
        version = tuple(map(int, self.version.split(".")[:2]))
        curves = ["P-521", *(["P-384"] if version >= (3, 2) else [])]
        return Features(
            compression=tuple(name for name in COMPRESSION if f"enable-{name}" in self.configure),
            key_shares=MOST_KEY_SHARES if version >= (3, 5) else 1,
            fast_curves=tuple(curves) if "enable-ec_nistp_64_gcc_128" in self.configure else (),
            quic=version >= (3, 5),
        )

    def prefix(self) -> Path:
        """The folder with its include/ and lib/, made on first use."""
        if self.conda:
            return conda.install("openssl", self.conda)
        return cache.build_once(*self._entry(), self._build)

    def is_built(self) -> bool:
        """Whether `prefix` would return at once."""
        return cache.is_built(*self._entry())

    def source(self) -> Path:
        """Its unpacked source, if it comes from a crate. Do not write there."""
        manifest = asset(f"openssl-fork/stacks/crates/openssl-{self.version}/Cargo.toml")
        return crate_source(manifest, "openssl-src") / "openssl"

    @property
    def key(self) -> str:
        """A text that changes whenever the build would."""
        return "-".join(self._entry())

    def _entry(self) -> tuple[str, str]:
        if self.conda:
            return "openssl", digest(self.conda)
        return f"openssl-{self.version}", digest(*self.configure, *self.links.values(), "versioned")

    def _build(self, prefix: Path) -> None:
        log.info("Building OpenSSL %s (once, about %d s on two cores)", self.version, self.seconds)
        # Not in the cache, whose path may hold spaces, which OpenSSL's makefile cannot take.
        with tempfile.TemporaryDirectory(prefix="pqtap-openssl-") as scratch:
            tree = shutil.copytree(self.source(), Path(scratch, "tree"))
            (tree / "apps/include").mkdir(exist_ok=True)  # Configure wants it, and the crate leaves it out
            options = [*self.configure, *self._fetch_links(prefix, Path(scratch, "links"))]
            cache.run_step(["sh", "config", "--prefix=/pqtap", "--libdir=lib", *options], tree)
            cache.run_step(["make", f"-j{len(os.sched_getaffinity(0))}"], tree)
            cache.run_step(["make", "install_sw", f"DESTDIR={scratch}"], tree)
            shutil.copytree(Path(scratch, "pqtap"), prefix, symlinks=True, dirs_exist_ok=True)
        if "no-shared" in self.configure:
            _link_shared(prefix / "lib", self.version.split(".")[0], self.links, self.source())

    def _fetch_links(self, prefix: Path, alias: Path) -> list[str]:
        """Put the further libraries beside OpenSSL's own, and return the options that find them."""
        if not self.links:
            return []
        alias.symlink_to(conda.install("compression", *dict.fromkeys(self.links.values())))
        (prefix / "lib").mkdir()
        for name in self.links:
            for library in alias.glob(f"lib/lib{name}.so*"):
                shutil.copy(library, prefix / "lib", follow_symlinks=False)
        return [f"-I{alias}/include", f"-L{alias}/lib"]


def _link_shared(folder: Path, major: str, links: Iterable[str], source: Path) -> None:
    """Make shared libraries of the static ones: a profile tells libssl from libcrypto by the file."""
    needed = [folder / f"lib{name}.so" for name in links]
    for name in ("libcrypto", "libssl"):
        shared = folder / f"{name}.so.{major}"
        whole: list[str | Path] = ["-Wl,--whole-archive", folder / f"{name}.a", "-Wl,--no-whole-archive"]
        (versions := folder / f"{name}.map").write_text(_version_script(source / f"util/{name}.num"))
        cc(
            "-shared",
            *("-Xlinker", f"--version-script={versions}"),
            f"-Wl,-Bsymbolic,-z,nodelete,-soname,{shared.name}",
            *(["-Wl,-rpath,$ORIGIN"] if links else []),
            *whole,
            *needed,
            "-ldl",
            "-o",
            shared,
        )
        (folder / f"{name}.so").symlink_to(shared.name)
        needed.append(shared)


def _version_script(exports: Path) -> str:
    """Programs that were linked with another build ask for each symbol by the release that added it."""
    releases: dict[str, list[str]] = {}
    for symbol, _, release, _ in map(str.split, exports.read_text().splitlines()):
        releases.setdefault(release.replace("_", "."), []).append(symbol)
    return "".join(f"OPENSSL_{name} {{ global: {'; '.join(its)}; }};\n" for name, its in releases.items())
