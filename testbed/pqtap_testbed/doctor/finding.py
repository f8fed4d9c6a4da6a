"""What a check looks at, and what it says."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePath
from typing import Literal, NamedTuple

from pqtap_model.errors import PqtapError
from pqtap_testbed.lab.spec import HostSpec
from pqtap_testbed.lab.tuning import Tuning
from pqtap_testbed.seams.node import Command, Node
from pqtap_testbed.seams.process import NodeError

Status = Literal["ok", "warning", "error"]
"""With a warning, results are noisier or a feature is missing. With an error, nothing can be measured."""


class Verdict(NamedTuple):
    """A check's answer."""

    status: Status
    finding: str
    remedy: str | None = None


class Finding(NamedTuple):
    """A row of `pqtap doctor`."""

    host: str
    check: str
    status: Status
    finding: str
    remedy: str | None


@dataclass(frozen=True)
class Subject:
    """A lab's host in one role, or this machine, which has no `spec`."""

    node: Node
    cpus: Sequence[int]
    folder: PurePath
    spec: HostSpec | None = None
    interfaces: Sequence[str] = ()

    @cached_property
    def tuning(self) -> Tuning:
        """Governor, turbo, C-states and coalescing, as they are outside a campaign."""
        return Tuning.read(self.node, self.interfaces)

    def succeeds(self, command: Command) -> bool:
        """Whether the command works there."""
        try:
            self.node.run(command)
        except NodeError:
            return False
        return True


Check = Callable[[Subject], Verdict]


def run_checks(host: str, subject: Subject, checks: Sequence[Check]) -> Iterator[Finding]:
    """A finding for each check, which has its function's name."""
    for check in checks:
        try:
            verdict = check(subject)
        except PqtapError as error:
            verdict = failure(error)
        yield Finding(host, check.__name__, *verdict)


def failure(error: PqtapError) -> Verdict:
    """An error as a finding."""
    return Verdict("error", " ".join(error.cause.split()).rstrip("."), error.remedy)
