import csv

import pytest

from pqtap_model.link import Link

pytestmark = pytest.mark.alone

MS = 10**6


def test_the_tap_sees_each_direction_after_its_own_emulator(run):
    made = run(link="up delay 30ms down delay 60ms")
    assert 60 * MS < made.values("ch_to_sh_ns")[0] < 90 * MS
    assert 90 * MS < made.values("total_ns")[0] < 120 * MS
    assert made.manifest.emulation.emulator == "relay"
    assert made.manifest.emulation.rtt_ns >= 90 * MS


@pytest.mark.heavy
@pytest.mark.sample
def test_a_lossy_run_is_valid_and_records_its_loss(run):
    made = run(link="delay 5ms loss 10%", min_handshakes=60, overlap=30)
    flows = (made.manifest.emulation.up, made.manifest.emulation.down)
    assert sum(flow.lost for flow in flows) / sum(flow.packets for flow in flows) == pytest.approx(
        0.1, abs=0.04
    )
    assert sum(made.values("client_retransmissions")) > 0
    assert sum(made.values("server_retransmissions")) > 0


def test_timeouts_are_rows_and_rank_as_infinite(run, pqtap):
    made = run(link="delay 10ms loss 20%", timeout="150ms", min_handshakes=70, overlap=4)
    timeouts = [row for row in made.rows if row["status"] == "timeout" and row["warmup"] == "false"]
    (row,) = pqtap.sql("select failures, timeouts, client_p95_ms = 'infinity' as infinite from latency")
    assert len(timeouts) > 7
    assert (row["timeouts"], row["infinite"]) == (len(timeouts), True)


@pytest.mark.heavy
def test_overlapping_connections_keeps_the_medians(run):
    keys = {"sig": "mldsa87", "kem": "X25519MLKEM768", "link": "delay 75ms", "min_handshakes": 20}
    alone, overlapped = run(**keys, overlap=1), run(**keys, overlap=10)
    assert overlapped.manifest.measured_ns < alone.manifest.measured_ns / 4
    for column in ("ch_to_sh_ns", "total_ns", "client_ns", "server_bytes"):
        assert overlapped.median(column) == pytest.approx(alone.median(column), rel=0.02)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("keys", "round_trips"),
    [
        ({"sig": "dilithium3"}, 1),
        ({"sig": "dilithium5"}, 2),
        ({"kem": "hqc192"}, 1),
        ({"kem": "hqc256"}, 2),
        ({"sig": "sphincsharaka128fsimple"}, 2),
        ({"sig": "sphincsharaka192fsimple"}, 3),
        ({"sig": "sphincsharaka256fsimple"}, 4),
        ({"sig": "dilithium5", "link": "rtt1s", "overlap": 3}, 2),
    ],
    ids=str,
)
def test_round_trips_are_those_of_the_papers_one_second_column(run, pqtap, keys, round_trips):
    made = run(**{"stack": "oqs-0.7.2", "link": "delay 50ms", "min_handshakes": 4, **keys})
    assert pqtap.sql("select round_trips from latency") == [{"round_trips": round_trips}]
    assert made.manifest.emulation.rtt_ns == pytest.approx(
        Link.parse(made.manifest.factors["link"]).rtt_ns, rel=0.05
    )


@pytest.mark.heavy
@pytest.mark.sample(link="5g")
@pytest.mark.parametrize("link", ["loss10", "lte-m", "5g", "delay 5ms 2ms loss gemodel 2% 30%"])
def test_runs_on_bad_links_stay_valid(run, link):
    made = run(kem="X25519MLKEM768", sig="mldsa44", link=link, min_handshakes=10)
    assert sum(row["status"] == "complete" for row in made.rows) >= 8


@pytest.mark.heavy
def test_one_megabit_gives_the_papers_times(run, shared):
    families = (
        "kyber512",
        "kyber768",
        "kyber1024",
        "hqc",
        "dilithium2",
        "dilithium3",
        "dilithium5",
        "falcon",
        "sph",
    )
    with (shared / "reference/table4_scenarios.csv").open() as file:
        rows = [
            row
            for row in csv.DictReader(file)
            if row["kem"].startswith(families) or row["sig"].startswith(families)
        ]
    assert len(rows) == 17
    for row in rows:
        made = run(stack="oqs-0.7.2", kem=row["kem"], sig=row["sig"], link="1mbit", min_handshakes=4)
        ours = min(int(one["t_fin_ns"]) - int(one["t_ch_end_ns"]) for one in made.rows[1:]) / MS
        paper = float(row["rate1mbit_ms"])
        print(row["kem"], row["sig"], ours, paper)
        assert abs(ours - paper) <= 0.05 * paper + 1, row
