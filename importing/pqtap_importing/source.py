"""What an imported run is made from."""

import hashlib
from pathlib import Path
from uuid import NAMESPACE_URL, UUID, uuid5

from pydantic import BaseModel

from pqtap_importing.grouping import ServerColumn
from pqtap_model.factors import Value
from pqtap_wire.selection import EVERYTHING, Selection

SOURCE = "source.json"
"""In an imported run's folder: its `Origin`."""

_END_BYTES = 1 << 20


class Recording(BaseModel):
    """What perf recorded of one side."""

    data: Path
    symbols: Path | None = None


class Source(BaseModel):
    """Captures that pqtap did not take, and what is known about them. They stay where they are."""

    captures: list[Path]
    campaign: str
    testbed: str
    label: str
    factors: dict[str, Value]
    """Those that are known."""
    published: bool = False
    """A run of the published dataset: one configuration, one handshake after another."""
    profiled: bool = False
    recordings: dict[str, Recording] = {}
    selection: Selection = EVERYTHING
    by: tuple[ServerColumn, ...] = ()
    """Each value of these columns gets runs of its own."""

    def key(self) -> UUID:
        """The same for the same captures under the same labels, wherever the files lie."""
        # Where the wire overrules a factor, another value for it would count the same handshakes twice.
        shown = () if self.published else ("kem", "mode", "transport", "address_validation")
        told = [item for item in sorted(self.factors.items()) if item[0] not in shown]
        labels = [self.campaign, self.testbed, self.label, *map(repr, told)]
        if self.selection.servers or self.selection.names or self.by:
            labels.append(repr((self.selection.servers, self.selection.names, self.by)))
        labels += self.selection.decode_as
        return uuid5(NAMESPACE_URL, repr([*labels, *sorted(map(_fingerprint, self.captures))]))

    def label_of(self, server: str) -> str:
        """Each selection has its own label, or loading several would count handshakes twice."""
        chosen = f"only {self.selection}" if str(self.selection) else ""
        return ", ".join(filter(None, [self.label, chosen, *self.selection.decode_as, server]))


class Origin(BaseModel):
    """How to make an imported run again."""

    source: Source
    key: UUID
    part: str
    """Which of the source's handshakes the run holds."""


def _fingerprint(capture: Path) -> str:
    """Timestamps make a capture's ends unique, so an import that resumes need not read it all again."""
    size = capture.stat().st_size
    with capture.open("rb") as file:
        head = file.read(_END_BYTES)
        file.seek(max(0, size - _END_BYTES))
        return hashlib.sha256(b"%d" % size + head + file.read()).hexdigest()
