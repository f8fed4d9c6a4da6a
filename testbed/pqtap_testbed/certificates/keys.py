"""A user's private key, in the form of PKCS #8 that most libraries read."""

import re
import subprocess
from contextlib import suppress
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from pqtap_model.errors import UsageError
from pqtap_testbed import stacks
from pqtap_testbed.certificates import pem
from pqtap_testbed.stacks import Trait

_PKCS8 = "PRIVATE KEY"
# cryptography reads only one of RFC 9881's three forms. These match the DER of a PrivateKeyInfo.
_ML_DSA = re.compile(
    rb"\x30(?:\x82..|.)(?P<head>\x02\x01\x00\x30\x0b\x06\x09\x60\x86\x48\x01\x65\x03\x04\x03[\x11-\x13])"
    rb"\x04(?:\x82..|.)(?P<key>.*)",
    re.DOTALL,
)
_SEED = re.compile(rb"(?:\x80\x20|\x30\x82..\x04\x20|(?=.{32}\Z))(.{32})", re.DOTALL)  # alone, both, bare
_EXPANDED = tuple(b"\x04\x82" + size.to_bytes(2) for size in (2560, 4032, 4896))


def read(file: Path) -> pem.Block:
    """The file's one key. Whether it belongs to the leaf, only a stack can tell for all algorithms."""
    keys = {block for block in pem.read(file) if block.label.endswith(_PKCS8)}
    if not keys:
        raise UsageError(f"{file} holds no private key in PEM.", "`openssl pkey -inform DER` converts DER.")
    if any(key.label.startswith("ENCRYPTED") for key in keys):
        raise UsageError(
            f"The key in {file} is encrypted.", "Make a copy without a pass phrase, with `openssl pkey`."
        )
    if len(keys) > 1:
        raise UsageError(f"{file} holds {len(keys)} private keys.", "Keep only the leaf's.")
    (key,) = keys
    if ml_dsa := _ML_DSA.match(key.der):
        seed = _SEED.match(ml_dsa["key"])
        return (
            pem.Block(_PKCS8, b"\x30\x34" + ml_dsa["head"] + b"\x04\x22\x80\x20" + seed[1]) if seed else key
        )
    with suppress(ValueError, TypeError, UnsupportedAlgorithm):  # The stack has more algorithms.
        # Testing the primes of a large key would take seconds.
        parsed = serialization.load_der_private_key(key.der, None, unsafe_skip_rsa_key_validation=True)
        form = serialization.Encoding.DER, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        return pem.Block(_PKCS8, parsed.private_bytes(*form))
    return key


def as_key_pair(key: bytes) -> bytes:
    """An ML-DSA key in PEM, as our provider reads it. Only OpenSSL can expand a seed."""
    form = ["-provparam", "ml-dsa.output_formats=oqskeypair"]
    command = [*stacks.ensure("openssl-3.5").openssl(), "pkey", *form]
    converted = subprocess.run(command, input=key, capture_output=True, check=False)
    if converted.returncode:
        raise UsageError("OpenSSL cannot read the ML-DSA key.", "Give the key as your server has it.")
    return converted.stdout


def traits(key: pem.Block) -> set[Trait]:
    """A seed cannot be recovered from an expanded key."""
    if not (ml_dsa := _ML_DSA.match(key.der)) or _SEED.match(ml_dsa["key"]):
        return set()
    return {Trait.EXPANDED_KEY if ml_dsa["key"].startswith(_EXPANDED) else Trait.OQS_KEY}
