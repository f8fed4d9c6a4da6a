"""What a configuration asks of its stack."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pqtap_testbed.stacks.stack import Abilities, Offer


@dataclass(frozen=True)
class Needs:
    """Algorithms have their catalogue names."""

    algorithms: Sequence[str]
    compression: str = "none"
    key_shares: int = 1
    oids: Mapping[str, str] = field(default_factory=dict)
    """By algorithm, where a certificate was made elsewhere."""
    transport: str = "tcp"

    def missing_from(self, offers: Mapping[str, Offer], abilities: Abilities) -> list[str]:
        """In words."""
        missing = [name for name in self.algorithms if name not in offers]
        missing += [
            f"{name} with the OID {oid}"
            for name, oid in self.oids.items()
            if name in offers and offers[name].oid not in ("", oid)
        ]
        if self.compression not in ("none", *abilities.compression):
            missing.append(f"compression={self.compression}")
        if self.key_shares > abilities.key_shares:
            missing.append(f"key_shares={self.key_shares}")
        if self.transport == "quic" and not abilities.quic:
            missing.append("transport=quic")
        return missing

    def __str__(self) -> str:
        return ", ".join(self.missing_from({}, Abilities()))
