"""liboqs, built from a crate's sources with only the parameter sets that a stack offers."""

import functools
import logging
import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from pqtap_builds import cache
from pqtap_builds.crates import crate_source
from pqtap_model.catalogue import Algorithm
from pqtap_model.errors import PqtapError
from pqtap_model.hashing import digest
from pqtap_model.paths import asset
from pqtap_testbed.stacks.openssl import OpenSSL

log = logging.getLogger(__name__)

_OPTIONS = (
    "-DCMAKE_BUILD_TYPE=Release",
    "-DCMAKE_INSTALL_LIBDIR=lib",
    "-DCMAKE_C_FLAGS=-w",  # 0.7 has -Werror, and newer compilers have new warnings
    "-DOQS_BUILD_ONLY_LIB=ON",
    "-DOQS_DIST_BUILD=ON",  # vector code is chosen at run time, so the stack can be copied to other hosts
    "-DOQS_USE_OPENSSL=ON",
)
_SWITCH = re.compile(r'option\((OQS_ENABLE_(?:KEM|SIG)_(\w+)) "" ON "(OQS_ENABLE_(?:KEM|SIG)_[A-Z_]+)" OFF')
_VECTOR_SWITCHES = {"avx2": "AVX2", "x86_64": "AVX2", "aesni": "AES-NI"}
# These have no such switch for a parameter set: every x86-64 build holds their AVX2 code.
_ALWAYS_AVX2 = ("BIKE", "FrodoKEM", "Picnic")


@dataclass(frozen=True)
class Liboqs:
    """One version of liboqs. `parameter_sets` are its own identifiers, such as `kyber_512_90s`."""

    version: str
    seconds: int
    parameter_sets: frozenset[str]
    openssl: OpenSSL

    def prefix(self) -> Path:
        """The folder with its include/ and lib/liboqs.a, made on first use."""
        return cache.build_once(*self._entry(), self._build)

    def is_built(self) -> bool:
        """Whether `prefix` would return at once."""
        return cache.is_built(*self._entry())

    def vector_code(self, algorithm: Algorithm) -> str:
        """The x86 instruction set of the fast code that was built for `algorithm`; empty if there is none."""
        if algorithm.family in _ALWAYS_AVX2:
            return "AVX2"
        enabled = _enabled(self.prefix())
        built = (
            name for suffix, name in _VECTOR_SWITCHES.items() if f"{algorithm.liboqs}_{suffix}" in enabled
        )
        return next(built, "")

    @property
    def key(self) -> str:
        """A text that changes whenever the build would."""
        return "-".join(self._entry())

    def _entry(self) -> tuple[str, str]:
        return f"liboqs-{self.version}", digest(*_OPTIONS, *sorted(self.parameter_sets))

    def _build(self, prefix: Path) -> None:
        openssl = self.openssl.prefix()
        log.info("Building liboqs %s (once, about %d s on two cores)", self.version, self.seconds)
        manifest = asset(f"openssl-fork/stacks/crates/liboqs-{self.version}/Cargo.toml")
        source = crate_source(manifest, "oqs-sys") / "liboqs"
        options = [*_OPTIONS, *self._switches(source), f"-DOPENSSL_ROOT_DIR={openssl}"]
        options.append(f"-DCMAKE_C_STANDARD_INCLUDE_DIRECTORIES={asset('openssl-fork/stacks/include')}")
        with tempfile.TemporaryDirectory(prefix="pqtap-liboqs-") as tree:
            cache.run_step(["cmake", "-S", source, "-B", tree, f"-DCMAKE_INSTALL_PREFIX={prefix}", *options])
            cache.run_step(["cmake", "--build", tree, "--parallel", str(len(os.sched_getaffinity(0)))])
            cache.run_step(["cmake", "--install", tree])
        if missing := self.parameter_sets - _enabled(prefix):
            raise PqtapError(f"liboqs {self.version} has no {', '.join(sorted(missing))} for this machine.")

    def _switches(self, source: Path) -> list[str]:
        """Not OQS_MINIMAL_BUILD: its syntax differs between versions, and it can drop vector code unasked."""
        headers = (source / "src/kem/kem.h").read_text() + (source / "src/sig/sig.h").read_text()
        known = set(re.findall(r"#define OQS_(?:KEM|SIG)_alg_(\w+)", headers))
        wanted: dict[str, bool] = {}
        for switch, name, family in _SWITCH.findall((source / ".CMake/alg_support.cmake").read_text()):
            if name in known:
                wanted[switch] = name in self.parameter_sets
                wanted[family] = wanted.get(family, False) or wanted[switch]
        return [f"-D{switch}={'ON' if on else 'OFF'}" for switch, on in wanted.items()]


@functools.cache
def _enabled(prefix: Path) -> set[str]:
    config = (prefix / "include/oqs/oqsconfig.h").read_text()
    return set(re.findall(r"#define OQS_ENABLE_(?:KEM|SIG)_(\w+) 1", config))
