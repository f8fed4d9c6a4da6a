"""A bundle's README: what it holds, and each figure's commands, with their time and disk space."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from pqtap.artifact import sums
from pqtap.artifact.layout import FIGURES, RESULTS
from pqtap.artifact.sources import Source
from pqtap_campaign import again
from pqtap_campaign.store import Campaign
from pqtap_eval.report.page import Section
from pqtap_model import runfolder
from pqtap_model.manifest import Manifest
from pqtap_model.text import one_line
from pqtap_model.units import spell_seconds

_BETWEEN_RUNS = timedelta(seconds=30)
"""A longer gap is a pause, as between two nights."""


@dataclass(frozen=True)
class Facts:
    """What the README says of a campaign."""

    name: str
    folder: str
    has_plan: bool
    runs: int
    counting: int
    seconds: float
    is_timed: bool
    """Its runs recorded their ends."""
    disk_bytes: int
    machines: list[str]
    software: list[str]
    models: list[str]
    needs: list[str]

    @classmethod
    def of(cls, source: Source, bundle: Path, copy: Path) -> "Facts":
        """Texts come from the scrubbed copy, and sizes from the original, which has the captures."""
        runs = [runfolder.read_manifest(folder) for folder in runfolder.find(copy)]
        made = [run for run in runs if not (run.supersedes or run.imported_from)]
        hosts = (host for run in runs for host in run.hosts.values() if "cpu" in host)
        plan = Campaign.at(copy).plan if source.planned else None
        versions = {f"{name} {text}" for run in runs for name, text in run.versions.items()}
        versions |= {f"pqtap {run.pqtap_version} {run.pqtap_commit or ''}".strip() for run in runs}
        planned = plan.model_dump(mode="json", exclude={"conditions"}) if plan else {}
        return cls(
            name=runs[0].campaign,
            folder=str(copy.relative_to(bundle)),
            has_plan=plan is not None,
            runs=len(source.runs),
            counting=sum(run.stored.counts for run in source.runs),
            seconds=_seconds(made),
            is_timed=all(run.ended_at or not run.valid for run in made),
            disk_bytes=sum(sums.size_of(run.folder) for run in source.runs),
            machines=sorted(
                {f"{it['cpu']}, {it.get('cores', '?')} cores, Linux {it.get('kernel')}" for it in hosts}
            ),
            software=sorted(each for each in versions if not each.startswith("peer ")),
            models=sorted({model.name for run in runs for model in run.models}),
            needs=sorted(set(again.externals(planned))),
        )

    @property
    def command(self) -> str | None:
        """That measures it again."""
        words = ["pqtap", "run", self.folder, "--name", self.name, "--results", "../again"]
        return shlex.join(words) if self.has_plan else None


def write(bundle: Path, campaigns: Sequence[Facts], sections: Sequence[Section], **values: object) -> None:
    """`values` are those of the template."""
    by_name, figures = {each.name: each for each in campaigns}, []
    for section in sections:
        for entry in section.entries:
            used = [by_name[name] for name in dict.fromkeys(row.campaign for row in entry.item.part.rows)]
            file = f"{FIGURES}/{entry.path}.{next(iter(entry.files))}"
            figures.append((file, section.preset.title, None if section.name == "history" else used))
    environment = Environment(
        loader=PackageLoader(__package__, "."),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {"text": _text, "size": size, "seconds": _spelled, "code": _code}
    environment.filters |= {"time": _time, "disk": lambda used: size(sum(each.disk_bytes for each in used))}
    text = environment.get_template("README.md.jinja").render(
        campaigns=campaigns, figures=figures, results_bytes=sums.size_of(bundle / RESULTS), **values
    )
    (bundle / "README.md").write_text(text, encoding="utf-8")


def size(count: int) -> str:
    """Such as `1.2 MB`."""
    power = min((len(str(count)) - 1) // 3, 3)
    return f"{count / 1000**power:.{1 if power > 1 else 0}f} {['B', 'kB', 'MB', 'GB'][power]}"


def _seconds(runs: Iterable[Manifest]) -> float:
    """While a run was under way, or the next was about to begin."""
    total, end = timedelta(), None
    for run in sorted(runs, key=lambda run: run.started_at):
        its_end = run.ended_at or run.started_at + timedelta(microseconds=(run.measured_ns or 0) / 1000)
        start = end if end and run.started_at - end < _BETWEEN_RUNS else run.started_at
        end = max(its_end, start)
        total += end - start
    return total.total_seconds()


def _time(campaigns: Sequence[Facts]) -> str:
    if not (seconds := sum(each.seconds for each in campaigns)):
        return "not recorded"
    return "at least " * (not all(each.is_timed for each in campaigns)) + _spelled(seconds)


def _spelled(seconds: float) -> str:
    return spell_seconds(max(seconds, 1))


def _text(text: str) -> str:
    """As Markdown that shows it as it is."""
    return re.sub(r"[\\`*\[\]<>|&~$]|\b_|_\b", r"\\\g<0>", one_line(text))


def _code(command: str) -> str:
    """For a table's cell."""
    fence = "`" * (1 + max(map(len, re.findall("`+", command)), default=0))
    return fence + one_line(command).replace("|", "\\|") + fence
