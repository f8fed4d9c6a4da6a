"""What a configuration's cost is counted from."""

from collections.abc import Iterator, Mapping

_BASELINES = {"kem": ("X25519", "P-256"), "sig": ("rsa:2048", "ecdsa_p256")}


def candidates(factors: Mapping[str, object]) -> Iterator[tuple[str, str]]:
    """A factor and a value for it, best first. The first that was measured with all else equal counts."""
    for factor, values in _BASELINES.items():
        for value in values:
            if value == factors[factor]:
                break
            yield factor, value
