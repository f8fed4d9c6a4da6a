"""Finds in a chain what some libraries refuse."""

from collections.abc import Sequence
from typing import TypeVar

from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID, SignatureAlgorithmOID

from pqtap_testbed.stacks import Trait

E = TypeVar("E", bound=x509.ExtensionType)

_BROKEN_HASH = (
    SignatureAlgorithmOID.RSA_WITH_MD5,
    SignatureAlgorithmOID.RSA_WITH_SHA1,
    SignatureAlgorithmOID.ECDSA_WITH_SHA1,
)


def of_chain(sent: Sequence[x509.Certificate], path: Sequence[x509.Certificate]) -> set[Trait]:
    """A peer parses all that is `sent`, and verifies the `path` from the leaf to below the root."""
    leaf = sent[0]
    usages = [usage for each in (leaf, *path) for usage in extensions(each, x509.ExtendedKeyUsage)]
    found = {
        Trait.CA_LEAF: any(each.ca for each in extensions(leaf, x509.BasicConstraints)),
        Trait.COMMON_NAME: not (dns_names(leaf) or addresses(leaf)),
        Trait.NO_CLIENT_AUTH: any(ExtendedKeyUsageOID.CLIENT_AUTH not in usage for usage in usages),
        Trait.NO_SIGNING: any(not each.digital_signature for each in extensions(leaf, x509.KeyUsage)),
        Trait.VERSION_1: leaf.version == x509.Version.v1,
        Trait.SHA1: any(each.signature_algorithm_oid in _BROKEN_HASH for each in path),
        Trait.NEGATIVE_SERIAL: any(each.serial_number < 0 for each in sent),
    }
    return {trait for trait, holds in found.items() if holds}


def extensions(certificate: x509.Certificate, kind: type[E]) -> list[E]:
    """None, or the one of that kind."""
    return [each.value for each in certificate.extensions if isinstance(each.value, kind)]


def dns_names(leaf: x509.Certificate) -> list[str]:
    """Wildcards last."""
    alternatives = extensions(leaf, x509.SubjectAlternativeName)
    names = (name for each in alternatives for name in each.get_values_for_type(x509.DNSName))
    return sorted(names, key=lambda name: "*" in name)


def addresses(leaf: x509.Certificate) -> list[str]:
    """Its IP addresses."""
    alternatives = extensions(leaf, x509.SubjectAlternativeName)
    return [str(address) for each in alternatives for address in each.get_values_for_type(x509.IPAddress)]
