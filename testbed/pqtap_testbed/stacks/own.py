"""The user's own OpenSSL as a stack: OQS-OpenSSL 1.1.1, or OpenSSL 3 with or without oqs-provider."""

import json
import logging
import re
from dataclasses import asdict, replace
from pathlib import Path

import msgspec

from pqtap_builds import cache
from pqtap_model import catalogue
from pqtap_model.errors import UsageError
from pqtap_model.hashing import digest
from pqtap_testbed.stacks import folder
from pqtap_testbed.stacks.compiler import Install
from pqtap_testbed.stacks.definitions import spelling
from pqtap_testbed.stacks.features import Features
from pqtap_testbed.stacks.stack import Offer, Stack

log = logging.getLogger(__name__)

_FINDINGS = "findings.json"
_PROVIDER = "oqsprovider"
_MODULE = "ossl-modules/oqsprovider.so"
_BUILD_SECONDS = 10


def check(prefix: Path) -> None:
    """Refuse a folder that the endpoint cannot be built against."""
    install = Install(prefix)
    needed = {
        "include/openssl/ssl.h": (prefix / "include/openssl/ssl.h").is_file(),
        "libssl": install.find("libssl.so", "libssl.a"),
        "libcrypto": install.find("libcrypto.so", "libcrypto.a"),
    }
    if missing := [name for name, present in needed.items() if not present]:
        raise UsageError(
            f"{prefix} is no OpenSSL install: it has no {' and no '.join(missing)}. "
            "Name the folder that OpenSSL was given as --prefix."
        )


def ensure(prefix: Path) -> Stack:
    """The stack, made again whenever the libraries under `prefix` have changed."""
    install = Install(prefix)
    key = _key(install)
    root = cache.build_once("stack-own", key, lambda root: _build(root, install))
    findings = json.loads((root / _FINDINGS).read_text())
    offers = {name: Offer(**fields) for name, fields in findings["offers"].items()}
    provider = _PROVIDER if install.find(_MODULE) else ""
    abilities = msgspec.convert(findings["features"], Features).abilities
    return Stack(
        str(prefix), root, key, findings["versions"], offers, prefix, abilities, provider, _identity(install)
    )


def build_seconds(prefix: Path) -> int:
    """Roughly how long `ensure` would take; 0 if it is built."""
    return 0 if cache.is_built("stack-own", _key(Install(prefix))) else _BUILD_SECONDS


def _identity(install: Install) -> str:
    module = install.find(_MODULE)
    return digest(str(install.prefix), *install.libraries(), module or "")


def _key(install: Install) -> str:
    names = (algorithm.name for algorithm in catalogue.algorithms())
    return digest(folder.recipe(), Path(__file__), _identity(install), *names)


def _build(root: Path, install: Install) -> None:
    log.info("Finding out what %s offers (once)", install.prefix)
    module = install.find(_MODULE)
    folder.fill(root, install, _identity(install), module)
    banner, features, offers = _discover(root)
    versions = {"openssl": banner.removeprefix("OpenSSL ").split()[0].rstrip(",")}
    # With oqs-provider, OpenSSL's own code comes first. In the fork, liboqs serves all that is post-quantum.
    if module:
        versions |= _provider_versions(module)
        folder.configure(root, _PROVIDER, module.name)
        provided = _discover(root, f"oqs-provider {versions['oqs-provider']}, liboqs {versions['liboqs']}")[
            -1
        ]
        if not provided.keys() - offers.keys():
            raise UsageError(f"{module} adds no algorithm to {banner}. Build it against that OpenSSL.")
        offers = provided | offers
    elif "Open Quantum Safe" in banner:
        versions["liboqs"] = _fork_liboqs(install.prefix)
        for name in offers:
            if catalogue.lookup(name).liboqs:
                library = f"OQS-OpenSSL {versions['openssl']}, liboqs {versions['liboqs']}"
                offers[name] = replace(offers[name], library=library)
    findings = {"versions": versions, "features": features, "offers": offers}
    (root / _FINDINGS).write_text(json.dumps(findings, indent=1, default=asdict))


def _discover(root: Path, provider: str = "") -> tuple[str, Features, dict[str, Offer]]:
    """Try every algorithm of the catalogue, under each name that a library may have for it."""
    tried = [(algorithm, name) for algorithm in catalogue.algorithms() for name in _tls_names(algorithm)]
    groups = (name for algorithm, name in tried if algorithm.kind == "kem")
    sigalgs = (name for algorithm, name in tried if algorithm.kind == "sig")
    banner, features, working = folder.probe(root, groups, sigalgs)
    library = provider or " ".join(banner.split()[:2]).rstrip(",")
    offers: dict[str, Offer] = {}
    for algorithm, name in tried:
        if (found := working.get(name)) and not _is_another_group(algorithm, found):
            key_spec = name if provider else spelling(algorithm.name)[1]
            slow = features.abilities.is_slow_at(algorithm.name)
            offers.setdefault(
                algorithm.name, Offer(name, key_spec, **asdict(found), library=library, slow_curve=slow)
            )
    return banner, features, offers


def _tls_names(algorithm: catalogue.Algorithm) -> list[str]:
    tls_name = spelling(algorithm.name)[0]
    if algorithm.family != "ML-KEM":
        return [tls_name]
    # oqs-provider has `mlkem768`, and had `p384_mlkem1024` before IANA named it.
    return [tls_name, tls_name.lower(), re.sub(r"^Sec(P\d+)r1", r"\1_", tls_name).lower()]


def _is_another_group(algorithm: catalogue.Algorithm, found: folder.Found) -> bool:
    """An old name whose code point was given away, such as frodo640aes, shakes hands as the new owner."""
    owner = next((v for v in catalogue.release("iana").values() if v.codepoint == found.codepoint), None)
    return (
        owner is not None
        and owner.algorithm != algorithm
        and (owner.public_key_bytes, owner.output_bytes)
        == (found.client_share_bytes, found.server_share_bytes)
    )


def _provider_versions(module: Path) -> dict[str, str]:
    built = re.search(rb"OQS Provider v\.(\S+).{0,40}? based on liboqs v\.([\w.-]+)", module.read_bytes())
    provider, liboqs = (part.decode() for part in built.groups()) if built else ("unknown", "unknown")
    return {"oqs-provider": provider, "liboqs": liboqs}


def _fork_liboqs(prefix: Path) -> str:
    for header in (prefix / "include/oqs/oqsconfig.h", prefix / "oqs/include/oqs/oqsconfig.h"):
        if header.is_file() and (version := re.search(r'OQS_VERSION_TEXT "(.+)"', header.read_text())):
            return version[1]
    return "unknown"
