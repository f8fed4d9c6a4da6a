"""`pqtap analyze` beside tshark and `cat`, on real handshakes.

A short run is captured and then repeated, with its times shifted, until the file has the size asked for.
"""

import argparse
import os
import struct
import tempfile
from collections.abc import Iterator
from pathlib import Path

import pyarrow

from benchmarks.common import PQTAP, Cost, measure, pqtap, report
from pqtap_model import runfolder

QUIC_SECONDS = 25
FILE_HEADER_BYTES = 24
RECORD = struct.Struct("<4I")
# A run's frames are Ethernet and IPv4, which puts the second byte of each address here.
ADDRESS_BYTES = (27, 31)
# What an analyst asks of tshark for the same answers: the hellos, and each record's size.
HELLOS = ("frame.time_epoch", "tls.handshake.type", "tls.handshake.extensions_key_share_group")
TSHARK = {  # its dissector, further fields, and how many times as fast we must be
    "tcp": ("tls", ("tcp.stream", "tcp.srcport", "tls.record.length"), 100),
    "quic": ("quic", ("quic.connection.number", "udp.srcport", "quic.length"), 30),
}


def capture_runs(results: Path, transport: str = "tcp", seconds: int = 1) -> list[bytes]:
    """A pcap for each of four configurations, from classical to post-quantum."""
    factors = ("--kem=X25519,X25519MLKEM768", "--sig=rsa:2048,mldsa65", f"--set=transport={transport}")
    try:
        pqtap("run", *factors, "--rounds", "1", "--seconds", str(seconds), "--results", results)
    finally:
        pqtap("db", "stop", "--results", results)
    files = sorted(results.rglob(runfolder.CAPTURE))
    return [pyarrow.input_stream(file, compression="zstd").read() for file in files]


def shifted(pcap: bytes, start: int, network: int) -> Iterator[bytes | bytearray]:
    """The records of `pcap` from the second `start` on, between other hosts, so that none is a repeat."""
    at = FILE_HEADER_BYTES
    first = RECORD.unpack_from(pcap, at)[0]
    while at < len(pcap):
        seconds, nanoseconds, captured, original = RECORD.unpack_from(pcap, at)
        at += RECORD.size + captured
        frame = bytearray(pcap[at - captured : at])
        for index in ADDRESS_BYTES:
            frame[index : index + 2] = network.to_bytes(2)
        yield RECORD.pack(seconds - first + start, nanoseconds, captured, original)
        yield frame


def write_capture(path: Path, pcaps: list[bytes], megabytes: float) -> None:
    """Repeat `pcaps`, one after the other, until the file has the size. Each comes at least once."""
    with path.open("wb") as file:
        file.write(pcaps[0][:FILE_HEADER_BYTES])
        copy = 0
        while copy < len(pcaps) or file.tell() < megabytes * 1e6:
            file.writelines(
                shifted(pcaps[copy % len(pcaps)], (10 if megabytes else 10 * QUIC_SECONDS) * copy, copy)
            )
            copy += 1
        # Writing back must not compete with what is timed.
        file.flush()
        os.fsync(file.fileno())


def median_of_three(command: list[str | Path], out: Path) -> Cost:
    """For commands so short that one disturbance would decide."""
    return sorted((measure(command, out) for _ in range(3)), key=lambda cost: cost.seconds)[1]


def compare(folder: Path, transport: str, megabytes: float) -> None:
    """Time all three programs on one file, and ours on a tenth of it too."""
    # tshark knows QUIC's connections by their IDs, and would pass over a copy.
    seconds, megabytes = (QUIC_SECONDS, 0) if transport == "quic" else (1, megabytes)
    pcaps = capture_runs(folder / transport, transport, seconds)
    large, small, rows = folder / "large.pcap", folder / "small.pcap", folder / "rows.csv"
    write_capture(large, pcaps, megabytes)
    size = large.stat().st_size
    with large.open("rb") as file:
        small.write_bytes(file.read(size // 10))

    # Python and the command line's library take as long to start as several hundred megabytes to dissect.
    empty = folder / "empty.pcap"
    empty.write_bytes(pcaps[0][:FILE_HEADER_BYTES])
    start = median_of_three([PQTAP, "analyze", "--format", "csv", empty], rows).seconds
    tenth = median_of_three([PQTAP, "analyze", "--format", "csv", small], rows)
    ours = median_of_three([PQTAP, "analyze", "--format", "csv", large], rows)
    handshakes = rows.read_text().count(",complete,")
    cat = median_of_three(["cat", large], Path(os.devnull))
    dissector, fields, target = TSHARK[transport]
    # Left to guess, tshark takes a few of the client's ports for other protocols.
    port = f"{'udp' if dissector == 'quic' else 'tcp'}.port==4433-4436,{dissector}"
    command: list[str | Path] = ["tshark", "-n", "-d", port, "-r", large, "-Y", dissector, "-T", "fields"]
    tshark = measure([*command, *(f"-e{field}" for field in (*HELLOS, *fields))], rows)
    with rows.open() as lines:
        answers = sum("2" in line.split("\t")[1].split(",") for line in lines)

    print(
        f"{transport}: {size / 1e6:,.0f} MB, cached, {handshakes:,} handshakes; cat takes {cat.seconds:.2f} s"
    )
    # Over QUIC, tshark can take a connection from a port that was used before for the earlier one.
    is_all = handshakes == answers or (transport == "quic" and handshakes > answers)
    report("handshakes found", f"{handshakes:,}", f"tshark's {answers:,} ServerHellos", is_all)
    net = ours.seconds - start
    ratio = tshark.seconds / net
    times = f"{net:.2f} s after a start of {start:.2f} s, against {tshark.seconds:.1f} s"
    report("analyze against tshark", f"{ratio:.0f} times as fast, {times}", str(target), ratio >= target)
    memory = f"{ours.megabytes:.0f} MB; tshark {tshark.megabytes:,.0f} MB"
    report("memory of analyze", memory, "under 200 MB", ours.megabytes < 200)
    growth = ours.seconds / tenth.seconds
    report("ten times the input", f"{growth:.1f} times as long", "about 10 at most", growth <= 11)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=1000, help="the capture's size (default: 1000)")
    size = parser.parse_args().megabytes
    with tempfile.TemporaryDirectory() as scratch:
        for name in TSHARK:
            compare(Path(scratch), name, size)
