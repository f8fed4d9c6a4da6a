"""Puts a stack's folder together: the endpoint, the libraries that it loads, and their configuration."""

import json
import logging
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from pqtap_builds.cache import build_once, run_step
from pqtap_model.hashing import digest
from pqtap_model.paths import asset
from pqtap_testbed.stacks.compiler import Install, cc
from pqtap_testbed.stacks.features import Features
from pqtap_testbed.stacks.stack import CONFIG, ENDPOINT, endpoint_command

log = logging.getLogger(__name__)

SEARCH_PATH = "-Wl,--disable-new-dtags,-rpath,$ORIGIN/../lib"
"""The old kind goes before LD_LIBRARY_PATH, and holds for the modules too."""

_LOADED = re.compile(r"^\s*(lib(?:ssl|crypto|oqs|z|zstd|brotli\w+)\.so\S*) => (.+) \(0x\w+\)$", re.MULTILINE)


@dataclass(frozen=True)
class Found:
    """What a group or a signature scheme put on the wire when the endpoint tried it."""

    codepoint: int
    client_share_bytes: int | None
    server_share_bytes: int | None


def recipe() -> str:
    """A digest of the code that makes a stack's folder, for its cache key."""
    return digest(asset("openssl-fork/endpoint"), Path(__file__))


def fill(root: Path, install: Install, identity: str, module: Path | None = None) -> None:
    """Make the folder `root`. `identity` changes whenever the files of `install` do."""
    (root / "bin").mkdir()
    (root / "lib").mkdir()
    programs = [shutil.copy(_endpoint(install, identity), root / ENDPOINT)]
    if module:
        programs.append(shutil.copy(module, root / "lib"))
    listing = run_step(["ldd", *programs], env={"LD_LIBRARY_PATH": install.library_path()})
    for name, path in dict(_LOADED.findall(listing)).items():
        shutil.copyfile(path, root / "lib" / name)
    configure(root)


def configure(root: Path, provider: str = "", module: str = "", preferred: bool = False) -> None:
    """Write the folder's OpenSSL configuration. A `preferred` provider wins where OpenSSL has the same."""
    lines = ["# Nothing of the system's configuration applies."]
    if provider:
        lines += ["openssl_conf = init", "config_diagnostics = 1"]
        lines += ["[init]", "providers = providers", "alg_section = algorithms"]
        lines += ["[providers]", "default = default_provider", f"{provider} = added_provider"]
        lines += ["[default_provider]", "activate = 1"]
        lines += ["[added_provider]", f"module = {module}", "activate = 1"]
        lines += ["[algorithms]", *([f"default_properties = ?provider={provider}"] if preferred else [])]
    (root / CONFIG).write_text("\n".join(lines) + "\n")


def probe(
    root: Path, groups: Iterable[str], sigalgs: Iterable[str]
) -> tuple[str, Features, dict[str, Found]]:
    """The version and features of the endpoint's OpenSSL, and which of these TLS names work."""
    names = ["--groups", ":".join(dict.fromkeys(groups)), "--sigalgs", ":".join(dict.fromkeys(sigalgs))]
    library, *events = map(json.loads, run_step([*endpoint_command(root), "probe", *names]).splitlines())
    return (
        library["openssl"],
        msgspec.convert(library, Features),
        {
            event["name"]: Found(
                event["codepoint"], event.get("client_share_bytes"), event.get("server_share_bytes")
            )
            for event in events
            if event["works"]
        },
    )


def _endpoint(install: Install, identity: str) -> Path:
    def build(folder: Path) -> None:
        log.info("Compiling the endpoint (once)")
        sources = sorted(asset("openssl-fork/endpoint").glob("*.c"))
        cc(*sources, *install.flags(), SEARCH_PATH, "-o", folder / "pqtap-endpoint")

    return build_once("endpoint", digest(recipe(), identity), build) / "pqtap-endpoint"
