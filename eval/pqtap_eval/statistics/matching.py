"""The two sides of a comparison, and which of their results belong together."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Generic, NamedTuple

from pqtap_eval.results import conditions
from pqtap_eval.results.measured import Failed, M, Measured
from pqtap_eval.results.result import KEY, PAIR, Result, group, varies
from pqtap_model.baselines import FOLLOWERS
from pqtap_model.errors import UsageError
from pqtap_model.factors import FACTORS, Value, as_typed, factor_name, key_name, parse_value

Side = Mapping[str, Value | None]
"""The values of a campaign, testbed, label or factors that choose rows."""

# Links and lists of groups have commas and spaces of their own.
_BETWEEN = re.compile(rf"[\s,;]+(?=(?:{'|'.join(name.replace('_', '[-_]') for name in KEY)})\s*=)", re.I)
_MOST_SEARCHED = 200
_OF_POOLS = ("stamps", "emulated_by", "variant")


class Matches(NamedTuple, Generic[M]):
    """The rows of A, each with its like of B."""

    pairs: list[tuple[M, M]]
    alone: list[M]
    """The rows of either side that have no like."""


def parse_side(given: str | Mapping[str, object]) -> dict[str, Value]:
    """Read a campaign's name, `FACTOR=VALUE,FACTOR=VALUE`, or a table of the same."""
    if isinstance(given, str) and "=" not in given:
        return {"campaign": given}
    items = (
        [part.partition("=")[::2] for part in _BETWEEN.split(given)]
        if isinstance(given, str)
        else given.items()
    )
    side: dict[str, Value] = {}
    for key, value in items:
        name = key_name(key) if key_name(key) in KEY else factor_name(key)
        if name in side or isinstance(value, list | dict):
            raise UsageError(f"A side has one value of {name}. For another, make another comparison.")
        side[name] = parse_value(name, str(value)) if name in FACTORS else str(value)
    return side


def check_sides(a: Side, b: Side) -> None:
    """Both must name the same things, and differ in one."""
    if a.keys() != b.keys() or a == b:
        raise UsageError(
            "Give two campaigns, or two values of one factor, such as flush=push flush=buffered.",
            "For several factors, name each on both sides: kem=X25519,sig=ed25519 kem=MLKEM768,sig=mldsa65.",
        )


def spell_side(side: Side) -> str:
    """As it is typed."""
    return ",".join(as_typed(name, "unknown" if value is None else value) for name, value in side.items())


def rows_of(rows: Sequence[M], side: Side) -> list[M]:
    """The rows that a side chooses."""
    return [row for row in rows if all(row.dimensions[name] == value for name, value in side.items())]


def apart(one: Result, two: Result, names: Sequence[str] = KEY) -> list[str]:
    """Those of the dimensions in which two rows differ."""
    return [name for name in names if one.asked(name) != two.asked(name)]


def conflicts(one: Measured, two: Measured) -> list[str]:
    """The conditions in which they are known to differ. Runs that failed may not have recorded all."""
    failed = [row for row in (one, two) if isinstance(row, Failed)]
    return [
        name for name in conditions.differing([one, two]) if all(name in row.conditions for row in failed)
    ]


def with_baselines(rows: Sequence[M], baseline: Side, loose: Collection[str] = ()) -> Iterator[tuple[M, M]]:
    """Each row that has a baseline under like conditions, after that baseline. One is its own.

    The two may also differ in the `loose` dimensions, and in what pqtap sets along with the baseline's.
    """
    free = {*baseline, *loose, *(name for leader in baseline for name in FOLLOWERS.get(leader, ()))}
    fixed = [name for name in KEY if name not in free]
    bases = group(rows_of(rows, baseline), lambda row: _key(row, fixed))
    for row in rows:
        alike = [
            base
            for base in bases.get(_key(row, fixed), [])
            if _has_failed(base, row) or base.key(_OF_POOLS) == row.key(_OF_POOLS)
        ]
        if alike := [base for base in alike if _is_explained(base, row, KEY, [*baseline, *loose])]:
            yield min(alike, key=lambda base: _distance(base, row)), row


def match(rows: Sequence[M], a: Side, b: Side) -> Matches[M]:
    """The rows that are alike: within campaigns, if some have both sides."""
    ones, twos = rows_of(rows, a), rows_of(rows, b)
    if both := {row.campaign for row in ones} & {row.campaign for row in twos}:
        ones, twos = ([row for row in side if row.campaign in both] for side in (ones, twos))
    # What is constant on each side is either equal, or can only be stated as a further difference.
    keys = [name for name in KEY if name not in a and (varies(ones, name) or varies(twos, name))]
    lefts, rights = (group(side, lambda row: _key(row, keys)) for side in (ones, twos))
    pairs = [pair for key, same in lefts.items() for pair in _nearest(same, rights.get(key, []))]
    # Another stack may have served some of the same configurations, and brought its own defaults.
    spare = [row for key, same in rights.items() if key not in lefts for row in same]
    for same in (same for key, same in lefts.items() if key not in rights):
        pairs += _nearest(same, [two for two in spare if _is_explained(same[0], two, keys, [*a, "stack"])])
    if not pairs:
        raise _obstacle(ones, twos, keys, a, b)
    paired = {row for pair in pairs for row in pair}
    return Matches(pairs, [row for row in (*ones, *twos) if row not in paired])


def _key(row: Result, names: Sequence[str]) -> tuple[object, ...]:
    return tuple(map(row.asked, names))


def _distance(one: Measured, two: Measured) -> tuple[int, int]:
    return len(apart(one, two)), len(conflicts(one, two))


def _has_failed(*rows: Measured) -> bool:
    return any(isinstance(row, Failed) for row in rows)


def _is_explained(one: Result, two: Result, names: Sequence[str], leaders: Sequence[str]) -> bool:
    """Whether of these dimensions, only leaders differ, and what follows from those that do."""
    followers = (name for leader in apart(one, two, leaders) for name in FOLLOWERS.get(leader, ()))
    return {*leaders, *followers}.issuperset(apart(one, two, names))


def _obstacle(
    ones: Sequence[Measured], twos: Sequence[Measured], keys: list[str], a: Side, b: Side
) -> UsageError:
    closest = min(
        ((one, two) for one in ones[:_MOST_SEARCHED] for two in twos),
        key=lambda pair: (len(apart(pair[0], pair[1], PAIR)), len(apart(pair[0], pair[1], keys))),
    )
    names = apart(*closest, keys)
    first, second = (
        spell_side({**side, **{name: row.dimensions[name] for name in names}})
        for side, row in zip((a, b), closest, strict=True)
    )
    return UsageError(
        f"A and B have no configuration in common: they also differ in {' and '.join(names)}.",
        f"The most alike are '{first}' and '{second}'; give those as A and B to compare them all the same.",
    )


def _nearest(ones: list[M], twos: list[M]) -> list[tuple[M, M]]:
    """Each pool with those of the other side that are most like it."""
    distances = {(one, two): _distance(one, two) for one in ones for two in twos}
    return [
        (one, two)
        for (one, two), distance in distances.items()
        if distance
        in (min(distances[one, other] for other in twos), min(distances[other, two] for other in ones))
    ]
