"""Handshakes a second of our endpoints, beside `openssl s_time -new` against `s_server`, on loopback."""

import os
import re
import statistics
import subprocess
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.common import report
from pqtap_model.factors import Configuration
from pqtap_testbed import certificates, stacks
from pqtap_testbed.certificates.credentials import Generated
from pqtap_testbed.local.machine import loopback
from pqtap_testbed.peers import Assignment, Endpoint, Pace
from pqtap_testbed.stacks import Stack

STACK = "openssl-3.5"
CASES = (("X25519", "rsa:2048"), ("X25519MLKEM768", "ecdsa_p256"), ("MLKEM768", "mldsa65"))
CIPHER = "TLS_AES_256_GCM_SHA384"
ROUNDS = 5
SECONDS = 1  # s_time runs on to the next whole second of the clock


class Pair:
    """Commands for both kinds of client and server, with the same algorithms, certificates and cores."""

    def __init__(self, stack: Stack, kem: str, sig: str, scratch: Path) -> None:
        self.stack, self.kem, self.sig, self.scratch = stack, kem, sig, scratch
        self.keys = certificates.ensure(stack, [sig, sig], 1)
        self.group, self.scheme = stack.offers[kem].tls_name, stack.offers[sig].tls_name
        cores = sorted(os.sched_getaffinity(0))
        self.on_client, self.on_server = (["taskset", "-c", str(core)] for core in (cores[0], cores[-1]))

    def ours(self) -> float:
        """Verified handshakes a second of wall time."""
        endpoint, cores = Endpoint(self.stack), sorted(os.sched_getaffinity(0))
        serve = Assignment(
            side="server",
            address="127.0.0.1",
            port=0,
            configuration=Configuration(kem=self.kem, sig=self.sig, cipher=CIPHER),
            credentials=Generated(self.keys),
            deadline_seconds=5,
        )
        with endpoint.start(loopback(self.scratch, cores[-1]), serve, 60) as server:
            connect = replace(serve, side="client", port=server.port, pace=Pace(SECONDS + 0.5))
            with endpoint.start(loopback(self.scratch, cores[0]), connect, 60) as client:
                client.go()
                client.wait(server)
                report = client.finish()
        return sum(record.outcome == "ok" for record in report.records) / report.elapsed_ns * 1e9

    def theirs(self, *server_options: str) -> float:
        """The same for s_time, whose own rate divides by CPU time."""
        *environment, program = self.stack.openssl()
        # s_time has no option for groups and schemes.
        config = self.scratch / "s_time.cnf"
        config.write_text(
            "openssl_conf = init\n[init]\nssl_conf = ssl\n[ssl]\nsystem_default = tls\n"
            f"[tls]\nGroups = {self.group}\nSignatureAlgorithms = {self.scheme}\n"
        )
        openssl = [*environment, f"OPENSSL_CONF={config}", program]
        both = ["-tls1_3", "-ciphersuites", CIPHER]
        serve = [
            *(*self.on_server, *openssl, "s_server", *both, "-accept", "127.0.0.1:0", "-www"),
            *("-cert", f"{self.keys}/server.pem", "-key", f"{self.keys}/server.key", *server_options),
        ]
        with _start(serve) as server:
            try:
                port = _await(server, r"ACCEPT .*:(\d+)")
                connect = [
                    *(*self.on_client, *openssl, "s_time", *both, "-connect", f"127.0.0.1:{port}", "-new"),
                    *("-verify", "1", "-CAfile", f"{self.keys}/ca.pem", "-no-CApath", "-no-CAstore"),
                ]
                with _start(["stdbuf", "-oL", *connect, "-time", str(SECONDS)]) as client:
                    _await(client, "(Collecting) connection statistics")
                    started = time.perf_counter()
                    count = int(_await(client, r"(\d+) connections in"))
                    return count / (time.perf_counter() - started)
            finally:
                server.terminate()


def _start(command: list[str]) -> "subprocess.Popen[str]":
    pipe = subprocess.PIPE
    return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL, text=True)


def _await(process: "subprocess.Popen[str]", pattern: str) -> str:
    for line in process.stdout or []:
        if found := re.search(pattern, line):
            return found[1]
    raise SystemExit(f"{process.args!r} ended before it printed {pattern}")


def main() -> None:
    """Let the two take turns, and print the median of the rounds' ratios."""
    stack = stacks.ensure(STACK)
    for kem, sig in CASES:
        with tempfile.TemporaryDirectory() as scratch:
            pair = Pair(stack, kem, sig, Path(scratch))
            rounds = [(pair.ours(), pair.theirs(), pair.theirs("-num_tickets", "0")) for _ in range(ROUNDS)]
        ours, theirs, _ = map(statistics.median, zip(*rounds, strict=True))
        ratio, without_tickets = (statistics.median(rates[0] / rates[i] for rates in rounds) for i in (1, 2))
        measured = (
            f"{ratio:.2f} times s_time's ({ours:.0f} against {theirs:.0f}); "
            f"{without_tickets:.2f} if s_server sends no tickets either"
        )
        report(f"handshakes a second, {kem} + {sig}", measured, "1 or more", ratio >= 1)


if __name__ == "__main__":
    main()
