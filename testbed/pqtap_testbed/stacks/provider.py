"""Builds our OpenSSL provider over one liboqs, with a table of algorithms written from the catalogue."""

import json
import logging
from collections.abc import Collection
from pathlib import Path

from pqtap_builds.cache import build_once
from pqtap_model.catalogue import Variant
from pqtap_model.hashing import digest
from pqtap_model.paths import asset
from pqtap_testbed.stacks.compiler import Install, cc
from pqtap_testbed.stacks.definitions import spelling
from pqtap_testbed.stacks.liboqs import Liboqs

log = logging.getLogger(__name__)

NAME = "pqtap"
MODULE = "pqtap-liboqs.so"

_SECURITY_BITS = {1: 128, 2: 128, 3: 192, 4: 192, 5: 256}
_VARIABLE_LENGTH_SIGNATURES = ("Falcon", "Picnic")


def key(liboqs: Liboqs, variants: Collection[Variant]) -> str:
    """A digest of all that goes into the module."""
    return digest(Path(__file__), *_sources("*.[ch]"), _table(variants), liboqs.key, liboqs.openssl.key)


def module(liboqs: Liboqs, variants: Collection[Variant], *flags: str) -> Path:
    """The module, made on first use. `flags` go to the compiler."""

    def build(folder: Path) -> None:
        oqs = liboqs.prefix()
        log.info("Compiling the provider for liboqs %s (once)", liboqs.version)
        (folder / "algorithms.h").write_text(_table(variants))
        # Only the entry point is exported, but all symbols stay, so that a profile can name them.
        shared = ["-shared", "-fPIC", "-fvisibility=hidden", "-Wl,--exclude-libs,ALL,-z,defs,-z,nodelete"]
        headers = [f"-I{folder}", "-isystem", str(oqs / "include")]
        libraries = [oqs / "lib/liboqs.a", *Install(liboqs.openssl.prefix()).flags()]
        cc(
            *shared,
            *flags,
            *headers,
            *_sources("*.c"),
            *libraries,
            "-Wl,-z,noexecstack",
            "-o",
            folder / MODULE,
        )

    return build_once(f"provider-{liboqs.version}", digest(key(liboqs, variants), *flags), build) / MODULE


def _sources(pattern: str) -> list[Path]:
    return sorted(asset("openssl-fork/provider").glob(pattern))


def _table(variants: Collection[Variant]) -> str:
    """One `ALGORITHM(index, fields of struct algorithm)` per line."""
    rows = (", ".join(f".{name} = {value}" for name, value in _fields(each).items()) for each in variants)
    return "".join(f"ALGORITHM({index}, {row})\n" for index, row in enumerate(rows))


def _fields(variant: Variant) -> dict[str, str | int]:
    algorithm = variant.algorithm
    tls_name, key_type = spelling(algorithm.name)
    fields: dict[str, str | int] = {
        "is_kem": int(algorithm.kind == "kem"),
        "name": json.dumps(key_type),
        "names": json.dumps(f"{key_type}:{variant.oid}" if variant.oid else key_type),
        "tls_name": json.dumps(tls_name),
        "oid": json.dumps(variant.oid),
        "liboqs": f"OQS_{algorithm.kind.upper()}_alg_{algorithm.liboqs}",
        "codepoint": variant.codepoint,
        "security_bits": _SECURITY_BITS[algorithm.level],
        "variable_length": int(algorithm.family in _VARIABLE_LENGTH_SIGNATURES),
    }
    if classical := algorithm.classical:
        classical_type, _, parameter = spelling(classical.name)[1].partition(":")
        fields |= {
            "classical.type": json.dumps(classical_type),
            "classical.parameter": json.dumps(parameter),
            "classical.public_bytes": classical.public_key_bytes,
            "classical.output_bytes": classical.output_bytes,
            "classical_last": int(algorithm.family == "ML-KEM" and classical.name in ("X25519", "X448")),
        }
    return fields
