"""Says in words where a failed handshake stopped."""

from collections.abc import Iterator

from pqtap_model.causes.account import ENDINGS, Account
from pqtap_model.ladder import Stall, Step
from pqtap_model.observation import Side

_SMALLEST_MTU = 576
_ETHERNET_MTU = 1500


def unanswered(account: Account) -> str | None:
    """Which packet was never answered, and what became of it. None unless the handshake failed."""
    ladder = account.connection.ladder
    if not account.has_failed:
        return None
    if not ladder.steps:
        return "No ClientHello of it reached the tap: its SYN or the hello's first packet was never answered."
    if not ladder.stall:
        return "The capture lacks a part of this connection, so it cannot tell whether or where it stalled."
    return " ".join(_sentences(account, ladder.stall))


def _sentences(account: Account, stall: Stall) -> Iterator[str]:
    steps = account.connection.ladder.steps
    step = steps[stall.step]
    own, peer = _side(step.from_client), _side(not step.from_client)
    yield f"Packet {stall.step + 1}, the {own}'s {_named(step)}, was {account.fate}."
    times = f"{stall.copies} times" if stall.copies > 1 else "once"
    if stall.acknowledged:
        yield f"The {peer} acknowledged it."
    elif stall.acknowledged is False:
        yield f"It passed the tap {times}, and the {peer} did not acknowledge it."
        if stall.copies > 1 and any(each.from_client != step.from_client for each in steps):
            yield from _too_large(account, step.from_client, step.ip_bytes)
    for from_client, missing in zip((True, False), stall.missing_bytes, strict=True):
        if missing:
            yield f"The next {missing:,} bytes that the {_side(from_client)} sent never reached the tap."
            yield from _too_large(account, from_client, min(missing, _ETHERNET_MTU))
    if account.ending is not None:
        ending = steps[account.ending]
        how = next(words for name, words in ENDINGS.items() if name in ending.carries)
        after = f"{(ending.time_ns - step.time_ns) / 1e6:,.1f} ms later, in packet {account.ending + 1}"
        yield "The connection got no further."
        yield f"The {_side(ending.from_client)} ended it with {how} {after}."


def _too_large(account: Account, from_client: bool, lost_bytes: int) -> Iterator[str]:
    """A remark, if all of that side's packets that got through are smaller than what it lost."""
    own = (each for each in account.connection.ladder.steps if each.from_client == from_client)
    largest = max((each.ip_bytes for each in own if not each.unacknowledged), default=0)
    if largest and max(largest, _SMALLEST_MTU) < lost_bytes:
        yield (
            f"No packet of the {_side(from_client)}'s above {largest:,} IP bytes got through, "
            "so the path may lose large ones."
        )


def _named(step: Step) -> str:
    content = "flight" if step.carries in (("encrypted",), ("Handshake",)) else step.content
    return f"{content} ({step.payload_bytes:,} B)"


def _side(from_client: bool) -> Side:
    return "client" if from_client else "server"
