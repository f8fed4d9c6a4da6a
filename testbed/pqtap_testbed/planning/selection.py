"""Algorithms chosen by their properties: `kem = { level = 1, hybrid = false }`."""

from collections.abc import Mapping, Sequence
from typing import Any

from pqtap_model import catalogue
from pqtap_model.errors import UsageError, nearest
from pqtap_model.tomlfile import listed
from pqtap_testbed import stacks

_PROPERTIES = ("level", "family", "standing", "hybrid", "broken")


def select(kind: catalogue.Kind, wanted: Mapping[str, Any], pinned: Sequence[str]) -> list[str]:
    """The algorithms that have one of the values of each property, within the pinned stacks if any."""
    found = everything = catalogue.algorithms(kind)
    for key, given in wanted.items():
        if key not in _PROPERTIES:
            raise UsageError(f"Algorithms have no property '{key}'. {nearest(key, _PROPERTIES)}")
        known = sorted({str(getattr(algorithm, key)) for algorithm in everything})
        values = {_plain(value): value for value in listed(given)}
        for plain, value in values.items():
            if plain not in map(_plain, known):
                raise UsageError(f"No {kind} has the {key} '{value}'. {nearest(str(value), known)}")
        found = [algorithm for algorithm in found if _plain(getattr(algorithm, key)) in values]
    names = [algorithm.name for algorithm in found]
    if pinned:
        names = [name for name in names if any(name in stacks.offers(stack) for stack in pinned)]
    if not names:
        raise UsageError(f"No algorithm matches {dict(wanted)}. `pqtap algorithms` lists the properties.")
    return names


def _plain(value: object) -> str:
    return "".join(filter(str.isalnum, str(value).lower()))
