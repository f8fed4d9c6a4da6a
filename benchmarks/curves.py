"""P-521 and P-384 on the stack that pqtap chooses, beside `openssl-distro` and the generic code."""

import json
import tempfile
from pathlib import Path

from benchmarks.common import pqtap, report

# Ed25519 signs, so that the curve is nearly all of the time.
EXPERIMENT = """
kem = ["P-521", "P-384"]
sig = "ed25519"
seconds = 0.5
matrix = [
    { label = "chosen" },
    { label = "distro", stack = "openssl-distro" },
    { label = "generic", stack = "openssl-3.5" },
]
"""


def main() -> None:
    """Whole handshakes, which take turns."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "curves.toml")).write_text(EXPERIMENT)
        results = ("--results", f"{folder}/results")
        pqtap("run", str(file), *results)
        rows = json.loads(pqtap("sql", "table latency", "--format", "json", *results))
    totals = {(row["kem"], row["label"]): row["total_ms"] for row in rows}
    for kem in ("P-521", "P-384"):
        chosen, distro, generic = (totals[kem, label] for label in ("chosen", "distro", "generic"))
        measured = f"{chosen / distro:.2f} of openssl-distro's time; openssl-3.5 takes {generic / distro:.1f}"
        report(f"{kem} without --stack", measured, "within 10 %", abs(chosen / distro - 1) <= 0.1)


if __name__ == "__main__":
    main()
