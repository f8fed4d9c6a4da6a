"""Instructions for each operation of an algorithm, apart from any handshake."""

from collections.abc import Iterator

from pqtap_embedded.bench import Bench
from pqtap_embedded.device import Job, boot
from pqtap_embedded.tables import Cells

_OPERATIONS = {"kem": ("keygen", "encapsulate", "decapsulate"), "sig": ("sign", "verify")}
# Ample, so that an algorithm has its counts even where its handshake does not fit.
_RAM_BYTES, _STACK_BYTES = 2**21, 2**17


def measure(bench: Bench, algorithm: str, kind: str, samples: int) -> Iterator[Cells]:
    """A row for each sample of each operation, or for each operation the reason why there is none."""
    codepoint = bench.peer.offers[algorithm].codepoint
    job = Job(kind, _RAM_BYTES, _STACK_BYTES, codepoint, bench.flash["server"], samples)
    with boot(bench.firmware.primitives, job) as device:
        device.run()
    for operation in _OPERATIONS[kind]:
        row: Cells = {"algorithm": algorithm, "kind": kind, "operation": operation, "build": bench.build}
        row |= {"status": device.status, "reason": device.reason}
        if device.status != "complete":
            yield {**row, "sample": 0}
            continue
        for sample, instructions in enumerate(device.values[operation]):
            sizes = {name: device.values[name][sample] for name in ("public_key_bytes", "output_bytes")}
            yield {**row, "sample": sample, "instructions": instructions, **sizes}
