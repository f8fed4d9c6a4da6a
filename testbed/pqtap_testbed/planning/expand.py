"""Multiplies experiments out into entries, each on a stack that has its algorithms."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence

from pqtap_model.baselines import CONTROL_LABELS
from pqtap_model.errors import UsageError
from pqtap_model.factors import Configuration, Value
from pqtap_model.negotiation import negotiate
from pqtap_testbed import stacks
from pqtap_testbed.peers import Cast
from pqtap_testbed.planning import groups, loading
from pqtap_testbed.planning.combinations import configurations, key_shares
from pqtap_testbed.planning.experiment import Experiment, Matrix, located
from pqtap_testbed.planning.plan import Entry
from pqtap_testbed.planning.settings import Settings
from pqtap_testbed.planning.stopping import most_rounds

log = logging.getLogger(__name__)

MAX_CONFIGURATIONS = 10_000
MAX_RUNS = 200_000


def expand(experiments: Sequence[Experiment], overrides: Matrix) -> tuple[list[Entry], dict[Entry, str]]:
    """The entries to measure, and those that are unsupported, each with the reason."""
    matrices = [matrix | overrides for experiment in experiments for matrix in experiment.matrices]
    sizes = [math.prod(map(len, matrix.factors.values())) for matrix in matrices]
    runs = sum(size * most_rounds(Settings(**m.settings)) for size, m in zip(sizes, matrices, strict=True))
    if sum(sizes) > MAX_CONFIGURATIONS or runs > MAX_RUNS:
        raise UsageError(
            f"The plan has {sum(sizes):,} configurations and up to {runs:,} runs; the limits are "
            f"{MAX_CONFIGURATIONS:,} and {MAX_RUNS:,}. Use fewer values, or several campaigns."
        )
    entries: dict[tuple[str, Configuration], Entry] = {}
    unsupported: dict[Entry, str] = {}
    for experiment in experiments:
        with located(experiment.name):
            wanted = list(_entries(experiment, overrides, prefix=len(experiments) > 1))
        for entry in _place(experiment.name, wanted):
            if any(_matches(entry.configuration, exclusion) for exclusion in experiment.exclusions):
                continue
            if reason := _why_unsupported(entry):
                unsupported[entry] = reason
            elif entries.setdefault((entry.settings.label, entry.configuration), entry) != entry:
                raise UsageError(f"{entry} is there twice, with other settings. Give each matrix a `label`.")
    if not entries:
        raise UsageError("\n  unsupported: ".join(["There is nothing left to run.", *sentences(unsupported)]))
    measured = list(entries.values())
    if any(experiment.control for experiment in experiments):
        measured += [measured[0].measured(label=label) for label in CONTROL_LABELS]
    return measured, unsupported


def sentences(unsupported: Mapping[Entry, str]) -> list[str]:
    """What is unsupported, for people."""
    return list(dict.fromkeys(f"{entry}: {reason}" for entry, reason in unsupported.items()))


def algorithms(configuration: Configuration) -> list[str]:
    """All algorithms that a configuration's stack must have."""
    negotiation = negotiate(configuration)
    return list(dict.fromkeys([*negotiation.client, *negotiation.server, *configuration.chain_algorithms]))


def needs(entry: Entry) -> stacks.Needs:
    """All that it asks of its stack."""
    configuration, own = entry.configuration, entry.own_chain
    oids = dict(zip(own.algorithms, own.oids, strict=True)) if own else {}
    return stacks.Needs(
        algorithms(configuration),
        configuration.compression,
        configuration.key_shares,
        oids,
        configuration.transport,
    )


def _entries(experiment: Experiment, overrides: Matrix, *, prefix: bool) -> Iterator[Entry]:
    # What is left out must not weigh on the choice of a stack, unless it is left out by its stack.
    early = [exclusion for exclusion in experiment.exclusions if "stack" not in exclusion.factors]
    for own in experiment.matrices:
        matrix = own | overrides
        settings = Settings.of(matrix.settings)
        loading.check(settings, matrix)
        origin = experiment.name if prefix else ""
        label = "/".join(filter(None, [origin, settings.label]))
        obstacles = set()
        for configuration in configurations(matrix):
            if not any(_matches(configuration, exclusion) for exclusion in early):
                own_chain = matrix.own_chains.get(configuration.certificates)
                files = tuple(
                    file
                    for (key, name), file in matrix.peer_files.items()
                    if getattr(configuration, key) == name
                )
                entry = Entry(
                    configuration=configuration,
                    settings=settings,
                    own_chain=own_chain,
                    peer_files=files,
                    experiment=origin,
                )
                obstacles.add(obstacle := groups.obstacle(entry))
                yield entry.measured(
                    label=label, interleave=matrix.settings.get("interleave", True) and not obstacle
                )
        for obstacle in sorted(filter(None, obstacles)) if settings.interleave else ():
            log.warning("interleave=true runs as interleave=false %s", obstacle)


def _matches(configuration: Configuration, exclusion: Matrix) -> bool:
    return all(
        any(_has(configuration, name, value) for value in values)
        for name, values in exclusion.factors.items()
    )


def _has(configuration: Configuration, name: str, value: Value) -> bool:
    given = {name: value} | key_shares({name: value})
    return all(getattr(configuration, factor) == wanted for factor, wanted in given.items())


def _place(experiment: str, entries: list[Entry]) -> Iterator[Entry]:
    """Give entries without a stack the first that has all of their algorithms, or else each its own."""
    asked = {
        entry: needs(entry)
        for entry in entries
        if not _pinned(entry.configuration) and _has_use_for_stack(entry)
    }
    own = {entry: stack for entry in asked if (stack := stacks.choose(asked[entry]))}
    common = stacks.choose(*(asked[entry] for entry in own))
    if own and common:
        log.info("Stack for %s: %s, the first that has all that it needs", experiment, common)
    elif own:
        chosen = ", ".join(dict.fromkeys(own.values()))
        log.warning(
            "No one stack has all algorithms of %s, so its rows differ in stack: %s", experiment, chosen
        )
    for entry in entries:
        update = {"stack": common or own[entry]} if entry in own and not _pinned(entry.configuration) else {}
        placed = Cast.of(entry.configuration.model_copy(update=update), entry.peer_files)
        yield entry.model_copy(update={"configuration": placed.settled()})


def _has_use_for_stack(entry: Entry) -> bool:
    return any(role.follows_factor for role in entry.cast.roles.values())


def _pinned(configuration: Configuration) -> bool:
    return "stack" in configuration.model_fields_set


def _why_unsupported(entry: Entry) -> str | None:
    cast, asked = entry.cast, needs(entry)
    if reason := loading.obstacle(entry):
        return reason
    reason = next(cast.obstacles(asked.oids), None)
    if reason and cast.is_plain and _has_use_for_stack(entry) and not _pinned(entry.configuration):
        return f"no stack has all of {asked}"
    return reason or (next(cast.refusals(entry.own_chain), None) if entry.own_chain else None)
