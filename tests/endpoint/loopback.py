"""Runs the endpoints against each other on loopback."""

import csv
import json
import subprocess
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from pqtap_testbed import certificates, stacks

CIPHER = "TLS_AES_256_GCM_SHA384"
PATIENCE = 120


@dataclass
class End:
    """An endpoint that has said that it is ready."""

    process: subprocess.Popen
    rows_file: Path
    ready: dict

    def go(self):
        self.process.stdin.write("go\n")
        self.process.stdin.flush()

    def wait(self):
        """Wait for its end; after that it has `events`, `errors` and `rows`."""
        self.events = [json.loads(line) for line in self.process.stdout]
        self.errors = self.process.stderr.read()
        self.process.wait(PATIENCE)
        self.rows = list(csv.DictReader(self.rows_file.read_text().splitlines()))
        return self

    def stop(self):
        self.process.stdin.close()
        return self.wait()

    def column(self, name):
        return [row[name] for row in self.rows]

    def numbers(self, name):
        return [int(cell) for cell in self.column(name)]


def words(options):
    """Keyword arguments as a command line: True is a flag, and None is left out."""
    for name, value in options.items():
        if value is not None:
            yield f"--{name.replace('_', '-')}"
            yield from [] if value is True else [str(value)]


class Loopback:
    """Commands for a client and a server that match, unless a test's options say otherwise."""

    def __init__(self, stack, folder, kem="X25519", chain=("ecdsa_p256", "ecdsa_p256")):
        self.stack, self.folder = stack, folder
        self.keys = certificates.ensure(
            stack if stacks.is_openssl(stack.name) else stacks.ensure("openssl-3.5"), chain, 1
        )
        self.codepoint = str(stack.offers[chain[-1]].codepoint)
        self.ca = self.keys / "ca.pem"
        self.shared = {
            "groups": stack.offers[kem].tls_name,
            "sigalgs": stack.offers[chain[-1]].tls_name,
            "cipher": CIPHER if stack.abilities.sets_cipher else None,
            "timeout_ms": 1000 * PATIENCE,
        }

    def identity(self, side):
        return {"cert": self.keys / f"{side}.pem", "key": self.keys / f"{side}.key"}

    def command(self, side, **options):
        flush = "push" if self.stack.abilities.has("flush", "push", "server", "tcp") else None
        own = {
            "server": {"address": "127.0.0.1:0", "flush": flush, **self.identity("server")},
            "client": {"ca": self.ca, "seconds": 0, "min_handshakes": 3},
        }[side]
        rows = self.folder / f"{side}.csv"
        return [*self.stack.endpoint(), side, *words({**self.shared, "rows": rows, **own, **options})]

    @contextmanager
    def start(self, side, wrapper=(), **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        with subprocess.Popen([*wrapper, *self.command(side, **options)], text=True, **pipes) as process:
            try:
                line = process.stdout.readline()
                assert line, process.stderr.read()
                yield End(process, self.folder / f"{side}.csv", json.loads(line))
            finally:
                process.kill()

    def client(self, port, host="127.0.0.1", **options):
        """Run a client to its end."""
        with self.start("client", address=f"{host}:{port}", **options) as client:
            client.go()
            return client.wait()

    def run(self, client=None, server=None, host="127.0.0.1", against=None, link=nullcontext, **both):
        """Run both to their end, and return the client and the server.

        The server is that of `against`, if given. `link` turns its port into the one to connect to.
        """
        with (against or self).start(
            "server", address=f"{host}:0", **{**both, **(server or {})}
        ) as listening:
            with link(listening.ready["port"]) as port:
                finished = self.client(port, host, **{**both, **(client or {})})
            listening.stop()
        assert (finished.process.returncode, listening.process.returncode) == (0, 0), finished.errors
        return finished, listening
