"""Which runs of a round take turns with each other."""

import pytest

from pqtap_testbed.planning import schedule, timing
from pqtap_testbed.planning.groups import blocks
from pqtap_testbed.planning.request import make_plan

KEMS = ["X25519", "X25519MLKEM768", "MLKEM768"]


def groups(*experiments, **keys):
    """The first round's batches, as entries."""
    plan = make_plan(experiments, {"rounds": 1, **keys})
    slots = schedule.pending(plan, {})
    batches = schedule.batches(plan, slots)
    assert sorted(slot for batch in batches for slot in batch) == sorted(slots)
    return [[plan.entries[slot.entry] for slot in batch] for batch in batches]


def sizes(*experiments, **keys):
    return sorted(map(len, groups(*experiments, **keys)))


def test_the_main_papers_two_tables_fit_into_one_group():
    assert sizes("all-kem", "all-sig") == [47]


def test_without_interleaving_each_run_is_alone():
    assert sizes("quick", interleave=False) == [1] * 9


@pytest.mark.parametrize("link", ["none", "loss 1%"])
def test_a_plan_that_compares_gaps_puts_nothing_else_between_two_handshakes(link):
    found = groups(kem=KEMS, gap=[0, 5], link=link)
    assert [(entry.settings.interleave, entry.settings.overlap) for (entry,) in found] == [(False, 1)] * 6


def test_runs_with_one_gap_take_turns_and_so_do_those_that_are_asked_to():
    assert sizes(kem=KEMS, gap=5) == [3]
    assert sizes(kem=KEMS, gap=[0, 5], interleave=True) == [6]


def test_profiled_runs_are_alone():
    assert sizes(kem=KEMS, profile=True) == [1, 1, 1, 3]


@pytest.mark.parametrize(
    ("factor", "values"),
    [
        ("link", ["none", "delay 0.2ms"]),
        ("mtu", [1280, 1500]),
        ("initcwnd", [10, 30]),
        ("offload", ["on", "off"]),
        ("congestion", ["cubic", "reno"]),
    ],
)
def test_a_group_has_one_network(factor, values):
    found = groups(kem=KEMS, **{factor: values})
    assert [len({getattr(entry.configuration, factor) for entry in group}) for group in found] == [1, 1]


@pytest.mark.parametrize(
    "keys", [{"link": "delay 5ms"}, {"link": "loss 1%"}, {"link": "1mbit"}, {"seconds": 60}]
)
def test_slow_links_and_long_runs_take_no_turns_and_say_so_if_they_were_asked_to(keys, caplog):
    assert not any(entry.settings.interleave for group in groups(kem=KEMS, **keys) for entry in group)
    assert "interleave" not in caplog.text
    assert sizes(kem=KEMS, interleave=True, **keys) == [1, 1, 1]
    assert "interleave=true runs as interleave=false" in caplog.text


def test_experiments_that_are_too_long_together_stay_whole():
    found = groups("all-kem", "all-sig", seconds=2)
    assert sorted([*{entry.settings.label for entry in group}] for group in found) == [
        ["all-kem"],
        ["all-sig"],
    ]


def test_a_large_experiment_is_cut_along_its_widest_factor_and_keeps_the_others_together():
    sigs = ["rsa:2048", "ecdsa_p256", "ed25519", "mldsa44", "mldsa65"]
    found = groups(kem=KEMS, sig=sigs, flush=["push", "buffered"], seconds=4)
    assert sorted(map(len, found)) == [6, 12, 12]
    for group in found:
        assert sum(map(timing.expected_seconds, group)) <= 60
        assert len(group) == 6 * len({entry.configuration.sig for entry in group})


def test_the_control_is_not_cut_in_two(tmp_path):
    (file := tmp_path / "a.toml").write_text('control = true\nkem = ["X25519", "MLKEM768"]\nseconds = 19')
    assert sorted([entry.settings.label for entry in group] for group in groups(str(file))) == [
        ["", ""],
        ["control-a", "control-b"],
    ]


def test_no_more_than_64_runs_are_alive_at_once():
    assert sizes(page_bytes=list(range(100)), seconds=0.01) == [36, 64]


def test_key_agreements_that_are_compared_form_a_block():
    (group,) = groups(kem=KEMS, sig=["rsa:2048", "mldsa65"])
    assert sorted(zip(blocks(group), (entry.configuration.sig for entry in group), strict=True)) == [
        *[(0, "rsa:2048")] * 3,
        *[(1, "mldsa65")] * 3,
    ]


def test_a_plan_says_when_costs_lose_their_baselines_group():
    kems = ["X25519", "MLKEM512", "MLKEM768", "MLKEM1024"]
    assert make_plan([], {"kem": kems, "seconds": 10}).notes == []
    (note,) = make_plan([], {"kem": kems, "seconds": 20}).notes
    assert note.startswith("2 configurations do not fit")
