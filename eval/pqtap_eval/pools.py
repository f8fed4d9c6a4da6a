"""What tells pools apart. The database defines it; this only finds what is worth saying."""

from collections.abc import Iterable, Sequence

from pqtap_eval.rows import Row, group

_SUBJECT = ("configuration", "kem", "sig")
"""What was measured, in the views of handshakes and in those of primitives."""
_ABSENT = {"method": "sequential", "keep_awake": "false"}
"""The conditions that the database leaves out at their defaults."""


def differing(rows: Iterable[Row]) -> list[str]:
    """The names of the conditions in which some of the rows differ."""
    found = [row["conditions"] for row in rows]
    return [name for name in sorted(set().union(*found)) if len({each.get(name) for each in found}) > 1]


def condition(row: Row, name: str) -> str | None:
    """None if it is unknown."""
    conditions: dict[str, str] = row["conditions"]
    return conditions.get(name, _ABSENT.get(name))


def spelled(row: Row, names: Iterable[str]) -> str:
    """Some of a row's conditions, in words."""
    return ", ".join(f"{name} {condition(row, name) or 'unknown'}" for name in names)


def are_alike(one: Row, other: Row) -> bool:
    """Whether two configurations were measured under conditions that let them stand side by side."""
    return all(map(_goes_with_configuration, differing([one, other])))


def mark(rows: Sequence[Row]) -> None:
    """Give each row `emulated_by` and `variant`, which with `stamps` tell its pool from the others.

    `variant` has the conditions that differ in a campaign, where testbed and factors do not explain that.
    """
    for campaign in _groups(rows, "campaign"):
        # One emulator in a campaign is part of its links; two must be told apart.
        several = len({row["conditions"].get("emulator") for row in campaign} - {None, "none"}) > 1
        several |= _differs_within(campaign, "emulator", *_SUBJECT)
        for row in campaign:
            row["emulated_by"] = row["conditions"].get("emulator") if several else None
    for place in _groups(rows, "campaign", "testbed", "stamps"):
        names = [name for name in differing(place) if name != "emulator" and _is_unexplained(place, name)]
        for row in place:
            row["variant"] = spelled(row, names) or None


def _is_unexplained(rows: Sequence[Row], name: str) -> bool:
    if _goes_with_configuration(name) or name == "method":  # Not all of a campaign's links take turns.
        return _differs_within(rows, name, *_SUBJECT)
    return not name.endswith(" version") or _differs_within(rows, name, "stack", "client_peer", "server_peer")


def _differs_within(rows: Sequence[Row], name: str, *columns: str) -> bool:
    return any(name in differing(same) for same in _groups(rows, *columns))


def _goes_with_configuration(name: str) -> bool:
    """pqtap chooses these for each configuration: how many connections it bears, and a device's peer."""
    return name == "overlap" or name.startswith("peer ")


def _groups(rows: Iterable[Row], *columns: str) -> Iterable[list[Row]]:
    return group(rows, lambda row: tuple(row.get(column) for column in columns)).values()
