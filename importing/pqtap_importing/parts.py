"""Divides a capture's handshakes into runs, so that unlike ones are never pooled."""

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from pqtap_importing.grouping import PooledServers, modes
from pqtap_importing.source import Source
from pqtap_model.errors import UsageError
from pqtap_model.factors import Value
from pqtap_model.judge import Tally, traits
from pqtap_model.observation import COLUMNS, Observation, WireRecord, mark_warmup
from pqtap_model.runfolder import open_table

_PUBLISHED_RUN_SECONDS = 60
# Each has an open file and a compressor.
_MOST_PARTS = 400


@dataclass
class Part:
    """The handshakes of one run, whose table is in `folder`."""

    folder: Path
    factors: dict[str, Value | None] = field(default_factory=dict)
    """What the wire shows of them."""
    started_ns: int = 0
    server: str = ""
    """Their server or its name, where those are kept apart."""
    measured_from_ns: int | None = None
    ended_ns: int = 0
    tally: Tally = field(default_factory=Counter)
    pooled: PooledServers = field(default_factory=PooledServers)

    def add(self, one: Observation) -> None:
        """Count a connection."""
        self.tally[traits(one)] += 1
        self.pooled.add(one.wire)
        if not one.warmup and self.measured_from_ns is None:
            self.measured_from_ns = one.start_ns
        self.ended_ns = max(self.ended_ns, one.wire.t_fin_ns or 0)

    @property
    def complete(self) -> Tally:
        """The tally of its complete handshakes."""
        return Counter({one: count for one, count in self.tally.items() if one.status == "complete"})


def divide(records: Iterable[WireRecord], source: Source, scratch: Path) -> dict[str, Part]:
    """Write each part's table `handshakes` into a folder under `scratch`."""
    parts: dict[str, Part] = {}
    writers: dict[str, Callable[[Iterable[object]], object]] = {}
    classify = cache(lambda *shown: _classify(source, *shown))
    seconds = _PUBLISHED_RUN_SECONDS if source.published else 0
    with ExitStack() as closing:
        for one in mark_warmup(map(Observation, records), seconds, resumes=False):
            wire = one.wire
            name, factors = classify(wire.status, wire.t_sh_ns is not None, wire.group, _factor_mode(wire))
            factors = factors | {"transport": wire.transport}
            if wire.transport == "quic":
                name += "-quic-retry" if wire.quic_retry else "-quic"
                factors["address_validation"] = "on" if wire.quic_retry else "off"
            if server := " ".join(getattr(wire, column) or "(no name)" for column in source.by):
                name += f" {server}"
            if (part := parts.get(name)) is None:
                if len(parts) == _MOST_PARTS and source.by:
                    raise UsageError(
                        f"--by would make more than {_MOST_PARTS} runs of it. Choose fewer with --server "
                        "or --server-name, or load it whole and group the view `handshakes` in SQL."
                    )
                part = parts[name] = Part(scratch / f"part-{len(parts)}", factors, one.start_ns, server)
                part.folder.mkdir()
                writers[name] = closing.enter_context(open_table(part.folder, "handshakes", COLUMNS))
            part.add(one)
            writers[name](one.row())
    return parts


def _factor_mode(wire: WireRecord) -> str | None:
    """QUIC's Retry is a factor of its own, and no value stands for two modes at once."""
    shown, *others = modes(wire) or ["full"]
    return None if wire.resumed is None or others else shown


def _classify(
    source: Source, status: str, answered: bool, group: str | None, shown_mode: str | None
) -> tuple[str, dict[str, Value | None]]:
    """The part's name and its factors. The wire wins over a label."""
    if source.published:
        return "all", {}
    if status == "not_tls13":
        return "not-tls13", {"kem": None, "mode": None}
    factors = {name: source.factors.get(name) for name in ("kem", "mode")}
    if answered:
        factors = {"kem": group or factors["kem"], "mode": shown_mode}
    return "-".join(str(value or "unknown") for value in factors.values()), factors
