"""A stored campaign's plan, as the plan of a new campaign."""

import os
import re
from collections.abc import Iterator
from ipaddress import ip_network
from pathlib import Path
from typing import Any, NamedTuple

from pqtap_campaign import consent
from pqtap_campaign.store import Campaign
from pqtap_model import tomledit
from pqtap_model.errors import UsageError
from pqtap_testbed.planning import running
from pqtap_testbed.planning.plan import Entry, HandshakePlan, Plan, Request, common_fields

EXTERNAL = "not-bundled"
"""In a bundle, the folder of the files that its author's machine had, and that it does not hold."""
STAND_INS = {4: ip_network("240.0.0.0/4"), 6: ip_network("2001:db8::/32")}
"""In an anonymous bundle, these reserved addresses stand for real ones."""

_REAL_ADDRESS = "a running server's real address"
_IN_EXTERNAL = re.compile(rf"(?<!/){EXTERNAL}/[\w.-]+")
_OF_ONE_EXECUTION = {*Request.__annotations__, "series", "created_at", "stop_by", "conditions", "changes"}
_LEARNED = {"computes_seconds", "footprint"}
_REMARKS = {"notes", "unsupported", "left_out"}


class Lacking(UsageError):
    """All of a bundle's campaign needs something that the bundle does not hold."""


class Again(NamedTuple):
    """What of a campaign can be measured here."""

    plan: Plan
    places: dict[int, int]
    """The new place of each entry of the old plan, unless that is left out."""
    lacking: list[str]
    """What those that are left out need."""


def again(source: Campaign, request: Request, emulator: str = "auto") -> Again:
    """The same configurations, settings and seed. Where it runs and whom it tells is up to `request`.

    It is no night of a series, and so has no references.
    """
    stored = source.plan.model_dump(mode="json", exclude={*_OF_ONE_EXECUTION, "entries"})
    remarks = {key: stored.pop(key) for key in _REMARKS & stored.keys()}
    entries = source.plan.subjects if isinstance(source.plan, HandshakePlan) else []
    lacking = [list(_lacking_for(entry)) for entry in entries] or [list(_absent(stored))]
    places = [place for place, needs in enumerate(lacking) if not needs]
    needs = sorted({each for needs in lacking for each in needs})
    if not places:
        raise Lacking(f"The campaign '{source.plan.name}' cannot be measured here.", remedy(needs))
    if entries:
        stored |= {"entries": [_as_planned(entries[place]) for place in places], "emulator": emulator}
    seed = source.plan.seed if request.get("seed") is None else request["seed"]
    own = common_fields({**request, "seed": seed}, source.plan.name)
    plan = type(source.plan).model_validate(_supplied(stored) | remarks | own)
    # Looking up a stranger's name would tell them who reads their campaign.
    if isinstance(plan, HandshakePlan) and plan.has_running_servers and consent.is_given(source):
        plan.entries = _at_present_addresses(plan.entries)
    plan.experiment_files = {file.stem: tomledit.text_of(file) for file in source.experiment_files}
    return Again(plan, {old: new for new, old in enumerate(places)}, needs)


def remedy(lacking: list[str]) -> str:
    """What to do about what is lacking."""
    files = f" If you have those files, save them under those paths in {Path.cwd()}."
    return f"It needs {', '.join(lacking)}, which the bundle lacks.{files * (lacking != [_REAL_ADDRESS])}"


def externals(value: object) -> Iterator[str]:
    """The files that a part of a bundle's plan names."""
    if isinstance(value, str):
        yield from _IN_EXTERNAL.findall(value)
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from externals(item)


def _lacking_for(entry: Entry) -> Iterator[str]:
    yield from _absent(entry.model_dump(mode="json"))
    if entry.running and (address := entry.running.ip_address) and address in STAND_INS[address.version]:
        yield _REAL_ADDRESS


def _absent(value: object) -> Iterator[str]:
    return (path for path in externals(value) if not os.path.exists(path))  # noqa: PTH110 (Path's may raise)


def _supplied(value: Any) -> Any:
    """Peers run in folders of their own, and a campaign may be resumed from anywhere."""
    if isinstance(value, dict):
        return {key: _supplied(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_supplied(item) for item in value]
    if isinstance(value, str):
        return _IN_EXTERNAL.sub(lambda found: str(Path(found[0]).absolute()), value)
    return value


def _as_planned(entry: Entry) -> dict[str, Any]:
    if own := entry.own_chain:  # A new campaign has no runs from before an upgrade.
        own = own.model_copy(update={"traits": own.traits or (), "pools_apart": False})
    return entry.model_copy(update={"own_chain": own}).model_dump(mode="json", exclude=_LEARNED)


def _at_present_addresses(entries: list[Entry]) -> list[Entry]:
    """The old ones may be someone else's by now."""
    known: running.Addresses = {}
    return [running.aimed(entry, entry.running, known) if entry.running else entry for entry in entries]
