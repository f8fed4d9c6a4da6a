"""Keeps the fq qdisc off the measured link: it spreads a flight's packets over time."""

from collections.abc import Iterator, Sequence
from typing import Any

from pqtap_model.errors import UsageError
from pqtap_model.manifest import Facts
from pqtap_testbed.lab.changes import Change
from pqtap_testbed.seams.node import Command
from pqtap_testbed.seams.process import NodeError

DEFAULT_QDISC = "/proc/sys/net/core/default_qdisc"

Qdiscs = Sequence[dict[str, Any]]
"""An interface's, as `tc -json` lists them."""

_PACING, _PLAIN = "fq", "pfifo_fast"
# When a root qdisc goes, also netem after a run, the kernel gives each queue the default of that moment.
_RENEW = (
    f'echo "$2" > {DEFAULT_QDISC}; tc qdisc replace dev "$1" root pfifo; tc qdisc del dev "$1" root; '
    f'echo "$3" > {DEFAULT_QDISC}'
)


def check(name: str, qdiscs: Qdiscs) -> None:
    """Refuse an fq among qdiscs that someone has set up, because pqtap could not put those back."""
    if _set_up_by_hand(qdiscs) and any(qdisc["kind"] == _PACING for qdisc in qdiscs):
        raise UsageError(
            f"'{name}' has an {_PACING} qdisc, which would change every result.",
            "Remove it with `tc qdisc del dev INTERFACE root`.",
        )


def changes(name: str, qdiscs: Qdiscs, default: str) -> Iterator[Change]:
    """Replace an fq that the interface has, or would get, as the host's `default`."""
    check(name, qdiscs)
    paces = any(qdisc["kind"] == _PACING for qdisc in qdiscs)
    if (paces or default == _PACING) and not _set_up_by_hand(qdiscs):
        kinds = [
            qdisc["kind"] for qdisc in qdiscs if qdisc["kind"] not in ("mq", "noqueue", "clsact", "ingress")
        ]
        yield Change(_renew(name, _PLAIN, _PLAIN), _renew(name, kinds[0] if kinds else default, default))


def verify(role: str, facts: Facts) -> None:
    """Refuse to measure if fq has come back."""
    if isinstance(kinds := facts["qdiscs_without_link"], list) and _PACING in kinds:
        raise NodeError(f"The {role}'s interface has an {_PACING} qdisc.", "Something on it has set that up.")


def _set_up_by_hand(qdiscs: Qdiscs) -> bool:
    return any(qdisc["handle"] not in ("0:", "ffff:") for qdisc in qdiscs)  # The second is for ingress.


def _renew(name: str, kind: str, default: str) -> Command:
    return ["sh", "-ec", _RENEW, "sh", name, kind, default]
