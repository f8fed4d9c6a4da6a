"""What tells pools apart. The database defines it; this only finds what is worth saying."""

from collections.abc import Iterable, Sequence

from pqtap_eval.results.result import R, Result, group

_ABSENT = {"method": "sequential", "keep_awake": "false"}
"""The conditions that the database leaves out at their defaults."""


def differing(rows: Iterable[Result]) -> list[str]:
    """The names of the conditions in which some of the rows differ."""
    found = [row.conditions for row in rows]
    names = sorted({name for each in found for name in each})
    return [name for name in names if len({each.get(name) for each in found}) > 1]


def condition(row: Result, name: str) -> str | None:
    """None if it is unknown."""
    return row.conditions.get(name, _ABSENT.get(name))


def spelled(row: Result, names: Iterable[str]) -> str:
    """Some of a row's conditions, in words."""
    return ", ".join(f"{name} {condition(row, name) or 'unknown'}" for name in names)


def are_alike(one: Result, other: Result) -> bool:
    """Whether two configurations were measured under conditions that let them stand side by side."""
    return all(map(_goes_with_configuration, differing([one, other])))


def marked(rows: Sequence[R]) -> list[R]:
    """With the dimensions `emulated_by` and `variant`, which with `stamps` tell a pool from the others.

    `variant` has the conditions that differ in a campaign, where testbed and factors do not explain that.
    """
    # One emulator in a campaign is part of its links; two must be told apart.
    several = {
        campaign: len({row.conditions.get("emulator") for row in own} - {None, "none"}) > 1
        or _differs_in_a_configuration(own, "emulator")
        for campaign, own in group(rows, lambda row: row.campaign).items()
    }
    unexplained = {
        place: [name for name in differing(own) if name != "emulator" and _is_unexplained(own, name)]
        for place, own in group(rows, _place).items()
    }
    return [
        row.having(
            emulated_by=row.conditions.get("emulator") if several[row.campaign] else None,
            variant=spelled(row, unexplained[_place(row)]) or None,
        )
        for row in rows
    ]


def _place(row: Result) -> tuple[object, ...]:
    return row.key(("campaign", "testbed", "stamps"))


def _is_unexplained(rows: Sequence[Result], name: str) -> bool:
    if _goes_with_configuration(name) or name == "method":  # Not all of a campaign's links take turns.
        return _differs_in_a_configuration(rows, name)
    by_software = group(rows, lambda row: row.key(("stack", "client_peer", "server_peer")))
    return not name.endswith(" version") or any(name in differing(same) for same in by_software.values())


def _differs_in_a_configuration(rows: Sequence[Result], name: str) -> bool:
    # Primitives have no configuration, only an algorithm.
    subjects = group(rows, lambda row: (row.configuration, row.kem, row.sig))
    return any(name in differing(same) for same in subjects.values())


def _goes_with_configuration(name: str) -> bool:
    """pqtap chooses these for each configuration: how many connections it bears, and a device's peer."""
    return name == "overlap" or name.startswith("peer ")
