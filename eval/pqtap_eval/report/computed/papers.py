"""What the papers published, and which of our rows repeat it."""

import csv
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pqtap_eval.report.presets import Recipe
from pqtap_eval.report.selection import Source
from pqtap_eval.results import measures, views
from pqtap_eval.results.measures import CLIENT, CLIENT_BYTES, SERVER_BYTES, TOTAL, Measure, other
from pqtap_eval.results.result import PAIR, Result
from pqtap_model.factors import DEFAULTS

_KEY = (*PAIR, "link", "auth")
_RATIO = other("ratio", "Ratio")


@dataclass(frozen=True)
class Paper:
    """A file in published/, with a line for each configuration."""

    file: str
    measures: Sequence[Measure]
    """Those that it has. The first is the main one."""
    free: Sequence[str] = ("stack", "offload", "flush", "server_peer")
    """The factors in which our rows need not have the default. Captions state them."""

    def __call__(self, data: Source, _: Recipe) -> Iterator[Result]:
        """Our rows of its configurations."""
        return filter(None, map(self.beside, data.rows(views.LATENCY)))

    def beside(self, row: Result) -> Result | None:
        """A row that repeats a published one, with the paper's values, and ours over the main one."""
        main, line = self.measures[0], self._lines.get((*row.key(_KEY[:-1]), row.text("auth") or "server"))
        fixed = (name for name in DEFAULTS if name not in (*_KEY, *self.free))
        if not (line and row.has(main) and all(row.asked(name) in (DEFAULTS[name], None) for name in fixed)):
            return None
        theirs = {each: _number(line[each.column]) for each in self.measures}
        ratio = (value := theirs[main]) and row.value(main) / value
        return row.adding({_PUBLISHED[each]: value for each, value in theirs.items()} | {_RATIO: ratio})

    @cached_property
    def _lines(self) -> dict[tuple[object, ...], dict[str, str]]:
        with (Path(__file__).with_name("published") / self.file).open(encoding="utf-8") as file:
            lines = csv.DictReader(text for text in file if not text.startswith("#"))
            return {tuple(line.get(name, DEFAULTS[name]) for name in _KEY): line for line in lines}


sosnowski = Paper("sosnowski-2023.csv", [TOTAL, CLIENT_BYTES, SERVER_BYTES], ("stack", "offload"))
paquin = Paper("paquin-2020.csv", [CLIENT, CLIENT.at(95)])
montenegro = Paper("montenegro-2025.csv", [measures.CONNECTIONS, measures.SERVER_TLS_BYTES])
tasopoulos = Paper("tasopoulos-2022.csv", [measures.TOTAL_TLS_BYTES])
PAPERS = sosnowski, paquin, montenegro, tasopoulos
_PUBLISHED = {each: other(f"published_{each.column}") for paper in PAPERS for each in paper.measures}


def _number(text: str) -> float | None:
    return None if not text else int(text) if text.isdigit() else float(text)
