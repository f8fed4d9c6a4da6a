"""`pqtap queue`."""

import logging
from collections import Counter
from contextlib import suppress
from pathlib import Path

import typer

from pqtap.campaign_options import PlanOptions, Profile, RunOptions, round_seconds, seconds_until, window
from pqtap.options import Output, grouped
from pqtap_model.errors import PqtapError, UsageError

log = logging.getLogger(__name__)


@grouped
def command(*, what: PlanOptions, profile: Profile = False, how: RunOptions, output: Output) -> None:
    """Measure several experiments in one night.

    Each is its own campaign and series. A series is named by its experiment's key `series`, or else after
    the experiment; --series and --name are prefixes here. If time is short, all get the same share of their
    rounds. One that fails does not hold up the others.

    Example: pqtap queue standards web --stop-by 07:00
    """
    from pqtap import campaigns, dry_run, queueing
    from pqtap.commands import run
    from pqtap_campaign import runner
    from pqtap_model.units import spell_seconds
    from pqtap_testbed.planning.experiment import series_of

    experiments = {Path(name).stem: name for name in what.experiments or []}
    if not experiments or len(experiments) < len(what.experiments or []):
        raise UsageError(
            "Name the experiments, each with a name of its own, as in `pqtap queue standards web`."
        )
    names = {stem: stem for stem in experiments}
    for stem, experiment in experiments.items():
        with suppress(UsageError):  # Planning says what is wrong.
            names[stem] = series_of(experiment) or stem
    if shared := [name for name, count in Counter(names.values()).items() if count > 1]:
        raise UsageError(
            f"Several of the experiments have the series '{shared[0]}'.", "Give each its own `series`."
        )
    queueing.check_format(output)
    start, stop = window(what.start_at, what.stop_by)
    queue, worst, seconds = [], 0, 0.0
    for stem, experiment in experiments.items():
        series = names[stem]
        own = what._replace(
            experiments=[experiment],
            name=what.name and f"{what.name}-{stem}",
            series=f"{what.series}-{series}" if what.series else series,
        )
        try:
            plan, _, _ = run.planned(own, how, output, profile=profile)
            if how.dry_run:
                print(f"\nThe series {own.series}:")
                dry_run.show(plan, output.format, start, None)
                seconds += round_seconds(plan) * max(entry.settings.rounds for entry in plan.entries)
                continue
            with campaigns.new_campaign(output.results, plan, output.db) as campaign:
                runner.check(campaign)
            queue.append(campaign)
        except PqtapError as error:
            log.error("%s is left out. %s", experiment, error)
            worst = max(worst, error.status)
    if how.dry_run:
        left = f", of {spell_seconds(seconds_until(stop, start))} that there are" if stop else ""
        print(f"\nAll together take about {spell_seconds(seconds)}{left}.")
    status = (
        queueing.start_all(queue, runner.Execution(start, stop), output, detach=how.detach) if queue else 0
    )
    raise typer.Exit(max(worst, status))
