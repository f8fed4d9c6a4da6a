"""The algorithms that pqtap knows: their names, levels, sizes and code points."""

from pqtap_model.catalogue.names import lookup, spell
from pqtap_model.catalogue.tables import (
    RELEASES,
    Algorithm,
    Kind,
    Unavailable,
    Variant,
    everything,
    registered,
    release,
    unavailable,
    variants,
)
from pqtap_model.catalogue.titles import title

__all__ = [
    "Algorithm",
    "Kind",
    "Unavailable",
    "Variant",
    "algorithms",
    "everything",
    "lookup",
    "named_by",
    "registered",
    "release",
    "spell",
    "title",
    "unavailable",
    "wire_groups",
]


def algorithms(kind: Kind | None = None) -> list[Algorithm]:
    """All algorithms, or those of one kind. Hybrids follow their post-quantum half."""
    return [algorithm for algorithm in everything().values() if kind in (None, algorithm.kind)]


def named_by(oid: str) -> str | None:
    """The signature algorithm whose keys have this OID, in the newest release that knows it."""
    return next(
        (each.algorithm.name for table in RELEASES for each in variants(table) if each.oid == oid), None
    )


def wire_groups() -> str:
    """CSV of the groups as a capture shows them. Sizes tell apart those that share a code point."""
    rows = [
        f"{group.codepoint},{group.algorithm.name},{group.public_key_bytes},{group.output_bytes},"
        f"{'false' if group.algorithm.standing == 'classical' else 'true'}\n"
        for table in RELEASES
        for group in variants(table)
        if group.algorithm.kind == "kem"
    ]
    rows += [
        f"{group.codepoint},{group.name},,,{str(group.post_quantum).lower()}\n" for group in registered()
    ]
    return "codepoint,name,client_share_bytes,server_share_bytes,post_quantum\n" + "".join(
        dict.fromkeys(rows)
    )
