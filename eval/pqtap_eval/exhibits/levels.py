"""What moving to a higher security level costs."""

from collections.abc import Iterator
from typing import NamedTuple

from pqtap_eval.exhibit import Exhibit, Table
from pqtap_eval.results import views
from pqtap_eval.results.measured import Latency
from pqtap_eval.results.measures import IN_10_S, RATE, TOTAL_TLS_BYTES, Measure
from pqtap_eval.results.result import PAIR, group
from pqtap_eval.source import Source
from pqtap_eval.statistics.contrasts import compare
from pqtap_eval.tables import Column, Record, estimate_columns, value_column
from pqtap_eval.wording import AS_S_TIME
from pqtap_model.intervals import Estimate

_SUMMARY = (
    "At each security level, which is the weaker algorithm's, the pair with the most handshakes and the one "
    f"with the fewest TLS bytes. Changes are from the lowest level. {AS_S_TIME}"
)


class _Best(NamedTuple):
    level: int
    fastest: Latency
    smallest: Latency


def make(data: Source) -> Iterator[Table]:
    """A table for each slice with two levels or more."""
    for part in data.featured(views.LATENCY).pairs(lambda row: row.has(RATE)):
        known = (row for row in part.rows if row[IN_10_S].value and row[TOTAL_TLS_BYTES].value)
        best = [
            _Best(
                level,
                max(rows, key=lambda row: row.value(IN_10_S)),
                min(rows, key=lambda row: row.value(TOTAL_TLS_BYTES)),
            )
            for level, rows in sorted(
                group(known, lambda row: min(row.level(kind) or 0 for kind in PAIR)).items()
            )
            if level
        ]
        if len(best) > 1:
            shown = part.keeping(each.fastest for each in best)
            yield Table.of_lines(
                shown, _SUMMARY, [(each.fastest, each) for each in best], _columns(data, best[0])
            )


def _columns(data: Source, lowest: _Best) -> list[Column[_Best]]:
    def change(base: Latency, row: Latency, measure: Measure) -> float | None:
        return None if row is base else compare(data, base, row, measure).contrast.percent.value

    def smallest(best: _Best) -> Record:
        return {"smallest_kem": best.smallest.kem, "smallest_sig": best.smallest.sig}

    fast, small, size = "Fastest", "Smallest", TOTAL_TLS_BYTES
    return [
        value_column("Level", "level", lambda best: best.level),
        Column("Pair", lambda best: data.names.pair(best.fastest), group=fast, numeric=False),
        *estimate_columns("In 10 s", IN_10_S.columns, _rate, fast),
        value_column(
            "Change (%)",
            "rate_change_percent",
            lambda best: change(lowest.fastest, best.fastest, IN_10_S),
            fast,
        ),
        Column("Pair", lambda best: data.names.pair(best.smallest), smallest, small, numeric=False),
        value_column("TLS bytes", "smallest_tls_bytes", lambda best: best.smallest.value(size), small),
        value_column(
            "Change (%)",
            "bytes_change_percent",
            lambda best: change(lowest.smallest, best.smallest, size),
            small,
        ),
    ]


def _rate(best: _Best) -> Estimate:
    return best.fastest[IN_10_S]


EXHIBIT = Exhibit(
    "Security levels",
    "Montenegro et al., Sections 6 to 8",
    "pairs of algorithms at two security levels, measured without overlap",
    "pqtap run montenegro-kem",
    make,
)
