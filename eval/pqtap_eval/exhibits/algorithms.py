"""Each key agreement, and each signature algorithm, beside a fixed partner."""

from collections.abc import Iterator

from pqtap_eval.data import Dataset, Row, is_finite
from pqtap_eval.exhibit import Bar, Column, Exhibit, Table, algorithm_column, interval_column, value_column
from pqtap_eval.exhibits.phases import PHASES, cautions
from pqtap_eval.pairing import total_difference
from pqtap_eval.slices import NOUNS, PAIR, Slice, algorithm, is_baseline, pairs
from pqtap_eval.stats import Estimate
from pqtap_eval.sweeps import featured
from pqtap_eval.wording import number, with_interval


def make(data: Dataset) -> Iterator[Table]:
    """Up to two tables for each slice."""
    for whole in pairs(featured(data)):
        for kind in PAIR:
            if part := whole.sweep(kind):
                yield _table(data, part.keeping(part.rows, kind), kind)


def _table(data: Dataset, part: Slice, kind: str) -> Table:
    def phases(row: Row) -> list[float]:
        return [row[phase] if is_finite(row[phase]) else 0 for phase in PHASES]

    longest = max(sum(phases(row)) for row in part.rows) or 1
    latency = "Median latency (ms)"
    columns = [
        value_column("Level", f"{kind}_level"),
        algorithm_column(kind),
        Column("Phases", lambda row: Bar([ms / longest for ms in phases(row)]), [], latency, numeric=False),
        value_column("CH to SH", "ch_to_sh_ms", latency),
        value_column("SH to Fin", "sh_to_fin_ms", latency),
        value_column("Total", "total_ms", latency),
        interval_column("total", latency),
        value_column("Handshakes", "handshakes"),
        value_column("Client", "client_bytes", "Bytes sent"),
        value_column("Server", "server_bytes", "Bytes sent"),
    ]
    fastest, *_, slowest = sorted(part.rows, key=lambda row: row["total_ms"])
    macros = {"fastest": algorithm(fastest, kind), "slowest": algorithm(slowest, kind)}
    macros |= {"fastest_ms": number(fastest["total_ms"]), "slowest_ms": number(slowest["total_ms"])}
    partner = algorithm(fastest, "sig" if kind == "kem" else "kem")
    finding = (
        f"Beside {partner}, the medians of {len(part.rows)} {NOUNS[kind]}s range from {macros['fastest']} at "
        f"{with_interval(Estimate.of(fastest, 'total'), 'ms')} to {macros['slowest']} at "
        f"{with_interval(Estimate.of(slowest, 'total'), 'ms')}.{_against_baseline(data, part, kind)}"
    )
    summary = f"Handshake latency and bytes for each {NOUNS[kind]}. {cautions(part)}"
    return Table(part, summary, columns, list(PHASES.values()), finding=finding, macros=macros, topic=kind)


def _against_baseline(data: Dataset, part: Slice, kind: str) -> str:
    if not (base := next((row for row in part.rows if is_baseline(row, kind)), None)):
        return ""
    new = [row for row in part.rows if row[f"{kind}_standing"] not in ("classical", None)]
    overheads = [total_difference(data, [row], [base]) for row in new]
    limits = [(each.low, each.high) for each in overheads if each.low is not None and each.high is not None]
    if not limits or len(limits) < len(new):
        return ""
    faster, slower = sum(high < 0 for _, high in limits), sum(low > 0 for low, _ in limits)
    return (
        f" Post-quantum and hybrid ones against {algorithm(base, kind)}: {faster} faster, {slower} slower, "
        f"{len(new) - faster - slower} undecided."
    )


EXHIBIT = Exhibit(
    "Key agreements and signatures",
    "Sosnowski et al., Table 2",
    "two algorithms beside the same partner",
    "pqtap run all-kem all-sig",
    make,
)
