"""A device's certificates and key, in the DER that it keeps in flash."""

import base64
import re
from dataclasses import dataclass
from pathlib import Path

from pqtap_builds.cache import run_step
from pqtap_testbed.certificates.credentials import Generated
from pqtap_testbed.stacks import Stack


@dataclass(frozen=True)
class Flash:
    """The root that the device trusts, and its own certificate and private key."""

    authority: bytes = b""
    certificate: bytes = b""
    key: bytes = b""

    def one_sided(self, role: str) -> "Flash":
        """What a device in `role` needs of it if only the server is authenticated."""
        return Flash(self.authority) if role == "client" else Flash(b"", self.certificate, self.key)


def read(stack: Stack, sig: str, credentials: Generated, role: str) -> Flash:
    """What a device in `role` keeps of the credentials."""
    folder = credentials.folder
    key_file = folder / f"{role}.key"
    key = _without_seed(stack, key_file) if sig.startswith("mldsa") else key_file.read_text()
    authority, certificate = ((folder / name).read_text() for name in ("ca.pem", f"{role}.pem"))
    return Flash(_der(authority), _der(certificate), _der(key))


def _without_seed(stack: Stack, key_file: Path) -> str:
    # Given a seed, wolfSSL would generate the key anew in every handshake.
    expanded_only = "ml-dsa.output_formats=priv-only"
    return run_step([*stack.openssl(), "pkey", "-in", key_file, "-provparam", expanded_only])


def _der(pem: str) -> bytes:
    return base64.b64decode(re.findall(r"-----BEGIN [A-Z ]+-----([^-]+)", pem)[0])
