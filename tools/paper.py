"""Runs today's experiments and the five papers', and builds their report. Run again, it resumes."""

import argparse
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from pqtap_model.runfolder import campaign_dir


class Forms(NamedTuple):
    """A campaign's command in the short form and in the full one; None where that form lacks it."""

    short: str | None
    full: str | None


def _run(experiments: str, short: str = "", full: str = "--rounds 12 --seconds 5") -> Forms:
    return Forms(f"run {experiments} {short}", f"run {experiments} {full}")


_BRIEF = "--seconds 0.2 --set min_handshakes=4"
_SCENARIOS = "all-kem-scenarios all-sig-scenarios"
_CORTEX_M4 = "embedded --auth mutual,server"
_FALCON = "embedded --sig falcon512 --auth mutual,server"
_DOERING_SPEED = (
    "speed --stack oqs-0.7.1 "
    "--kem lightsaber,saber,firesaber,kyber512,kyber768,kyber1024,hqc128,hqc192,hqc256,"
    "sidhp434,sidhp610,sidhp751 "
    "--sig rsa:3072,rsa:7680,rsa:15360,ecdsa_p256,ecdsa_p384,ecdsa_p521,ed25519,ed448,dilithium2,dilithium3,"
    "dilithium5,falcon512,falcon1024,rainbowIclassic,rainbowIIIclassic,rainbowVclassic,"
    "sphincsshake256128frobust,sphincsshake256192frobust,sphincsshake256256frobust"
)

PAPERS = {
    "today": {
        "migration": _run("migration", full="--rounds 24"),
        "browsers": _run("browsers", full="--rounds 24"),
        "first-flight": _run("paper/first-flight.toml", full=""),
        "quic": _run("quic", _BRIEF, ""),
        "window": _run("initcwnd", "--rounds 1 --seconds 0.1 --set min_handshakes=4", ""),
        "standards": _run("standards", "--seconds 0.2"),
        "libraries": _run("libraries", "--seconds 0.3"),
        "capacity": Forms("capacity", "capacity --rounds 12"),
    },
    "sosnowski": {
        "algorithms": _run("all-kem all-sig", "--seconds 0.2"),
        "variants": _run("paper/variants.toml", full="--rounds 48 --seconds 2"),
        "independence": Forms("run paper/independence.toml", None),
        "levels": Forms(None, "run level1 level3 level5 --set flush=push,buffered --seconds 2"),
        "white-box": _run("paper/white-box.toml"),
        "links": _run(
            _SCENARIOS,
            "--link 1mbit --rounds 1 --seconds 0.2 --set min_handshakes=6 --set overlap=1",
            "--set min_handshakes=10",
        ),
        "slow-links": Forms("run paper/slow-links.toml", None),
        "fork": _run("paper/fork.toml"),
    },
    "paquin": {
        "paquin": Forms("run paper/paquin.toml", "run paquin paquin-sig"),
    },
    "montenegro": {
        "montenegro-kem": _run("montenegro-mutual", "--seconds 0.2"),
        "montenegro-hqc": _run("montenegro-hqc", "--seconds 0.2"),
        "montenegro-sig": _run(
            "montenegro-hybrid-sig montenegro-pq-sig", "--seconds 0.1 --set min_handshakes=4"
        ),
        "montenegro-negotiation": _run("montenegro-negotiation", "--rounds 1 --seconds 0.1", ""),
        "montenegro-delay": _run("montenegro-delay", f"--rounds 1 {_BRIEF}", ""),
        "montenegro-loss": Forms("run paper/montenegro-loss.toml", "run montenegro-loss"),
    },
    "doering": {
        "doering": _run("doering", "--seconds 0.05 --set min_handshakes=4"),
        "doering-speed": Forms(f"{_DOERING_SPEED} --seconds 0.03", f"{_DOERING_SPEED} --seconds 1"),
    },
    "tasopoulos": {
        "tasopoulos": _run("tasopoulos", full=""),
        "cortex-m4": Forms(_CORTEX_M4, _CORTEX_M4),
        "cortex-m4-falcon": Forms(_FALCON, _FALCON),
    },
}


def main() -> int:
    """The exit status is the worst of the campaigns'."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--paper", type=str.lower, choices=PAPERS, help="only this one")
    parser.add_argument("--full", action="store_true", help="the publication-length form")
    parser.add_argument("--testbed", help="a lab's testbed file")
    parser.add_argument("--oqs-openssl", help="the prefix of an OQS-OpenSSL 1.1.1 with shared libraries")
    options = parser.parse_args()
    results = Path(
        "results", "paper-full" if options.full else "paper", Path(options.testbed or "local").stem
    )
    worst = 0
    for name, command in commands(options).items():
        print(f"\n== {name}", flush=True)
        status = _pqtap(results, *(["resume", name] if campaign_dir(results, name).exists() else command))
        if status not in (0, 1):
            return status
        worst = max(worst, status)
    return max(worst, _pqtap(results, "report", "--out", str(results / "report")))


def commands(options: argparse.Namespace) -> dict[str, list[str]]:
    """The arguments of pqtap for each campaign."""
    chosen = {
        name: [*form.split(), "--name", name]
        for paper in ([options.paper] if options.paper else PAPERS)
        for name, forms in PAPERS[paper].items()
        if (form := forms.full if options.full else forms.short) and (name != "fork" or options.oqs_openssl)
    }
    for command in chosen.values():
        if options.testbed and command[0] != "embedded":
            command.extend(["--testbed", options.testbed])
    if fork := chosen.get("fork"):  # First, so that a wrong prefix is refused at once.
        fork.extend(["--stack", "oqs-0.7.2", "--stack", options.oqs_openssl])
        return {"fork": fork} | chosen
    return chosen


def _pqtap(results: Path, *arguments: str) -> int:
    with subprocess.Popen([sys.executable, "-m", "pqtap", *arguments, "--results", results]) as program:
        try:
            return program.wait()
        except KeyboardInterrupt:  # It got the Ctrl-C too, and is tidying up.
            return program.wait()


if __name__ == "__main__":
    sys.exit(main())
