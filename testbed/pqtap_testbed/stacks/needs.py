"""What a configuration asks of its stack."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pqtap_model.factors import Configuration, Value
from pqtap_model.negotiation import negotiate
from pqtap_testbed.stacks.abilities import Abilities
from pqtap_testbed.stacks.stack import Offer

_OF_BUILDS = {"compression", "key_shares", "transport"}
"""The factors in which one OpenSSL differs from another."""


@dataclass(frozen=True)
class Needs:
    """Algorithms have their catalogue names."""

    algorithms: Sequence[str]
    timed: Sequence[str] = ()
    """Those of them that it runs, and does not only list."""
    oids: Mapping[str, str] = field(default_factory=dict)
    """By algorithm, where a certificate was made elsewhere."""
    factors: Mapping[str, Value] = field(default_factory=dict)

    @classmethod
    def of(cls, configuration: Configuration, oids: Mapping[str, str] | None = None) -> "Needs":
        """Of a stack that is both client and server."""
        agreed, chain = negotiate(configuration), configuration.chain_algorithms
        return cls(
            list(dict.fromkeys([*agreed.client, *agreed.server, *chain])),
            [*agreed.client[: agreed.key_shares], *filter(None, [agreed.group]), *chain],
            oids or {},
            configuration.model_dump(include=_OF_BUILDS, exclude_defaults=True),
        )

    def missing_from(self, offers: Mapping[str, Offer], abilities: Abilities) -> list[str]:
        """In words."""
        transport = str(self.factors.get("transport", "tcp"))
        return [
            *(name for name in self.algorithms if name not in offers),
            *(
                f"{name} with the OID {oid}"
                for name, oid in self.oids.items()
                if name in offers and offers[name].oid not in ("", oid)
            ),
            *(
                f"{name}={value}"
                for name, value in self.factors.items()
                if not abilities.has(name, value, "client", transport)
            ),
        ]

    def __str__(self) -> str:
        return ", ".join(self.missing_from({}, Abilities()))
