"""Which scenario of a mix each configuration belongs to, and with which weights."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace

from pqtap_model.factors import FACTORS, Value, as_typed
from pqtap_model.mix import Part
from pqtap_testbed.planning.experiment import Matrix

Given = dict[str, Value]


def parts(matrices: Sequence[Matrix], labels: Sequence[str]) -> Iterator[list[tuple[Given, Part | None]]]:
    """For each matrix of an experiment, every combination of its values."""
    unmixed: dict[str, list[Given]] = {}
    for matrix, label in zip(matrices, labels, strict=True):
        if matrix.mix is not None:
            unmixed.setdefault(label, []).extend(_combinations(_unmixed(matrix)))
    for matrix, label in zip(matrices, labels, strict=True):
        its = _combinations(matrix)
        if matrix.mix is None:
            yield [(given, None) for given in its]
            continue
        varying = [name for name in FACTORS if len({each.get(name) for each in unmixed[label]}) > 1]
        named = [name for name in varying if name in _unmixed(matrix).factors]
        yield [
            (
                given,
                Part(
                    scenario=" ".join(
                        filter(None, [label, *(as_typed(name, given[name]) for name in named)])
                    ),
                    weights=matrix.mix,
                    own=tuple(each for each in matrix.mix if given[each.factor] == each.value),
                ),
            )
            for given in its
        ]


def _combinations(matrix: Matrix) -> list[Given]:
    products = itertools.product(*matrix.factors.values())
    return [dict(zip(matrix.factors, values, strict=True)) for values in products]


def _unmixed(matrix: Matrix) -> Matrix:
    mixed = {each.factor for each in matrix.mix or ()}
    return replace(matrix, factors={name: its for name, its in matrix.factors.items() if name not in mixed})
