"""What the papers published, and which of our rows repeat it."""

import csv
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pqtap_eval.data import Row
from pqtap_eval.slices import PAIR
from pqtap_eval.stats import interval_columns
from pqtap_model.factors import DEFAULTS

_KEY = (*PAIR, "link", "auth")


@dataclass(frozen=True)
class Published:
    """A column of `latency` that a paper's file has too."""

    heading: str
    fields: Sequence[str]
    """Our value, then the limits of its interval if it has one."""

    @property
    def theirs(self) -> str:
        """The field of the paper's value."""
        return f"published_{self.fields[0]}"


@dataclass(frozen=True)
class Paper:
    """A file in published/, with a line for each configuration."""

    file: str
    credit: str
    measures: Sequence[Published]
    """The first is the main one, of which rows get the `ratio`."""
    free: Sequence[str] = ("stack", "offload", "flush", "server_peer")
    """The factors in which our rows need not have the default. Captions state them."""
    varying: Sequence[str] = (*PAIR, "link", "auth")
    """What may differ within a table."""
    name: Sequence[str] = ()
    """What tells its files from the other papers'."""

    def beside(self, rows: Iterable[Row]) -> list[Row]:
        """The rows that repeat a published configuration, with the paper's values."""
        fixed = {name: value for name, value in DEFAULTS.items() if name not in (*_KEY, *self.free)}
        main = self.measures[0]
        return [
            row | theirs | {"ratio": theirs[main.theirs] and row[main.fields[0]] / theirs[main.theirs]}
            for row in rows
            if (
                theirs := self._lines.get((row["kem_name"], row["sig"], row["link"], row["auth"] or "server"))
            )
            and row[main.fields[0]] is not None
            and all(row[name] in (value, None) for name, value in fixed.items())
        ]

    @cached_property
    def _lines(self) -> dict[tuple[str, ...], Row]:
        with (Path(__file__).with_name("published") / self.file).open(encoding="utf-8") as file:
            return {
                tuple(line.get(name, str(DEFAULTS[name])) for name in _KEY): {
                    each.theirs: _number(line[each.fields[0]]) for each in self.measures
                }
                for line in csv.DictReader(text for text in file if not text.startswith("#"))
            }


def _number(text: str) -> float | None:
    return None if not text else int(text) if text.isdigit() else float(text)


SOSNOWSKI = Paper(
    "sosnowski-2023.csv",
    "Published: Sosnowski et al., The Performance of Post-Quantum TLS 1.3, CoNEXT 2023, Tables 2 and 4 "
    "(CC BY 4.0), on Xeon D-1518 hosts with OQS-OpenSSL 1.1.1.",
    [
        Published("Median latency (ms)", interval_columns("total")),
        Published("Client bytes", ["client_bytes"]),
        Published("Server bytes", ["server_bytes"]),
    ],
    free=("stack", "offload"),
    varying=(*PAIR, "link"),
)
PAQUIN = Paper(
    "paquin-2020.csv",
    "Published: Paquin, Stebila and Tamvada, Benchmarking Post-Quantum Cryptography in TLS, PQCrypto 2020, "
    "from the authors' data. Their Kyber and Dilithium are those of NIST's second round, a little smaller.",
    [
        Published("Median client time (ms)", interval_columns("client")),
        Published("95th percentile (ms)", ["client_p95_ms"]),
    ],
    name=["paquin"],
)
MONTENEGRO = Paper(
    "montenegro-2025.csv",
    "Published: Montenegro et al., A Performance Evaluation Framework for Post-Quantum TLS, from the "
    "authors' data. Their counts are divided by 11 s, which is how long s_time runs when told 10.",
    [
        Published("Connections a second", ["connections_per_s"]),
        Published("Server TLS bytes", ["server_tls_bytes"]),
    ],
    name=["montenegro"],
)
TASOPOULOS = Paper(
    "tasopoulos-2022.csv",
    "Published: Tasopoulos et al., Performance Evaluation of Post-Quantum TLS 1.3 on Resource-Constrained "
    "Embedded Systems, 2022, Tables 2 and 4, with wolfSSL and the authors' own certificates.",
    [Published("TLS bytes of both sides", ["total_tls_bytes"])],
    varying=(*PAIR, "stack"),
    name=["tasopoulos"],
)
