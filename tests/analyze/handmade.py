"""Small captures, for tests that need no reference data."""

import json
import struct
import tempfile

import pqtap_wire as wire
from pqtap_model.observation import WIRE_COLUMNS

PLAIN_COLUMNS = [*WIRE_COLUMNS[: WIRE_COLUMNS.index("client_random")], "transport"]
SECOND = 10**9
START_NS = 1_700_000_000 * SECOND


def _vector(content):
    return struct.pack("!H", len(content)) + content


def _hello(kind, body):
    return b"\x16\x03\x03" + _vector(bytes([kind, 0]) + _vector(b"\x03\x03" + bytes(32) + body))


def _packet(from_client, port, host, seq, ack, payload):
    ends = [(bytes([10, 0, 0, 1]), port), (bytes([10, 0, 0, host]), 443)]
    (source, source_port), (target, target_port) = ends if from_client else reversed(ends)
    ip = struct.pack("!BxH4xBB2x4s4s", 0x45, 40 + len(payload), 64, 6, source, target)
    return ip + struct.pack("!HHIIBB6x", source_port, target_port, seq, ack, 0x50, 0x18) + payload


def handshake(
    port=50000,
    group=0x11EC,
    shares=(1216, 1120),
    start_ns=START_NS,
    supported=(),
    host=2,
    name=b"",
    ech=False,
):
    """Timed IP packets: the ClientHello, the ServerHello 1,000,001 ns later, and Finished after 3 ms."""
    offer, answer = (struct.pack("!H", group) + _vector(bytes(size)) for size in shares)
    extensions = b"\0\x33" + _vector(_vector(offer))
    if supported:
        extensions += b"\0\x0a" + _vector(_vector(struct.pack(f"!{len(supported)}H", *supported)))
    if name:
        extensions += b"\0\0" + _vector(_vector(b"\0" + _vector(name)))
    extensions += b"\xfe\x0d\0\0" * ech
    hello = _hello(1, b"\0\0\x02\x13\x01\x01\0" + _vector(extensions))
    reply = _hello(2, b"\0\x13\x01\0" + _vector(b"\0\x2b\0\x02\x03\x04\0\x33" + _vector(answer)))
    finished = b"\x17\x03\x03" + _vector(bytes(53))
    return [
        (start_ns, _packet(True, port, host, 0, 0, hello)),
        (start_ns + 1_000_001, _packet(False, port, host, 0, len(hello), reply)),
        (start_ns + 3_000_000, _packet(True, port, host, len(hello), len(reply), finished)),
    ]


def udp(port, payload):
    """An IP packet with a datagram to that port."""
    ip = struct.pack("!BxH4xBB2x4s4s", 0x45, 28 + len(payload), 64, 17, b"\xc0\0\2\1", b"\xc0\0\2\2")
    return ip + struct.pack("!HHH2x", 49152, port, 8 + len(payload)) + payload


def in_vxlan(port, packets):
    return [(time, udp(port, b"\x08" + bytes(19) + b"\x08\0" + packet)) for time, packet in packets]


def write(path, packets, link=101):
    """A pcap with nanoseconds."""
    header = struct.pack("<IHH8xII", 0xA1B23C4D, 2, 4, 65535, link)
    records = (
        struct.pack("<4I", *divmod(time, SECOND), len(data), len(data)) + data for time, data in packets
    )
    path.write_bytes(header + b"".join(records))
    return path


def dissect(captures):
    """The extended rows of the captures, and their summary."""
    with tempfile.TemporaryFile("w+") as table:
        summary = wire.analyze(captures, ["--extended", "--format=json"], table)
        table.seek(0)
        return json.load(table), summary
