"""A few real handshakes, which show that the whole testbed works and that the tap is cabled rightly."""

from collections.abc import Iterator, Sequence, Set
from pathlib import Path

from pqtap_model import runfolder
from pqtap_model.errors import PqtapError
from pqtap_model.factors import Configuration
from pqtap_testbed.doctor import accuracy
from pqtap_testbed.doctor.finding import Finding, Verdict, failure
from pqtap_testbed.doctor.report import Report
from pqtap_testbed.measure import PlannedRun, measure_once
from pqtap_testbed.planning.plan import Entry
from pqtap_testbed.planning.settings import Settings
from pqtap_testbed.seams.testbed import Testbed

ENTRY = Entry(configuration=Configuration(), settings=Settings(seconds=0.001, min_handshakes=5, timeout=3))
# Long enough to see a clock's drift, and with enough stamps to see its step.
_LONGER = Entry(configuration=ENTRY.configuration, settings=Settings(seconds=2, min_handshakes=30, timeout=3))
# The client sends these packets, so their stamps are the first port's, which no correction has moved.
_FIRST_PORT = ("t_start_ns", "t_ch_ns", "t_fin_ns")

_NO_PATH = "Check the cable between client and server, their addresses, and the server's firewall."


def prove(
    host: str, testbed: Testbed, folder: Path, report: Report, ports: Sequence[str] = ()
) -> Iterator[Finding]:
    """Make one short run. `ports` are the names of a lab's tap ports."""
    hardware = testbed.capture.stamps == "hardware"
    try:
        manifest = measure_once(testbed, PlannedRun(_LONGER if hardware else ENTRY), folder / "run")
    except PqtapError as error:
        verdict = failure(error)
        yield Finding(
            host, "handshakes", *verdict._replace(remedy=verdict.remedy or (_NO_PATH if ports else None))
        )
        return
    assert manifest.capture
    report.add_run(manifest)
    sides = {each.address: side for side, each in testbed.hosts.items()}
    seen = [{sides[sender] for sender in port if sender in sides} for port in manifest.capture.senders]
    remedy = "Try again while the hosts are idle, and the link carries nothing else."
    if ports:
        yield (tap := Finding(host, "tap", *cabling(ports, seen)))
        remedy = remedy if tap.status == "ok" else "Fix the tap first."
    if manifest.valid:
        verdict = Verdict("ok", f"{manifest.usage['client'].handshakes} made, and all seen on the wire")
    else:
        verdict = Verdict("error", str(manifest.invalid_reason), remedy)
    yield Finding(host, "handshakes", *verdict)
    if hardware:
        rows = runfolder.read_table(folder / "run", "handshakes")
        stamps = [int(row[column]) for row in rows for column in _FIRST_PORT if row[column]]
        for check, verdict in accuracy.judge(manifest.capture, stamps).items():
            yield Finding(host, check, *verdict)


def cabling(ports: Sequence[str], seen: Sequence[Set[str]]) -> Verdict:
    """Judge the tap by the sides whose packets each port saw."""
    if dark := [port for port, sides in zip(ports, seen, strict=True) if not sides]:
        return Verdict(
            "error",
            f"port {' and port '.join(dark)} saw neither host's packets: dark",
            "Check the fiber from the tap's monitor output, and `ports`.",
        )
    if both := [port for port, sides in zip(ports, seen, strict=True) if len(sides) > 1]:
        return Verdict("error", f"port {both[0]} sees both directions", "Mirror one direction to each port.")
    if seen[0] == seen[1]:
        return Verdict(
            "error", f"both ports see the {min(seen[0])}'s packets", "Give each its own direction."
        )
    if "server" in seen[0]:
        return Verdict(
            "error",
            f"port {ports[0]} sees the server's packets and port {ports[1]} the client's: swapped",
            "Swap the two entries of `ports`, or the two fibers.",
        )
    return Verdict("ok", f"port {ports[0]} sees client to server, port {ports[1]} server to client")
