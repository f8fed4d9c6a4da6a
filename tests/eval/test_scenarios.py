"""A label stands for its factors: in figures, tables, captions, costs and macros."""

import itertools
import re

import numpy as np
import pytest

from pqtap_eval.drawing.chart import Chart
from pqtap_eval.report.build import plan
from pqtap_eval.report.settings import Settings
from tests.db.folders import MS, complete, write_run
from tests.eval.looking import bars, legend, lines, panels
from tests.eval.reading import entries, lines_of, named, rows, said, source, svg_texts

HYBRID = "X25519MLKEM768"
SCENARIOS = {
    "today": {"kem": "X25519", "sig": "ecdsa_p256"},
    "hybrid": {"kem": HYBRID, "sig": "ecdsa_p256"},
    "ML-DSA": {"kem": HYBRID, "sig": "mldsa44"},
    "Kestrel (ours)": {"kem": HYBRID, "sig": "ecdsa_p256", "extra_bytes": 16_316},
}
LINKS = {"delay 10ms": "20 ms RTT", "delay 10ms loss 1%": "20 ms RTT, 1% loss"}
OWN = "site@0123456789ab"


def last_byte_ms(label, link):
    return 100 + 2 * list(SCENARIOS).index(label) + 50 * ("loss" in link)


@pytest.fixture(scope="module")
def migration(scratch):
    """The handshake doubles with ML-DSA, while the last byte moves by 4 %. Each run's times rise evenly."""
    for position, (label, link) in enumerate(itertools.product(SCENARIOS, LINKS)):
        size, ms = 4000 * (1 + position // 2), last_byte_ms(label, link)
        handshakes = [
            complete(20 + 20 * (label == "ML-DSA"), ttlb_ns=(ms + step) * MS, server_bytes=size)
            for step in range(-30, 31)
        ]
        factors = {**SCENARIOS[label], "link": link, "page_bytes": 30_000, "certificates": OWN}
        for index in range(1, 7):
            stated = {"label": label, "position": position, "round": index}
            write_run(scratch.results, handshakes, campaign="migration", factors=factors, **stated)
    return scratch


def test_scenarios_stand_along_the_axis_under_their_labels_alone(migration):
    (figure,) = entries(migration, "plot", "migration", x="label")
    assert {(label, link): ms for (_, label, link), ms in bars(figure).items()} == pytest.approx(
        {(label, name): last_byte_ms(label, link) for label in SCENARIOS for link, name in LINKS.items()}
    )
    assert "“Kestrel (ours)” has X25519MLKEM768 + ECDSA P-256, 16.316 kB extra" in figure.caption


def test_no_default_item_splits_the_scenarios_or_spells_them_out(migration):
    made = [e for section in plan(source(migration, "migration"), Settings()) for e in section.entries]
    for name in ("plot", "phases", "distributions", "tails", "pareto", "volume", "configurations"):
        shown = {frozenset(row.label for row in each.item.part.rows) for each in made if each.name == name}
        assert shown == {frozenset(SCENARIOS)}, name
    for entry in (each for each in made if each.kind in ("plot", "table")):
        printed = str(entry.grid.lines) if entry.grid else " ".join(svg_texts(entry.files["svg"]))
        assert not re.search(r"extra|no label|unknown|site|012345", printed), entry.key
        assert not re.search(r"['{}]\w*' against|Bands", entry.caption), entry.key
        assert entry.faults == []


def test_a_scenario_has_one_colour_and_one_marker_throughout(migration):
    made = [e for section in plan(source(migration, "migration"), Settings()) for e in section.entries]
    charts = [each for each in made if isinstance(each.item.body, Chart) and "today" in each.item.body.styled]
    assert len(charts) >= 3
    assert len({tuple(each.styles[label] for label in SCENARIOS) for each in charts}) == 1
    for part in (0, 1):
        assert len({charts[0].styles[label][part] for label in SCENARIOS}) == len(SCENARIOS)


def test_the_first_scenario_is_the_baseline_in_the_time_to_the_last_byte(migration):
    (table,) = entries(migration, "costs", "migration")
    assert [(line["Configuration"], line["%"]) for line in lines_of(table.grid)][:3] == [
        ("hybrid, 20 ms RTT", "2.0"),
        ("ML-DSA, 20 ms RTT", "4.0"),
        ("Kestrel (ours), 20 ms RTT", "6.0"),
    ]
    stored = dict(map(dict.values, migration.query("select pool::text, percent from cost")))
    assert all(row["percent"] == pytest.approx(stored[row["pool"]]) for row in table.item.records)
    assert [text.partition(" than")[0] for text in said(migration, "migration")] == [
        f"Time to last byte is {percent}.0 % ({percent}.0 to {percent}.0) higher with “{label}”"
        for label, percent in (("Kestrel (ours)", 6), ("ML-DSA", 4), ("hybrid", 2))
    ]


def test_two_scenarios_head_the_columns_of_their_costs_and_are_in_no_row(migration):
    (table,) = entries(migration, "costs", "migration", where={"label": ["today", "ML-DSA"]})
    assert [(line["Configuration"], line["today"], line["ML-DSA"]) for line in lines_of(table.grid)] == [
        ("20 ms RTT", "100", "104"),
        ("20 ms RTT, 1% loss", "150", "154"),
    ]
    assert table.caption.startswith("What ML-DSA costs over today.")
    assert "“today” has X25519 + ECDSA P-256" in table.caption


def test_a_scenario_can_be_the_baseline_of_a_figure(migration):
    found = rows(migration, "plot", "migration", baseline={"label": "hybrid"}, relative="difference")
    assert sorted({row["ttlb_ms_difference"] for row in found}) == [-2, 2, 4]


@pytest.mark.parametrize(
    ("name", "show"), [("plot", {"baseline": {"label": "today"}}), ("compare", {"a": "label=today"})]
)
def test_a_caption_tells_what_the_baseline_has_from_what_all_have(migration, name, show):
    caption = entries(migration, name, "migration", **show)[0].caption
    assert f"The baseline has X25519 + ECDSA P-256. All others have {HYBRID}." in caption
    assert HYBRID not in re.search(r"Campaign .*?\. ", caption)[0]


def test_a_figure_by_one_factor_of_the_scenarios_names_the_others_that_change_with_it(migration):
    where = {"label": ["today", "ML-DSA"]}
    (figure,) = entries(migration, "plot", "migration", x="sig", series="link", where=where)
    assert {name for _, name, _ in bars(figure)} == {"X25519 + ECDSA P-256", f"{HYBRID} + ML-DSA-44"}
    (figure,) = entries(migration, "plot", "migration", x="sig", series="kem")
    assert len(bars(figure)) == len(SCENARIOS) * len(LINKS)


def write_scenarios(db, campaign, milliseconds):
    for position, (label, ms) in enumerate(milliseconds.items()):
        experiment, _, scenario = label.rpartition("/")
        stated = {"label": label, "experiment": experiment, "position": position}
        factors = SCENARIOS.get(scenario, SCENARIOS["today"])
        for index in range(1, 7):
            write_run(db.results, [ms], campaign=campaign, factors=factors, round=index, **stated)


def test_scenarios_beside_a_control_keep_their_files_names(scratch):
    write_scenarios(scratch, "controlled", {"today": 10, "ML-DSA": 11, "control-a": 10, "control-b": 10})
    made = [e.key for section in plan(source(scratch, "controlled"), Settings()) for e in section.entries]
    assert {
        f"controlled/{name}" for name in ("control", "configurations", "configurations-label-control")
    } <= {*made}


def test_of_two_experiments_each_is_named_and_has_its_own_baseline(scratch):
    write_scenarios(scratch, "both", {"a/today": 10, "a/ML-DSA": 12, "b/today": 20, "b/ML-DSA": 28})
    assert said(scratch, "both")[0].endswith("than with “today” (b): 28.0 against 20.0 ms.")
    found = rows(scratch, "plot", "both", baseline={"label": "today"})
    assert {row["label"]: round(row["total_ms_percent"]) for row in found} == {"a/ML-DSA": 20, "b/ML-DSA": 40}


def test_macros_have_percentiles_under_keys_without_a_hash(migration):
    found = named(migration, "costs", "migration")["migration/Kestrel-ours/link-delay-10ms-loss-1"]
    assert (found["ttlb_ms"], found["ttlb_p95_ms"], found["ttlb_p99_ms"]) == ("156", "183", "186")
    assert found["cost"] == "4.0 % (4.0 to 4.0) more"


@pytest.mark.parametrize("marks", ["cdf", "ccdf"])
def test_a_distribution_has_the_share_of_handshakes_at_each_time(migration, marks):
    (figure,) = entries(migration, "plot", "migration", marks=marks, where={"link": "delay 10ms"})
    assert list(legend(figure).values()) == list(SCENARIOS)
    times, shares = lines(figure, *panels(figure))["ML-DSA"].T
    for ms in (80, 104, 130):
        done = 100 * (ms - 73) / 61
        level = shares[np.searchsorted(times, ms + 0.5) - 1]
        assert level == pytest.approx(done if marks == "cdf" else 100 - done, abs=1.01)
    assert ("logarithmic" in figure.caption) == (marks == "ccdf")


def test_tails_leave_out_no_configuration_for_having_fewer_handshakes_than_another(scratch):
    for kem, count in (("X25519", 300), (HYBRID, 50)):
        handshakes = [complete(ms, client_ns=ms * MS) for ms in range(1, count + 1)]
        write_run(scratch.results, handshakes, campaign="uneven", factors={"kem": kem, "link": "loss 1%"})
    (figure,) = entries(scratch, "tails", "uneven")
    assert list(legend(figure).values()) == ["X25519", HYBRID]
    assert entries(scratch, "tails", "uneven", where={"kem": HYBRID}) == []


def test_campaigns_stand_along_an_axis_by_date(scratch):
    for campaign, ms in (("zeta night", 1), ("alpha night", 2)):
        write_run(scratch.results, [ms], campaign=campaign, started_at=f"2025-01-0{ms}T00:00:00Z")
    show = {"x": "campaign", "where": {"campaign": ["alpha night", "zeta night"]}}
    (figure,) = entries(scratch, "plot", **show)
    assert figure.key == "_all/plot"
    assert [(name, round(ms, 6)) for (_, name, _), ms in bars(figure).items()] == [
        ("zeta night", 1),
        ("alpha night", 2),
    ]


@pytest.mark.parametrize(("labels", "costs"), [(("all-kem", "all-sig"), []), (("old", "new"), ["label"])])
def test_the_experiments_of_release_0_2_are_no_scenarios(scratch, labels, costs):
    campaign = " and ".join(labels)
    for position, (label, sig) in enumerate(zip(labels, ("rsa:2048", "mldsa44"), strict=True)):
        write_run(
            scratch.results, [1], campaign=campaign, label=label, position=position, factors={"sig": sig}
        )
    assert source(scratch).db.column("select factor from cost where campaign = %s", [campaign]) == costs
