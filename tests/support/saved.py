"""Ways to save a folder of `pki.make` that leave its certificates what they are."""

import base64
import re
import ssl

from tests.support import pki


def each_file(change):
    def save(folder):
        for name in ("chain.pem", "key.pem", "ca.pem"):
            (folder / name).write_bytes(change((folder / name).read_text()))
        return folder

    return save


def replaced(pattern, replacement):
    return each_file(lambda text: re.sub(pattern, replacement, text, flags=re.MULTILINE).encode())


def wrapped_at_76(text):
    return re.sub(
        r"(?<=-\n)[^-]+", lambda body: base64.encodebytes(base64.b64decode(body[0])).decode(), text
    ).encode()


def joined_from_two_encodings(folder):
    (folder / "wide.crt").write_text((folder / "issuer.crt").read_text(), encoding="utf-16")
    rest = (folder / "chain.pem").read_bytes()
    wide = rest.replace((folder / "issuer.crt").read_bytes(), (folder / "wide.crt").read_bytes())
    (folder / "chain.pem").write_bytes(wide)
    return folder


def in_one_file(folder):
    pki.join(folder, "chain.pem", "key.pem", "chain.pem")
    pki.join(folder, "key.pem", "chain.pem")
    return folder


def in_a_bundle(folder):
    pki.join(folder, "ca.pem", "issuer.crt", ssl.get_default_verify_paths().cafile, "ca.pem", "ca.pem")
    return folder


def by_certbot(folder):
    pki.join(folder, (live := pki.as_certbot_leaves_it(folder)) / "ca.pem", "ca.pem")
    return live


FORMS = {
    "BOM before each block": replaced("^-----BEGIN", "\ufeff-----BEGIN"),
    "BOM before later blocks": replaced("\n-----BEGIN", "\n\ufeff-----BEGIN"),
    "UTF-16": each_file(lambda text: text.replace("\n", "\r\n").encode("utf-16")),
    "UTF-16BE without a BOM": each_file(lambda text: text.encode("utf-16-be")),
    "two encodings": joined_from_two_encodings,
    "CRLF": replaced("\n", "\r\n"),
    "CR": replaced("\n", "\r"),
    "remarks": each_file(
        lambda text: text.replace("-----BEGIN", "Bag Attributes\n  name: caf\xe9\n-----BEGIN").encode(
            "latin-1"
        )
    ),
    "indented": replaced("^", " \t\xa0"),
    "trailing spaces and empty lines": replaced("\n", "  \n\n"),
    "run together, no final newline": replaced("(END .*)\n", r"\1"),
    "one line": replaced("\n", " "),
    "long lines": each_file(wrapped_at_76),
    "key and chain in one file": in_one_file,
    "root in a bundle": in_a_bundle,
    "certbot": by_certbot,
}
"""Each changes a folder, and returns the one to use."""
