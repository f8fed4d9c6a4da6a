"""Turns what a user asks for into a plan."""

import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Unpack

from pqtap_model.errors import UsageError
from pqtap_model.factors import NATIVE, Configuration, key_name
from pqtap_model.manifest import GENERIC_CURVE_CODE, Unsupported
from pqtap_model.negotiation import negotiate
from pqtap_testbed import stacks
from pqtap_testbed.planning import groups
from pqtap_testbed.planning.expand import expand, sentences
from pqtap_testbed.planning.experiment import Experiment, built_in, parse_matrix, read_experiment
from pqtap_testbed.planning.plan import EmulatorChoice, HandshakePlan, Request, common_fields

log = logging.getLogger(__name__)


def make_plan(
    experiments: Sequence[str],
    overrides: Mapping[str, object],
    *,
    emulator: EmulatorChoice = "auto",
    **request: Unpack[Request],
) -> HandshakePlan:
    """`overrides` has the keys of experiment files. Without an experiment, they define one."""
    if not experiments and not overrides:
        raise UsageError(
            "Say what to measure: an experiment, such as `pqtap run quick`, or options, such as "
            f"`pqtap run --kem X25519,MLKEM768`. Built in: {', '.join(built_in())}."
        )
    chosen = [read_experiment(item) for item in experiments] or [Experiment("run")]
    common = common_fields(request, "_".join(item.name for item in chosen))
    keys = {key_name(key): value for key, value in overrides.items()}
    entries, unsupported = expand(chosen, parse_matrix(keys))
    plan = HandshakePlan(**common, entries=entries, unsupported=sentences(unsupported), emulator=emulator)
    for text in plan.unsupported:
        log.warning("unsupported: %s", text)
    for entry, reason in unsupported.items():
        factors = entry.configuration.model_dump(exclude_defaults=True)
        plan.left_out.append(Unsupported(label=entry.settings.label, factors=factors, reason=reason))
    plan.notes += _caveats(plan)
    for own, stack in plan.own_chains:  # So that a dry run tells, where it can without a build.
        if stacks.is_built(stack):
            own.verify(stacks.ensure(stack))
    aiming = {index for index, entry in enumerate(entries) if entry.settings.cost_precision}
    if aiming and not aiming & plan.baselines.keys():
        raise UsageError(
            "`cost_precision` has no effect, since no configuration has a baseline.",
            "Give a factor two values, as in kem=X25519,MLKEM768; or use `precision`.",
        )
    if any(
        each.settings.keep_awake and each.settings.profile and each.settings.profile_scope == "core"
        for each in entries
    ):
        raise UsageError("A whole core's profile would count the spinner of `keep_awake`.", "Leave one out.")
    return plan


def _caveats(plan: HandshakePlan) -> Iterator[str]:
    """What a reader of the results must know."""
    configurations = [entry.configuration for entry in plan.entries]
    turning = [index for index, entry in enumerate(plan.entries) if entry.settings.interleave]
    group_of = {index: group[0] for group in groups.group(plan.entries, turning) for index in group}
    # Configurations on different networks never share a group, however short their runs are.
    networks = [groups.network(entry) for entry in plan.entries]
    near = [(own, base) for own, base in plan.baselines.items() if networks[own] == networks[base]]
    if apart := sum(group_of.get(own) != group_of.get(base) for own, base in near):
        yield (
            f"{apart} configurations do not fit into their baseline's group of turns, so their costs are "
            "less precise; use more rounds in place of longer ones"
        )
    if any(each.extra_bytes for each in configurations):
        yield "extra_bytes is a model of size, not of computing: nothing makes or verifies those bytes"
    slow: dict[str, dict[str, None]] = {}
    for entry in plan.entries:
        for role, name in itertools.product(entry.cast.roles.values(), _computed(entry.configuration)):
            if name in role.offers and role.offers[name].slow_curve:
                slow.setdefault(role.stack, {})[name] = None
    for stack, names in slow.items():
        yield (
            f"{stack} has {GENERIC_CURVE_CODE} for {', '.join(names)}; "
            "the stack openssl-distro has the fast code that distributions ship"
        )
    if {NATIVE, "push"} <= {each.flush for each in configurations}:
        yield "some servers push and others flush as they like; with flush=native, all do as they like"


def _computed(configuration: Configuration) -> list[str]:
    """The algorithms that its handshakes run, as opposed to those that they only list."""
    agreed = negotiate(configuration)
    shares = agreed.client[: agreed.key_shares]
    return [*shares, *filter(None, [agreed.group]), *configuration.chain_algorithms]
