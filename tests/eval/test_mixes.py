"""A mix's numbers are those of the weighted population, wherever they are shown."""

import math
import re
from pathlib import Path

import numpy as np
import pytest

import pqtap_db
from pqtap.summary.mixes import print_mix
from pqtap_eval.drawing.wording import bracketed, number
from pqtap_eval.report.build import write_report
from pqtap_eval.report.mixes import mixes_of
from pqtap_eval.report.settings import Settings
from pqtap_model.errors import UsageError
from pqtap_model.intervals import Estimate
from pqtap_model.manifest import Check, LeftOut
from pqtap_model.tomlfile import read_toml
from pqtap_testbed.planning.request import make_plan
from tests.db.folders import failed, hosts, write_run
from tests.eval.campaigns import HOSTILE
from tests.eval.reading import entries, named, parse_csv, said, source
from tests.support.mixes import Users, part_of, percentiles, stalls, visits, write_mix, write_part

LINKS = {
    "cable": Users(0.5, 90, visits=70, drift=0.002),
    "3g": Users(0.3, 1300, visits=20),
    "5g": Users(0.2, 200, visits=45, scatter=0.05, loss=0.3, timeouts=0.01),
}
MIX = {"link": {link: users.share for link, users in LINKS.items()}, "mode": {"full": 0.75, "resume": 0.25}}
SCENARIOS = {"today": {"page_bytes": 30_000}, "later": {"page_bytes": 30_000, "sig": "mldsa44"}}
TWO = {"link": {"cable": 0.9, "lte": 0.1}}
STEADY = [[10 + index / 100 for index in range(60)]] * 6


@pytest.fixture(scope="module")
def times(scratch):
    """Those of the campaign `web`, by label, link and mode."""
    dice, found = np.random.default_rng(32), {}
    for link, users in LINKS.items():
        for mode, speed in (("full", 1), ("resume", 0.8)):
            for label, runs in zip(SCENARIOS, visits(dice, users, 6), strict=True):
                found[label, link, mode] = (speed * runs).round(6)
    write_mix(
        scratch.results,
        SCENARIOS,
        MIX,
        lambda label, link, mode: found[label, link, mode].tolist(),
        campaign="web",
    )
    return found


def view(db, campaign, name="mix"):
    pqtap_db.catch_up(db)
    order = "position, scenario" + ", place" * (name != "mix")
    return db.query(f"select * from {name} where campaign = %s order by {order}", [campaign])


def population(times, label, mix=MIX):
    own = [
        (runs, mix["link"].get(link, 0) * mix["mode"][mode])
        for (its, link, mode), runs in times.items()
        if its == label
    ]
    return zip(*((runs, share) for runs, share in own if share), strict=True)


def found_percentiles(row):
    return [float(row[f"p{percent}_ms"]) for percent in (50, 95, 99)]


def report(db, folder, campaign, text):
    (file := folder / "report.toml").write_text(text)
    pqtap_db.catch_up(db)
    write_report(db, [campaign], folder / "out", Settings.parse(read_toml(file), file.name))
    return folder / "out"


def test_the_view_has_the_percentiles_and_shares_of_the_weighted_population(scratch, times):
    rows = view(scratch, "web")
    assert [(row["label"], row["baseline"], row["measure"]) for row in rows] == [
        ("today", None, "ttlb"),
        ("later", "today", "ttlb"),
    ]
    for row, cpu_ms in zip(rows, (1, 2), strict=True):
        parts, shares = population(times, row["label"])
        assert found_percentiles(row) == pytest.approx(percentiles(parts, shares), abs=1e-9)
        assert row["stall_percent"] == pytest.approx(stalls(parts, shares))
        slow = np.dot([np.mean(own >= 1000) for own in parts], shares)
        assert row["stall_percent"] < 5 < 30 < row["over_1s_percent"] == pytest.approx(100 * slow)
        assert row["server_cpu_ms"] == pytest.approx(cpu_ms * (0.75 + 0.25 / 2))
        assert row["p95_ci_low_ms"] < row["p95_ms"] < row["p95_ci_high_ms"] < math.inf
        assert row["failures"] == sum(np.isinf(own).sum() for own in parts) > 0
    today, later = rows
    assert later["p95_cost_percent"] == pytest.approx(100 * (later["p95_ms"] / today["p95_ms"] - 1))
    assert later["stall_cost_points"] == pytest.approx(later["stall_percent"] - today["stall_percent"])
    assert later["server_cpu_cost_percent"] == pytest.approx(100)
    assert {value for name, value in today.items() if "cost" in name} == {None}


def test_the_parts_say_who_pays(scratch, times):
    parts = [row for row in view(scratch, "web", "mix_parts") if row["label"] == "later"]
    costs = {row["pool"]: row for row in scratch.query("select * from cost where campaign = 'web'")}
    added = [row["share_percent"] * costs[row["pool"]]["difference_ms"] for row in parts]
    edge = view(scratch, "web")[1]["p95_ms"]
    for row, own in zip(parts, added, strict=True):
        assert row["cost_percent"] == pytest.approx(costs[row["pool"]]["percent"])
        assert row["cost_percent_ci_low"] == pytest.approx(costs[row["pool"]]["percent_ci_low"])
        assert row["added_percent"] == pytest.approx(100 * own / sum(added))
        runs = times["later", row["own"]["link"], row["own"]["mode"]]
        least, most = (20 * row["share_percent"] * np.mean(each) for each in (runs > edge, runs >= edge))
        assert least - 1e-5 <= row["tail_percent"] <= most + 1e-5
    assert sum(row["tail_percent"] for row in parts) == pytest.approx(100)


def test_a_part_and_its_configuration_have_macros(scratch, times):
    macros = named(scratch, "mix-parts", "web")
    own = {"link": "3g", "mode": "resume"}
    (row,) = (
        row for row in view(scratch, "web", "mix_parts") if (row["label"], row["own"]) == ("later", own)
    )
    part, configuration = (macros[f"web/{key}later/link-3g/mode-resume"] for key in ("mix-parts/", ""))
    for name in ("share_percent", "median_ms", "cost_percent", "cost_percent_ci_low", "added_percent"):
        assert part[name] == number(row[name])
    for name in ("difference_ms", "difference_ci_low_ms", "difference_ci_high_ms"):
        assert part[name] == configuration[name] == number(row[name])
    assert part["cost"] == configuration["cost"]
    names = ("total_tls_bytes", "client_tls_bytes", "server_cpu_ms", "baseline")
    assert [configuration[name] for name in names] == ["1,800", "500", "1.00", "RSA-2048"]


def test_the_view_the_summary_and_the_report_give_one_answer(scratch, times, capsys):
    _, row = view(scratch, "web")
    cost = Estimate(*(row[f"p95_cost_percent{end}"] for end in ("", "_ci_low", "_ci_high")))
    value = f"{number(row['p95_ms'])} [{number(row['p95_ci_low_ms'])}, {number(row['p95_ci_high_ms'])}]"
    print_mix(*mixes_of(source(scratch, "web")))
    printed = capsys.readouterr().out
    figure, values, costs = entries(scratch, "mix", "web")
    for table, cell in ((values, value), (costs, bracketed(cost, signed=True))):
        assert cell in printed
        assert cell in table.grid.lines[-1]
        assert table.item.records[-1]["p95_cost_percent"] == cost.value
    drawn = {each["percentile"]: each["visit_ms"] for each in figure.item.records if each["label"] == "later"}
    assert drawn == {percent: row[f"p{percent}_ms"] for percent in (50, 95, 99)}
    for entry in (figure, values, costs):
        assert "Time to last byte over the whole mix" in entry.caption
        assert not entry.faults
    macros = named(scratch, "mix", "web")["web/mix/later"]
    assert (macros["p95_ms"], macros["p95_cost"]) == (number(row["p95_ms"]), f"{bracketed(cost, '%')} more")
    assert macros["failures"] == number(row["failures"]) != "0"
    finding = said(scratch, "web")[0]
    assert finding.startswith("Time to last byte over the whole mix")
    for text in (finding, printed):
        assert re.search(r"“3G, full handshake” \(22.5 % of visits\) has \d+ % of the added time", text)


def test_a_report_file_replaces_one_factors_weights(scratch, times, tmp_path):
    before = view(scratch, "web")
    out = report(scratch, tmp_path, "web", '[mix]\nLink = { CABLE = 1, 5g = "3 %" }\n[[show]]\nname = "mix"')
    for row in parse_csv((out / "campaigns/web/mix-table.csv").read_bytes()):
        parts, shares = population(times, row["label"], MIX | {"link": {"cable": 0.25, "5g": 0.75}})
        assert found_percentiles(row) == pytest.approx(percentiles(parts, shares), abs=1e-9)
    assert re.search(
        r"Weights: \D*25 %, .* 0 %, .* 75 % \(from the report file\);", (out / "index.html").read_text()
    )
    assert view(scratch, "web") == before


def test_a_weight_for_a_value_that_was_not_measured_is_named(scratch, times, tmp_path):
    out = report(scratch, tmp_path, "web", '[mix]\nlink = { cable = 3, dsl = 1 }\n[[show]]\nname = "mix"')
    for row in parse_csv((out / "campaigns/web/mix-table.csv").read_bytes()):
        assert row["p50_ms"] == ""
        assert row["missing"].startswith("link=dsl, mode=full (18.75 %): not measured; link=dsl, mode=resume")


@pytest.mark.parametrize(
    ("campaign", "text", "cause"),
    [
        ("web", "ip = { 4 = 1, 6 = 1 }", "weighs ip, but these campaigns mix link and mode"),
        ("author", "link = { lte = 1 }", "mix no factor"),
        ("web", "link = { ltee = 1 }", "report.toml: link: Bad link"),
        ("web", "link = { lte = -1 }", "weight of 'lte' is -1"),
    ],
)
def test_weights_that_cannot_apply_are_refused(authored, times, tmp_path, campaign, text, cause):
    with pytest.raises(UsageError, match=cause):
        report(authored, tmp_path, campaign, f"[mix]\n{text}")


def spoil(results, kind, **run):
    """Writes what there is of a part that has no numbers."""
    lte = {"factors": {"link": "lte"}, "mix": part_of("b", TWO, link="lte"), "label": "b", **run}
    if kind == "unsupported":
        left_out = LeftOut(label="b", factors=lte["factors"], reason="go lacks it", mix=lte["mix"])
        write_run(results, [1], unsupported=[left_out], **run)
    elif kind == "invalid":
        write_run(
            results, [1], invalid_reason="packets were dropped", checks={"drops": Check(result="fail")}, **lte
        )
    elif kind == "crashes":
        write_run(results, [failed("alert")], invalid_reason="all failed", **lte)
    elif kind == "errors":
        write_run(results, [*STEADY[0], failed("alert")], **lte)
    elif kind == "timeouts":
        write_part(results, "b", TWO, {"link": "lte"}, [[1, math.inf]] * 6, **run)
    elif kind != "absent":
        write_run(results, STEADY[0], hosts=hosts(), **lte)
    if kind == "two pools":
        write_run(results, STEADY[0], **lte)


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        ("absent", "not measured"),
        ("unsupported", "unsupported: go lacks it"),
        ("invalid", "invalid: packets were dropped"),
        ("crashes", "failing"),
        ("errors", "failing"),
        ("timeouts", "failing"),
        ("two pools", "its runs were made under several conditions"),
        ("other kernel", "its conditions are not those of the first part"),
    ],
)
@pytest.mark.heavy
@pytest.mark.sample
def test_a_part_without_numbers_is_named_and_not_weighted_away(scratch, tmp_path, kind, reason):
    campaign = f"lacks-{kind.replace(' ', '-')}"
    write_mix(
        scratch.results,
        {"a": {}, "b": {}},
        TWO,
        lambda label, link: STEADY * ((label, link) != ("b", "lte")),
        campaign=campaign,
        hosts=hosts("6.1") if kind == "other kernel" else {},
    )
    spoil(scratch.results, kind, campaign=campaign)
    whole, lacking = view(scratch, campaign)
    assert (whole["missing"], whole["p50_ms"]) == (None, 10.29)
    assert lacking["missing"].startswith(f"link=lte (10 %): {reason}")
    assert lacking["missing_percent"] == pytest.approx(10)
    assert {x for name, x in lacking.items() if re.match(r"p\d|stall|over|server", name)} == {None}
    assert re.match(
        rf"“b” has no numbers, since it lacks .*\(10 % of visits\): {reason}", said(scratch, campaign)[0]
    )
    out = report(scratch, tmp_path, campaign, '[mix]\nlink = { cable = 1 }\n[[show]]\nname = "mix"')
    written = parse_csv((out / f"campaigns/{campaign}/mix-table.csv").read_bytes())
    assert [row["p50_ms"] for row in written] == ["10.29", "10.29"]


def test_a_scenario_may_have_other_parts_or_be_wholly_unsupported(scratch):
    left_out = [
        LeftOut(label=HOSTILE, factors={"link": link}, reason="no", mix=part_of(HOSTILE, TWO, link=link))
        for link in TWO["link"]
    ]
    write_mix(
        scratch.results, {"z": {}}, TWO, lambda *_, **__: STEADY, campaign="uneven", unsupported=left_out
    )
    slower = (2 * np.array(STEADY)).tolist()
    write_part(
        scratch.results, "fixed", {}, {}, slower, factors={"link": "dsl"}, campaign="uneven", position=2
    )
    _, fixed, absent = view(scratch, "uneven")
    assert (fixed["baseline"], fixed["p50_cost_percent"]) == ("z", pytest.approx(100))
    assert (absent["scenario"], absent["missing_percent"]) == (HOSTILE, pytest.approx(100))
    figure, *_ = entries(scratch, "mix", "uneven")
    assert "Weights of “fixed”: none." in figure.caption
    assert f"“{HOSTILE}” has no numbers" in figure.caption
    assert len(entries(scratch, "mix-parts", "uneven")[0].grid.lines) == 5


def test_a_baseline_without_numbers_is_not_replaced(scratch):
    write_mix(
        scratch.results,
        {"a": {}, "b": {}, "c": {}},
        TWO,
        lambda label, link: STEADY * ((label, link) != ("a", "lte")),
        campaign="no base",
    )
    assert [(row["baseline"], row["p50_cost_percent"]) for row in view(scratch, "no base")[1:]] == [
        ("a", None)
    ] * 2


def test_few_visits_give_no_tail_few_rounds_no_interval_and_timeouts_no_cost(scratch):
    def runs(label, link):
        return [[*STEADY[0][:9], math.inf if label == "b" else 11]] * 5 if link == "cable" else STEADY * 3

    write_mix(scratch.results, {"a": {}, "b": {}}, TWO, runs, campaign="few")
    a, b = view(scratch, "few")
    # Its 1,130 visits are worth 62, since 50 of them weigh nine tenths.
    assert (a["p95_ms"], a["p99_ms"], a["runs"]) == (11, None, 5)
    assert {x for name, x in b.items() if "_ci_" in name} == {None}
    assert (b["p95_ms"], b["p95_cost_percent"], b["stall_cost_points"]) == (math.inf, None, pytest.approx(9))


def test_without_a_95th_percentile_no_part_is_blamed_for_the_tail(scratch):
    write_mix(scratch.results, {"a": {}}, TWO, lambda *_, **__: [STEADY[0][:40]], campaign="no tail")
    assert view(scratch, "no tail")[0]["p95_ms"] is None
    assert [row["tail_percent"] for row in view(scratch, "no tail", "mix_parts")] == [None, None]


@pytest.mark.parametrize(
    ("mix", "measure"),
    [
        ({"link": {"none": 0.5, "lte": 0.5}}, "total"),
        ({"link": {"none": 0.5, "5g": 0.5}}, "client"),
        ({"transport": {"tcp": 0.5, "quic": 0.5}}, "client"),
        ({"page_bytes": {1000: 0.5, 2000: 0.5}}, "ttlb"),
        ({"page_bytes": {0: 0.5, 2000: 0.5}}, "total"),
    ],
)
def test_one_time_fits_all_parts(scratch, mix, measure):
    write_mix(scratch.results, {"": {}}, mix, lambda *_, **__: STEADY[:1], campaign=str(mix))
    (row,) = view(scratch, str(mix))
    assert (row["measure"], row["p50_ms"]) == (measure, 10.29)


def test_the_manuals_files_are_valid(tmp_path):
    page = (Path(__file__).parents[2] / "docs/experiments.md").read_text()
    _, experiment, paper = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    (file := tmp_path / "own.toml").write_text(experiment)
    assert {entry.mix.scenario for entry in make_plan([str(file)], {}).entries} == {"today", "ML-DSA"}
    file.write_text(paper)
    assert {weight.factor for weight in Settings.parse(read_toml(file), "").mix} == {"link"}


def test_a_campaign_ends_with_its_mix_and_not_with_its_many_parts(pqtap, tmp_path):
    (file := tmp_path / "own.toml").write_text(
        'kem = ["X25519", "MLKEM768"]\n[mix]\nmode = { full = 3, resume = 1 }\n'
        "page_bytes = { 1kB = 1, 2kB = 1, 3kB = 1, 4kB = 1 }"
    )
    printed = pqtap("run", file, "--rounds", 1, "--seconds", 0.05, "--share-cores").stdout
    rows = pqtap.sql("select * from mix order by position")
    heading, _, _, *lines = printed.splitlines()
    assert heading == "Time to last byte over the whole mix"
    assert [line.split()[:2] for line in lines[:2]] == [
        [name, number(row["p50_ms"])] for name, row in zip(("X25519", "ML-KEM-768"), rows, strict=True)
    ]
    assert "For each of the 16 parts" in printed
    assert "CH to SH" not in printed
