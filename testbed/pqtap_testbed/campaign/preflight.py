"""What happens before the first run, so that mistakes show while the operator is still there."""

import logging
import shutil

from pqtap_model.errors import PqtapError, UsageError
from pqtap_model.factors import DEFAULTS, Configuration
from pqtap_testbed import stacks
from pqtap_testbed.campaign.store import Campaign
from pqtap_testbed.measure import Trial, measure, profiling
from pqtap_testbed.planning.plan import Entry
from pqtap_testbed.planning.settings import Settings
from pqtap_testbed.planning.timing import safe_overlap
from pqtap_testbed.testbed import Testbed

log = logging.getLogger(__name__)

# These cost time, and cannot make a handshake impossible.
_LEFT_OUT = ("link", "flush", "initcwnd", "page_bytes", "gap")
_ONE_HANDSHAKE = Settings(seconds=0, min_handshakes=1)


def prepare(campaign: Campaign, testbed: Testbed, *, allow_changes: bool = False) -> None:
    """Build the stacks and try each pair once; or, for a campaign under way, check that nothing changed."""
    plan = campaign.plan
    testbed.check([entry.configuration for entry in plan.entries])
    _check_profiling([entry for entry in plan.entries if entry.settings.profile], testbed)
    conditions = {f"testbed's {key}": value for key, value in testbed.identity().items()}
    conditions |= {f"stack {name}": stacks.ensure(name).digest for name in plan.stacks}
    if conditions == plan.conditions:
        return
    if plan.conditions and any(campaign.finished()):
        changes = [
            f"the {key} changed from {plan.conditions.get(key)} to {value}"
            for key, value in conditions.items()
            if plan.conditions.get(key) != value
        ]
        if not allow_changes:
            raise UsageError(
                f"Since the campaign began, {' and '.join(changes)}. Start a new campaign, or mix the "
                "runs knowingly with `pqtap resume --allow-changes`."
            )
        plan.changes += changes
    cpu_seconds = _try_each_pair(campaign, testbed)
    plan.entries = [_with_overlap(entry, cpu_seconds[_pair(entry)]) for entry in plan.entries]
    plan.conditions = conditions
    campaign.save()


def _check_profiling(entries: list[Entry], testbed: Testbed) -> None:
    for settings in {entry.settings.profile_scope: entry.settings for entry in entries}.values():
        for host in testbed.hosts.values():
            profiling.check(host, settings)
    for name in {entry.configuration.stack for entry in entries}:
        if not stacks.ensure(name).shared:
            raise UsageError(
                f"{name} has static libraries only, which a profile cannot tell from the endpoint. "
                "Build it with shared ones, or leave --profile out."
            )


def _try_each_pair(campaign: Campaign, testbed: Testbed) -> dict[Configuration, float]:
    """The CPU time of each pair's handshake, on the busier side."""
    pairs = dict.fromkeys(map(_pair, campaign.plan.entries))
    log.info("Trying one handshake of each of the %d pairs", len(pairs))
    cpu_seconds, problems = {}, []
    for pair in pairs:
        trial = Trial(campaign.plan.name, Entry(configuration=pair, settings=_ONE_HANDSHAKE))
        try:
            manifest = measure(testbed, trial, target := campaign.scratch / "trial")
        except PqtapError as error:
            raise PqtapError(f"Nothing was measured, because a trial of {pair} failed. {error}") from None
        shutil.rmtree(target)
        if not manifest.valid:
            problems.append(f"{pair}: {manifest.invalid_reason}")
        cpu_seconds[pair] = max(
            (side.cpu_ns + 1) / max(1, side.handshakes) / 10**9 for side in manifest.usage.values()
        )
    if problems:
        raise PqtapError("\n  ".join(["Nothing was measured, because these trials failed:", *problems]))
    return cpu_seconds


def _pair(entry: Entry) -> Configuration:
    return entry.configuration.model_copy(update={name: DEFAULTS[name] for name in _LEFT_OUT})


def _with_overlap(entry: Entry, cpu_seconds: float) -> Entry:
    settings = entry.settings.model_copy(update={"overlap": safe_overlap(entry, cpu_seconds)})
    return entry.model_copy(update={"settings": settings})
