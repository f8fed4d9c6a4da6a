"""Chains as users make them, with the `openssl` program."""

import base64
import subprocess

from pqtap_testbed import stacks

RSA = ("rsa:2048",)
ML_DSA = ("ML-DSA-44",)
P256 = ("ec", "-pkeyopt", "ec_paramgen_curve:P-256")
AUTHORITY = ("-addext", "basicConstraints=critical,CA:TRUE", "-addext", "subjectKeyIdentifier=hash")
BOTH_USES = "serverAuth,clientAuth"
LONG_AGO = ("-not_before", "20200101000000Z", "-not_after", "20200201000000Z")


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
    folder,
    keys=(RSA, RSA, RSA),
    names="DNS:*.shop.example,DNS:shop.example",
    leaf=(),
    stack="openssl-3.5",
    usage="serverAuth",
    issuer=(),
):
    """A folder for `certificates`, with a root, an intermediate and a leaf that may only serve."""
    folder.mkdir(parents=True, exist_ok=True)
    serving = [*["-addext", f"subjectAltName={names}"] * bool(names), "-addext", f"extendedKeyUsage={usage}"]
    issuing = [*AUTHORITY, "-addext", "authorityKeyIdentifier=keyid", *issuer]
    issue(folder, "root", keys[0], None, AUTHORITY, stack)
    issue(folder, "issuer", keys[1], "root", issuing, stack)
    issue(folder, "leaf", keys[2], "issuer", [*serving, *leaf], stack)
    join(folder, "chain.pem", "leaf.crt", "issuer.crt")
    join(folder, "ca.pem", "root.crt")
    join(folder, "key.pem", "leaf.key")
    return folder


def for_address(folder, address, subject="/"):
    """As Let's Encrypt issues it: without a subject, so that the alternative name is critical."""
    return make(folder, names=f"critical,IP:{address}", leaf=["-subj", subject], usage=BOTH_USES)


def self_signed(folder, *options):
    folder.mkdir(parents=True, exist_ok=True)
    issue(folder, "alone", RSA, options=options)
    for target, source in {"chain.pem": "alone.crt", "ca.pem": "alone.crt", "key.pem": "alone.key"}.items():
        join(folder, target, source)
    return folder


def of_version_1(folder):
    """What `openssl x509 -req` made before OpenSSL 3.2."""
    make(folder)
    issue(folder, "leaf", RSA, "issuer", ["-x509v1"])
    join(folder, "chain.pem", "leaf.crt", "issuer.crt")
    join(folder, "key.pem", "leaf.key")
    return folder


def cross_sign(folder, *dates):
    """Ends the chain in a copy of its root that old.crt has signed."""
    issue(folder, "old", RSA, options=AUTHORITY)
    signer = ["-CA", folder / "old.crt", "-CAkey", folder / "old.key"]
    openssl("x509", "-in", folder / "root.crt", *signer, *dates, "-out", folder / "cross.crt")
    join(folder, "chain.pem", "leaf.crt", "issuer.crt", "cross.crt")
    return folder


def rewrite_key(folder, *options):
    (folder / "key.pem").write_bytes(openssl("pkey", "-in", folder / "leaf.key", *options))
    return folder


def ml_dsa_key_as(folder, form):
    """`form` is one of OpenSSL's names for them."""
    return rewrite_key(folder, "-provparam", f"ml-dsa.output_formats={form}")


def as_certbot_leaves_it(folder):
    """Links into an archive, and no root. The system's roots must have root.crt."""
    (archive := folder / "archive/shop.example").mkdir(parents=True)
    (live := folder / "live/shop.example").mkdir(parents=True)
    leaf, end, rest = (whole := (folder / "chain.pem").read_text()).partition("-----END CERTIFICATE-----\n")
    files = {
        "cert": leaf + end,
        "chain": rest,
        "fullchain": whole,
        "privkey": (folder / "key.pem").read_text(),
    }
    for name, text in files.items():
        (archive / f"{name}1.pem").write_text(text)
        (live / f"{name}.pem").symlink_to(f"../../archive/shop.example/{name}1.pem")
    return live


def join(folder, target, *sources):
    (folder / target).write_bytes(b"".join((folder / source).read_bytes() for source in sources))


def der_sizes(file):
    """Of each certificate in a PEM file."""
    blocks = file.read_text().split("-----BEGIN CERTIFICATE-----")[1:]
    return [len(base64.b64decode(block.split("-----")[0])) for block in blocks]


def secret(folder):
    """A line from the middle of the key."""
    return (folder / "key.pem").read_bytes().splitlines()[2]
