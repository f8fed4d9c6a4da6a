"""Chains as users make them, with the `openssl` program."""

import base64
import subprocess

from pqtap_testbed import stacks

RSA = ("rsa:2048",)
P256 = ("ec", "-pkeyopt", "ec_paramgen_curve:P-256")


def openssl(*arguments, stack="openssl-3.5"):
    command = [*stacks.ensure(stack).openssl(), *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True).stdout


def issue(folder, name, key, issuer=None, options=(), stack="openssl-3.5"):
    """NAME.crt and NAME.key."""
    signer = ["-CA", folder / f"{issuer}.crt", "-CAkey", folder / f"{issuer}.key"] if issuer else []
    files = ["-keyout", folder / f"{name}.key", "-out", folder / f"{name}.crt"]
    common = ["req", "-x509", "-noenc", "-subj", f"/O=Test/CN={name}", "-config", "/dev/null"]
    openssl(*common, "-newkey", *key, *files, *signer, *options, stack=stack)


def make(
    folder, keys=(RSA, RSA, RSA), names="DNS:*.shop.example,DNS:shop.example", leaf=(), stack="openssl-3.5"
):
    """A folder for `certificates`, with a root, an intermediate and a leaf that may only serve."""
    folder.mkdir(parents=True, exist_ok=True)
    authority = ["-addext", "basicConstraints=critical,CA:TRUE", "-addext", "subjectKeyIdentifier=hash"]
    serving = ["-addext", f"subjectAltName={names}", "-addext", "extendedKeyUsage=serverAuth", *leaf]
    issue(folder, "root", keys[0], None, authority, stack)
    issue(folder, "issuer", keys[1], "root", [*authority, "-addext", "authorityKeyIdentifier=keyid"], stack)
    issue(folder, "leaf", keys[2], "issuer", serving, stack)
    join(folder, "chain.pem", "leaf.crt", "issuer.crt")
    join(folder, "ca.pem", "root.crt")
    join(folder, "key.pem", "leaf.key")
    return folder


def join(folder, target, *sources):
    (folder / target).write_bytes(b"".join((folder / source).read_bytes() for source in sources))


def der_sizes(file):
    """Of each certificate in a PEM file."""
    blocks = file.read_text().split("-----BEGIN CERTIFICATE-----")[1:]
    return [len(base64.b64decode(block.split("-----")[0])) for block in blocks]


def secret(folder):
    """A line from the middle of the key."""
    return (folder / "key.pem").read_bytes().splitlines()[2]
