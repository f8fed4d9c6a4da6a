"""Which files of a user's folder hold the chain, the key and the roots."""

import ssl
from pathlib import Path
from typing import NamedTuple

from pqtap_model.errors import UsageError
from pqtap_testbed.certificates import pem

ROOTS = "ca.pem"

_NO_CERTIFICATE = ("PRIVATE KEY", "PUBLIC KEY", "PARAMETERS", "REQUEST", "CRL")


class Sources(NamedTuple):
    """The user's files. No peer reads them."""

    chain: Path
    key: Path
    roots: Path


def sources(folder: Path) -> Sources:
    """Of our own layout, or of certbot's."""
    try:
        present = {file.name for file in folder.iterdir()}
    except OSError as error:
        raise UsageError(f"Cannot read {folder}: {error.strerror}.") from None
    is_certbots = "fullchain.pem" in present and (
        "chain.pem" not in present or _lacks_leaf(folder / "chain.pem", folder / "fullchain.pem")
    )
    chain = "fullchain.pem" if is_certbots else "chain.pem"
    keys = ("privkey.pem", "key.pem") if is_certbots else ("key.pem", "privkey.pem")
    key = next((name for name in keys if name in present), keys[0])
    if missing := [name for name in (chain, key) if name not in present]:
        raise UsageError(
            f"{folder} has no {missing[0]}.",
            "The folder needs chain.pem (the leaf first, then its intermediates) and key.pem, "
            "or certbot's fullchain.pem and privkey.pem.",
        )
    roots = folder / ROOTS if ROOTS in present else ssl.get_default_verify_paths().cafile
    if not roots:
        raise UsageError(
            f"{folder} has no {ROOTS}, and the system has no file of roots.", f"Put the root into {ROOTS}."
        )
    return Sources(folder / chain, folder / key, Path(roots))


def certificates(file: Path) -> list[bytes]:
    """The DER of each one in a chain's file, which may hold a key or the like too."""
    blocks = [block for block in pem.read(file) if not block.label.endswith(_NO_CERTIFICATE)]
    for label in (block.label for block in blocks if not block.is_certificate):
        raise UsageError(
            f"{file} holds a block of the kind {label}.",
            "Convert it to plain certificates, with `openssl x509` or `openssl pkcs7 -print_certs`.",
        )
    return [block.der for block in blocks]


def _lacks_leaf(chain: Path, full: Path) -> bool:
    part, whole = certificates(chain), certificates(full)
    if part[:1] != whole[:1] and part != whole[1:]:
        raise UsageError(
            f"{chain} and {full.name} beside it hold different chains.", "Keep the one that the server sends."
        )
    return part == whole[1:]
