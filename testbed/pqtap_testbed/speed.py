"""Rates of single operations, timed on this machine by the calls that libssl makes in a handshake."""

import json
import logging
import random
import secrets
import shutil
import socket
import ssl
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

from pqtap_model import catalogue, runfolder
from pqtap_model.catalogue import Algorithm
from pqtap_model.errors import UsageError
from pqtap_model.manifest import Manifest
from pqtap_testbed import certificates, hostfacts, stacks
from pqtap_testbed.campaign.store import free_name
from pqtap_testbed.node import Node
from pqtap_testbed.stacks import Stack

log = logging.getLogger(__name__)

COLUMNS = (
    *("stack", "kind", "algorithm", "implementation", "operation", "round"),
    *("operations", "elapsed_ns", "median_ns", "public_key_bytes", "output_bytes", "certificate_bytes"),
)
_DEFAULT_STACK = "openssl-3.5"
_KEM_OPERATIONS = ("keygen", "encapsulate", "decapsulate")
_PATIENCE_SECONDS = 3600  # an RSA key of 15,360 bits on a slow machine

Row = dict[str, object]


@dataclass(frozen=True)
class Job:
    """What `pqtap speed` times: each operation for `seconds`, in each of `rounds` rounds."""

    campaign: str
    stack: Stack
    algorithms: list[Algorithm]
    rounds: int
    seconds: float


def plan(
    results: Path,
    kems: Sequence[str],
    sigs: Sequence[str],
    *,
    stack: str | None,
    rounds: int,
    seconds: float,
    name: str | None,
) -> Job:
    """Check what was asked for and build its stack. Without names, it is all that the stack has."""
    if not 0 < seconds <= 600:
        raise UsageError("--seconds is the time for each operation: give more than 0 and at most 600.")
    campaign = free_name(results, name, "speed")
    named = [*(catalogue.lookup(kem, "kem") for kem in kems), *(catalogue.lookup(sig, "sig") for sig in sigs)]
    algorithms = list({algorithm.name: algorithm for algorithm in named}.values())
    built = stacks.ensure(_stack_with([algorithm.name for algorithm in algorithms], stack))
    log.info("Stack: %s", built.name)
    return Job(campaign, built, algorithms or _all_but_the_slowest(built), rounds, seconds)


def measure(job: Job, results: Path, report: Callable[[int, int, str], None]) -> list[Path]:
    """Write a run folder for each round. `report` takes the steps done, all steps and the next one."""
    host = hostfacts.describe(_HERE)
    offers = job.stack.offers
    folders = []
    for number in range(1, job.rounds + 1):
        manifest = Manifest(
            kind="speed",
            campaign=job.campaign,
            testbed=socket.gethostname(),
            factors={"stack": job.stack.name},
            settings={"rounds": job.rounds, "seconds": job.seconds},
            round=number,
            seed=secrets.randbits(31),
            versions=job.stack.versions,
            implementations={item.name: offers[item.name].implementation for item in job.algorithms},
            hosts={_HERE.role: host},
        )
        count, rows = len(job.algorithms), []
        with runfolder.draft(runfolder.runs_dir(results, job.campaign) / f"speed-{number}") as draft:
            for index, algorithm in enumerate(random.Random(manifest.seed).sample(job.algorithms, count)):
                report((number - 1) * count + index, job.rounds * count, f"round {number}: {algorithm.name}")
                rows += _rows(job, algorithm, number)
            draft.write_table("speed", COLUMNS, rows)
            folders.append(draft.publish(manifest))
    return folders


def _stack_with(names: list[str], chosen: str | None) -> str:
    if chosen is None:
        found = stacks.choose(names) if names else _DEFAULT_STACK
        if found is None:
            raise UsageError(
                f"No stack has all of {', '.join(names)}. Time them apart; see `pqtap algorithms`."
            )
        return found
    stack = stacks.canonical(chosen)
    if missing := [name for name in names if name not in stacks.offers(stack)]:
        raise UsageError(f"{stack} has no {', '.join(missing)}. Leave --stack out, and pqtap chooses one.")
    return stack


def _all_but_the_slowest(stack: Stack) -> list[Algorithm]:
    slow = [name for name in stack.offers if certificates.is_slow_to_make(stack, name)]
    if slow:
        log.info("Left out, as their keys take long to make: %s. Name them with --sig.", ", ".join(slow))
    return [item for item in catalogue.algorithms() if item.name in stack.offers and item.name not in slow]


def _rows(job: Job, algorithm: Algorithm, number: int) -> list[Row]:
    stack, name = job.stack, algorithm.name
    command = [*stack.endpoint(), "speed", f"--{algorithm.kind}", stack.offers[name].key_spec]
    shared: Row = {
        "stack": stack.name,
        "kind": algorithm.kind,
        "algorithm": name,
        "implementation": stack.offers[name].implementation,
        "round": number,
    }
    if algorithm.kind == "sig":
        keys = certificates.ensure(stack, [name, name], 1)
        shared["certificate_bytes"] = len(ssl.PEM_cert_to_DER_cert((keys / "server.pem").read_text()))
        if number > 1 and certificates.is_slow_to_make(stack, name):
            command += ["--key", str(keys / "server.key")]
    output = _HERE.run([*command, "--seconds", str(job.seconds)], _PATIENCE_SECONDS + 3 * job.seconds)
    *timings, last = map(json.loads, output.splitlines())
    if last["event"] == "unavailable":
        if number == 1:
            log.warning("%s is not timed: %s. Time it on a stack with a provider.", name, last["reason"])
        return [{**shared, "operation": operation} for operation in _KEM_OPERATIONS]
    return [{**shared, **last, **timing} for timing in timings]


class _ThisMachine(Node):
    role = "host"

    def argv(self, command: Sequence[str]) -> list[str]:
        return list(command)

    def provide(self, local: Path) -> PurePath:
        return local

    def fetch(self, remote: PurePath, local: Path) -> None:
        shutil.move(remote, local)


_HERE = _ThisMachine()
