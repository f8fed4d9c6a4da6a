"""The algorithms that pqtap knows: their names, levels, sizes and code points."""

import re
from functools import cache

from pqtap_model.catalogue.tables import (
    RELEASES,
    Algorithm,
    Kind,
    Unavailable,
    Variant,
    everything,
    release,
    unavailable,
    variants,
)
from pqtap_model.errors import UsageError, nearest

__all__ = [
    "Algorithm",
    "Kind",
    "Unavailable",
    "Variant",
    "algorithms",
    "lookup",
    "release",
    "unavailable",
    "wire_groups",
]

_NOUNS = {"kem": "key agreement", "sig": "signature algorithm"}


def algorithms(kind: Kind | None = None) -> list[Algorithm]:
    """All algorithms, or those of one kind. Hybrids follow their post-quantum half."""
    return [algorithm for algorithm in everything().values() if kind in (None, algorithm.kind)]


def lookup(name: str, kind: Kind | None = None) -> Algorithm:
    """The algorithm that `name` spells, in any letter case and with any punctuation."""
    word = _bare(name)
    if found := _spellings(kind).get(word):
        return found
    for missing in unavailable():
        if missing.word in word:
            raise UsageError(f"{missing.family} is not available. {missing.reason}")
    if other := _spellings(None).get(word):
        raise UsageError(f"{other.name} is a {_NOUNS[other.kind]}: give it as `{other.kind}`, not `{kind}`.")
    hint = nearest(name, (algorithm.name for algorithm in algorithms(kind)))
    if not hint.startswith("Did"):  # the whole list would fill the screen
        hint = "`pqtap algorithms` lists them all."
    raise UsageError(f"Unknown {_NOUNS[kind] if kind else 'algorithm'} {name!r}. {hint}")


def wire_groups() -> str:
    """CSV of the groups as a capture shows them. Sizes tell apart those that share a code point."""
    rows = (
        f"{group.codepoint},{group.algorithm.name},{group.public_key_bytes},{group.output_bytes}\n"
        for table in RELEASES
        for group in variants(table)
        if group.algorithm.kind == "kem"
    )
    return "codepoint,name,client_share_bytes,server_share_bytes\n" + "".join(dict.fromkeys(rows))


@cache
def _spellings(kind: Kind | None) -> dict[str, Algorithm]:
    # Reversed, so that the key agreement keeps a curve's name where no kind is given.
    return {_bare(name): entry for entry in reversed(algorithms(kind)) for name in entry.spellings}


def _bare(name: str) -> str:
    return re.sub(r"[-_:+\s]", "", name).lower()
