"""How many more bytes of certificates would cost one more round trip.

TCP's window counts segments, and each write ends in a short one. So this replays libssl's writes and the
sender's slow start, and gives a number only where the capture agrees with the replay.
"""

import bisect
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import median_low

from pqtap_model.factors import Configuration
from pqtap_model.manifest import Headroom
from pqtap_model.observation import Observation, Side, WireRecord
from pqtap_testbed.peers.peer import Message

_HELLOS = (1, 2)
_CERTIFICATES = (11, 25)
_RECORD_HEADER, _LONGEST_RECORD, _CHANGE_CIPHER_SPEC = 5, 2**14, 6
_LIBSSL_BUFFER = 4096
_RECEIVE_WINDOW = 64_240
"""What a receiver offers at first. How fast that grows depends on its kernel."""
_STRIDE = 128
_DOUBLING = ("cubic", "reno")


@dataclass(frozen=True)
class Sender:
    """One side's flight with its certificates."""

    messages: Sequence[Message]
    pushes: bool
    changes_cipher: bool
    tag_bytes: int
    segment_bytes: int
    initial_window: int

    def writes(self, extra: int = 0) -> Iterator[int]:
        """The sizes that libssl hands to TCP, if the certificates had `extra` more bytes."""
        held = 0
        for record, flush in self._records(extra):
            rest = record
            if held and held + rest > _LIBSSL_BUFFER:
                yield _LIBSSL_BUFFER
                held, rest = 0, held + rest - _LIBSSL_BUFFER
            held += rest
            if held and (flush or rest >= _LIBSSL_BUFFER):
                yield held
                held = 0
        if held:
            yield held

    def _records(self, extra: int) -> Iterator[tuple[int, bool]]:
        change = self.changes_cipher
        for kind, size in self.messages:
            plain, is_certificate = kind in _HELLOS, kind in _CERTIFICATES
            if change and not plain:
                change = False
                yield _CHANGE_CIPHER_SPEC, False
            for left in range(size + extra * is_certificate, 0, -_LONGEST_RECORD):
                record = _RECORD_HEADER + min(left, _LONGEST_RECORD) + (0 if plain else 1 + self.tag_bytes)
                yield record, self.pushes and left <= _LONGEST_RECORD and (plain or is_certificate)

    def segments(self, extra: int = 0, window: float = math.inf) -> int:
        """Once the window is full, further writes join what waits in full segments."""
        sent = waiting = 0
        for size in self.writes(extra):
            if (count := math.ceil(size / self.segment_bytes)) <= window - sent:
                sent += count
            else:
                waiting += size - int(window - sent) * self.segment_bytes
                sent = int(window)
        return sent + math.ceil(waiting / self.segment_bytes)

    def windows(self, extra: int = 0) -> int:
        """Each is twice the one before."""
        return math.ceil(self.segments(extra, self.initial_window) / self.initial_window).bit_length()

    @cached_property
    def headroom(self) -> int:
        """The most extra bytes that need no further window."""
        now = self.windows()
        # In strides first: a longer certificate can save a write, so bisecting could miss the first step.
        beyond = next(extra for extra in itertools.count(0, _STRIDE) if self.windows(extra) > now)
        return bisect.bisect_right(range(beyond), now, beyond - _STRIDE, key=self.windows) - 1


def find(
    configuration: Configuration, sent: Mapping[Side, Sequence[Message]], observations: Sequence[Observation]
) -> Headroom:
    """From what each side sent in its last handshake, and the handshakes that had no loss."""
    clean = [
        one.wire
        for one in observations
        if one.status == "complete" and one.wire.flights and not _repeats(one)
    ]
    showing: list[Side] = ["server", "client"] if configuration.auth == "mutual" else ["server"]
    obstacles = {
        "a resumed handshake has no certificates": configuration.resumes,
        "no handshake completed without a retransmission": not clean,
        "a peer does not tell its messages' sizes": not all(sent[side] for side in showing),
        f"{configuration.congestion} does not simply double its window": configuration.congestion
        not in _DOUBLING,
    }
    if remark := next((text for text, holds in obstacles.items() if holds), None):
        return Headroom(remark=remark)
    senders = {side: _sender(configuration, side, sent[side], clean[-1]) for side in showing}
    if "client" in senders and 2 * (clean[-1].ch_packets or 0) > configuration.window("client"):
        return Headroom(remark="the ClientHello has changed the client's window")
    # With offloads, the tap does not see the segments.
    for side, sender in senders.items() if configuration.offload == "off" else ():
        seen = median_low(map(partial(_last_packets, side), clean))
        if not sender.segments(window=sender.initial_window) <= seen <= sender.segments():
            return Headroom(remark=f"the {side}'s segments are not those that its writes explain")
    windows = 1 + sum(sender.windows() - 1 for sender in senders.values())
    for sender in senders.values():
        if 2 ** (sender.windows() - 1) * sender.initial_window * sender.segment_bytes > _RECEIVE_WINDOW:
            return Headroom(remark="the receiver's window may set the next step")
    return Headroom(bytes=min(sender.headroom for sender in senders.values()), windows=windows)


def _repeats(one: Observation) -> bool:
    return bool(
        one.wire.retransmissions or any(end and end.retransmissions for end in (one.client, one.server))
    )


def _sender(
    configuration: Configuration, side: Side, messages: Sequence[Message], wire: WireRecord
) -> Sender:
    last_hello = max(index for index, message in enumerate(messages) if message.type in _HELLOS)
    served = [each for each in wire.flights if not each.from_client]
    overhead = sum(each.bytes for each in served) - (wire.server_tls_bytes or 0)
    headers = round(overhead / sum(each.packets for each in served))
    return Sender(
        messages[last_hello + (side == "client") :],
        pushes=side == "server" and configuration.flush == "push",
        changes_cipher=not wire.hello_retry,
        tag_bytes=8 if "CCM_8" in configuration.cipher else 16,
        segment_bytes=configuration.mtu - headers,
        initial_window=configuration.window(side),
    )


def _last_packets(side: Side, wire: WireRecord) -> int:
    """The side's packets with payload since the other side last spoke."""
    flights = [each for each in wire.flights if each.from_client == (side == "client")]
    others = [each.start_ns for each in wire.flights if each.from_client != (side == "client")]
    since = max((start for start in others if flights and start <= flights[-1].start_ns), default=0)
    return sum(each.packets for each in flights if each.start_ns >= since)
