"""Multiplies experiments out into entries, each on a stack that has its algorithms."""

import logging
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from pqtap_model.baselines import CONTROL_LABELS
from pqtap_model.errors import UsageError
from pqtap_model.factors import Configuration, Value
from pqtap_model.intervals import handshakes_needed
from pqtap_model.link import Link
from pqtap_testbed.planning import groups, pace, running, scenarios
from pqtap_testbed.planning.combinations import check_certificates, configuration_of, key_shares
from pqtap_testbed.planning.defaults import flush_alike, place, suit
from pqtap_testbed.planning.experiment import Experiment, Matrix, located
from pqtap_testbed.planning.plan import Entry
from pqtap_testbed.planning.settings import AUTO, Settings
from pqtap_testbed.planning.stopping import most_rounds
from pqtap_testbed.planning.unsupported import Unsupported, why_unsupported

log = logging.getLogger(__name__)

MAX_CONFIGURATIONS = 10_000
MAX_RUNS = 200_000
_FOR_GAPS = {"interleave": False, "overlap": 1}
"""Where gaps are compared, neither turns nor pacing may put anything else between two handshakes."""


def expand(
    experiments: Sequence[Experiment], overrides: Matrix
) -> tuple[list[Entry], dict[Entry, Unsupported]]:
    """The entries to measure, and those that are unsupported, each with the reason."""
    matrices = [matrix | overrides for experiment in experiments for matrix in experiment.matrices]
    sizes = [math.prod(map(len, matrix.factors.values())) for matrix in matrices]
    runs = sum(size * most_rounds(Settings(**m.settings)) for size, m in zip(sizes, matrices, strict=True))
    if sum(sizes) > MAX_CONFIGURATIONS or runs > MAX_RUNS:
        raise UsageError(
            f"The plan has {sum(sizes):,} configurations and up to {runs:,} runs; the limits are "
            f"{MAX_CONFIGURATIONS:,} and {MAX_RUNS:,}. Use fewer values, or several campaigns."
        )
    running.check(matrices)
    addresses: running.Addresses = {}
    supported: list[Entry] = []
    unsupported: dict[Entry, Unsupported] = {}
    for experiment in experiments:
        with located(experiment.name):
            wanted = list(_entries(experiment, overrides, addresses, prefix=len(experiments) > 1))
        for entry in suit(place(experiment.name, wanted)):
            if any(_matches(entry.configuration, exclusion) for exclusion in experiment.exclusions):
                continue
            if found := why_unsupported(entry):
                unsupported[entry] = found
            else:
                supported.append(entry)
    entries: dict[tuple[str, Configuration], Entry] = {}
    for entry in running.with_pauses(flush_alike(supported)):
        if (first := entries.setdefault((entry.settings.label, entry.configuration), entry)) != entry:
            if first.mix != entry.mix:
                raise UsageError(
                    f"{entry} is two parts of the mix.",
                    "Mix only factors whose values all make a difference, and give each matrix a `label`.",
                )
            raise UsageError(f"{entry} is there twice, with other settings. Give each matrix a `label`.")
    if not entries:
        raise UsageError("\n  unsupported: ".join(["There is nothing left to run.", *sentences(unsupported)]))
    measured = list(entries.values())
    if any(experiment.control for experiment in experiments):
        control = measured[0].model_copy(update={"mix": None})
        measured += [control.measured(label=label) for label in CONTROL_LABELS]
    return measured, unsupported


def sentences(unsupported: Mapping[Entry, Unsupported]) -> list[str]:
    """What is unsupported, for people."""
    return list(dict.fromkeys(f"{entry}: {found.reason}" for entry, found in unsupported.items()))


def _entries(
    experiment: Experiment, overrides: Matrix, addresses: running.Addresses, *, prefix: bool
) -> Iterator[Entry]:
    # What is left out must not weigh on the choice of a stack, unless it is left out by its stack.
    early = [exclusion for exclusion in experiment.exclusions if "stack" not in exclusion.factors]
    origin = experiment.name if prefix else ""
    matrices = [own | overrides for own in experiment.matrices]
    if len({gap for matrix in matrices for gap in matrix.factors.get("gap", [0])}) > 1:
        matrices = [replace(matrix, settings=_FOR_GAPS | matrix.settings) for matrix in matrices]
    labels = ["/".join(filter(None, [origin, matrix.settings.get("label")])) for matrix in matrices]
    for matrix, label, parts in zip(matrices, labels, scenarios.parts(matrices, labels), strict=True):
        settings = Settings.of(matrix.settings)
        _check_load(settings, matrix)
        check_certificates(matrix)
        obstacles = set()
        for given, part in parts:
            configuration = configuration_of(given, matrix)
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
                    mix=part,
                    additions=experiment.declared.additions(configuration),
                )
                obstacles.add(obstacle := groups.obstacle(entry))
                interleave = matrix.settings.get("interleave", True) and not obstacle
                entry = _paced(entry.measured(label=label, interleave=interleave), matrix.settings)
                server = matrix.running.get(configuration.server_peer)
                yield running.aimed(entry, server, addresses) if server else entry
        for obstacle in sorted(filter(None, obstacles)) if settings.interleave else ():
            log.warning("interleave=true runs as interleave=false %s", obstacle)


def _paced(entry: Entry, given: Mapping[str, object]) -> Entry:
    """With the overlap and the length that suit its link."""
    if (percentile := entry.settings.percentile) != 50:  # Each run is to have its own.
        least = max(entry.settings.min_handshakes, 2 * handshakes_needed(percentile))
        entry = entry.measured(min_handshakes=least)
    if given.get("overlap", AUTO) != AUTO:
        return entry
    if entry.is_loaded or not pace.is_slow(Link.parse(entry.configuration.link)):
        return entry.measured(overlap=1)
    wants_tails = not given.keys() & {"seconds", "min_handshakes"}
    found = {"wants_tails": wants_tails, "runs_alone": given.get("interleave") is False}
    return entry.measured(overlap=AUTO).model_copy(update=found)


def _matches(configuration: Configuration, exclusion: Matrix) -> bool:
    return all(
        any(_has(configuration, name, value) for value in values)
        for name, values in exclusion.factors.items()
    )


def _has(configuration: Configuration, name: str, value: Value) -> bool:
    given = {name: value} | key_shares({name: value})
    return all(getattr(configuration, factor) == wanted for factor, wanted in given.items())


def _check_load(settings: Settings, matrix: Matrix) -> None:
    """Refuse a setting that would have no effect."""
    is_loaded = any(matrix.factors.get("load", []))
    if matrix.mix is not None and (is_loaded or settings.capacity):
        raise UsageError(
            "A mix weighs single visits, and cannot run under load.", "Leave one of the two out."
        )
    if settings.capacity and is_loaded:
        raise UsageError("A search for the capacity chooses the load itself.", "Leave `load` out.")
    if settings.capacity and settings.profile:
        raise UsageError("A search for the capacity cannot be profiled.", "Profile one `load` instead.")
    if settings.percentile != 50 and (is_loaded or settings.capacity or not settings.has_target):
        raise UsageError(
            "`percentile` says what `precision` or `cost_precision` aims at, in runs without load.",
            "Give one of those two, or leave it out: results have the 95th and the 99th anyway.",
        )
    if settings.max_p99 and not settings.capacity:
        raise UsageError("`max_p99` is a bound for a search.", "Use it with `pqtap capacity`.")
    if is_loaded and settings.profile_scope == "core":
        raise UsageError("Under load an end may have several cores.", "Leave `profile_scope` out.")
