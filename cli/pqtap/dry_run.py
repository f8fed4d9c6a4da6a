"""What `--dry-run` prints."""

import logging
import shlex
from collections.abc import Iterator
from datetime import datetime

from pqtap.campaign_options import round_seconds, seconds_until
from pqtap.options import Format
from pqtap.output import print_rows
from pqtap_campaign import clock
from pqtap_model.factors import DEFAULTS, FIRST_FACTORS
from pqtap_testbed.planning.forecast import forecast
from pqtap_testbed.planning.pace import safe_overlap
from pqtap_testbed.planning.plan import HandshakePlan
from pqtap_testbed.testbeds import is_local

log = logging.getLogger(__name__)

_UNCHECKED = (
    "A dry run connects to no host, so it could not check that they can be reached and are free, nor their "
    "NICs, the tap, netem, the cores, perf or the peers' programs. See: pqtap doctor --testbed %s"
)


def show(plan: HandshakePlan, format: Format, start: datetime | None, stop: datetime | None) -> None:
    """Print a row for each configuration, and what the plan will cost."""
    rows = [
        {"label": entry.settings.label, **entry.applied}
        | entry.settings.model_dump(include={"rounds", "seconds"})
        for entry in plan.subjects
    ]
    columns = sorted(rows[0], key=lambda name: name in DEFAULTS and name not in FIRST_FACTORS)
    if format is Format.TABLE:
        unsaid = {"label": "", **DEFAULTS, "kem": None, "sig": None, "stack": None}
        asked = [row | entry.factors for row, entry in zip(rows, plan.subjects, strict=True)]
        columns = [
            name for name in columns if any(row[name] not in (unsaid.get(name), None) for row in asked)
        ]
    print_rows(columns, [[row[name] for name in columns] for row in rows], format)
    for note in dict.fromkeys(
        filter(None, [*(safe_overlap(entry)[1] for entry in plan.entries), *plan.notes])
    ):
        log.warning("%s", note)
    (print if format is Format.TABLE else log.info)("\n".join([*forecast(plan), *_window(plan, start, stop)]))
    if plan.testbed_file and not is_local(plan.testbed_file):
        log.warning(_UNCHECKED, shlex.quote(str(plan.testbed_file)))


def _window(plan: HandshakePlan, start: datetime | None, stop: datetime | None) -> Iterator[str]:
    if stop:
        fitting = int(seconds_until(stop, start) / round_seconds(plan))
        rounds = max(each.settings.rounds for each in plan.entries)
        outlook = (
            f"about {fitting} of its {rounds} rounds fit" if fitting < rounds else "all planned rounds fit"
        )
        yield f"Stops by {clock.spell(stop)}: {outlook}"
