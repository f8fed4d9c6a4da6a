"""Each key agreement, and each signature algorithm, beside a fixed partner."""

from collections.abc import Iterator
from dataclasses import replace

from pqtap_eval.exhibit import Exhibit, Table, algorithm_column
from pqtap_eval.exhibits.phases import CAUTION, PHASES
from pqtap_eval.results import views
from pqtap_eval.results.measured import Latency
from pqtap_eval.results.measures import CH_TO_SH, CLIENT_BYTES, SERVER_BYTES, SH_TO_FIN, TOTAL
from pqtap_eval.results.result import PAIR
from pqtap_eval.slices import NOUNS, OTHER, Slice, is_baseline
from pqtap_eval.source import Source
from pqtap_eval.statistics.contrasts import compare, fails, fitting
from pqtap_eval.statistics.significance import Evidence
from pqtap_eval.tables import Bar, Column, measure_column, measure_columns, value_column
from pqtap_eval.wording import number, with_interval
from pqtap_model.catalogue import Kind


def make(data: Source) -> Iterator[Table]:
    """Up to two tables for each slice."""
    for whole in data.featured(views.LATENCY).pairs(lambda row: row.has(TOTAL)):
        for kind in PAIR:
            if part := whole.sweep(kind):
                yield _table(data, part.keeping(part.rows, kind), kind)


def _table(data: Source, part: Slice[Latency], kind: Kind) -> Table:
    def phases(row: Latency) -> list[float]:
        return [row[phase].finite or 0 for phase in PHASES]

    longest = max(sum(phases(row)) for row in part.rows) or 1
    latency, measure = "Median latency (ms)", fitting(part.rows)
    columns: list[Column[Latency]] = [
        value_column("Level", f"{kind}_level", lambda row: row.level(kind)),
        algorithm_column(part, kind),
        Column("Phases", lambda row: Bar([ms / longest for ms in phases(row)]), group=latency, numeric=False),
        measure_column("CH to SH", CH_TO_SH, latency),
        measure_column("SH to Fin", SH_TO_FIN, latency),
        *measure_columns("Total", TOTAL, latency),
        *(measure_columns("Median", measure, measure.label) if measure is not TOTAL else []),
        value_column("Handshakes", "handshakes", lambda row: row.handshakes),
        measure_column("Client", CLIENT_BYTES, "Bytes sent"),
        measure_column("Server", SERVER_BYTES, "Bytes sent"),
    ]
    summary = f"Handshake latency and bytes for each {NOUNS[kind]}. {CAUTION}"
    table = Table.of(part, summary, columns, list(PHASES.values()))
    if len(sound := [row for row in part.rows if not fails(row, measure)]) < 2:
        return table
    fastest, *_, slowest = sorted(sound, key=lambda row: row.value(measure))
    macros = {"fastest": part.names.algorithm(fastest, kind), "slowest": part.names.algorithm(slowest, kind)}
    macros |= {"fastest_ms": number(fastest.value(measure)), "slowest_ms": number(slowest.value(measure))}
    finding = (
        f"{measure.title} beside {part.names.algorithm(fastest, OTHER[kind])}: {len(sound)} {NOUNS[kind]}s "
        f"range from {macros['fastest']} at {with_interval(fastest[measure], 'ms')} "
        f"to {macros['slowest']} at {with_interval(slowest[measure], 'ms')}."
        f"{_against_baseline(data, part, kind)}"
    )
    return replace(table, macros=macros).telling(finding, topic=kind, is_effect=True)


def _against_baseline(data: Source, part: Slice[Latency], kind: Kind) -> str:
    if not (base := next((row for row in part.rows if is_baseline(row, kind)), None)):
        return ""
    if not (found := [compare(data, base, row).contrast for row in part.rows if row.is_post_quantum(kind)]):
        return ""
    clear = [each.difference.value or 0 for each in found if Evidence.of(each).is_clear(len(found))]
    faster = sum(ms < 0 for ms in clear)
    return (
        f" Post-quantum and hybrid ones against {part.names.algorithm(base, kind)}: "
        f"{faster} clearly faster, {len(clear) - faster} clearly slower, {len(found) - len(clear)} neither."
    )


EXHIBIT = Exhibit(
    "Key agreements and signatures",
    "Sosnowski et al., Table 2",
    "two algorithms beside the same partner",
    "pqtap run all-kem all-sig",
    make,
)
