"""latencies.csv and deviations.csv, with the columns that Sosnowski et al.'s scripts read and write."""

from collections.abc import Iterator

from pqtap_eval.data import Dataset, Row
from pqtap_eval.exhibit import Exhibit, Sheet
from pqtap_eval.independence import FORMULA, is_combination, with_partners
from pqtap_eval.slices import PAIR, Slice, pairs, split
from pqtap_eval.sweeps import featured
from pqtap_model.link import NAMED_LINKS

_LATENCIES = {
    "kem": "kem_name",
    "sig": "sig",
    "partAMedian": "ch_to_sh_ms",
    "partAAvg": "ch_to_sh_mean_ms",
    "partBMedian": "sh_to_fin_ms",
    "partBAvg": "sh_to_fin_mean_ms",
    "partAllMedian": "total_ms",
    "partAllAvg": "total_mean_ms",
    "segments": "server_packets",
    "packetsClient": "ch_packets",
    "packetsServer": "server_packets",
    "handshakeServerPushes": "server_pushes",
    "connections": "handshakes",
    "clientServerBytes": "client_bytes",
    "serverClientBytes": "server_bytes",
}
_DEVIATIONS = (
    *("index", "level", "kem", "sig", "partAllMedian"),
    *("num_sig", "num_kem", "expected", "variance", "percent"),
)


def latencies(data: Dataset) -> Iterator[Sheet]:
    """A file for each slice, since the columns name only the algorithms and the link."""
    for part in split([row for row in data.view("latency") if row["kem"] and row["sig"]], [*PAIR, "link"]):
        rows = (
            row
            | {theirs: row[ours] for theirs, ours in _LATENCIES.items()}
            | {"level": _level(part, row), "trafficEmulation": NAMED_LINKS.get(row["link"], row["link"])}
            for row in part.rows
        )
        yield Sheet(
            part.keeping(rows), "Times are in milliseconds.", ["level", "trafficEmulation", *_LATENCIES]
        )


def deviations(data: Dataset) -> Iterator[Sheet]:
    """A file for each slice that has a combination of algorithms."""
    for part in pairs(featured(data)):
        rows = with_partners(part)
        if not any(map(is_combination, rows)):
            continue
        names = {kind: list(dict.fromkeys(row[f"{kind}_name"] for row in rows)) for kind in PAIR}
        for index, row in enumerate(rows):
            # Of the overall medians, as in their scripts.
            by_kem, by_sig, base = (partner["total_ms"] for partner in row["partners"])
            expected = by_kem + by_sig - base if is_combination(row) else row["total_ms"]
            deviation = expected - row["total_ms"]
            row |= {f"num_{kind}": names[kind].index(row[f"{kind}_name"]) + 1 for kind in PAIR}
            row |= {"index": index, "level": _level(part, row), "partAllMedian": row["total_ms"]}
            row |= {"expected": expected, "variance": deviation, "kem": row["kem_name"]}
            row["percent"] = 100 * deviation / expected if expected > 0 else None
        yield Sheet(part.keeping(rows), f"{FORMULA} variance is expected less measured.", _DEVIATIONS)


def _level(part: Slice, row: Row) -> int:
    """That of the algorithm which varies; the higher if both do."""
    varied = [kind for kind in PAIR if kind in part.differing] or PAIR
    return max(row[f"{kind}_level"] or 0 for kind in varied)


_SOURCE = "Sosnowski et al.'s scripts"
LATENCIES = Exhibit("latencies.csv", _SOURCE, "a valid run of known algorithms", "pqtap run quick", latencies)
DEVIATIONS = Exhibit(
    "deviations.csv",
    _SOURCE,
    "a matrix of algorithms that includes X25519 and rsa:2048",
    "pqtap run level1",
    deviations,
)
