"""The same question gets the same number, wherever it is asked."""

import json
import random
import re
import warnings
from datetime import UTC, datetime

import pytest

from pqtap import compare, query
from pqtap.options import Format
from pqtap.summary import handshakes
from pqtap.summary.display import Display
from pqtap_campaign.store import Campaign
from pqtap_db.campaigns import view_name
from pqtap_eval.drawing.wording import MINUS, number
from pqtap_eval.report.build import write_report
from pqtap_eval.report.settings import Settings
from pqtap_model.runfolder import slug
from pqtap_testbed.planning.request import make_plan
from tests.db.folders import MS, complete, failed, write_run
from tests.eval.reading import entries, parse_csv, rows, source
from tests.support.marks import sampled

A, B = "X25519", "X25519MLKEM768"
# By campaign: its keys, the measure that fits, what B then costs, and the verdict.
KINDS = {
    "clean": ({}, "total", 30, "slower"),
    "lossy": ({"link": "5g"}, "client", -10, "faster"),
    "paged": ({"link": "5g", "page_bytes": 30_000}, "ttlb", 5, "slower"),
    "failing": ({}, "total", None, "failing"),
    "timed out": ({}, "total", None, "A failing"),
    "namesake": ({}, "total", 30, "slower"),
}
SCALES = {"total": 1.3, "client": 0.9, "ttlb": 1.05}
FAILURES = {("failing", B): [failed("alert")] * 5, ("timed out", A): [failed("timeout")] * 80}


def measure(results, plan, scales=SCALES, created_at=None):
    """Each clock tells another story of B, so a wrong one shows."""
    dice = random.Random(plan.name)
    for index, (position, entry) in ((n, each) for n in range(1, 7) for each in enumerate(plan.entries)):
        kem, level = entry.configuration.kem, (1 + index / 10) * dice.gauss(1, 0.005)

        def handshake(kem=kem, level=level, page=entry.configuration.page_bytes):
            ms = {
                name: level * (scale if kem == B else 1) * 10 * (place + 1) * dice.gauss(1, 0.01)
                for place, (name, scale) in enumerate(scales.items())
            }
            last = (
                {"ttlb_ns": round(ms["ttlb"] * MS), "last_byte_ns": round(ms["total"] * MS)} if page else {}
            )
            return complete(ms["total"], client_ns=round(ms["client"] * MS), **last)

        late = [failed("timeout")] * 2 * (entry.configuration.link != "none")
        write_run(
            results,
            [*(handshake() for _ in range(60)), *late, *FAILURES.get((plan.name, kem), ())],
            campaign=plan.name,
            campaign_created_at=created_at or plan.created_at,
            factors=entry.factors,
            position=position,
            round=index,
        )


def summary(db, plan, folder, capsys):
    handshakes.show(db, Campaign(folder, plan), Display(Format.TABLE))
    return capsys.readouterr().out


@pytest.mark.parametrize("kind", [kind if kind in ("lossy", "failing") else sampled(kind) for kind in KINDS])
def test_every_way_to_ask_gives_the_same_cost(scratch, kind, tmp_path, capsys, pqtap):
    keys, time, percent, verdict = KINDS[kind]
    plan = make_plan([], {"kem": [A, B], "sig": "mldsa65", **keys}, name=kind)
    measure(scratch.results, plan)
    if kind == "namesake":
        measure(tmp_path / "theirs", plan, dict.fromkeys(SCALES, 4), datetime(2020, 1, 1, tzinfo=UTC))
        pqtap("load", tmp_path / "theirs", "--results", scratch.results)
    name = view_name(source(scratch).db, kind)
    assert (name != kind) == (kind == "namesake")

    place = {"results": scratch.results}
    (cost,) = query("select * from cost where campaign = %s", [name], **place)
    assert (cost["measure"], cost["verdict"]) == (time, verdict)
    assert cost["percent"] == (percent and pytest.approx(percent, abs=2))
    asked = ["measure", "verdict", "percent", "percent_ci_low", "percent_ci_high"]
    answer = pytest.approx([cost[column] for column in asked])

    options = ["--results", scratch.results, "--format", "json"]
    worked = json.loads(pqtap("sql", "kem-overhead", *options).stdout)
    with warnings.catch_warnings(action="ignore"):
        by_api = compare(f"kem={A}", f"kem={B}", campaigns=kind, **place)
    by_command = json.loads(pqtap("compare", f"kem={A}", f"kem={B}", "--campaign", kind, *options).stdout)
    show = [{"name": "compare"}, {"name": "latencies"}]
    write_report(scratch, [kind], tmp_path / "report", Settings.parse({"show": show}, ""))
    (written,) = parse_csv((tmp_path / f"report/campaigns/{slug(name)}/compare.csv").read_bytes())
    by_report = {
        key: written[key] if key in asked[:2] else written[key] and float(written[key]) for key in asked
    }
    for (found,) in ([row for row in worked if row["campaign"] == name], by_api, by_command, [by_report]):
        assert [found[column] or None for column in asked] == answer

    printed = next(line for line in summary(scratch, plan, tmp_path, capsys).splitlines() if B in line)
    text = (tmp_path / "report/macros.tex").read_text().replace(MINUS, "-").replace("$-$", "-")
    for key in (f"{slug(name)}/{B}/mldsa65", f"{slug(name)}/compare"):
        macros = dict(re.findall(rf"\{{{re.escape(key)}[^}}]*\}}\{{(\w+)\}}\{{(.*)\}}", text))
        assert [macros[column] for column in asked[:2]] == [time, verdict]
        numbers = [float(macros[column]) for column in asked[2:] if column in macros]
        assert numbers == pytest.approx([cost[column] for column in asked[2:] if percent], abs=0.05)
    assert re.findall(r"([-+][\d.]+)(?= %| to|\))", printed) == [
        macros[column] if percent < 0 else f"+{macros[column]}" for column in asked[2:] if percent
    ]
    assert (f" {verdict} " in printed) == (percent is None)
    assert f" {time} " in printed

    (ms,) = scratch.column(f"select {time}_ms from latency where campaign = %s and kem = %s", [name, B])
    assert by_api[0]["b_ms"] == float(written["b_ms"]) == ms
    assert f"{ms:.3f}" in printed
    assert f"{{{time}_ms}}{{{number(ms)}}}" in text


def test_the_finding_and_the_default_figure_use_the_clients_clock_under_loss(scratch, tmp_path):
    measure(scratch.results, make_plan([], {"kem": [A, B], "link": "5g"}, name="radio"))
    write_report(source(scratch).db, ["radio"], tmp_path, Settings.parse({"show": {"name": "plot"}}, ""))
    (percent,) = scratch.column("select percent from cost where campaign = 'radio'")
    found = re.search(r"Median client time is ([\d.]+) %.* lower", (tmp_path / "index.html").read_text())
    assert -float(found[1]) == pytest.approx(percent, abs=0.05)
    assert {
        float(row["client_ms"]) for row in parse_csv((tmp_path / "campaigns/radio/plot.csv").read_bytes())
    } == set(scratch.column("select client_ms from latency where campaign = 'radio'"))


def test_the_summary_has_a_cost_for_whichever_factor_varies(scratch, tmp_path, capsys):
    plan = make_plan([], {"server_peer": ["nginx", "caddy"]}, name="servers")
    for index in range(1, 7):
        for position, entry in enumerate(plan.entries):
            stated = {"factors": entry.factors, "position": position, "round": index}
            stated |= {"campaign": "servers", "campaign_created_at": plan.created_at}
            write_run(scratch.results, [index * (1 + position / 4)], **stated)
    printed = summary(source(scratch).db, plan, tmp_path, capsys)
    assert re.search(r"caddy.*\+25.0 % \(\+25.0 to \+25.0\) +total +server_peer=nginx", printed)


def test_too_few_handshakes_give_no_percentile_anywhere_and_the_need_is_said(scratch):
    for kem, count in ((A, 50), (B, 9)):
        for index in range(1, 7):
            times = [1 + n + index / 10 for n in range(count)]
            write_run(scratch.results, times, campaign="tails", round=index, factors={"kem": kem})
    (plot,) = entries(scratch, "plot", "tails", y="total_p95")
    stored = scratch.query("select kem, total_p95_ms, total_p99_ms from latency where campaign = 'tails'")
    tails = {A: (48.3, 50.3), B: (None, None)}
    assert {row["kem"]: (row["total_p95_ms"], row["total_p99_ms"]) for row in stored} == tails
    assert {
        row["kem"]: (row["p95_ms"], row["p99_ms"]) for row in rows(scratch, "distributions", "tails")
    } == tails
    assert {row["kem"]: row["total_p95_ms"] for row in plot.item.records} == {A: 48.3, B: None}
    assert "A 95th percentile needs 59 handshakes; 1 configuration has fewer." in plot.caption
