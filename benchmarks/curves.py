"""What OpenSSL's optional code for P-521 and P-384 gains, in whole handshakes that take turns."""

import json
import tempfile

from benchmarks.common import pqtap, report

STACKS = ("openssl-3.5", "openssl-distro")


def main() -> None:
    """Ed25519 signs, so that the curve is nearly all of the time."""
    with tempfile.TemporaryDirectory() as results:
        options = (
            "--kem",
            "P-521,P-384",
            "--sig",
            "ed25519",
            "--stack",
            ",".join(STACKS),
            "--seconds",
            "0.5",
        )
        pqtap("run", *options, "--results", results)
        rows = json.loads(pqtap("sql", "table latency", "--format", "json", "--results", results))
    totals = {(row["kem"], row["stack"]): row["total_ms"] for row in rows}
    for kem, target in (("P-521", 3), ("P-384", 1)):
        slow, fast = (totals[kem, stack] for stack in STACKS)
        measured = f"{slow / fast:.1f} times as fast, {fast:.2f} ms against {slow:.2f}"
        report(f"a handshake with {kem} on {STACKS[1]}", measured, f"{target} or more", slow >= target * fast)


if __name__ == "__main__":
    main()
