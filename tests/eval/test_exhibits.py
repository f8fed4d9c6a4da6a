import math
import re
import shlex
from pathlib import Path

import pytest

from pqtap_eval.drawing.wording import MISSING
from pqtap_eval.report.presets import parse, presets
from pqtap_model.manifest import Capture
from tests.db.folders import complete, failed, hosts, write_run
from tests.eval.campaigns import HOSTILE, measure, rehearse
from tests.eval.reading import entries, parse_csv, rows

SUPPLIED_BY_EXPERIMENTS = [
    name
    for name, exhibit in presets().items()
    if re.fullmatch(r"pqtap run [a-z0-9 -]+", exhibit.supply) and "--series" not in exhibit.supply
]


def simple(db, campaign, totals, **manifest):
    """A run for each key agreement."""
    factors = manifest.pop("factors", {})
    for kem, total in totals.items():
        write_run(db.results, [total], campaign=campaign, factors={"kem": kem, **factors}, **manifest)


@pytest.mark.parametrize("name", presets())
def test_an_exhibit_is_made_where_the_data_supports_it_and_marks_broken_schemes(stocked, name):
    made = entries(stocked, name)
    assert made
    assert len({entry.path for entry in made}) == len(made)
    for entry in made:
        assert entry.item.part.rows
        if entry.grid:
            text = " ".join(str(cell) for line in entry.grid.lines for cell in line)
            assert text.count("SIKEp434") == text.count("SIKEp434†")
            assert "sikep434" not in text


def test_the_figure_in_the_developers_page_works(scratch, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/development.md").read_text()
    (text,) = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    monkeypatch.setitem(presets(), "mtu", parse(text)["mtu"])
    for mtu in (576, 1280, 1500):
        simple(scratch, "mtus", {"X25519": 1, "MLKEM768": 3000 / mtu}, factors={"mtu": mtu})
    (entry,) = entries(scratch, "mtu", "mtus")
    assert len(parse_csv(entry.files["csv"])) == 6
    assert b">ML-KEM-768<" in entry.files["svg"]
    assert entry.faults == []


@pytest.mark.parametrize("name", SUPPLIED_BY_EXPERIMENTS)
@pytest.mark.heavy
def test_the_experiments_that_an_exhibit_names_supply_it(scratch, name):
    _, _, *words = shlex.split(presets()[name].supply)
    experiments = [word for word in words if word != "--profile"]
    campaign = f"supply of {name}"
    rehearse(scratch.results, campaign, experiments, profiled="--profile" in words)
    first, *_ = entries(scratch, name, campaign)
    assert all(first.files.values())
    assert first.faults == []


def test_an_experiment_with_a_control_supplies_its_figure(scratch, tmp_path):
    (file := tmp_path / "night.toml").write_text('kem = "MLKEM768"\ncontrol = true')
    rehearse(scratch.results, "supply of control", [str(file)], profiled=False)
    assert {row["label"] for row in rows(scratch, "control", "supply of control")} == {
        "control-a",
        "control-b",
    }


@pytest.mark.parametrize(
    "other",
    [
        {"testbed": "lab"},
        {"label": "second"},
        {"factors": {"stack": "oqs-0.13"}},
        {"factors": {"mtu": 9000}},
        {"factors": {"mtu": None}},
        {"capture": Capture(backend="moongen", stamps="hardware", packets=1, dropped=0)},
        {"versions": {"openssl": "3.5.1"}},
        {"hosts": hosts()},
        {"overlap": 4},
    ],
    ids=str,
)
def test_what_differs_besides_the_algorithms_gets_a_table_of_its_own(scratch, other):
    campaign = str(other)
    simple(scratch, campaign, {"X25519": 1, "MLKEM768": 2})
    simple(scratch, campaign, {"X25519": 10, "MLKEM768": 20}, **other)
    tables = entries(scratch, "algorithms", campaign)
    assert sorted([row["total_ms"] for row in table.item.records] for table in tables) == [[1, 2], [10, 20]]
    assert len({table.path for table in tables}) == len({table.item.caption for table in tables}) == 2
    for figure in entries(scratch, "phases", campaign):
        part = figure.item.part
        assert len(set(map(part.label, part.rows))) == len(part.rows)


def test_the_gain_takes_the_pushed_runs_that_are_most_alike_on_the_same_testbed(scratch):
    simple(scratch, "gain-buffered", {"X25519": 5, "P-256": 8}, factors={"flush": "buffered"})
    simple(scratch, "gain-far", {"X25519": 1, "P-256": 1}, testbed="lab")
    simple(scratch, "gain-wide", {"X25519": 2, "P-256": 2, "X448": 2})
    simple(scratch, "gain-pushed", {"X25519": 4, "P-256": 5})
    others = ["gain-far", "gain-wide", "gain-pushed"]
    (figure,) = entries(scratch, "push-gain", "gain-buffered", *others)
    assert {row["kem"]: row["gain_ms"] for row in figure.item.records} == {"X25519": 1, "P-256": 3}
    assert "gain-pushed" in figure.item.caption
    assert not entries(scratch, "push-gain", "gain-buffered", "gain-far")

    simple(scratch, "gain-buffered", {"X25519": 3, "P-256": 3, "X448": 3})
    assert {row["pushed_total_ms"] for row in rows(scratch, "push-gain", "gain-buffered", *others)} == {3}


def test_the_expected_gain_is_the_difference_of_the_expectations(scratch):
    for flush, sigs in {
        "push": {"rsa:2048": (1, 3), "mldsa44": (5, 6)},  # expects 3 + 5 - 1 = 7
        "buffered": {"rsa:2048": (2, 7), "mldsa44": (13, 30)},  # expects 7 + 13 - 2 = 18
    }.items():
        for sig, (classical, new) in sigs.items():
            factors = {"sig": sig, "flush": flush}
            simple(scratch, "expected", {"X25519": classical, "MLKEM512": new}, factors=factors)
    (row,) = rows(scratch, "push-gain", "expected")
    assert (row["kem"], row["sig"], row["gain_ms"], row["expected_gain_ms"]) == (
        "MLKEM512",
        "mldsa44",
        24,
        11,
    )


def test_the_gain_is_not_taken_from_runs_under_another_kernel(scratch):
    totals = {"X25519": 5, "P-256": 8}
    simple(scratch, "new-kernel", totals, factors={"flush": "buffered"}, hosts=hosts("6.8"))
    simple(scratch, "old-kernel", totals, hosts=hosts("6.1"))
    simple(scratch, "same-kernel", totals, hosts=hosts("6.8"))
    assert not entries(scratch, "push-gain", "new-kernel", "old-kernel")
    assert entries(scratch, "push-gain", "new-kernel", "same-kernel")


def test_the_pools_of_one_configuration_say_what_tells_them_apart(scratch):
    for kernel in ("6.1", "6.8"):
        for kem in ("X25519", "MLKEM768"):
            measure(scratch.results, "kernels", kem, "rsa:2048", rounds=1, manifest={"hosts": hosts(kernel)})
    (table,) = entries(scratch, "configurations", "kernels", where={"kem": "X25519"})
    assert [line[0] for line in table.grid.lines] == ["kernel 6.1", "kernel 6.8"]
    figures = entries(scratch, "asymmetry", "kernels")
    assert [figure.key for figure in figures] == [f"kernels/asymmetry-kernel-{k}" for k in ("6.1", "6.8")]
    assert "kernel 6.8" in figures[1].item.caption


def test_conditions_that_follow_from_the_factors_split_no_figure(scratch):
    for stack, version in (("openssl-3.5", "3.5.9"), ("oqs-0.13", "3.4.0")):
        for kem, overlap in (("X25519", 10), ("MLKEM768", 3)):
            conditions = {"versions": {"openssl": version}, "overlap": overlap}
            simple(scratch, "explained", {kem: 1}, factors={"stack": stack}, **conditions)
    tables = entries(scratch, "algorithms", "explained")
    assert [(len(table.item.records), "version" in table.key) for table in tables] == [(2, False)] * 2
    assert "up to 10 connections at once" in tables[0].item.caption


def test_timeouts_are_infinite_and_can_be_drawn(scratch):
    for loss, timeouts in ((1, 0), (10, 10), (20, 40)):
        handshakes = [complete(5)] * (60 - timeouts) + [failed("timeout")] * timeouts
        for kem in ("X25519", "MLKEM768"):
            write_run(
                scratch.results,
                handshakes,
                campaign="timeouts",
                factors={"kem": kem, "link": f"loss {loss}%"},
            )
    (figure,) = entries(scratch, "loss-latency", "timeouts", where={"kem": "X25519"})
    written = parse_csv(figure.files["csv"])
    assert {row["link_loss_percent"]: (row["client_ms"], row["client_p95_ms"]) for row in written} == {
        "1.0": ("6.0", "6.0"),
        "10.0": ("6.0", "Infinity"),
        "20.0": ("Infinity", "Infinity"),
    }
    assert "50 handshakes failed" in figure.item.caption

    worst = {"link": "loss 20%"}
    spread = rows(scratch, "distributions", "timeouts", where=worst)[0]
    assert (spread["measure"], spread["p25_ms"], spread["p50_ms"]) == ("client", 6, math.inf)
    for entry in (entry for name in presets() for entry in entries(scratch, name, "timeouts", where=worst)):
        assert not entry.faults


def test_the_smallest_window_is_one_from_which_on_all_take_one_round_trip(scratch):
    counts = {
        "X25519": (1, 1, 1, 1),
        "MLKEM512": (1, 1, None, 1),
        "MLKEM768": (1, 2, 1, 1),
        "MLKEM1024": (3, 2, 2, 2),
    }
    for kem, trips in counts.items():
        for window, count in zip((2, 4, 10, 30), trips, strict=True):
            handshake = complete(99, round_trips=count)
            simple(scratch, "cwnd", {kem: handshake}, factors={"link": "lte-m", "initcwnd": window})
    (figure,) = entries(scratch, "windows", "cwnd")
    smallest = {row["kem"]: row["smallest_initcwnd"] for row in figure.item.records}
    assert smallest == {"X25519": 2, "MLKEM512": 30, "MLKEM768": 10, "MLKEM1024": None}
    assert "no count for 1 configuration." in figure.item.caption
    assert figure.faults == []


def test_the_pareto_front_has_no_beaten_classical_or_broken_pair(scratch):
    points = {"X25519": (1, 1), "sikep434": (2, 2), "kyber512": (5, 3), "kyber768": (6, 4), "hqc128": (4, 9)}
    for kem, (ms, size) in points.items():
        simple(scratch, "front", {kem: complete(ms, server_bytes=1000 * size)})
    assert {row["kem"] for row in rows(scratch, "pareto", "front") if row["on_front"]} == {
        "kyber512",
        "hqc128",
    }


def test_a_sweep_of_loss_keeps_other_links_apart(scratch):
    for link in (
        "none",
        "loss 1%",
        "loss 2%",
        "loss 3% rate 1mbit",
        "up loss 4%",
        "loss gemodel 1% 99% 100% 0%",
    ):
        measure(scratch.results, "losses", "X25519", "rsa:2048", rounds=1, link=link)
    assert {row["link"] for row in rows(scratch, "loss-latency", "losses")} == {"none", "loss 1%", "loss 2%"}


def test_lossy_links_also_show_the_clients_time(stocked):
    (table,) = entries(stocked, "links", "links")
    headings = [(column.group, column.heading) for column in table.grid.columns]
    assert ("6 ms RTT, 3% loss", "Client time") in headings
    assert ("6 ms RTT", "Wire") in headings
    assert ("6 ms RTT", "Client time") not in headings


def test_the_negotiation_table_shows_fallbacks_and_the_bytes_of_failures(stocked):
    (table,) = entries(stocked, "negotiation", "negotiation")
    assert [line[:6] for line in table.grid.lines] == [
        ["retry", "X25519/Kyber768, X25519", "X25519MLKEM768, X25519", "X25519 (fallback)", "2,082", "936"],
        ["failure", "X25519", "X25519MLKEM768", "none", "1,583", "7"],
    ]


def test_a_running_servers_table_has_a_line_for_each_outcome(stocked):
    (table,) = entries(stocked, "outcomes", "running")
    assert [line[:5] for line in table.grid.lines] == [
        ["X25519", "works", MISSING, "2", "3.00"],
        ["X25519MLKEM768", "refused", HOSTILE, "1", "1.00"],
        ["X25519MLKEM768", "works", MISSING, "2", "3.00"],
    ]
    assert [row["percent"] for row in table.item.records] == [None, None, pytest.approx(100 / 3)]


def test_only_a_web_chain_has_scts(scratch):
    for factors in ({}, {"certificates": "web"}, {"certificates": "web", "scts": "none"}):
        write_run(scratch.results, [1], campaign="scts", factors=factors)
    (table,) = entries(scratch, "configurations", "scts")
    assert {(row["certificates"], row["scts"]) for row in table.item.records} == {
        ("minimal", None),
        ("web", "issuer"),
        ("web", "none"),
    }
    assert "minimal certificates" in [line[0] for line in table.grid.lines]
    (alone,) = entries(scratch, "configurations", "scts", where={"certificates": "minimal"})
    assert "unknown" not in alone.caption


def test_the_device_shows_instructions_or_why_not_and_never_time(stocked):
    (table,) = entries(stocked, "embedded-handshakes")
    assert table.grid.lines[0][-2:] == ["1.23", "does not fit"]
    assert table.grid.groups[-1] == ("Million instructions", 2)
    assert "not time on a board" in table.item.caption


def test_library_shares_are_the_views(stocked):
    written = {row["kem"]: row for row in rows(stocked, "libraries", HOSTILE)}
    for row in stocked.query("select * from cpu_share"):
        assert written[row["kem"]][f"{row['side']}_{row['library']}_share"] == row["share"]


@pytest.mark.parametrize(
    ("order", "kems"),
    [
        ("level", ["X25519", "kyber512", "sikep434"]),
        ("name", ["kyber512", "sikep434", "X25519"]),
        ("bytes", ["X25519", "sikep434", "kyber512"]),
        (["SIKEp434", "x25519"], ["sikep434", "X25519", "kyber512"]),
    ],
)
def test_a_report_file_filters_and_orders_rows(stocked, order, kems):
    assert [
        row["kem"] for row in rows(stocked, "phases", "matrix", where={"sig": "RSA2048"}, order=order)
    ] == kems
