"""The built-in stacks, read from openssl-fork/stacks/, and what each offers."""

import csv
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property

from pqtap_model import catalogue
from pqtap_model.paths import asset
from pqtap_testbed.stacks.abilities import Abilities
from pqtap_testbed.stacks.liboqs import Liboqs
from pqtap_testbed.stacks.openssl import OpenSSL
from pqtap_testbed.stacks.stack import Offer


@dataclass(frozen=True)
class Definition:
    """What a built-in stack is made of."""

    name: str
    openssl: OpenSSL
    liboqs: Liboqs | None
    like: str | None = None
    """The stack whose algorithms and provider it has, over another OpenSSL."""

    @property
    def libraries(self) -> list[OpenSSL | Liboqs]:
        """The parts that take long to build."""
        return [self.openssl, self.liboqs] if self.liboqs else [self.openssl]

    @cached_property
    def abilities(self) -> Abilities:
        """Its OpenSSL's."""
        return self.openssl.features.abilities

    @property
    def provided(self) -> Mapping[str, catalogue.Variant]:
        """What our provider serves, in preference to OpenSSL's own code."""
        return catalogue.release(self.like or self.name) if self.liboqs else {}

    @cached_property
    def offers(self) -> Mapping[str, Offer]:
        """All that the stack offers, by catalogue name."""
        openssl = f"OpenSSL {self.openssl.version}"
        offers = {
            name: offer(variant, openssl)
            for name, variant in catalogue.release("iana").items()
            if name in _native() and variant.algorithm.family not in self.openssl.lacks
        }
        if self.liboqs:
            liboqs = f"liboqs {self.liboqs.version}"
            offers |= {name: replace(offer(v, liboqs), provided=True) for name, v in self.provided.items()}
        slow = self.abilities.is_slow_at
        return {name: replace(each, slow_curve=slow(name)) for name, each in offers.items()}


def offer(variant: catalogue.Variant, library: str) -> Offer:
    """An algorithm under OpenSSL's names, which all our endpoints take."""
    group = variant.algorithm.kind == "kem"
    return Offer(
        *spelling(variant.algorithm.name),
        codepoint=variant.codepoint,
        client_share_bytes=variant.public_key_bytes if group else None,
        server_share_bytes=variant.output_bytes if group else None,
        library=library,
        oid=variant.oid,
    )


@cache
def definitions() -> Mapping[str, Definition]:
    """The built-in stacks on OpenSSL, the preferred ones first."""
    tables = tomllib.loads(asset("openssl-fork/stacks/stacks.toml").read_text())
    stacks: dict[str, Definition] = {}
    for name, parts in tables["stack"].items():
        openssl = OpenSSL(parts["openssl"], **tables["openssl"][parts["openssl"]])
        liboqs = stacks[like].liboqs if (like := parts.get("like")) else None
        if version := parts.get("liboqs"):
            sets = frozenset(variant.algorithm.liboqs for variant in catalogue.release(name).values())
            liboqs = Liboqs(version, tables["liboqs"][version]["seconds"], sets, openssl)
        stacks[name] = Definition(name, openssl, liboqs, like)
    return stacks


def spelling(name: str) -> tuple[str, str]:
    """OpenSSL's TLS name and key type for an algorithm. Those that it lacks go by their catalogue name."""
    return _native().get(name, (name, name))


@cache
def _native() -> dict[str, tuple[str, str]]:
    rows = csv.DictReader(asset("openssl-fork/stacks/native.csv").read_text().splitlines())
    return {row["name"]: (row["tls_name"], row["key_spec"]) for row in rows}
