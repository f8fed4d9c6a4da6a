"""The built-in stacks on other libraries than OpenSSL, from peers/. They shake hands, and do nothing else."""

import logging
import os
import shutil
import tempfile
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path

import msgspec

from pqtap_builds import conda, crates
from pqtap_builds.cache import build_once, is_built, run_step
from pqtap_model import catalogue
from pqtap_model.hashing import digest
from pqtap_model.paths import asset, cache_dir
from pqtap_testbed.stacks.abilities import Abilities
from pqtap_testbed.stacks.compiler import Install, cc
from pqtap_testbed.stacks.definitions import offer
from pqtap_testbed.stacks.folder import SEARCH_PATH
from pqtap_testbed.stacks.stack import ENDPOINT, Offer, Stack

log = logging.getLogger(__name__)

_FORKS = {"aws-lc": ("aws-lc-sys", "aws-lc"), "boringssl": ("boring-sys", "deps/boringssl")}
_CMAKE = (
    *("-DCMAKE_BUILD_TYPE=Release", "-DBUILD_SHARED_LIBS=ON", "-DBUILD_TESTING=OFF", "-DBUILD_TOOL=OFF"),
    *("-DDISABLE_GO=ON", "-DDISABLE_PERL=ON", "-DENABLE_SOURCE_MODIFICATION=OFF"),
    *("-DCMAKE_C_FLAGS=-w", "-DCMAKE_CXX_FLAGS=-w"),  # They have -Werror, and newer compilers new warnings.
    "-DCMAKE_SHARED_LINKER_FLAGS=-static-libstdc++ -static-libgcc",  # A lab's hosts may have older ones.
    "-DCMAKE_SKIP_RPATH=ON",
)
_NEEDS_OPENSSL = ("keys", "probe", "speed")


@dataclass(frozen=True)
class Other:
    """One table of peers/stacks.toml."""

    name: str
    library: str
    versions: dict[str, str]
    seconds: int
    algorithms: list[str]
    abilities: Abilities

    @cached_property
    def offers(self) -> Mapping[str, Offer]:
        """All have IANA's code points."""
        return {name: offer(catalogue.release("iana")[name], self._title) for name in self.algorithms}

    def ensure(self) -> Stack:
        """The stack, built first if need be."""
        program, build, _ = _RECIPES[self.name]

        def announce_and_build(root: Path) -> None:
            if self.name not in _FORKS:
                log.info(
                    "Building the endpoint on %s (once, about %d s on two cores)", self._title, self.seconds
                )
            (root / "bin").mkdir()
            build(root / program)

        root = build_once(f"stack-{self.name}", key := self._key(), announce_and_build)
        return Stack(
            self.name,
            root,
            key,
            self.versions,
            self.offers,
            root,
            self.abilities,
            program=program,
            library=self._title,
        )

    def build_seconds(self) -> int:
        """Roughly how long `ensure` would take on two cores; 0 if it is built."""
        if is_built(f"stack-{self.name}", self._key()):
            return 0
        return 5 if self.name in _FORKS and is_built(*_fork_entry(self.name)) else self.seconds

    @property
    def _title(self) -> str:
        return f"{self.library} {self.versions[self.name]}"

    def _key(self) -> str:
        sources = (file for pattern in _RECIPES[self.name][2] for file in sorted(asset("").glob(pattern)))
        return digest(Path(__file__), self._title, *sources)


@cache
def others() -> Mapping[str, Other]:
    """By name."""
    tables = tomllib.loads(asset("peers/stacks.toml").read_text())
    return {
        name: msgspec.convert({"name": name, **table, "abilities": table}, Other)
        for name, table in tables.items()
    }


def cargo_target() -> Path:
    """It outlasts a build, so that a change of the endpoint does not compile AWS-LC again."""
    return cache_dir() / "downloads/cargo-target"


def go_toolchain() -> dict[str, str]:
    """What to add to the environment. crypto/tls comes with the compiler, which is therefore pinned."""
    root = conda.install("go", f"go-nocgo=={others()['go'].versions['go']}") / "go"
    return {
        "PATH": f"{root / 'bin'}:{root.parent / 'bin'}:{os.environ['PATH']}",
        "GOROOT": str(root),
        "GOCACHE": str(cache_dir() / "downloads/go"),
        "GOMODCACHE": str(cache_dir() / "downloads/go-modules"),
        "CGO_ENABLED": "0",
        "GOTOOLCHAIN": "local",
        "GOENV": "off",
        "GOWORK": "off",
        "GOFLAGS": "-buildvcs=false -modcacherw",  # The cache must stay easy to delete.
    }


def fork_source(name: str) -> Path:
    """The unpacked source of AWS-LC or BoringSSL. Do not write there."""
    crate, folder = _FORKS[name]
    return crates.crate_source(asset(f"peers/{name}/Cargo.toml"), crate) / folder


def fork_install(name: str) -> Install:
    """Its headers and libraries, built first if need be."""

    def build(prefix: Path) -> None:
        log.info(
            "Building %s (once, about %d s on two cores)", others()[name].library, others()[name].seconds
        )
        source, tools = fork_source(name), conda.tools(**{"cmake": "cmake", "make": "make", "c++": "gxx"})
        shutil.copytree(source / "include", prefix / "include")
        with tempfile.TemporaryDirectory(prefix=f"pqtap-{name}-") as tree:
            output = f"-DCMAKE_LIBRARY_OUTPUT_DIRECTORY={tree}/lib"
            run_step(["cmake", "-S", source, "-B", tree, output, *_CMAKE], env=tools)
            cores = str(len(os.sched_getaffinity(0)))
            run_step(["cmake", "--build", tree, "--target", "ssl", "--parallel", cores], env=tools)
            shutil.copytree(Path(tree, "lib"), prefix / "lib")
            for generated in Path(tree).glob("symbol_prefix_include/openssl/*.h"):
                shutil.copy(generated, prefix / "include/openssl")

    return Install(build_once(*_fork_entry(name), build))


def _fork_entry(name: str) -> tuple[str, str]:
    return name, digest(asset(f"peers/{name}/Cargo.lock"), *_CMAKE)


def _build_on_fork(name: str, program: Path) -> None:
    install, shim = fork_install(name), asset("peers/boringssl")
    files = sorted(asset("openssl-fork/endpoint").glob("*.c"))
    sources = [file for file in files if not file.name.startswith(_NEEDS_OPENSSL)]
    cc(
        "-include",
        shim / "shim.h",
        "-Wno-unused",
        shim / "shim.c",
        *sources,
        *install.flags(),
        SEARCH_PATH,
        "-o",
        program,
    )
    shutil.copytree(install.prefix / "lib", program.parents[1] / "lib")


def _build_on_rustls(program: Path) -> None:
    manifest = asset("peers/rustls/Cargo.toml")
    crates.cargo(
        "build", "--release", "--locked", "--manifest-path", manifest, "--target-dir", cargo_target()
    )
    shutil.copy(cargo_target() / "release" / program.name, program)


def _build_on_go(program: Path) -> None:
    run_step(["go", "build", "-o", program, "."], asset("peers/go"), go_toolchain())


_C_SOURCES = ["openssl-fork/endpoint/*", "peers/boringssl/shim.*"]
_RECIPES: dict[str, tuple[str, Callable[[Path], None], list[str]]] = {
    **{
        name: (ENDPOINT, partial(_build_on_fork, name), [*_C_SOURCES, f"peers/{name}/Cargo.lock"])
        for name in _FORKS
    },
    "rustls": ("bin/pqtap-rustls", _build_on_rustls, ["peers/rustls/Cargo.*", "peers/*/src/**/*.rs"]),
    "go": ("bin/pqtap-go", _build_on_go, ["peers/go/*"]),
}
"""The program's place in the stack's folder, how it is made, and from which files."""
