"""An operation through the provider, by the calls that libssl makes, against liboqs called directly."""

import tempfile
from pathlib import Path

from benchmarks.common import report
from pqtap_builds.cache import run_step
from pqtap_model.paths import asset
from pqtap_testbed import stacks
from pqtap_testbed.stacks.compiler import Install, cc
from pqtap_testbed.stacks.definitions import definitions

# The fastest algorithms, where a fixed cost shows most, each with liboqs's name for it.
CASES = {
    "oqs-0.7.2": {
        "kyber90s512": "Kyber512-90s",
        "hqc128": "HQC-128",
        "dilithium2_aes": "Dilithium2-AES",
        "falcon512": "Falcon-512",
    },
    "oqs-0.13": {"MLKEM512": "ML-KEM-512", "mldsa44": "ML-DSA-44"},
}
ALLOWED_SHARE = 0.10
ALLOWED_US = 5.0


def main() -> None:
    for name, algorithms in CASES.items():
        stack = stacks.ensure(name)
        with tempfile.TemporaryDirectory() as folder:
            program = _compile(stack, Path(folder, "overhead"))
            for algorithm, liboqs_name in algorithms.items():
                lines = run_step(
                    [*stack.environment(), program, stack.offers[algorithm].key_spec, liboqs_name]
                )
                for operation, direct_ns, provider_ns in map(str.split, lines.splitlines()):
                    _report(
                        f"{algorithm} {operation} on {name}", int(direct_ns) / 1e3, int(provider_ns) / 1e3
                    )


def _compile(stack: stacks.Stack, program: Path) -> Path:
    liboqs = definitions()[stack.name].liboqs
    assert liboqs
    oqs = ["-isystem", str(liboqs.prefix() / "include"), str(liboqs.prefix() / "lib/liboqs.a")]
    cc(asset("openssl-fork/provider/tests/overhead.c"), *oqs, *Install(stack.prefix).flags(), "-o", program)
    return program


def _report(what: str, direct_us: float, provider_us: float) -> None:
    limit_us = direct_us * (1 + ALLOWED_SHARE) + ALLOWED_US
    report(
        what,
        f"{provider_us:.1f} us through the provider, {direct_us:.1f} us in liboqs",
        f"at most 10 % + 5 us more, {limit_us:.1f} us; this is {provider_us / limit_us:.2f} of that",
        provider_us <= limit_us,
    )


if __name__ == "__main__":
    main()
