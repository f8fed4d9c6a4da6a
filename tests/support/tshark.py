"""tshark as the outside oracle."""

import subprocess
from collections import defaultdict
from decimal import Decimal

CLIENT_HELLO, SERVER_HELLO, FINISHED = "1", "2", "20"
RETRY_RANDOM = "cf21ad74e59a6111"


def fields(capture, *names, where="", key_log=""):
    """These fields of each packet that passes the display filter."""
    command = ["tshark", "-nr", capture, "-d", "tcp.port==4433,tls", "-o", f"tls.keylog_file:{key_log}"]
    command += ["-Y", where, "-Tfields", *(f"-e{name}" for name in names)]
    return [line.split("\t") for line in subprocess.check_output(command, text=True).splitlines()]


def nanoseconds(seconds):
    return int(Decimal(seconds) * 10**9)


def packet_times(capture, **options):
    return [nanoseconds(time) for (time,) in fields(capture, "frame.time_epoch", **options)]


def handshake_times(capture, key_log):
    """For each connection, the times of both hellos and of the client's decrypted Finished."""
    names = ["frame.number", "frame.time_epoch", "tcp.stream", "tcp.segment", "ip.src", "tcp.srcport"]
    names += ["ipv6.src", "tls.handshake.type", "tls.handshake.random"]
    streams, frame_times = defaultdict(dict), {}
    for packet in fields(capture, *names, where="tcp.len > 0", key_log=key_log):
        frame, time, stream, segments, address, port, six, types, random = packet
        times, ns, messages = streams[stream], nanoseconds(time), types.split(",")
        frame_times[frame] = ns
        if port != "4433":
            times.setdefault("client", f"[{six}]:{port}" if six else f"{address}:{port}")
            times.setdefault("t_ch_ns", ns)
            if CLIENT_HELLO in messages:
                times.setdefault("t_ch_end_ns", ns)
            if FINISHED in messages:
                times["t_fin_ns"] = ns
        elif SERVER_HELLO in messages and not random.startswith(RETRY_RANDOM):
            # tshark shows a record at its last segment, and lists the earlier ones.
            times.setdefault("t_sh_ns", frame_times[segments.split(",")[0] or frame])
    return list(streams.values())
