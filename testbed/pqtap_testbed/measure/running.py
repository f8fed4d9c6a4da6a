"""A run against a server that is running: one client, and a capture if there can be one."""

import random
import re
import statistics
from collections.abc import Iterator, Mapping, Sequence, Set
from contextlib import ExitStack
from pathlib import Path

from msgspec import structs

from pqtap_model import catalogue, runfolder
from pqtap_model.errors import PqtapError
from pqtap_model.judge import judge, tally
from pqtap_model.load import summarise
from pqtap_model.manifest import Emulation, Manifest
from pqtap_model.observation import (
    EndpointRecord,
    Observation,
    Status,
    WireRecord,
    join,
    mark_warmup,
    median_total_ns,
)
from pqtap_model.outcomes import tally_outcomes
from pqtap_testbed.measure import circumstances, cores
from pqtap_testbed.measure.attempt import Attempt
from pqtap_testbed.measure.overlap import Ports
from pqtap_testbed.measure.run import store_handshakes
from pqtap_testbed.measure.visit import Visit
from pqtap_testbed.peers import Report
from pqtap_testbed.seams.client_site import ANY_PORT, ClientSite, Connections, route
from pqtap_wire import keep_only
from pqtap_wire.records import dissect

_LEAST_PORTS = 256
_MORE_GREETINGS = 3
_TLS_VERSIONS = {0x0303: "1.2", 0x0304: "1.3"}
_DISTRUST = re.compile(
    r"ERR_CERT_|SEC_ERROR_|_BAD_CERT_DOMAIN|PKIX_ERROR_|SSL certificate|no alternative cert"
)
"""In the words of Chromium, Firefox and curl."""


def measure_running(site: ClientSite, visit: Visit, attempt: Attempt) -> None:
    """Make the run, valid or not. A refusal or a stall is a result."""
    from pqtap_testbed.certificates.observed import note_chains  # cryptography is slow to import

    manifest, folder = attempt.manifest, attempt.draft.path
    assert manifest.running
    is_program, greeted = visit.pair.client.file is not None, _greet(site, visit)
    closing = _connected_ports(site, visit, "fin-wait-1") if is_program else set()
    report = _shake_hands(site, visit, manifest, folder)
    # A lost greeting would pass for another server, and start a pool.
    for _ in range(_MORE_GREETINGS) if any(each.outcome == "ok" for each in report.records) else ():
        if greeted and not _is_answered(visit, greeted):
            greeted = _greet(site, visit)
    if greeted and visit.server.speaks_http:
        manifest.running.software = (greeted.software or "").strip()[:200] or None
    note_chains(manifest.running, (greeted if greeted and is_program else report).chains)
    observations = _observations(visit, report, manifest, folder, closing)
    manifest.running.choice = ", ".join(sorted(set(_choices(observations, visit.configuration.kem)))) or None
    prefers = _is_post_quantum(visit.configuration.kem)
    manifest.running.outcomes = tally_outcomes(observations, prefers)
    manifest.classical_fallback = prefers and any(one.wire.classical_fallback for one in observations)
    manifest.median_total_ns = median_total_ns(observations) if manifest.capture else None
    rtts = [ns for one in observations if one.client and (ns := one.wire.tcp_rtt_ns or one.client.rtt_ns)]
    rtts = rtts or [ns for each in (greeted.records if greeted else ()) if (ns := each.rtt_ns)]
    manifest.emulation = Emulation(rtt_ns=statistics.median_low(rtts) if rtts else None)
    if visit.entry.is_loaded:
        _note_load(manifest, visit, observations)
    judge(manifest, tally(observations)).record(manifest)
    store_handshakes(visit, attempt, observations, report.secrets)


def _greet(site: ClientSite, visit: Visit) -> Report | None:
    """For the server's software, and for its chain, which a program does not tell."""
    if not (visit.server.speaks_http or visit.pair.client.file):
        return None
    transport = "tcp" if visit.server.speaks_http else visit.configuration.transport
    return visit.greet(site.client, transport, visit.lacking_sigs)


def _is_answered(visit: Visit, greeted: Report) -> bool:
    return greeted.software is not None if visit.server.speaks_http else bool(greeted.chains)


def _shake_hands(site: ClientSite, visit: Visit, manifest: Manifest, folder: Path) -> Report:
    host, server, timeout = site.client, visit.server, visit.longest_seconds
    way, ports = route(host.node, str(server.ip)), _ports(visit)
    if visit.pair.client.file and _connected_ports(site, visit, "established"):
        raise _not_alone(visit)
    only = Connections(visit.configuration.transport, server.socket, ports)
    tap = site.tap(str(way["interface"]), only) if site.can_capture else None
    with ExitStack() as running:
        if capture := tap and running.enter_context(tap.start(timeout)):
            capture.expect("ready")
        with cores.watched({"client": host}, visit.settings.keep_awake, timeout) as busy:
            report, client = visit.make(host, ports)
        if tap and capture:
            manifest.capture = tap.collect(capture.finish(), {server.port: folder / runfolder.CAPTURE})
    manifest.hosts = site.facts()
    manifest.hosts["client"] |= way | client.facts
    manifest.versions |= client.versions
    manifest.warnings += filter(None, [client.warning])
    manifest.usage["client"], manifest.stalled_ns = report.usage, report.stalled_ns
    offers, flags = visit.peers["client"].offers, str(manifest.hosts["client"]["cpu_flags"]).split()
    manifest.implementations = {
        name: offers[name].implementation_on(flags) for name in visit.negotiation.client if name in offers
    }
    for load in busy.values():
        circumstances.note_other_work(manifest, "client", load, report.usage.cpu_ns)
    return report


def _ports(visit: Visit) -> range:
    """The client's. By them the capture tells its connections from others to the same server."""
    if visit.pair.client.file:
        return ANY_PORT
    wanted = max(_LEAST_PORTS, round(2 * visit.configuration.load * visit.settings.seconds))
    count = min(max(wanted, visit.pacing.most_handshakes), len(Ports.RANGE))
    first = random.randint(Ports.RANGE.start, Ports.RANGE.stop - count)
    return range(first, first + count)


def _connected_ports(site: ClientSite, visit: Visit, state: str) -> set[str]:
    """Those of the client's sockets to the server."""
    listed = site.client.node.run(["ss", "-Htun", "state", state, "dst", visit.server.socket])
    return {_port(line.split()[3]) for line in listed.splitlines()}


def _port(socket: str | None) -> str:
    return (socket or "").rpartition(":")[2]


def _not_alone(visit: Visit) -> PqtapError:
    return PqtapError(
        f"Something besides {visit.pair.client.name} connects from the client to {visit.server.socket}, "
        "and a capture cannot keep the two apart.",
        "End that, or leave --client out.",
    )


def _observations(
    visit: Visit, report: Report, manifest: Manifest, folder: Path, closing: Set[str]
) -> list[Observation]:
    """From the ports in `closing`, the kernel still repeats what an earlier run got no answer to."""
    client, expected, records = visit.peers["client"], visit.expectation, report.records
    if visit.pair.client.file:
        records = [
            structs.replace(each, untrusted=bool(_DISTRUST.search(each.reason or ""))) for each in records
        ]
    if manifest.capture:
        captures, declared = [folder / runfolder.CAPTURE], manifest.wire_groups
        with dissect(captures, folder, secrets=report.secrets, declared=declared) as (seen, summary):
            rows = list(map(expected.of_wire, seen))
        new = [row for row in rows if _port(row.client) not in closing]
        joined = join(records, [], new, knows_randoms=client.knows_randoms)
        others = summary.other_connections + summary.openvpn + len(rows) - len(new)
        if visit.pair.client.file and others > len(closing):
            raise _not_alone(visit)  # These have no row, but the capture has all that they sent.
        manifest.warnings += summary.warnings()
    else:
        names = {client.offers[name].codepoint: name for name in visit.negotiation.client}
        joined = join(records, [], [])
        for one in joined:
            assert one.client
            one.wire = _as_the_client_saw(visit, one.client, names)
    # MoonGen's capture may hold other clients' connections, which the random bytes tell apart.
    own = [expected.of_ends(one) for one in joined if one.client]
    if len(own) < len(joined) and not client.knows_randoms:
        raise _not_alone(visit)
    # These captures are not limited to the run's ports, so they may hold others' packets that make no row.
    if manifest.capture and (visit.pair.client.file or manifest.capture.backend == "moongen"):
        keep_only(folder / runfolder.CAPTURE, {one.wire.client for one in own if one.wire.client})
    return list(mark_warmup(own, visit.settings.seconds, resumes=visit.configuration.resumes))


def _as_the_client_saw(visit: Visit, own: EndpointRecord, names: Mapping[int, str]) -> WireRecord:
    """Without any of the tap's times and counts."""
    version, is_quic = _TLS_VERSIONS.get(own.version or 0), visit.configuration.transport == "quic"
    group, offered = names.get(own.group_id or 0), any(map(_is_post_quantum, names.values()))
    statuses: list[tuple[object, Status]] = [
        (version not in (None, "1.3"), "not_tls13"),
        (own.client_ns is not None, "complete"),
        (own.untrusted or "alert" in (own.reason or "").lower(), "alert"),
        (version, "no_finished"),
    ]
    return WireRecord(
        server=visit.server.socket,
        tls_version=version,
        group_id=own.group_id,
        group_name=group,
        classical_fallback=offered and not _is_post_quantum(group) if group else None,
        status=next((status for holds, status in statuses if holds), "no_server_hello"),
        hello_retry=own.hello_retry,
        resumed=own.resumed,
        client_random=own.client_random,
        cipher_id=own.cipher_id,
        quic_retry=own.quic_retry if is_quic else None,
        transport="quic" if is_quic else "tcp",
    )


def _is_post_quantum(group: str) -> bool:
    return not catalogue.is_classical(group)


def _choices(observations: Sequence[Observation], kem: str) -> Iterator[str]:
    for one in observations:
        if one.client and one.client.outcome == "ok" and (wire := one.wire).cipher_id:
            chosen = wire.group or f"TLS {wire.tls_version}"
            unasked = f"{chosen} " * (chosen != kem)
            yield f"{unasked}{wire.cipher_id:#06x}{' after a retry' * bool(wire.hello_retry)}"


def _note_load(manifest: Manifest, visit: Visit, observations: Sequence[Observation]) -> None:
    """Nothing shows whether the server or the path was the limit."""
    spent = manifest.usage["client"].cpu_ns
    manifest.load = load = summarise(observations, visit.configuration.load, {"client": spent}, {"client": 1})
    manifest.measured_ns = load.measured_ns
    if manifest.capture and manifest.capture.dropped:
        load.limited_by = "tap"
    elif not load.keeps_up():
        load.limited_by = "client" if load.client_is_full else "unknown"
