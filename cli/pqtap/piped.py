"""`pqtap analyze` with rows that never pass through Python.

Loading the command line's library takes as long as dissecting 400 MB, so the plainest commands go without it.
"""

import sys
from collections.abc import Sequence
from pathlib import Path


def recognize(words: Sequence[str]) -> tuple[list[Path], list[str]] | None:
    """The captures and options of `analyze FILE... [--format csv|json] [--extended]` off a terminal."""
    if words[:1] != ["analyze"] or sys.stdout is None or sys.stdout.isatty():
        return None
    captures, format, extended = [], "csv", False
    for word in (rest := iter(words[1:])):
        if word == "--format":
            format = next(rest, "")
        elif word == "--extended":
            extended = True
        elif word.startswith("-"):
            return None
        else:
            captures.append(Path(word))
    is_plain = captures and format in ("csv", "json")
    return (captures, ["--format", format, *["--extended"] * extended]) if is_plain else None


def analyze(captures: Sequence[Path], options: Sequence[str]) -> None:
    """Let the dissector print the rows, and say what it read."""
    import pqtap_wire

    pqtap_wire.analyze(captures, options, None).log()
