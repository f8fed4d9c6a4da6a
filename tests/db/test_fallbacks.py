"""`analyze`, the views and the worked query count the same fallbacks, and call the same ones unknown."""

import json

from pqtap_db import queries
from tests.db.folders import complete, failed, write_run

FALLBACKS = queries.named()["fallbacks"]


def test_connections_that_fell_back_count_although_none_is_complete(cli, db, shared):
    capture = shared / "captures/mercury-geneve-kyber.pcap"
    cli("load", capture)
    groups = json.loads(cli("analyze", capture, "--summary", "--format", "json").stdout)
    found = db.query(FALLBACKS)
    assert sum(row["fell_back"] or 0 for row in groups) == sum(row["handshakes"] or 0 for row in found) == 31
    assert db.column("select count(*) from handshakes where classical_fallback") == [31]
    assert db.column("select sum(failures) from runs where classical_fallback") == [31]
    assert [(row["handshakes"], row["unknown"]) for row in found if row["unknown"]] == [(None, 22)]
    assert db.column("select failures from latency where classical_fallback is null") == [22]


def test_analyze_gives_no_share_where_no_server_answered(cli, shared):
    command = ("analyze", shared / "captures/mercury-geneve-kyber.pcap", "--summary", "--transport", "quic")
    shown = cli(*command).stdout
    assert "22 (100.0 %) offered a post-quantum group and it is unknown how many got one." in shown
    assert "0 (0.0 %)" not in shown
    [row] = json.loads(cli(*command, "--format", "json").stdout)
    assert [row[name] for name in ("got_pq", "fell_back", "retried", "choice_unknown")] == [None] * 3 + [22]


def test_a_run_is_free_of_fallbacks_only_if_each_connection_tells(db, ask):
    seen = {"no": [False, False], "unknown": [False, None], "yes": [True, None, False]}
    for label, flags in seen.items():
        rows = [failed("no_finished", classical_fallback=flag) for flag in flags]
        write_run(db.results, rows, campaign=label, imported_from="x.pcap")
    write_run(
        db.results, [complete(1), complete(1, warmup=True)], campaign="planned", classical_fallback=True
    )
    flags = {row["campaign"]: row["classical_fallback"] for row in ask("table latency")}
    assert flags == {"no": False, "unknown": None, "yes": True, "planned": True}
    assert [(row["campaign"], row["handshakes"], row["unknown"]) for row in ask(FALLBACKS)] == [
        ("planned", 1, 0),
        ("unknown", None, 1),
        ("yes", 1, 1),
    ]
