"""Builds a built-in stack, and checks that it offers what its definition says."""

from dataclasses import replace
from pathlib import Path

from pqtap_builds import cache
from pqtap_model.errors import PqtapError
from pqtap_model.hashing import digest
from pqtap_testbed.stacks import folder, provider
from pqtap_testbed.stacks.compiler import Install
from pqtap_testbed.stacks.definitions import Definition
from pqtap_testbed.stacks.stack import Stack

_ASSEMBLY_SECONDS = 5


def ensure(definition: Definition) -> Stack:
    """The stack, built first if need be."""
    key = _key(definition)
    root = cache.build_once(f"stack-{definition.name}", key, lambda root: _build(root, definition))
    offers, versions = dict(definition.offers), {"openssl": definition.openssl.version}
    versions |= definition.openssl.conditions
    if liboqs := definition.liboqs:
        versions["liboqs"] = liboqs.version
        for name, variant in definition.provided.items():
            offers[name] = replace(offers[name], vector_code=liboqs.vector_code(variant.algorithm))
    prefix, abilities = definition.openssl.prefix(), definition.abilities
    return Stack(
        definition.name, root, key, versions, offers, prefix, abilities, provider.NAME if liboqs else ""
    )


def build_seconds(definition: Definition) -> int:
    """Roughly how long `ensure` would take on two cores; 0 if it is built."""
    missing = sum(library.seconds for library in definition.libraries if not library.is_built())
    assembled = cache.is_built(f"stack-{definition.name}", _key(definition))
    return missing + (0 if assembled else _ASSEMBLY_SECONDS)


def _key(definition: Definition) -> str:
    module = provider.key(definition.liboqs, definition.provided.values()) if definition.liboqs else ""
    return digest(folder.recipe(), definition.openssl.key, module)


def _build(root: Path, definition: Definition) -> None:
    install = Install(definition.openssl.prefix())
    module = provider.module(definition.liboqs, definition.provided.values()) if definition.liboqs else None
    folder.fill(root, install, definition.openssl.key, module)
    if module:
        folder.configure(root, provider.NAME, module.name, preferred=True)
    _check(root, definition)


def _check(root: Path, definition: Definition) -> None:
    """OpenSSL says nothing of a module that does not load, or of a group that another one hides."""
    offers = definition.offers
    groups = [offer.tls_name for offer in offers.values() if offer.client_share_bytes]
    sigalgs = [offer.tls_name for offer in offers.values() if not offer.client_share_bytes]
    version, features, found = folder.probe(root, groups, sigalgs)
    if definition.openssl.version not in version:
        raise PqtapError(
            f"The stack {definition.name} loads {version}, not its own OpenSSL. Unset LD_PRELOAD."
        )
    wrong = [
        name
        for name, offer in offers.items()
        if found.get(offer.tls_name)
        != folder.Found(offer.codepoint, offer.client_share_bytes, offer.server_share_bytes)
    ]
    if features != definition.openssl.features:
        wrong.append(str(features))
    if wrong:
        raise PqtapError(
            f"The stack {definition.name} was built, but these do not work as the catalogue says: "
            f"{', '.join(wrong)}. This is a fault in pqtap; please report it."
        )
