"""PEM files (RFC 7468), as people save them. No block is passed over in silence."""

import base64
import binascii
import re
from pathlib import Path
from typing import NamedTuple

from pqtap_model.confined import read_at_most
from pqtap_model.errors import UsageError

CERTIFICATE = "CERTIFICATE"

_LARGEST_BYTES = 64 * 10**6  # A chain of Rainbow keys has up to 20 MB.
# Any number of dashes, since people copy too few. Base64 has none.
_BOUNDARY = re.compile(r"(?<!-)-+ ?(BEGIN|END) +([A-Z0-9][A-Z0-9 ]{0,40})(?=-)")
_REMNANT = re.compile(r"(BEGIN|END)\W*CERTIFICATE|\bMI[IG][A-Za-z0-9+/]{61}")  # DER in base64 starts so
_DER_CERTIFICATE = re.compile(rb"\x30(\x82..|\x83...)\x30(\x81.|\x82..|\x83...)(\xa0\x03)?\x02", re.DOTALL)
_COPY_AGAIN = "Copy it again from its source, and save it as plain text."


class Block(NamedTuple):
    """Its `repr` has no content, which may be a key."""

    label: str
    der: bytes

    def __repr__(self) -> str:
        return self.label

    @property
    def is_certificate(self) -> bool:
        """By its label, or an older one of the same."""
        return self.label in (CERTIFICATE, f"X509 {CERTIFICATE}")

    @property
    def pem(self) -> bytes:
        """In the strict form, which every library reads."""
        lines = re.findall(".{1,64}", base64.b64encode(self.der).decode())
        return "\n".join([f"-----BEGIN {self.label}-----", *lines, f"-----END {self.label}-----\n"]).encode()


def read(file: Path) -> list[Block]:
    """All of its blocks."""
    content = read_at_most(file, _LARGEST_BYTES)
    if _DER_CERTIFICATE.search(content):
        raise UsageError(f"{file} holds DER, not PEM.", "Convert it with `openssl x509 -inform DER`.")
    # PEM is ASCII. This leaves just that of UTF-8 and UTF-16, even where files of both were joined.
    text = content.decode("ascii", errors="ignore").replace("\0", "")
    boundaries, blocks = _BOUNDARY.finditer(text), list[Block]()
    outside, position = [], 0
    for begin in boundaries:
        outside.append(text[position : begin.start()])
        end, label = next(boundaries, None), begin[2].strip()
        damaged = UsageError(f"Block {len(blocks) + 1} of {file} ({label}) is damaged.", _COPY_AGAIN)
        if outside[-1].rstrip(" \t").endswith("#"):
            raise UsageError(f"Block {len(blocks) + 1} of {file} is commented out.", "Remove it, or its '#'.")
        if not end or (begin[1], end[1], end[2].strip()) != ("BEGIN", "END", label):
            raise damaged
        body = text[begin.end() : end.start()].lstrip("-")
        if "Proc-Type: 4,ENCRYPTED" in body:
            blocks.append(Block(f"ENCRYPTED {label}", b""))
        else:
            try:
                blocks.append(Block(label, base64.b64decode("".join(body.split()), validate=True)))
            except binascii.Error:
                raise damaged from None
        position = end.end()
    if any(map(_REMNANT.search, [*outside, text[position:]])):
        raise UsageError(f"{file} has a block whose BEGIN and END lines are damaged or missing.", _COPY_AGAIN)
    return blocks


def is_strict(file: Path) -> bool:
    """Whether every library finds all of its blocks. Remarks on lines of their own and CRLF hinder none."""
    content = b"\n" + read_at_most(file, _LARGEST_BYTES).replace(b"\r\n", b"\n") + b"\n"
    return all(b"\n" + block.pem in content for block in read(file))
