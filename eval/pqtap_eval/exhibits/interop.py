"""Which client works with which server."""

from collections.abc import Iterator

from pqtap_eval.data import KEY, Dataset, Row
from pqtap_eval.exhibit import Column, Exhibit, Table
from pqtap_eval.slices import PEERS, Slice, group, split, values
from pqtap_eval.wording import MISSING, counted, unsupported
from pqtap_model.factors import ON_STACK

_FOLLOWING = ("flush", "cipher", "stamps", "emulated_by", "variant")
"""These follow from the peers, or a failed run lacks them."""
_SHARED = [name for name in KEY if name not in (*PEERS, *_FOLLOWING)]
_KEPT = (*_SHARED, "names", "kem_used", "sig_used", "kem_name", "sig_name", "broken_names", "conditions")


def make(data: Dataset) -> Iterator[Table]:
    """A table for each configuration that was planned with several pairs of peers."""
    runs = [row for row in data.view("run_groups") if row["kind"] == "handshakes" and not row["excluded"]]
    if all(row[name] in (ON_STACK, None) for row in runs for name in PEERS):
        return
    # By what was planned, since a pair that fails may have negotiated anything.
    planned = [
        row | {"kem_used": row["kem"], "kem_name": row["kem"], "classical_fallback": False} for row in runs
    ]
    left_out = group(data.unsupported(), lambda row: tuple(row[name] for name in _SHARED))
    for part in split(planned, (*PEERS, *_FOLLOWING)):
        lacking = left_out.get(tuple(part.rows[0][name] for name in _SHARED), [])
        results = {values(row, PEERS): "unsupported" for row in lacking}
        results |= {
            pair: _result(rows) for pair, rows in group(part.rows, lambda row: values(row, PEERS)).items()
        }
        if len(results) > 1:
            yield _table(data, part, results, lacking)


def _result(rows: list[Row]) -> str:
    """A run that the apparatus spoiled says nothing about its peers."""
    valid = sum(row["runs"] for row in rows if row["valid"])
    total = sum(row["runs"] - row["spoiled"] for row in rows)
    if not valid:
        return "fails" if total else "not measured"
    result = "refuses, as planned" if any(row["is_refusal"] for row in rows) else "works"
    return result if valid == total else f"{result} in {valid} of {total}"


def _table(data: Dataset, part: Slice, results: dict[tuple[object, ...], str], lacking: list[Row]) -> Table:
    first = part.rows[0]
    clients, servers = (sorted({str(pair[index]) for pair in results}) for index in (0, 1))

    def name(peer: str) -> str:
        return data.names.of("stack", first["stack"] if peer == ON_STACK else peer)

    def column(server: str) -> Column:
        field = f"server {server}"
        return Column(name(server), lambda row: row[field] or MISSING, [field], "Server", numeric=False)

    rows = [
        {key: first[key] for key in _KEPT}
        | {f"server {server}": results.get((client, server)) for server in servers}
        | {"client_peer": client}
        for client in clients
    ]
    failing = sum(result == "fails" for result in results.values())
    summary = f"Each client with each server. {counted(failing, 'pair')} had no valid run."
    return Table(
        part.keeping(rows),
        f"{summary} {unsupported(row['reason'] for row in lacking)}".strip(),
        [Column("Client", lambda row: name(row["client_peer"]), [], numeric=False), *map(column, servers)],
    )


EXHIBIT = Exhibit("Interoperation", "", "several clients or servers", "pqtap run interop", make)
