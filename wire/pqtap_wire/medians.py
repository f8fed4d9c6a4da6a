"""A capture's medians by transport, version, group and kind of handshake, without a database."""

import statistics
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pqtap_model.observation import Sighting, clocks_disagree
from pqtap_wire.migration import Migration, Uptake
from pqtap_wire.servers import By, Pooled

TIMES = ("ch_to_sh", "sh_to_fin", "total")
SIZES = ("client_bytes", "server_bytes")


class Key(NamedTuple):
    """What is never pooled."""

    transport: str | None
    tls_version: str | None
    group: str | None
    mode: str | None
    server: tuple[str | None, ...]
    """The values of the columns that were asked for."""


class Group:
    """Connections of one kind. The medians are over the complete ones."""

    def __init__(self) -> None:
        self.statuses: Counter[str] = Counter()
        self._skewed = 0
        self.uptake = Uptake()
        self.pooled = Pooled()
        self._values = {column: array("q") for column in (*(f"{time}_ns" for time in TIMES), *SIZES)}

    def add(self, sighting: Sighting) -> None:
        """Count a connection."""
        self.statuses[sighting.status] += 1
        self.uptake.add(sighting)
        self.pooled.add(sighting)
        if sighting.status == "complete":
            self._skewed += sighting.skewed
            for column, values in self._values.items():
                if (value := getattr(sighting, column)) is not None:
                    values.append(value)

    def check_clock(self) -> None:
        """Leave out what the judge would, which makes such a run invalid."""
        if clocks_disagree(self._skewed, self.statuses["complete"]):
            self.statuses["with a bad clock"] = self.statuses.pop("complete")
            self.pooled = Pooled()
            self._values = {column: array("q") for column in self._values}

    def median_ms(self, time: str) -> float | None:
        """Of one of TIMES."""
        return statistics.median(values) / 1e6 if (values := self._values[f"{time}_ns"]) else None

    def median_bytes(self, size: str) -> int | None:
        """Of one of SIZES."""
        return statistics.median_low(values) if (values := self._values[size]) else None


def by_group(
    sightings: Iterable[Sighting], by: Sequence[By] = ()
) -> tuple[dict[Key, Group], dict[str | None, Migration]]:
    """The commonest first, and the counts for each transport."""
    groups: defaultdict[Key, Group] = defaultdict(Group)
    migrations: defaultdict[str | None, Migration] = defaultdict(Migration)
    for one in sightings:
        server = tuple(getattr(one, column) for column in by)
        kind = mode(one.hello_retry, one.resumed, one.quic_retry)
        groups[Key(one.transport, one.tls_version, one.group, kind, server)].add(one)
        migrations[one.transport].add(one)
    for group in groups.values():
        group.check_clock()
    return dict(sorted(groups.items(), key=lambda item: -item[1].statuses.total())), migrations


def mode(hello_retry: bool | None, resumed: bool | None, quic_retry: bool | None = None) -> str | None:
    """The kind of handshake, in the words of the factor, and `retry` for QUIC's."""
    modes = [
        word for word, shown in (("retry", quic_retry), ("hrr", hello_retry), ("resume", resumed)) if shown
    ]
    return "+".join(modes) or (None if resumed is None else "full")
