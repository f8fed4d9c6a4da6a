"""tshark as the outside oracle."""

import subprocess
from collections import defaultdict
from decimal import Decimal

CLIENT_HELLO, SERVER_HELLO, FINISHED = "1", "2", "20"
RETRY_RANDOM = "cf21ad74e59a6111"


def handshake_times(capture, key_log):
    """For each connection, the times of both hellos and of the client's decrypted Finished."""
    fields = ["frame.number", "frame.time_epoch", "tcp.stream", "tcp.segment", "ip.src", "tcp.srcport"]
    fields += ["ipv6.src", "tls.handshake.type", "tls.handshake.random"]
    command = ["tshark", "-r", capture, "-d", "tcp.port==4433,tls", "-o", f"tls.keylog_file:{key_log}"]
    command += ["-Y", "tcp.len > 0", "-T", "fields", *(f"-e{field}" for field in fields)]
    streams, frame_times = defaultdict(dict), {}
    for line in subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines():
        frame, time, stream, segments, address, port, six, types, random = line.split("\t")
        times, ns, messages = streams[stream], int(Decimal(time) * 10**9), types.split(",")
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
