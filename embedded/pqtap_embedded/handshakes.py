"""Handshakes between the device and pqtap's ordinary endpoint, over the host's loopback."""

import socket
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path

from pqtap_embedded.bench import Bench
from pqtap_embedded.device import TIMEOUT_SECONDS, Device, Job, boot
from pqtap_embedded.tables import Cells
from pqtap_model.factors import Configuration
from pqtap_model.observation import EndpointRecord, Side
from pqtap_testbed.local.machine import loopback
from pqtap_testbed.peers import Assignment, Running
from pqtap_testbed.seams.node import Host

_CIPHER = "TLS_AES_256_GCM_SHA384"
_MEASURES = ("instructions", "tls_bytes", "peak_heap_bytes", "peak_stack_bytes")
_IMAGE_SIZES = ("static_ram_bytes", "flash_bytes")


def measure(bench: Bench, role: Side, count: int, auth: str = "mutual") -> Iterator[Cells]:
    """A row for each of `count` handshakes, each after a fresh boot, up to the first incomplete one."""
    names = {"role": role, "kem": bench.kem, "sig": bench.sig, "build": bench.build, "auth": auth}
    for index in range(count):
        outcome = _handshake(bench, role, mutual=auth == "mutual")
        yield {**names, **asdict(bench.limits), "handshake": index, **outcome}
        if outcome["status"] != "complete":
            return


def _handshake(bench: Bench, role: Side, *, mutual: bool) -> Cells:
    ram, stack = bench.limits.ram_limit_bytes, bench.limits.stack_limit_bytes
    flash = bench.flash[role] if mutual else bench.flash[role].one_sided(role)
    job = Job(role, ram, stack, bench.peer.offers[bench.kem].codepoint, flash, mutual=mutual)
    with tempfile.TemporaryDirectory(prefix="pqtap-peer-") as scratch:
        device, records = (_as_client if role == "client" else _as_server)(
            bench, job, loopback(Path(scratch))
        )
    status, reason = _verdict(bench, job, device, records)
    measured = _IMAGE_SIZES + (_MEASURES if status == "complete" else ())
    values = {name: value for name in measured for value in device.values[name]}
    return {"status": status, "reason": reason, **values}


def _as_client(bench: Bench, job: Job, host: Host) -> tuple[Device, list[EndpointRecord]]:
    with _start_peer(bench, job, host, "server", 0) as peer:
        with boot(bench.firmware.handshake, job, peer.port) as device:
            device.run()
        return device, peer.finish().records


def _as_server(bench: Bench, job: Job, host: Host) -> tuple[Device, list[EndpointRecord]]:
    port = _free_port()
    with boot(bench.firmware.handshake, job, port) as device:
        device.run(until="listening")
        if device.status:
            return device, []
        with _start_peer(bench, job, host, "client", port) as peer:
            peer.go()
            device.run()
            peer.wait()
            return device, peer.finish().records


def _start_peer(bench: Bench, job: Job, host: Host, side: Side, port: int) -> AbstractContextManager[Running]:
    configuration = Configuration(
        kem=bench.kem,
        sig=bench.sig,
        cipher=_CIPHER,
        auth="mutual" if job.mutual else "server",
        flush="buffered",
    )
    assignment = Assignment(
        side=side,
        configuration=configuration,
        address=host.address,
        port=port,
        credentials=bench.credentials,
        deadline_seconds=TIMEOUT_SECONDS,
    )
    return bench.peer.start(host, assignment, 2 * TIMEOUT_SECONDS)


def _verdict(bench: Bench, job: Job, device: Device, records: list[EndpointRecord]) -> tuple[str, str | None]:
    """The status and its reason. A handshake is complete only if the peer's record agrees."""
    if device.status not in ("complete", "failed"):  # the peer only saw the device vanish
        return device.status, device.reason
    reasons = [f"device: {device.reason}"] if device.status == "failed" else []
    reasons += [f"peer: {record.reason}" for record in records if record.outcome != "ok"]
    verified = [record.peer_sigalg for record in records]
    planned = bench.peer.offers[bench.sig].codepoint if job.mutual or job.task == "server" else None
    if not reasons and verified != [planned]:
        reasons.append(f"peer: verified no {bench.sig} signature" if planned else "peer: verified a client")
    return ("failed", "; ".join(reasons)) if reasons else ("complete", None)


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
