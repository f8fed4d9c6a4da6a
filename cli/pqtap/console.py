"""Messages and progress on standard error: a bar on a terminal, plain lines in a log."""

import io
import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from pqtap_model.text import one_line, printable
from pqtap_model.units import spell_seconds

Report = Callable[[int, int, str, timedelta | None], None]
"""Takes the steps done, all steps, what is being done, and the time remaining."""


class Terminal(io.TextIOWrapper):
    """Shows escape codes, and does not obey them."""

    def write(self, text: str) -> int:
        """Write the text, and count it as it came."""
        super().write(printable(text))
        return len(text)


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "" if record.levelno < logging.WARNING else f"{record.levelname.lower()}: "
        try:
            # Looked up each time: a progress bar swaps the stream to keep messages above itself.
            print(prefix + printable(record.getMessage()), file=sys.stderr, flush=True)
        except OSError:
            return  # A closed terminal or a full disk must not end a campaign.


def show_messages() -> None:
    """Print what pqtap's packages log."""
    handler = _Handler()
    handler.addFilter(lambda record: record.name.startswith("pqtap"))
    logging.basicConfig(level=logging.INFO, handlers=[handler])


@contextmanager
def progress() -> Iterator[Report]:
    """A function that shows how far a long job has come."""
    if not sys.stderr.isatty():
        log = logging.getLogger(__name__)
        yield lambda done, total, what, left: log.info("[%d/%d] %s%s", done, total, what, _left(left, ", "))
        return

    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

    columns = (BarColumn(20), MofNCompleteColumn(), TextColumn("{task.description}", markup=False))
    # Drawn only when a step ends, so that drawing never competes with a measurement.
    with Progress(*columns, console=Console(stderr=True), auto_refresh=False, transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total, what, left: bar.update(
            task,
            completed=done,
            total=total,
            description=f"{_left(left, '')}  {one_line(what)}",
            refresh=True,
        )


def _left(left: timedelta | None, separator: str) -> str:
    return "" if left is None else f"{separator}{spell_seconds(left.total_seconds())} left"
