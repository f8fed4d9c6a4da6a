"""The two sides of a comparison, and which of their rows belong together."""

import logging
import re
from collections.abc import Mapping, Sequence

from pqtap_eval import pools
from pqtap_eval.data import KEY
from pqtap_eval.rows import Row, group
from pqtap_eval.wording import counted
from pqtap_model.errors import UsageError
from pqtap_model.factors import FACTORS, factor_name, key_name, parse_value

Side = Mapping[str, object]
"""The values of a campaign, testbed, label or factors that choose rows."""

# Links and lists of groups have commas and spaces of their own.
_BETWEEN = re.compile(rf"[\s,;]+(?=(?:{'|'.join(name.replace('_', '[-_]') for name in KEY)})\s*=)", re.I)
_MOST_SEARCHED = 200

log = logging.getLogger(__name__)


def parse_side(given: str | Mapping[str, object]) -> dict[str, object]:
    """Read a campaign's name, `FACTOR=VALUE,FACTOR=VALUE`, or a table of the same."""
    if isinstance(given, str) and "=" not in given:
        return {"campaign": given}
    items = (
        [part.partition("=")[::2] for part in _BETWEEN.split(given)]
        if isinstance(given, str)
        else given.items()
    )
    side: dict[str, object] = {}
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
    return ",".join(f"{name}={value}" for name, value in side.items())


def rows_of(rows: Sequence[Row], side: Side) -> list[Row]:
    """The rows that a side chooses."""
    return [row for row in rows if all(row[name] == value for name, value in side.items())]


def match(ones: list[Row], twos: list[Row], compared: Sequence[str]) -> list[tuple[Row, Row]]:
    """The rows that are alike: within campaigns, if some have both sides."""
    if both := {row["campaign"] for row in ones} & {row["campaign"] for row in twos}:
        ones, twos = ([row for row in rows if row["campaign"] in both] for rows in (ones, twos))
    # What is constant on each side is either equal, or can only be stated as a further difference.
    varying = [name for name in KEY if any(len({row[name] for row in rows}) > 1 for rows in (ones, twos))]
    keys = [name for name in varying if name not in compared]
    lefts, rights = (group(rows, lambda row: tuple(row[name] for name in keys)) for rows in (ones, twos))
    matches = [pair for key, same in lefts.items() for pair in _nearest(same, rights.get(key, []))]
    if not matches:
        raise _obstacle(ones, twos, keys)
    if unmatched := len(lefts.keys() ^ rights.keys()):
        log.warning("Left out: %s that only one side has.", counted(unmatched, "configuration"))
    return matches


def _obstacle(ones: list[Row], twos: list[Row], keys: list[str]) -> UsageError:
    def apart(pair: tuple[Row, Row]) -> list[str]:
        return [name for name in keys if pair[0][name] != pair[1][name]]

    closest = min(((a, b) for a in ones[:_MOST_SEARCHED] for b in twos), key=lambda pair: len(apart(pair)))
    a, b = (spell_side({name: row[name] for name in apart(closest)}) for row in closest)
    return UsageError(
        f"A and B have no configuration in common: they also differ in {' and '.join(apart(closest))}.",
        f"To compare them all the same, add '{a}' to A and '{b}' to B, after a comma.",
    )


def _nearest(ones: list[Row], twos: list[Row]) -> list[tuple[Row, Row]]:
    """Each pool with those of the other side whose conditions are most like its own."""
    apart = {(one["pool"], two["pool"]): len(pools.differing([one, two])) for one in ones for two in twos}
    return [
        (one, two)
        for one in ones
        for two in twos
        if apart[one["pool"], two["pool"]]
        in (
            min(apart[one["pool"], other["pool"]] for other in twos),
            min(apart[other["pool"], two["pool"]] for other in ones),
        )
    ]
