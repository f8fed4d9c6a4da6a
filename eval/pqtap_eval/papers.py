"""What the papers published, and which of our rows repeat it."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pqtap_eval.results.measured import M, Measured
from pqtap_eval.results.measures import (
    CLIENT,
    CLIENT_BYTES,
    CONNECTIONS,
    SERVER_BYTES,
    SERVER_TLS_BYTES,
    TOTAL,
    TOTAL_TLS_BYTES,
    Measure,
)
from pqtap_eval.results.result import PAIR
from pqtap_model.factors import DEFAULTS

_KEY = (*PAIR, "link", "auth")


@dataclass(frozen=True)
class Paper:
    """A file in published/, with a line for each configuration."""

    file: str
    credit: str
    measures: Mapping[Measure, str]
    """Those that it has, with their headings. The first is the main one."""
    free: Sequence[str] = ("stack", "offload", "flush", "server_peer")
    """The factors in which our rows need not have the default. Captions state them."""
    varying: Sequence[str] = _KEY
    """What may differ within a table."""
    name: Sequence[str] = ()
    """What tells its files from the other papers'."""

    @property
    def main(self) -> Measure:
        """The measure of `ratio`."""
        return next(iter(self.measures))

    def repeating(self, rows: Iterable[M]) -> list[M]:
        """The rows that repeat a published configuration."""
        fixed = {name: [value, None] for name, value in DEFAULTS.items() if name not in (*_KEY, *self.free)}
        return [row for row in rows if _key(row) in self._lines and row.has(self.main) and row.passes(fixed)]

    def value(self, row: Measured, measure: Measure) -> float | None:
        """The paper's, for a row that repeats it."""
        return self._lines[_key(row)][measure]

    def ratio(self, row: Measured) -> float | None:
        """Ours over the paper's."""
        return (theirs := self.value(row, self.main)) and row.value(self.main) / theirs

    @cached_property
    def _lines(self) -> dict[tuple[object, ...], dict[Measure, float | None]]:
        with (Path(__file__).with_name("published") / self.file).open(encoding="utf-8") as file:
            return {
                tuple(line.get(name, DEFAULTS[name]) for name in _KEY): {
                    each: _number(line[each.column]) for each in self.measures
                }
                for line in csv.DictReader(text for text in file if not text.startswith("#"))
            }


def published_column(measure: Measure) -> str:
    """That of a paper's value, in a CSV file."""
    return f"published_{measure.column}"


def _key(row: Measured) -> tuple[object, ...]:
    return *row.key(_KEY[:-1]), row.text("auth") or "server"


def _number(text: str) -> float | None:
    return None if not text else int(text) if text.isdigit() else float(text)


SOSNOWSKI = Paper(
    "sosnowski-2023.csv",
    "Published: Sosnowski et al., The Performance of Post-Quantum TLS 1.3, CoNEXT 2023, Tables 2 and 4 "
    "(CC BY 4.0), on Xeon D-1518 hosts with OQS-OpenSSL 1.1.1.",
    {TOTAL: "Median latency (ms)", CLIENT_BYTES: "Client bytes", SERVER_BYTES: "Server bytes"},
    free=("stack", "offload"),
    varying=(*PAIR, "link"),
)
PAQUIN = Paper(
    "paquin-2020.csv",
    "Published: Paquin, Stebila and Tamvada, Benchmarking Post-Quantum Cryptography in TLS, PQCrypto 2020, "
    "from the authors' data. Their Kyber and Dilithium are those of NIST's second round, a little smaller.",
    {CLIENT: "Median client time (ms)", CLIENT.at(95): "95th percentile (ms)"},
    name=["paquin"],
)
MONTENEGRO = Paper(
    "montenegro-2025.csv",
    "Published: Montenegro et al., A Performance Evaluation Framework for Post-Quantum TLS, from the "
    "authors' data. Their counts are divided by 11 s, which is how long s_time runs when told 10.",
    {CONNECTIONS: "Connections a second", SERVER_TLS_BYTES: "Server TLS bytes"},
    name=["montenegro"],
)
TASOPOULOS = Paper(
    "tasopoulos-2022.csv",
    "Published: Tasopoulos et al., Performance Evaluation of Post-Quantum TLS 1.3 on Resource-Constrained "
    "Embedded Systems, 2022, Tables 2 and 4, with wolfSSL and the authors' own certificates.",
    {TOTAL_TLS_BYTES: "TLS bytes of both sides"},
    varying=(*PAIR, "stack"),
    name=["tasopoulos"],
)
