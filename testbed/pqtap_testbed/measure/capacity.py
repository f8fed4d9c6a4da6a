"""A run that searches for the capacity. Each step is measured like a run, and the best one is kept."""

from dataclasses import replace

from pqtap_model import runfolder
from pqtap_model.load import Load
from pqtap_model.manifest import Manifest
from pqtap_testbed.measure.attempt import Attempt
from pqtap_testbed.measure.planned import PlannedRun
from pqtap_testbed.measure.run import measure
from pqtap_testbed.planning import search
from pqtap_testbed.planning.timing import first_load
from pqtap_testbed.seams.testbed import Testbed


def find_capacity(testbed: Testbed, planned: PlannedRun, attempt: Attempt) -> None:
    """Fill in the attempt. A step that is invalid for another reason than its load becomes the run."""
    blank, steps, warnings = attempt.manifest, list[Load](), dict[float, list[str]]()
    load: float | None = first_load(planned.entry)
    while load:
        step = replace(
            planned, entry=planned.entry.having(load=load), seed=(planned.seed + len(steps)) % 2**31
        )
        with runfolder.draft(attempt.draft.target) as draft:
            measure(testbed, [(step, made := Attempt(blank.model_copy(deep=True), draft))])
            if made.failure:
                raise made.failure
            run = made.manifest
            assert run.load
            steps.append(run.load)
            if _is_spoiled(run) or search.best(steps) is run.load:
                attempt.manifest = run
                for file in list(attempt.draft.path.iterdir()):
                    file.unlink()
                for file in list(draft.path.iterdir()):
                    file.rename(attempt.draft.path / file.name)
        if _is_spoiled(run):
            return
        if run.load.limited_by:
            warnings[load] = run.warnings
        load = search.next_load(steps)
    run = attempt.manifest
    run.search = search.result(steps)
    # Those of the lowest load that failed, too, since they may name the cause.
    above = [load for load in warnings if load > search.best(steps).planned_per_s]
    run.warnings += [
        f"at the limit, {text}"
        for text in warnings.get(min(above, default=0), [])
        if text not in run.warnings
    ]


def _is_spoiled(run: Manifest) -> bool:
    """Too much for the client or the tap is a result here, and after drops no other check can be trusted."""
    failed = {name for name, check in run.checks.items() if check.result == "fail"}
    return "continuity" in failed or ("drops" not in failed and bool(failed - {"generator"}))
