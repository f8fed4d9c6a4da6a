import math
import re

import pytest

import pqtap_db
from pqtap_eval.compare import compare
from pqtap_eval.drawing.wording import more_or_less, noise_floor
from pqtap_eval.results.views import LATENCY
from pqtap_eval.statistics.noise import floors
from pqtap_model.errors import UsageError
from pqtap_model.intervals import Estimate
from pqtap_model.manifest import Check
from tests.db.folders import complete, failed, hosts, write_run
from tests.eval.reading import entries, lines_of, named, source, svg_texts

DRIFTING = [10, 12, 14, 16, 18, 20]


def records(*arguments, **options):
    return compare(*arguments, **options).records()


def rounds(db, campaign, totals, label="", testbed="t", **factors):
    for index, total in enumerate(totals, 1):
        write_run(
            db.results, [total], campaign=campaign, round=index, label=label, testbed=testbed, factors=factors
        )
    pqtap_db.catch_up(db)


def test_pairing_by_round_finds_a_difference_that_drift_hides(scratch):
    rounds(scratch, "paired", DRIFTING)
    rounds(scratch, "paired", [ms + 1 for ms in DRIFTING], flush="buffered")
    (row,) = records(scratch, "flush=push", "flush=nopush", campaigns=["paired"])
    assert (row["interval"], row["verdict"]) == ("paired", "slower")
    assert (row["difference_ms"], row["difference_ci_low_ms"], row["difference_ci_high_ms"]) == (1, 1, 1)
    assert (row["ratio_ci_low"], row["ratio_ci_high"]) == (21 / 20, 11 / 10)

    rounds(scratch, "later", [ms + 1 for ms in DRIFTING])
    (row,) = records(scratch, "paired", "later")
    assert (row["interval"], row["verdict"], row["difference_ms"]) == ("unpaired", "undecided", 1)


@pytest.fixture(scope="module")
def close(scratch):
    rounds(scratch, "close", [10] * 6)
    rounds(scratch, "close", [9.7, 9.9, 10, 10, 10.1, 10.3], kem="MLKEM768")
    return scratch


@pytest.mark.parametrize(
    ("margin", "verdict"),
    [("2%", "undecided"), ("4 %", "equivalent"), ("0.2ms", "undecided"), ("400us", "equivalent")],
)
def test_equivalence_needs_the_whole_interval_within_the_margin(close, margin, verdict):
    (row,) = records(close, "kem=x25519", "kem=ML-KEM-768", campaigns=["close"], margin=margin)
    assert (row["kem"], row["sig"], row["verdict"]) == (None, "rsa:2048", verdict)


def test_too_few_runs_decide_nothing(scratch):
    rounds(scratch, "few-a", [1, 1, 1])
    rounds(scratch, "few-b", [9, 9, 9])
    (row,) = records(scratch, "few-a", "few-b")
    assert (row["ratio"], row["interval"], row["verdict"]) == (pytest.approx(9), "none", "undecided")


def test_the_handshakes_of_one_run_are_no_replicates(scratch):
    for campaign, centre in (("once-a", 2), ("once-b", 1)):
        write_run(scratch.results, [centre + n / 1000 for n in range(200)], campaign=campaign)
    pqtap_db.catch_up(scratch)
    (row,) = records(scratch, "once-a", "once-b")
    assert (row["difference_ms"], row["interval"], row["verdict"]) == (pytest.approx(-1), "none", "undecided")


def test_what_else_differs_is_stated_and_what_has_no_partner_is_counted(scratch):
    rounds(scratch, "here", [1], kem="P-256")
    rounds(scratch, "here", [1])
    rounds(scratch, "there", [2], testbed="lab", flush="buffered")
    found = compare(scratch, "here", "there")
    (row,) = found.records()
    assert row["also_differs"] == "testbed 't' against 'lab'; flush 'push' against 'buffered'"
    assert found.warnings[0] == "Left out: 1 configuration that only one side has: kem=P-256,sig=rsa:2048"


def test_timeouts_on_both_sides_decide_nothing(scratch):
    for flush in ("push", "buffered"):
        rounds(scratch, "dead", [failed("timeout")] * 6, flush=flush)
    (row,) = records(scratch, "flush=push", "flush=buffered", campaigns=["dead"])
    assert (row["a_ms"], row["difference_ms"], row["verdict"]) == (math.inf, None, "undecided")


def six(db, campaign, handshakes, first=1, **manifest):
    for index in range(first, first + 6):
        write_run(db.results, handshakes, campaign=campaign, round=index, **manifest)
    pqtap_db.catch_up(db)


@pytest.mark.parametrize(
    ("name", "handshakes", "verdicts"),
    [
        ("fast survivors", [1] + [failed("alert")] * 20, ("failing", "A failing")),
        ("equal survivors", [10] + [failed("alert")] * 20, ("failing", "A failing")),
        ("only alerts", [failed("alert")] * 3, ("failing", "A failing")),
        ("only timeouts", [failed("timeout")] * 3, ("failing", "A failing")),
        ("fast, but often late", [1, 1, failed("timeout")], ("undecided", "undecided")),
        ("slow and often late", [20, 20, failed("timeout")], ("slower", "faster")),
        ("cut short once", [1] * 200 + [failed("truncated")], ("faster", "slower")),
    ],
)
def test_survivors_give_no_verdict(scratch, name, handshakes, verdicts):
    six(scratch, name, [10] * 21, label="works")
    six(scratch, name, handshakes, label="other")
    found = compare(scratch, "label=works", "label=other", campaigns=[name])
    (there,) = found.records()
    (back,) = records(scratch, "label=other", "label=works", campaigns=[name])
    assert (there["verdict"], back["verdict"]) == verdicts
    assert (there["percent"] is None) == ("failing" in verdicts)
    failures = 6 * sum(isinstance(handshake, dict) for handshake in handshakes)
    assert lines_of(found.table())[0]["B failed"] == f"{failures} of {6 * len(handshakes)}"


def test_a_configuration_that_fails_in_every_run_of_b_is_a_row(scratch):
    broken = {"invalid_reason": "no handshake completed", "checks": {"outcome": Check(result="fail")}}
    for campaign in ("yesterday", "today"):
        six(scratch, campaign, [1])
    six(scratch, "yesterday", [2], factors={"sig": "mldsa44"})
    six(scratch, "today", [failed("alert")] * 3, factors={"sig": "mldsa44"}, **broken)
    found = compare(scratch, "yesterday", "today")
    assert {row["sig"]: (row["B is"], row["B failed"]) for row in lines_of(found.table())} == {
        "rsa:2048": ("equivalent within 2%", ""),
        "mldsa44": ("failing", "18 of 18"),
    }
    assert not [text for text in found.warnings if "Left out" in text or "None" in text]


def test_after_a_change_of_stack_each_algorithm_meets_itself(scratch):
    stacks = {"old stack": ("openssl-3.5", "oqs-0.13"), "new stack": ("rustls", "go")}
    for campaign, own in stacks.items():
        for stack, (sig, ms) in zip(own, {"ecdsa_p256": 1, "mldsa44": 3}.items(), strict=True):
            six(scratch, campaign, [ms], factors={"sig": sig, "stack": stack})
    assert {row["sig"]: (row["percent"], row["also_differs"]) for row in records(scratch, *stacks)} == {
        "ecdsa_p256": (0, "stack 'openssl-3.5' against 'rustls'"),
        "mldsa44": (0, "stack 'oqs-0.13' against 'go'"),
    }


def test_a_percentage_has_the_sign_of_its_difference(scratch):
    rounds(scratch, "signs", [100, 100, 100, 1000, 1000, 1000])
    rounds(scratch, "signs", [10, 10, 50, 1200, 1500, 1500], sig="mldsa44")
    (row,) = records(scratch, "sig=rsa:2048", "sig=mldsa44", campaigns=["signs"])
    assert (row["difference_ms"], row["percent"]) == (0, 0)
    assert (row["difference_ci_low_ms"], row["percent_ci_low"]) == (-90, -90)


@pytest.mark.parametrize(("count", "percent"), [(9, None), (10, pytest.approx(100))])
def test_a_percentile_is_compared_once_there_are_enough_handshakes(scratch, count, percent):
    for kem, slowest in (("X25519", 9), ("MLKEM768", 19)):
        six(scratch, f"{count} each", [*[1] * (count - 1), complete(slowest)], factors={"kem": kem})
    sides = "kem=X25519", "kem=MLKEM768"
    found = compare(scratch, *sides, campaigns=[f"{count} each"], measure="client_p95")
    assert [row["percent"] for row in found.records()] == [percent]
    needs = "A 95th percentile needs 59 handshakes; 2 configurations have fewer."
    assert (needs in found.warnings) == (percent is None)


def test_another_library_kernel_or_cpu_is_stated(scratch):
    six(scratch, "before", [1], versions={"openssl": "3.5.1"}, hosts=hosts("6.1", "Xeon"))
    six(scratch, "after", [1], versions={"openssl": "3.5.9"}, hosts=hosts("6.8", "EPYC"))
    (row,) = records(scratch, "before", "after")
    assert row["also_differs"] == (
        "cpu 'Xeon' against 'EPYC'; kernel '6.1' against '6.8'; openssl version '3.5.1' against '3.5.9'"
    )


def test_each_pool_meets_its_like_and_says_what_tells_it_apart(scratch):
    for flush, ms in (("push", 1), ("buffered", 2)):
        six(scratch, "rebooted", [ms], factors={"flush": flush}, hosts=hosts("6.1"))
        six(scratch, "rebooted", [10 * ms], first=7, factors={"flush": flush}, hosts=hosts("6.8"))
    found = compare(scratch, "flush=push", "flush=buffered", campaigns=["rebooted"])
    assert [(row["difference_ms"], row["interval"], row["also_differs"]) for row in found.records()] == [
        (1, "paired", None),
        (10, "paired", None),
    ]
    assert [row["B under"] for row in lines_of(found.table())] == ["kernel 6.1", "kernel 6.8"]

    six(scratch, "since", [10], hosts=hosts("6.8"))
    rows = records(scratch, "rebooted", "since")
    assert [row["also_differs"] for row in rows] == ["kernel '6.1' against '6.8'", None]


def test_warnings_unverified_checks_and_invalid_runs_are_shown(scratch):
    checks = {"drops": Check(result="unverified", reason="No counter.")}
    six(scratch, "unchecked-a", [1])
    six(scratch, "doubtful-b", [1], warnings=["The host was busy."], checks=checks)
    six(scratch, "doubtful-b", [1], first=7, invalid_reason="Most handshakes failed.")
    found = compare(scratch, "unchecked-a", "doubtful-b")
    (row,) = found.records()
    assert (row["warnings_a"], row["warnings_b"]) == (None, "The host was busy.")
    assert (row["unverified_a"], row["unverified_b"]) == ("No checks were recorded.", "drops: No counter.")
    assert (row["invalid_runs_a"], row["invalid_runs_b"]) == (0, 6)
    for text in ("The host was busy.", "drops: No counter.", "Most handshakes failed."):
        assert text in " ".join(found.warnings)


@pytest.mark.parametrize(
    ("a", "b", "options", "message"),
    [
        ("close", "clsoe", {}, "Did you mean close"),
        ("close", "close", {}, "two campaigns"),
        ("kem=X25519", "sig=ed25519", {}, "two values of one factor"),
        ("kem=X25519", "kem=X448", {"campaigns": ["close"]}, "No valid run of kem=X448"),
        ("kme=X25519", "kme=X448", {}, "Did you mean kem"),
        ("kem=X25519", "kem=MLKEM768", {"margin": "2"}, "such as 2%"),
        ("kem=X25519", "kem=MLKEM768", {"measure": "totl"}, "Did you mean total"),
    ],
)
def test_a_bad_comparison_is_refused_with_the_remedy(close, a, b, options, message):
    with pytest.raises(UsageError, match=message):
        compare(close, a, b, **options)


def test_a_side_can_name_several_factors_and_the_cost_is_a_percentage(authored):
    a, b = "sig=ecdsa_p256,chain=sig/sig,link=delay 10ms", "sig=mldsa65, chain=sig/sig/sig link=delay 10ms"
    (row,) = records(authored, a, b, campaigns=["author"])
    percents = [row[name] for name in ("percent", "percent_ci_low", "percent_ci_high")]
    assert percents == pytest.approx([100 * (42 / 20.5 - 1)] * 3)
    assert (row["paired_rounds"], row["also_differs"]) == (6, None)


@pytest.mark.parametrize(
    ("measure", "unit", "a", "b", "verdict"),
    [
        ("bytes", "bytes", 1700, 4700, "larger"),
        ("client_bytes", "bytes", 700, 700, "equivalent"),
        ("server_cpu", "ms", 0.125, 0.5, "slower"),
        ("cpu", "ms", 0.625, 1, "slower"),
    ],
)
def test_bytes_and_cpu_time_are_compared(authored, measure, unit, a, b, verdict):
    sides = (f"sig={sig},chain=sig/sig,link=none" for sig in ("ecdsa_p256", "mldsa65"))
    (row,) = records(authored, *sides, campaigns=["author"], measure=measure)
    assert (row[f"a_{unit}"], row[f"b_{unit}"], row[f"difference_{unit}"]) == (a, b, b - a)
    assert (row["percent"], row["verdict"]) == (pytest.approx(100 * (b / a - 1)), verdict)


def test_the_table_says_why_a_difference_is_not_that_of_the_medians(scratch):
    rounds(scratch, "crossed", [1, 1, 1, 2, 3, 3, 3])
    rounds(scratch, "crossed", [1.1, 1.1, 1.1, 1.5, 3.1, 3.1, 3.1], flush="buffered")
    (row,) = lines_of(compare(scratch, "flush=push", "flush=buffered", campaigns=["crossed"]).table())
    assert (row["A ms"], row["B ms"]) == (2, 1.5)
    assert row["median of paired B - A"] == pytest.approx(0.1)
    assert row["B costs"] == "+3.3 % (-25.0 to +10.0)"


def test_the_factor_in_the_way_is_named_with_sides_that_work(scratch):
    for kem, sigs in {"X25519": ("rsa:2048", "ed25519"), "MLKEM768": ("mldsa44",)}.items():
        for sig in sigs:
            rounds(scratch, "apart", [1], kem=kem, sig=sig)
    with pytest.raises(UsageError, match="they also differ in sig") as refusal:
        compare(scratch, "kem=X25519", "kem=MLKEM768", campaigns=["apart"])
    a, b = re.findall(r"'(.*?)'", str(refusal.value))
    assert len(records(scratch, a, b, campaigns=["apart"])) == 1


def test_a_method_that_is_off_is_not_unknown(scratch):
    six(scratch, "awake", [1])
    six(scratch, "awake", [1], first=7, settings={"keep_awake": True})
    six(scratch, "in turns", [1], settings={"interleave": True})
    assert [(row["conditions_a"], row["also_differs"]) for row in records(scratch, "awake", "in turns")] == [
        ("keep_awake false", "method 'sequential' against 'turns'"),
        ("keep_awake true", "keep_awake 'true' against 'false'; method 'sequential' against 'turns'"),
    ]


def test_a_comparison_feeds_a_forest_plot_a_table_and_macros(authored):
    sides = {"a": "chain=sig/sig", "b": "chain=sig/sig/sig"}
    figure, table = entries(authored, "compare", "author", where={"link": "delay 10ms"}, **sides)
    assert {"ML-DSA-65", "90.9 (90.9 to 90.9)"} <= set(svg_texts(figure.files["svg"]))
    assert figure.faults == []
    assert table.grid.lines[-1] == [
        *("ML-DSA-65", "22.0", "42.0", "20.0", "[19.0, 21.0]", "90.9", "[90.9, 90.9]", "slower")
    ]
    macros = named(authored, "compare", "author", where={"link": "delay 10ms"}, **sides)[
        "author/compare/mldsa65"
    ]
    assert (macros["percent"], macros["cost"]) == ("90.9", "90.9 % (90.9 to 90.9) more")
    assert macros["interval"] == "paired"


def test_a_side_that_the_report_leaves_out_is_named(authored):
    with pytest.raises(UsageError, match=r"no valid run of sig=mldsa65.*`where`"):
        entries(authored, "compare", "author", a="sig=mldsa44", b="sig=mldsa65", where={"sig": "mldsa44"})


def test_a_failing_side_has_no_percentage_in_a_report(scratch):
    six(scratch, "half dead", [10])
    six(scratch, "half dead", [1, failed("alert")], factors={"kem": "MLKEM768"})
    macros = named(scratch, "compare", "half dead")["half-dead/compare"]
    assert macros["verdict"] == "failing"
    assert not macros.keys() & {"percent", "cost", "difference_ms"}


@pytest.mark.parametrize(
    ("percent", "text"),
    [
        (Estimate(3.14, 2.66, 3.51), "3.1 % (2.7 to 3.5) more"),
        (Estimate(-3.14, -3.51, -2.66), "3.1 % (2.7 to 3.5) less"),
        (Estimate(0.512, 0.501, 0.533), "0.51 % (0.50 to 0.53) more"),
        (Estimate(-5.5, -92.6, 1316.7), "\N{MINUS SIGN}5.5 % (\N{MINUS SIGN}92.6 to 1,316.7) more"),
        (Estimate(12.34), "12.3 % (no interval) more"),
    ],
)
def test_a_percentage_is_rounded_as_its_interval_allows(percent, text):
    assert more_or_less(percent) == text


def test_the_command_prints_rows(close, pqtap):
    arguments = ["kem=X25519", "kem=MLKEM768", "--campaign", "close", "--margin", "5%"]
    table = pqtap("compare", *arguments, "--results", close.results).stdout
    assert "-0.300 to 0.300" in table
    assert "equivalent within 5%" in table


def test_the_control_gives_the_noise_floor_and_the_drift(scratch):
    rounds(scratch, "night", DRIFTING, "control-a")
    rounds(scratch, "night", [10.1, 11.7, 14, 16, 18.2, 20], "control-b")
    rounds(scratch, "night", [1, 1], "control-a", testbed="lab")
    rounds(scratch, "night", [1, 1], "control-b", testbed="lab")
    data = source(scratch, "night")
    found = {floor.rows[0].testbed: floor for floor in floors(data, data.rows(LATENCY))}
    assert found["t"].floor_ms == pytest.approx(0.3)
    assert found["t"].drift.value == pytest.approx(100 * 10 / 15, rel=0.02)
    assert "0.300 ms, 2.00 % of the median" in noise_floor(found["t"])
    assert "unknown below six rounds" in noise_floor(found["lab"])
