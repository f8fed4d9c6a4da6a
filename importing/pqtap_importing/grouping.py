"""What tells a capture's connections apart, for its runs and for the rows of its summary."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from pqtap_model.observation import WireRecord

ServerColumn = Literal["server", "server_name"]


def modes(one: WireRecord) -> list[str]:
    """The values of the factor `mode` that it shows, apart from `full`."""
    resumption = "early" if one.early_data == "accepted" else "resume"
    return [word for word, shown in (("hrr", one.hello_retry), (resumption, one.resumed)) if shown]


def mode(one: WireRecord) -> str | None:
    """The kind of handshake, in the words of the factor, and `retry` for QUIC's."""
    words = ["retry", *modes(one)] if one.quic_retry else modes(one)
    return "+".join(words) or (None if one.resumed is None else "full")


@dataclass
class PooledServers:
    """The servers behind some medians."""

    servers: set[str | None] = field(default_factory=set)
    names: set[str | None] = field(default_factory=set)

    def add(self, one: WireRecord) -> None:
        """Only complete handshakes enter a median."""
        if one.status == "complete":
            self.servers.add(one.server)
            self.names.add(one.server_name)


def pooling_warning(pools: Sequence[PooledServers]) -> str | None:
    """What to say if any of these has several servers."""
    kinds = {
        "server": ("servers", max((len(pool.servers) for pool in pools), default=0)),
        "server-name": ("server names", max((len(pool.names) for pool in pools), default=0)),
    }
    if not (several := {option: kind for option, kind in kinds.items() if kind[1] > 1}):
        return None
    return (
        f"The medians pool {'up to ' * (len(pools) > 1)}"
        f"{' and '.join(f'{count:,} {noun}' for noun, count in several.values())}, "
        f"whose sizes and times may differ. Keep them apart with --by {','.join(several)}, "
        f"or choose one with --{' or --'.join(several)}."
    )
