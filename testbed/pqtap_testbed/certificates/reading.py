"""Reads a user's PEM files."""

from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import NameOID, PublicKeyAlgorithmOID

from pqtap_model import catalogue
from pqtap_model.errors import UsageError
from pqtap_model.hashing import digest

_LAYOUT = (
    "The folder needs chain.pem (the leaf first, then its intermediates), key.pem and ca.pem (the root)."
)
_LONGEST_CHAIN = 8

E = TypeVar("E", bound=x509.ExtensionType)


def describe(chain_file: Path, key_file: Path, root_file: Path) -> dict[str, Any]:
    """The fields of an `OwnChain`."""
    sent, roots = _certificates(chain_file), _certificates(root_file)
    _check_key(key_file)
    full = chain_file.with_name("fullchain.pem")
    if full.is_file() and _certificates(full)[0] != sent[0]:
        raise UsageError(
            f"{chain_file} does not begin with the leaf that {full.name} has.",
            "In a folder of your own, let chain.pem be certbot's fullchain.pem, and key.pem its privkey.pem.",
        )
    _check_order(sent, chain_file)
    try:
        root = _root(sent, roots, root_file)
        _check_dates(root, root_file)
        for each in sent:
            _check_dates(each, chain_file)
        chain = [root, *reversed(sent[:1] + [each for each in sent[1:] if each != root])]
        return {
            "host": _host(sent[0], chain_file),
            "digest": digest(*(each.public_bytes(Encoding.DER).hex() for each in (root, *sent)))[:12],
            "algorithms": tuple(map(_algorithm, chain)),
            "oids": tuple(each.public_key_algorithm_oid.dotted_string for each in chain),
            "der_bytes": sum(len(each.public_bytes(Encoding.DER)) for each in sent),
        }
    except (
        ValueError,
        UnsupportedAlgorithm,
        x509.DuplicateExtension,
        x509.UnsupportedGeneralNameType,
    ) as error:
        raise UsageError(f"A certificate in {chain_file.parent} cannot be used: {error}.") from None


def _root(sent: list[x509.Certificate], roots: list[x509.Certificate], file: Path) -> x509.Certificate:
    """As OpenSSL does, take the first that is reached from the leaf."""
    for each in sent:
        found = {root for root in roots if root.subject == root.issuer and _may_have_issued(root, each)}
        if len(found) > 1:
            raise UsageError(
                f"{file} has several roots named {_name(found.pop())}.", "Keep only the chain's."
            )
        if found:
            return found.pop()
    raise UsageError(
        f"{file} lacks a root named {sent[-1].issuer.rfc4514_string()}, with the key that signed the chain.",
        "Put that root there, or add the missing intermediate to chain.pem.",
    )


def _may_have_issued(issuer: x509.Certificate, subject: x509.Certificate) -> bool:
    if issuer.subject != subject.issuer:
        return False
    own = {each.digest for each in _extensions(issuer, x509.SubjectKeyIdentifier)}
    named = {each.key_identifier for each in _extensions(subject, x509.AuthorityKeyIdentifier)} - {None}
    return not (own and named) or own == named


def _extensions(certificate: x509.Certificate, kind: type[E]) -> list[E]:
    return [each.value for each in certificate.extensions if isinstance(each.value, kind)]


def _read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {file}: {error.strerror}.", _LAYOUT) from None


def _certificates(file: Path) -> list[x509.Certificate]:
    if b"PRIVATE KEY-----" in (content := _read(file)):
        # These two files also go to the client's host.
        raise UsageError(f"{file} holds a private key.", "Keep the key in key.pem alone.")
    try:
        return x509.load_pem_x509_certificates(content)
    except ValueError:
        raise UsageError(
            f"{file} holds no certificate in PEM, or a damaged one.",
            "Save it as ASCII text; `openssl x509 -inform DER` converts DER.",
        ) from None


def _check_key(file: Path) -> None:
    if b"ENCRYPTED PRIVATE KEY" in (content := _read(file)) or b"Proc-Type: 4,ENCRYPTED" in content:
        raise UsageError(
            f"The key in {file} is encrypted.", "Make a copy without a pass phrase, with `openssl pkey`."
        )
    if b"PRIVATE KEY-----" not in content:
        raise UsageError(
            f"{file} holds no private key in PEM.",
            "Save it as ASCII text; `openssl pkey -inform DER` converts DER.",
        )


def _check_order(sent: list[x509.Certificate], file: Path) -> None:
    for number, (subject, issuer) in enumerate(pairwise(sent), 1):
        if subject.issuer != issuer.subject:
            raise UsageError(
                f"{file} is out of order: certificate {number} ({_name(subject)}) was not issued by "
                f"certificate {number + 1} ({_name(issuer)}).",
                "Put the leaf first, and after each certificate its issuer.",
            )
    if len(sent) >= _LONGEST_CHAIN:
        raise UsageError(f"{file} has {len(sent)} certificates.", f"Give {_LONGEST_CHAIN - 1} at most.")


def _check_dates(certificate: x509.Certificate, file: Path) -> None:
    now, named = datetime.now(UTC), f"The certificate {_name(certificate)} in {file}"
    if (end := certificate.not_valid_after_utc) < now:
        raise UsageError(f"{named} expired on {end:%Y-%m-%d}.", "Renew it.")
    if (start := certificate.not_valid_before_utc) > now:
        raise UsageError(
            f"{named} is not valid before {start:%Y-%m-%d %H:%M} UTC.", "Check the clock, or wait."
        )


def _host(leaf: x509.Certificate, file: Path) -> str:
    """As OpenSSL's check has it, the common name counts only without a DNS name."""
    alternatives = _extensions(leaf, x509.SubjectAlternativeName)
    names = [name for each in alternatives for name in each.get_values_for_type(x509.DNSName)]
    names.sort(key=lambda name: "*" in name)
    names += [str(each.value) for each in leaf.subject.get_attributes_for_oid(NameOID.COMMON_NAME)]
    if not (names and names[0].isprintable()):
        raise UsageError(f"The leaf in {file} names no host.", "Use one with a DNS name or a common name.")
    return names[0].replace("*", "www")


def _algorithm(certificate: x509.Certificate) -> str:
    oid = certificate.public_key_algorithm_oid
    name = catalogue.named_by(oid.dotted_string) or f"the OID {oid.dotted_string}"
    if oid in (PublicKeyAlgorithmOID.RSAES_PKCS1_v1_5, PublicKeyAlgorithmOID.EC_PUBLIC_KEY):
        match certificate.public_key():
            case rsa.RSAPublicKey() as key:
                name = f"rsa:{key.key_size}"
            case ec.EllipticCurvePublicKey() as key:
                name = key.curve.name
    try:
        return catalogue.lookup(name, "sig").name
    except UsageError:
        raise UsageError(
            f"The key of {_name(certificate)} has {name}, which no stack offers for signatures.",
            "`pqtap algorithms` lists those that there are.",
        ) from None


def _name(certificate: x509.Certificate) -> str:
    return certificate.subject.rfc4514_string() or "without a subject"
