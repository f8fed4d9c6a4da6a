"""What a report is made of: exhibits, each of which turns whatever data suits it into items."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from matplotlib.figure import Figure

from pqtap_eval.canvas import Size
from pqtap_eval.data import Dataset, Row
from pqtap_eval.request import Request
from pqtap_eval.slices import BROKEN, Slice, algorithm
from pqtap_eval.stats import LEAST_RUNS, Estimate, interval_columns
from pqtap_eval.wording import MISSING, counted, interval, number
from pqtap_model import catalogue
from pqtap_model.manifest import GENERIC_CURVE_CODE

Words = tuple[str, ...]


@dataclass(frozen=True)
class Bar:
    """A table cell that is a stacked bar: each part is a share of the cell's width."""

    parts: Sequence[float]


@dataclass(frozen=True)
class Column:
    """A column of a printed table."""

    heading: str
    cell: Callable[[Row], str | Bar]
    fields: Sequence[str]
    """What it shows, for the CSV."""
    group: str = ""
    """A heading over it and its neighbours."""
    numeric: bool = True


def value_column(heading: str, name: str, group: str = "", scale: float = 1) -> Column:
    """A column of numbers."""
    return Column(heading, lambda row: number(row.get(name) and row[name] * scale), [name], group)


def text_column(heading: str, name: str, group: str = "") -> Column:
    """A column of text."""
    return Column(heading, lambda row: str(row.get(name) or MISSING), [name], group, numeric=False)


def estimate_columns(heading: str, fields: Sequence[str], group: str = "") -> list[Column]:
    """A value, and its interval."""
    limits = Column("95 % interval", lambda row: interval(Estimate(*map(row.get, fields))), fields[1:], group)
    return [value_column(heading, fields[0], group), limits]


def interval_column(measure: str, group: str = "") -> Column:
    """The interval of a time."""
    return estimate_columns("", interval_columns(measure), group)[1]


def algorithm_column(kind: str) -> Column:
    """The key agreement or the signature algorithm."""
    heading = "Key agreement" if kind == "kem" else "Signature"
    return Column(heading, lambda row: algorithm(row, kind), [kind], numeric=False)


def label_column(part: Slice, without: Sequence[str] = ()) -> Column:
    """Whatever tells the rows apart."""
    return Column("Configuration", lambda row: part.label(row, without), [], numeric=False)


@dataclass(frozen=True)
class Item:
    """One figure, table or file."""

    part: Slice
    summary: str
    """The start of the caption."""
    finding: str = field(default="", kw_only=True)
    """What it shows, in a sentence."""
    topic: str = field(default="", kw_only=True)
    """Of an exhibit's findings on one topic, the page shows that which rests on most rows."""
    basis: Slice | None = field(default=None, kw_only=True)
    """What the finding covers, if that is not `part`."""
    macros: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    row_macros: Mapping[tuple[Words, Words], Mapping[str, str]] = field(default_factory=dict, kw_only=True)
    """Those of single rows, by what tells their slice from others, and the row from the slice's others."""

    @property
    def covers(self) -> str:
        """The rows on which the finding rests."""
        part = self.basis or self.part
        configurations = len({row["configuration"] for row in part.rows})
        return f"Covers {counted(configurations, 'configuration')}. {part.conditions()}"

    @property
    def caption(self) -> str:
        """What is shown, and under which conditions it was measured."""
        rows = self.part.rows
        sentences = [self.summary, self.part.conditions()]
        if runs := [row["runs"] for row in rows if "runs" in row]:
            fewest = "" if min(runs) == max(runs) else f"{min(runs)} to "
            lacking = min(runs) < LEAST_RUNS and "total_ci_low_ms" in rows[0]
            sentences += [
                f"{fewest}{counted(max(runs), 'run')} each{'; intervals need six' if lacking else ''}."
            ]
        if failures := sum(row.get("failures") or 0 for row in rows):
            sentences += [f"{counted(failures, 'handshake')} failed; a timeout ranks as infinite."]
        if any(row["broken_names"] for row in rows):
            sentences += [f"{BROKEN} marks a broken scheme."]
        if slow := dict.fromkeys(name for row in rows for name in row.get("slow_curves", ())):
            names = (self.part.names.of(catalogue.lookup(name).kind, name) for name in slow)
            sentences += [
                f"{', '.join(names)} ran on OpenSSL's {GENERIC_CURVE_CODE}, not on what distributions ship."
            ]
        if any(row.get("extra_bytes") for row in rows):
            sentences += ["Extra bytes are a model of size, not of computing."]
        return " ".join(sentences)


@dataclass(frozen=True)
class Plot(Item):
    """A figure, and the fields of the rows that it draws."""

    fields: Sequence[str]
    draw: Callable[[Slice, Size], Figure]
    turned: bool = False
    """What a report file calls `x` runs down, and `y` across."""


@dataclass(frozen=True)
class Table(Item):
    """A table with a line for each row."""

    columns: Sequence[Column]
    legend: Sequence[str] = ()
    """The names of the parts of its bars."""


@dataclass(frozen=True)
class Sheet(Item):
    """A CSV file with exactly these fields, for other people's scripts."""

    fields: Sequence[str]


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

    make: Callable[[Dataset], Iterable[Item]]


@dataclass(frozen=True)
class General(_About):
    """One that a report file can direct, with these `keys` of a request."""

    make: Callable[[Dataset, Request], Iterable[Item]]
    keys: Sequence[str]
    by_default: bool = True
