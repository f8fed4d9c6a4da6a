"""How many more bytes of certificates would cost QUIC one more round trip.

The capture shows how much of its limits the server has used. They are known until its first window is full;
later ones depend on how the client acknowledges.
"""

import math
from collections.abc import Sequence
from statistics import median_low

from pqtap_model.factors import Configuration
from pqtap_model.manifest import Headroom
from pqtap_model.observation import LastRound, Observation
from pqtap_testbed.stacks import Quic

_AMPLIFICATION = 3
_FRAME_HEADER = 5


def find(configuration: Configuration, server: Quic, observations: Sequence[Observation]) -> Headroom:
    """From the handshakes that had the usual number of waits, and no loss."""
    seen = [
        (wire.amplification_waits or 0, wire.window_waits or 0, wire.last_round)
        for one in observations
        if one.status == "complete" and (wire := one.wire).last_round
    ]
    waits = median_low(each[:2] for each in seen) if seen else (0, 0)
    obstacles = {
        "a resumed handshake has no certificates": configuration.resumes,
        "the client's certificates have a window of their own": configuration.auth == "mutual",
        "a HelloRetryRequest has changed the server's limits": any(
            one.wire.hello_retry for one in observations
        ),
        "no handshake completed without a retransmission": not seen,
        "the server does not tell its datagrams' size": not server.datagram_bytes,
        "the server paces its datagrams before it fills its window": configuration.congestion == "bbr"
        or configuration.initcwnd > server.window,
        "QUIC's later windows depend on the client's acknowledgements": waits[1] or waits[0] > 1,
    }
    if remark := next((text for text, holds in obstacles.items() if holds), None):
        return Headroom(remark=remark)
    rooms = [_room(configuration, server, last) for *its, last in seen if tuple(its) == waits]
    if max(rooms) - min(rooms) > (server.datagram_bytes or 0) / 2:
        remark = "it is the least of the handshakes', some of which had room for one more datagram"
        return Headroom(bytes=min(rooms), windows=1 + sum(waits), remark=remark)
    return Headroom(bytes=median_low(rooms), windows=1 + sum(waits))


def _room(configuration: Configuration, server: Quic, last: LastRound) -> int:
    size = server.datagram_bytes
    assert size
    window = configuration.initcwnd + (
        server.grows_early and 2 * last.earlier_bytes >= configuration.initcwnd * size
    )
    sent = round(last.round_bytes / size) + 1
    further, tail = window - server.unused_datagrams - sent, 0
    if configuration.address_validation == "off" and not last.earlier_bytes:
        left = (_AMPLIFICATION * last.received_bytes - last.round_bytes) / size - 1
        if (allowed := math.ceil(left) if server.overshoots else math.floor(left)) < further:
            further = allowed
            # OpenSSL leaves its packets' headers and tags out of the count, so a short datagram fits too.
            tail = 0 if server.overshoots else (sent + further + 1) * (last.overhead_bytes - _FRAME_HEADER)
    return size - last.last_bytes + max(0, further) * (size - last.overhead_bytes) + tail
