"""What our endpoint supports on an OpenSSL, given that library's version and options."""

from dataclasses import dataclass

from pqtap_model.factors import CIPHERS
from pqtap_testbed.stacks.abilities import USUAL_CIPHERS, Abilities, Declaration, Quic

_ALWAYS: Declaration = {
    "auth": ("server", "mutual"),
    "ip": (4, 6),
    **dict.fromkeys(("client_groups", "server_groups", "page_bytes", "gap"), "any"),
}
_OVER_TCP: Declaration = {
    "mode": ("full", "hrr", "resume", "early"),
    "cipher": tuple(CIPHERS),
    "hello": ("minimal", "browser"),
    **dict.fromkeys(("load", "server_cores", "hold", "hello_pause"), "any"),
}
_OVER_QUIC: Declaration = {
    "mode": ("full", "hrr", "resume"),
    "cipher": USUAL_CIPHERS,
    "congestion": ("reno",),
    "address_validation": ("off", "on"),
}


@dataclass(frozen=True)
class Features:
    """As the endpoint's command `probe` prints them."""

    compression: tuple[str, ...]
    fast_curves: tuple[str, ...]
    key_shares: int
    quic: bool
    always_pushes: bool = False

    @property
    def abilities(self) -> Abilities:
        """What follows from them."""
        shared: Declaration = {
            **_ALWAYS,
            "compression": ("none", *self.compression),
            "key_shares": tuple(range(1, self.key_shares + 1)),
        }
        quic = Quic(
            {**shared, **_OVER_QUIC},
            window=10,
            datagram_bytes=1200,
            grows_early=True,
            pads_acks=True,
            offers_one_cipher=True,
        )
        return Abilities(
            {**shared, **_OVER_TCP, "flush": ("push",) if self.always_pushes else ("push", "buffered")},
            quic=quic if self.quic else None,
            fast_curves=self.fast_curves,
            sets_cipher=True,
            reuses_tickets=True,
            concurrent=True,
            observes=True,
        )
