"""What a configuration's cost is counted from. The view `cost` goes by the same rules."""

import re
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pqtap_model.factors import DEFAULTS, FACTORS, Value

CONTROL_LABELS = ("control-a", "control-b")
"""The control is one configuration under these two labels."""

_CLASSICAL: dict[str, tuple[Value, ...]] = {"kem": ("X25519", "P-256"), "sig": ("rsa:2048", "ecdsa_p256")}
# Members have the client's window that applied, and never its default of 0.
_PREFERRED = _CLASSICAL | {"client_initcwnd": (DEFAULTS["initcwnd"],)}
_SOFTWARE = ("stack", "client_peer", "server_peer", "transport")
FOLLOWERS = {name: factor.followers for name, factor in FACTORS.items()}
CIRCUMSTANCES = ("page_bytes", "load", "link")
"""People compare under these rather than across them, so they come last."""
_ALGORITHMS = ("kem", "sig", "chain", "scts")


class Rule(NamedTuple):
    """How a baseline may differ in one factor: a row of `store.baseline_rules`."""

    factor: str
    preferred: tuple[Value, ...]
    """The baseline's value is the first of these that the campaign has, or else the first in its plan."""
    followers: tuple[str, ...]
    """The factors that pqtap sets along with this one."""
    loose: str
    """A regular expression for the conditions that change along with it."""
    is_algorithm: bool
    has_cost: bool
    is_circumstance: bool
    of_algorithms: bool
    """It is an algorithm, or goes with one. Scenarios are expected to differ in these."""


class Member(NamedTuple):
    """A pool of a campaign, or an entry of its plan."""

    scope: Hashable
    """What it shares with its baseline in any case: campaign, testbed and label."""
    factors: Mapping[str, Value | None]
    position: int | None
    """In the plan."""
    conditions: Mapping[str, str] = {}
    has_failed: bool = False
    """In every run, so its conditions may be incomplete."""
    started: float = 0
    family: Hashable | None = None
    """What its scenario shares with the others: campaign, testbed and experiment. The control has none."""


def rules() -> Iterator[Rule]:
    """In the order in which they are tried, after a classical algorithm."""
    for name in sorted(FACTORS, key=CIRCUMSTANCES.__contains__):
        loose = ["overlap", "peer .*"]
        loose += ["method", ".* version"] * (name in _SOFTWARE) + ["method", "emulator"] * (name == "link")
        yield Rule(
            name,
            _preferred(name),
            FACTORS[name].followers,
            f"^({'|'.join(loose)})$",
            is_algorithm=name in _CLASSICAL,
            has_cost=FACTORS[name].has_cost,
            is_circumstance=name in CIRCUMSTANCES,
            of_algorithms=name in _ALGORITHMS,
        )


def rank(factor: str, value: Value, position: int | None) -> tuple[object, ...]:
    """A sort key that puts the best baseline first among a factor's values."""
    return [*_preferred(factor), value].index(value), position is None, position, value


def baselines(members: Sequence[Member]) -> dict[int, int]:
    """For each member that has one, the index of its baseline."""
    found: dict[bool, dict[int, int]] = {True: {}, False: {}}
    for rule in rules():
        if len({member.factors[rule.factor] for member in members}) > 1:
            for own, base in _by_rule(members, rule):
                is_classical = rule.is_algorithm and members[base].factors[rule.factor] in rule.preferred
                found[is_classical].setdefault(own, base)
    chosen = found[False] | dict(_by_scenario(members)) | found[True]
    shared = [[member.factors[name] for name in FACTORS if not FACTORS[name].has_cost] for member in members]
    return {own: base for own, base in chosen.items() if shared[own] == shared[base]}


def _preferred(factor: str) -> tuple[Value, ...]:
    return _PREFERRED.get(factor, (DEFAULTS[factor],))


def _by_scenario(members: Sequence[Member]) -> Iterator[tuple[int, int]]:
    """The first scenario is the baseline of the others: its configuration that is most like each."""
    loose = "|".join({rule.loose for rule in rules()})
    families: dict[Hashable, dict[Hashable, list[int]]] = {}
    placed = (index for index, each in enumerate(members) if None not in (each.family, each.position))
    for index in sorted(placed, key=lambda index: members[index].position or 0):
        families.setdefault(members[index].family, {}).setdefault(members[index].scope, []).append(index)
    for first, *others in map(dict.values, families.values()):
        for scenario in others:
            own_swept, first_swept = (_swept([members[at] for at in each]) for each in (scenario, first))
            alike = [name for name in CIRCUMSTANCES if name in own_swept | first_swept]
            for index in scenario:
                own, distances = members[index], {}
                for at, base in ((at, members[at]) for at in first):
                    apart = {name for name in FACTORS if own.factors[name] != base.factors[name]}
                    if apart.isdisjoint(alike) and _is_comparable(own, base, loose):
                        counts = len(apart.difference(_ALGORITHMS)), len(apart & own_swept)
                        distances[at] = *counts, base.position, _remoteness(own, base, loose)
                if distances:
                    yield index, min(distances, key=distances.__getitem__)


def _swept(members: Sequence[Member]) -> set[str]:
    return {name for name in FACTORS if len({member.factors[name] for member in members}) > 1}


def _is_comparable(own: Member, other: Member, loose: str) -> bool:
    return own.has_failed or other.has_failed or _strict(own, loose) == _strict(other, loose)


def _remoteness(own: Member, other: Member, loose: str) -> tuple[bool, float]:
    """Whether a condition that both recorded differs, and the time between their starts."""
    one, two = _strict(own, loose), _strict(other, loose)
    return one | two != two | one, abs(own.started - other.started)


def _strict(member: Member, loose: str) -> dict[str, str]:
    return {name: value for name, value in member.conditions.items() if not re.match(loose, name)}


def _by_rule(members: Sequence[Member], rule: Rule) -> Iterator[tuple[int, int]]:
    others = [name for name in FACTORS if name not in (rule.factor, *rule.followers)]
    groups: dict[Hashable, dict[Value, list[int]]] = {}
    for index, member in enumerate(members):
        if (value := member.factors[rule.factor]) is not None:
            alike = groups.setdefault((member.scope, *map(member.factors.get, others)), {})
            alike.setdefault(value, []).append(index)
    for alike in groups.values():
        ranks = {value: rank(rule.factor, value, _first(members, its)) for value, its in alike.items()}
        better: list[list[int]] = []
        for value in sorted(alike, key=ranks.__getitem__):
            for own in alike[value]:
                fitting = (_nearest(members, own, candidates, rule) for candidates in better)
                if (base := next((each for each in fitting if each is not None), None)) is not None:
                    yield own, base
            better.append(alike[value])


def _first(members: Sequence[Member], indices: list[int]) -> int | None:
    return min((at for index in indices if (at := members[index].position) is not None), default=None)


def _nearest(members: Sequence[Member], index: int, candidates: list[int], rule: Rule) -> int | None:
    own = members[index]

    def distance(other: Member) -> tuple[object, ...]:
        differences = sum(own.factors[name] != other.factors[name] for name in rule.followers)
        return differences, other.position is None, other.position, _remoteness(own, other, rule.loose)

    comparable = (each for each in candidates if _is_comparable(own, members[each], rule.loose))
    return min(comparable, key=lambda each: distance(members[each]), default=None)
