"""Changes to a lab host. The host learns how to undo each before it is made."""

import shlex
from collections.abc import Iterable
from dataclasses import dataclass

from pqtap_testbed.lab.connection import UNDO_JOURNAL
from pqtap_testbed.seams.node import Command, Node


@dataclass(frozen=True)
class Change:
    """Without `do`, it stands for what each run will set."""

    do: Command | None
    undo: Command


def apply(node: Node, changes: Iterable[Change]) -> None:
    """Make the changes in one trip. keeper.sh undoes them in reverse order."""
    commands: list[Command] = []
    for change in changes:
        line = shlex.join(map(str, change.undo))
        commands.append(["sh", "-c", f'printf "%s\\n" "$1" >> {UNDO_JOURNAL}', "sh", line])
        if change.do:
            commands.append(change.do)
    if commands:
        node.run_all(commands)


def optional(command: Command) -> Command:
    """The command, with failure ignored: for removing or reading what may not be there."""
    return ["sh", "-c", '"$@" 2>/dev/null || :', "sh", *command]
