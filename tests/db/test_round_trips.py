import math

import pytest

from pqtap_db import queries
from pqtap_model.manifest import Emulation, Usage
from tests.db.folders import MS, SIDES, complete, failed, write_run


def counted(ms, trips):
    return complete(ms, round_trips=trips, t_start_ns=1, connect_ns=(ms + 10) * MS)


def computing(ms):
    """Both sides together compute for so long in each handshake."""
    each = Usage(handshakes=10, cpu_user_ns=round(5 * ms * MS), cpu_system_ns=0, peak_rss_bytes=1)
    return dict.fromkeys(SIDES, each)


@pytest.mark.parametrize(
    "link", ["none", "delay 2ms", "delay 25ms rate 20mbit", "lte-m", "delay 9ms 1ms", None]
)
def test_round_trips_are_the_median_of_the_runs_medians_on_any_link(db, ask, link):
    for trips in ([1, 1, 1, 1, 1, 1, 9], [2, 2, 1], [3, 2, 3]):
        write_run(db.results, [counted(500, count) for count in trips], factors={"link": link})
    assert ask("select round_trips, connect_ms from latency") == [{"round_trips": 2, "connect_ms": 510}]
    assert sorted(run["round_trips"] for run in ask("table run_latency")) == [1, 2, 3]


def test_a_minority_of_handshakes_gives_no_count(db, ask):
    timeout = failed("timeout", t_start_ns=1)
    runs = {
        "untold": [counted(25, 1), counted(25, None), counted(25, None)],
        "late": [counted(25, 1), timeout, timeout],
        "mostly told": [counted(25, 1), counted(25, 1), counted(25, None)],
    }
    for label, rows in runs.items():
        write_run(db.results, rows, label=label, factors={"link": "delay 10ms"})
    assert {row["label"]: (row["round_trips"], row["connect_ms"]) for row in ask("table latency")} == {
        "untold": (None, 35),
        "late": (None, math.inf),
        "mostly told": (1, 35),
    }


@pytest.mark.parametrize(
    ("link", "total_ms", "manifest", "trips"),
    [
        ("delay 50ms", 150, {}, 1),
        ("delay 50ms", 215, {"usage": computing(15)}, 2),
        ("up delay 70ms", 215, {"usage": computing(5)}, 3),
        ("delay 2ms", 9.5, {"usage": computing(5.4)}, None),  # P-521 with rsa:4096 takes one
        ("delay 50ms", 215, {}, None),
        ("delay 0.2ms", 0.81, {"usage": computing(0.25), "emulation": Emulation(rtt_ns=560_000)}, None),
        ("delay 50ms 5ms", 150, {}, None),
        ("delay 50ms loss 1%", 150, {}, None),
        ("delay 50ms rate 1mbit", 150, {}, None),
        ("none", 1, {}, None),
    ],
)
def test_a_run_without_flights_has_a_count_only_where_time_proves_it(
    db, ask, link, total_ms, manifest, trips
):
    write_run(db.results, [total_ms], factors={"link": link}, **manifest)
    assert ask("select round_trips, connect_ms from latency") == [{"round_trips": trips, "connect_ms": None}]


def test_the_query_for_extra_round_trips_lists_rows_without_a_count(db, ask):
    runs = {"one": counted(1, 1), "two": counted(1, 2), "old": complete(1), "untold": counted(1, None)}
    for link, row in zip(("1mbit", "5g", "lte-m", "loss10"), runs.values(), strict=True):
        write_run(db.results, [row], factors={"link": link})
    rows = ask(queries.resolve("extra-round-trips"))
    assert {row["link"]: (row["round_trips"], row["remark"]) for row in rows} == {
        "5g": (2, None),
        "lte-m": (None, "no count: try pqtap load --redissect"),
        "loss10": (None, "no count: the capture cannot tell"),
    }
