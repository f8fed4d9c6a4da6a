"""Single operations on the server's core, timed by the calls that libssl makes: `pqtap speed`."""

import logging
import random
import ssl
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Literal, Self

from pqtap_campaign.workloads.workload import Cost, Workload
from pqtap_model import catalogue
from pqtap_model.catalogue import Algorithm, Kind
from pqtap_model.declared import Declared
from pqtap_model.errors import UsageError
from pqtap_model.factors import DEFAULTS
from pqtap_model.manifest import Manifest
from pqtap_testbed import certificates, stacks
from pqtap_testbed.certificates.credentials import Generated
from pqtap_testbed.measure import Attempt
from pqtap_testbed.peers import Endpoint
from pqtap_testbed.planning.declarations import Declarations
from pqtap_testbed.planning.plan import Plan, Request, common_fields
from pqtap_testbed.planning.schedule import Done, Slot
from pqtap_testbed.seams.node import Host
from pqtap_testbed.seams.testbed import Site
from pqtap_testbed.stacks.additions import NO_ADDITIONS, Additions
from pqtap_testbed.testbeds import open_site

log = logging.getLogger(__name__)

COLUMNS = (
    *("stack", "kind", "algorithm", "implementation", "operation", "round"),
    *("operations", "elapsed_ns", "median_ns", "public_key_bytes", "output_bytes", "certificate_bytes"),
)
_KEM_OPERATIONS = ("keygen", "encapsulate", "decapsulate")

Timing = dict[str, object]


class SpeedPlan(Plan):
    """Each operation of each algorithm is timed for `seconds`, in each of `rounds` rounds."""

    kind: Literal["speed"] = "speed"
    stack: str
    algorithms: list[str]
    rounds: int
    seconds: float
    additions: Additions = NO_ADDITIONS

    @classmethod
    def of(
        cls,
        request: Request,
        kems: Sequence[str],
        sigs: Sequence[str],
        stack: str | None,
        rounds: int,
        seconds: float,
        provider: Path | None = None,
    ) -> Self:
        """Check what was asked for. Without names, it is all that the provider has, or else the stack."""
        if not 0 < seconds <= 600:
            raise UsageError("--seconds is the time for each operation: give more than 0 and at most 600.")
        declared = Declarations.read({"provider": provider} if provider else {})
        with declared.in_force():
            named = [*(_name(kem, "kem") for kem in kems), *(_name(sig, "sig") for sig in sigs)]
        names = list(dict.fromkeys(named or [*declared.named("kem"), *declared.named("sig")]))
        additions = declared.of_provider(names)
        log.info("Stack: %s", stack := _stack_with(names, stack, additions))
        algorithms = names or _all_but_the_slowest(stack)
        return cls(
            **common_fields(request, "speed"),
            stack=stack,
            algorithms=algorithms,
            rounds=rounds,
            seconds=seconds,
            additions=additions,
        )


class Speed(Workload[SpeedPlan, Site]):
    """A run is one round of all algorithms, in seeded order."""

    plan_type = SpeedPlan

    @property
    def stacks(self) -> list[str]:
        """The one that is timed."""
        return [self.plan.stack]

    def would_run(self) -> list[str]:
        """The user's provider."""
        return self.plan.additions.would_run()

    def libraries(self) -> dict[str, str]:
        """With that provider."""
        return super().libraries() | self.plan.additions.conditions()

    def pending(self, done: Done) -> list[Slot]:
        """The rounds that are missing."""
        return [slot for number in range(self.plan.rounds) if (slot := Slot(number + 1, 0)) not in done]

    def set_rounds(self, rounds: int) -> None:
        """Of all algorithms."""
        self.plan.rounds = rounds

    def subject(self, slot: Slot) -> str:
        """The algorithms, if they are few."""
        names = self.plan.algorithms
        return " ".join(names) if len(names) <= 4 else f"{len(names)} algorithms"

    def title(self, slot: Slot) -> str:
        """The same in every round."""
        return "speed"

    def cost(self, slot: Slot) -> Cost:
        """Each algorithm has three operations."""
        return Cost(3 * self.plan.seconds * len(self.plan.algorithms))

    def open(self, scratch: Path) -> AbstractContextManager[Site]:
        """A lab, or this machine."""
        return open_site(self.plan.testbed_file, scratch, self.plan.name, share_cores=self.plan.share_cores)

    def check(self, site: Site) -> None:
        """The stack runs on the server."""
        self._endpoint.check(site.server.node)

    def manifest(self, site: Site, slot: Slot) -> Manifest:
        """With the server as its one host."""
        plan, host = self.plan, site.facts()["server"]
        flags, offers = str(host["cpu_flags"]).split(), self._endpoint.offers
        return Manifest(
            kind="speed",
            campaign=plan.name,
            testbed=site.name,
            factors={"stack": plan.stack},
            settings={"rounds": plan.rounds, "seconds": plan.seconds},
            round=slot.round,
            seed=slot.seed(plan),
            versions=self._endpoint.versions,
            implementations={name: offers[name].implementation_on(flags) for name in plan.algorithms},
            provided=list(plan.additions.provided),
            hosts={"host": host},
        )

    def measure(self, site: Site, attempts: Mapping[Slot, Attempt]) -> None:
        """Write the table `speed`."""
        ((slot, attempt),) = attempts.items()
        manifest = attempt.manifest
        names, rows = self.plan.algorithms, []
        for name in random.Random(manifest.seed).sample(names, len(names)):
            algorithm = self.plan.additions.algorithms.get(name) or catalogue.lookup(name)
            shared = {"stack": self.plan.stack, "kind": algorithm.kind, "round": slot.round}
            shared |= {"algorithm": name, "implementation": manifest.implementations[name]}
            rows += [{**shared, **timing} for timing in self._time(site.server, algorithm, slot.round)]
        attempt.draft.write_table("speed", COLUMNS, rows)

    @property
    def _endpoint(self) -> Endpoint:
        return Endpoint(self.plan.additions.ensure(self.plan.stack))

    def _time(self, host: Host, algorithm: Algorithm | Declared, round_: int) -> list[Timing]:
        endpoint, name = self._endpoint, algorithm.name
        sizes, given = {}, None
        if algorithm.kind == "sig":
            keys = certificates.ensure(endpoint.stack, [name, name], 1)
            sizes["certificate_bytes"] = len(ssl.PEM_cert_to_DER_cert((keys / "server.pem").read_text()))
            if round_ > 1 and certificates.is_slow_to_make(endpoint.offers[name]):
                given = Generated(keys)
        *timings, last = endpoint.time_operations(host, algorithm, self.plan.seconds, given)
        if last["event"] == "unavailable":
            if round_ == 1:
                log.warning("%s is not timed: %s. Time it on a stack with a provider.", name, last["reason"])
            return [{"operation": operation} for operation in _KEM_OPERATIONS]
        return [{**sizes, **last, **timing} for timing in timings]


def _name(typed: str, kind: Kind) -> str:
    return (
        catalogue.spell(typed, kind) if catalogue.is_declared(typed) else catalogue.lookup(typed, kind).name
    )


def _stack_with(names: list[str], chosen: str | None, additions: Additions) -> str:
    left = [name for name in names if name not in additions.algorithms]
    stack = _stack_of_own(left, chosen if left or not names else chosen or str(DEFAULTS["stack"]))
    if additions and not additions.taken_by(stack):
        raise UsageError(f"{stack} cannot load a provider.", "Leave --stack out, and pqtap chooses one.")
    for name in (name for name in names if name in additions.rivals(stack, name)):
        raise UsageError(f"Both the provider and {stack} have {name}.", "Time them apart.")
    return stack


def _stack_of_own(names: list[str], chosen: str | None) -> str:
    if chosen is None:
        timed = names or list(stacks.offers(str(DEFAULTS["stack"])))
        found = stacks.choose(stacks.Needs(timed, timed))
        if found is None:
            raise UsageError(
                f"No stack has all of {', '.join(names)}. Time them apart; see `pqtap algorithms`."
            )
        return found
    if not stacks.is_openssl(stack := stacks.canonical(chosen)):
        raise UsageError(
            f"`pqtap speed` times OpenSSL's calls, which {stack} lacks.",
            f"`pqtap run --stack {stack} --profile` shows what its operations cost.",
        )
    if missing := [name for name in names if name not in stacks.offers(stack)]:
        raise UsageError(f"{stack} has no {', '.join(missing)}. Leave --stack out, and pqtap chooses one.")
    return stack


def _all_but_the_slowest(stack: str) -> list[str]:
    offers = stacks.offers(stack)
    slow = [name for name, offer in offers.items() if certificates.is_slow_to_make(offer)]
    if slow:
        log.info("Left out, as their keys take long to make: %s. Name them with --sig.", ", ".join(slow))
    return [item.name for item in catalogue.algorithms() if item.name in offers and item.name not in slow]
