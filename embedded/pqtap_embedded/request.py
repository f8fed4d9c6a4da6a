"""What the user asks for, checked before anything is built."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from pqtap_embedded import handshakes, primitives, support
from pqtap_embedded.bench import AUTHS, BUILDS, ROLES, Bench, Build, Limits, peer_stack
from pqtap_embedded.tables import HANDSHAKES, PRIMITIVES, Cells, Table
from pqtap_model.errors import UsageError, nearest
from pqtap_model.observation import Side

T = TypeVar("T", bound=str)

DEFAULT_PAIRS = (
    ("MLKEM512", "mldsa44"),
    ("MLKEM768", "mldsa65"),
    ("MLKEM1024", "mldsa87"),
    ("X25519MLKEM768", "mldsa65"),
    ("P-256", "ecdsa_p256"),
    ("P-256", "rsa:2048"),
)
_SAMPLES = 7
"""Enough for an interval, where the work hardly varies."""
_SAMPLES_WITH_RETRIES = 200
"""ML-DSA signs by trial and error. One signature in ten takes three times the median's attempts."""


@dataclass(frozen=True)
class Task:
    """On the firmware for a pair: its handshake in a `role`, or else one `algorithm` of it alone."""

    kem: str
    sig: str
    build: Build
    role: Side | None = None
    algorithm: str = ""
    auth: str = "mutual"

    @property
    def default_samples(self) -> int:
        """Many only where the device signs with ML-DSA."""
        signs = self.algorithm == self.sig or self.role == "server" or (self.role and self.auth == "mutual")
        return _SAMPLES_WITH_RETRIES if signs and self.sig.startswith("mldsa") else _SAMPLES

    def measure(self, bench: Bench, samples: int) -> tuple[Table, list[Cells]]:
        """The table that it belongs in, and its rows."""
        if self.role:
            return HANDSHAKES, list(handshakes.measure(bench, self.role, samples, self.auth))
        kind = "sig" if self.algorithm == self.sig else "kem"
        return PRIMITIVES, list(primitives.measure(bench, self.algorithm, kind, samples))

    def __str__(self) -> str:
        what = f"{self.kem} with {self.sig} as {self.role}" if self.role else f"{self.algorithm} alone"
        return f"{what}, {self.build}" + ", server only" * (self.auth == "server")


def make_tasks(
    kems: Sequence[str],
    sigs: Sequence[str],
    builds: Sequence[str],
    roles: Sequence[str],
    limits: Limits,
    auths: Sequence[str] = (),
) -> list[Task]:
    """Every pair in every build, role and auth; each algorithm once in a build. Empty lists take defaults."""
    if limits.stack_limit_bytes >= limits.ram_limit_bytes:
        raise UsageError("The stack is part of the RAM. Lower --stack-kib, or raise --ram-kib.")
    pairs = _pairs(kems, sigs) if kems or sigs else DEFAULT_PAIRS
    for pair in pairs:
        peer_stack(*pair)
    kinds, sides = _among(builds, BUILDS, "build") or BUILDS[:1], _among(roles, ROLES, "role") or ROLES
    auths = _among(auths, AUTHS, "auth") or AUTHS[:1]
    tasks: dict[str, Task] = {}
    for (kem, sig), build in itertools.product(pairs, kinds):
        alone = [Task(kem, sig, build, algorithm=name) for name in (*support.parts(kem), sig)]
        whole = [Task(kem, sig, build, side, auth=auth) for auth in auths for side in sides]
        for task in [*whole, *alone]:
            tasks.setdefault(str(task), task)
    return list(tasks.values())


def _pairs(kems: Sequence[str], sigs: Sequence[str]) -> Sequence[tuple[str, str]]:
    default_kem, default_sig = DEFAULT_PAIRS[0]
    kems = [support.supported(name, "kem") for name in kems or [default_kem]]
    sigs = [support.supported(name, "sig") for name in sigs or [default_sig]]
    return list(dict.fromkeys(itertools.product(kems, sigs)))


def _among(words: Sequence[str], known: Sequence[T], noun: str) -> list[T]:
    by_word: dict[str, T] = {name: name for name in known}
    for word in words:
        if word.lower() not in by_word:
            raise UsageError(f"Unknown {noun} {word!r}. {nearest(word, known)}")
    return list(dict.fromkeys(by_word[word.lower()] for word in words))
