"""What must stay the same while a campaign lasts."""

from pqtap_campaign.progress import Progress
from pqtap_campaign.store import Campaign
from pqtap_campaign.workloads.workload import versions_of
from pqtap_model import runfolder
from pqtap_model.errors import UsageError
from pqtap_testbed import stacks
from pqtap_testbed.seams.testbed import Site


def prepare(campaign: Campaign, site: Site, *, allow_changes: bool = False) -> None:
    """Build and try what a new campaign needs; or, for one under way, check that nothing has changed."""
    plan, workload = campaign.plan, campaign.workload
    workload.check(site)
    required = {f"testbed's {key}": value for key, value in site.identity().items()} | workload.libraries()
    # These follow pqtap's own source too. An upgrade must not end a campaign, so its runs only say so.
    builds = {f"stack {name}": stacks.ensure(name).digest for name in workload.stacks}
    if required | builds == plan.conditions:
        return
    if earlier := _earlier(campaign):
        changes = [
            f"the {key} changed from {earlier[key]} to {value}"
            for key, value in required.items()
            if earlier.get(key, value) != value
        ]
        if changes and not allow_changes:
            raise UsageError(
                f"Since the campaign began, {' and '.join(changes)}.",
                "Start a new campaign, or mix the runs knowingly with `pqtap resume --allow-changes`.",
            )
        rebuilt = [key for key, value in builds.items() if earlier.get(key, value) != value]
        plan.changes += [*changes, *(f"the {key} was built anew since the campaign began" for key in rebuilt)]
        plan.changes = list(dict.fromkeys(plan.changes))
    workload.try_out(site, campaign.scratch)
    plan.conditions = required | builds
    campaign.save()


def _earlier(campaign: Campaign) -> dict[str, str]:
    """The conditions of the stored runs. Some plans of format 1 lack the versions, which their runs have."""
    latest = {slot.entry: runs[-1].name for slot, runs in Progress(campaign).runs.items()}
    runs = (runfolder.read_manifest(campaign.runs / name) for name in latest.values())
    versions: dict[str, str] = {}
    for run in runs:
        versions |= versions_of(str(run.factors.get("stack")), run.versions)
    return versions | campaign.plan.conditions if latest else {}
