"""Turns what a user asks for into a plan."""

import logging
import secrets
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path

from pqtap_model.errors import UsageError
from pqtap_model.factors import key_name
from pqtap_testbed.planning.expand import expand
from pqtap_testbed.planning.experiment import Experiment, built_in, parse_matrix, read_experiment
from pqtap_testbed.planning.plan import EmulatorChoice, Plan
from pqtap_testbed.testbeds import name_of_testbed

log = logging.getLogger(__name__)


def make_plan(
    experiments: Sequence[str],
    overrides: Mapping[str, object],
    *,
    name: str | None = None,
    testbed_file: Path | None = None,
    emulator: EmulatorChoice = "auto",
    seed: int | None = None,
    notify: str | None = None,
) -> Plan:
    """`overrides` has the keys of experiment files. Without an experiment, they define one."""
    if not experiments and not overrides:
        raise UsageError(
            "Say what to measure: an experiment, such as `pqtap run quick`, or options, such as "
            f"`pqtap run --kem X25519,MLKEM768`. Built in: {', '.join(built_in())}."
        )
    if name is not None and not (name.strip() and name.isprintable() and not name.startswith("-")):
        raise UsageError(f"{name!r} cannot name a campaign: use printable text that does not start with '-'.")
    chosen = [read_experiment(item) for item in experiments] or [Experiment("run")]
    name_of_testbed(testbed_file)
    keys = {key_name(key): value for key, value in overrides.items()}
    entries, unsupported = expand(chosen, parse_matrix(keys))
    for text in unsupported:
        log.warning("unsupported: %s", text)
    started = datetime.now().astimezone()
    return Plan(
        name=name or f"{'_'.join(item.name for item in chosen)[:50]}-{started:%Y%m%d-%H%M%S}",
        seed=secrets.randbits(31) if seed is None else seed,
        entries=entries,
        unsupported=unsupported,
        testbed_file=testbed_file and testbed_file.expanduser().absolute(),
        emulator=emulator,
        notify=notify,
    )
