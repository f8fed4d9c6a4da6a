"""What a report is made of: exhibits, each of which turns whatever data suits it into items."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Self

from matplotlib.figure import Figure

from pqtap_eval.canvas import Size
from pqtap_eval.names import BROKEN
from pqtap_eval.request import Request
from pqtap_eval.results.measured import Failed, Measured
from pqtap_eval.results.result import R, Result
from pqtap_eval.slices import Slice
from pqtap_eval.source import Source
from pqtap_eval.tables import Column, Grid, Record, T, records
from pqtap_eval.wording import counted
from pqtap_model import catalogue
from pqtap_model.catalogue import Kind
from pqtap_model.intervals import LEAST_RUNS
from pqtap_model.manifest import GENERIC_CURVE_CODE

Words = tuple[str, ...]


def algorithm_column(part: Slice[Result], kind: Kind) -> Column[Result]:
    """The key agreement or the signature algorithm."""
    heading = "Key agreement" if kind == "kem" else "Signature"
    return Column(heading, lambda row: part.names.algorithm(row, kind), numeric=False)


def label_column(part: Slice[Result], without: Sequence[str] = ()) -> Column[Result]:
    """Whatever tells the rows apart."""
    return Column("Configuration", lambda row: part.label(row, without), numeric=False)


@dataclass(frozen=True)
class Finding:
    """What an item shows, in a sentence."""

    text: str
    basis: Slice[Result]
    topic: str = ""
    """Of an exhibit's findings on one topic, the page shows that which rests on most rows."""
    is_effect: bool = False
    """It says that times differ, and so needs a clear effect in its campaign: chance gets one try."""

    @property
    def covers(self) -> str:
        """The rows on which it rests."""
        configurations = len({row.configuration for row in self.basis.rows})
        return f"Covers {counted(configurations, 'configuration')}. {self.basis.conditions()}"


@dataclass(frozen=True)
class Item:
    """One figure, table or file."""

    part: Slice[Result]
    summary: str
    """The start of the caption."""
    records: Sequence[Record]
    """Its data, for the CSV."""
    finding: Finding | None = field(default=None, kw_only=True)
    macros: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    row_macros: Mapping[tuple[Words, Words], Mapping[str, str]] = field(default_factory=dict, kw_only=True)
    """Those of single rows, by what tells their slice from others, and the row from the slice's others."""

    def telling(self, text: str, *, topic: str = "", is_effect: bool = False) -> Self:
        """With a finding on all its rows, unless the text is empty."""
        return replace(self, finding=Finding(text, self.part, topic, is_effect) if text else None)

    def without(self, failed: Sequence[Failed]) -> Self:
        """Saying that it lacks its campaign's configurations that failed in every run, if it does."""
        if not failed or not all(isinstance(row, Measured) and row.replicates for row in self.part.rows):
            return self
        note = f"Not shown: {counted(len(failed), 'configuration')} of the campaign that failed in every run."
        return replace(self, part=self.part.noting(note))

    @property
    def caption(self) -> str:
        """What is shown, and under which conditions it was measured."""
        rows = self.part.rows
        sentences = [self.summary, self.part.conditions()]
        if runs := [row.runs for row in rows if row.runs is not None]:
            fewest = "" if min(runs) == max(runs) else f"{min(runs)} to "
            lacking = min(runs) < LEAST_RUNS and isinstance(rows[0], Measured)
            sentences += [
                f"{fewest}{counted(max(runs), 'run')} each{'; intervals need six' if lacking else ''}."
            ]
        if failures := sum(row.failures for row in dict.fromkeys(rows)):
            sentences += [f"{counted(failures, 'handshake')} failed; a timeout ranks as infinite."]
        if any(row.broken_names for row in rows):
            sentences += [f"{BROKEN} marks a broken scheme."]
        if slow := dict.fromkeys(name for row in rows for name in row.slow_curves):
            names = (self.part.names.of(catalogue.lookup(name).kind, name) for name in slow)
            sentences += [
                f"{', '.join(names)} ran on OpenSSL's {GENERIC_CURVE_CODE}, not on what distributions ship."
            ]
        if any(row.number("extra_bytes") for row in rows):
            sentences += ["Extra bytes are a model of size, not of computing."]
        return " ".join(sentences)


@dataclass(frozen=True)
class Plot(Item):
    """A figure."""

    draw: Callable[[Size], Figure]
    turned: bool = False
    """What a report file calls `x` runs down, and `y` across."""
    is_logarithmic: bool = False
    """The caption says so, since the axes' labels have no room."""

    @classmethod
    def of(
        cls,
        part: Slice[R],
        summary: str,
        data: Callable[[R], Record],
        draw: Callable[[Slice[R], Size], Figure],
        *,
        turned: bool = False,
        is_logarithmic: bool = False,
    ) -> Self:
        """With a line of `data` for each row."""
        lines = records((row, data(row)) for row in part.rows)
        return cls(part, summary, lines, partial(draw, part), turned, is_logarithmic)


@dataclass(frozen=True)
class Table(Item):
    """A table."""

    grid: Grid

    @classmethod
    def of(
        cls, part: Slice[R], summary: str, columns: Sequence[Column[R]], legend: Sequence[str] = ()
    ) -> Self:
        """With a line for each row. `legend` has the names of the parts of its bars."""
        return cls.of_lines(part, summary, [(row, row) for row in part.rows], columns, legend)

    @classmethod
    def of_lines(
        cls,
        part: Slice[Result],
        summary: str,
        lines: Sequence[tuple[Result, T]],
        columns: Sequence[Column[T]],
        legend: Sequence[str] = (),
        without: Collection[str] = (),
    ) -> Self:
        """With any lines, each after the result that names it, `without` what differs within a line."""
        data = (
            (row, {name: x for each in columns for name, x in each.data(line).items()}) for row, line in lines
        )
        return cls(
            part, summary, records(data, without), Grid.of([line for _, line in lines], columns, legend)
        )


@dataclass(frozen=True)
class Sheet(Item):
    """A CSV file alone, for other people's scripts."""


@dataclass(frozen=True)
class Flame(Item):
    """A flame graph."""

    svg: str


@dataclass(frozen=True)
class _About:
    title: str
    source: str
    """The paper that it follows, if any."""
    needs: str
    supply: str
    """The command that measures what it needs."""


@dataclass(frozen=True)
class Exhibit(_About):
    """A kind of figure or table."""

    make: Callable[[Source], Iterable[Item]]


@dataclass(frozen=True)
class General(_About):
    """One that a report file can direct, with these `keys` of a request."""

    make: Callable[[Source, Request], Iterable[Item]]
    keys: Sequence[str]
    by_default: bool = True
