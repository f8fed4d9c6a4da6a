"""The subcommands `speed` and `probe`, and `pqtap speed`."""

import json
import shutil
import subprocess
import time

import pytest

from pqtap_campaign import runner
from pqtap_campaign.store import Campaign
from pqtap_campaign.workloads.speed import SpeedPlan
from pqtap_model import runfolder
from pqtap_testbed import certificates
from pqtap_testbed.planning.plan import Request

KEM_OPERATIONS, SIG_OPERATIONS = ["keygen", "encapsulate", "decapsulate"], ["keygen", "sign", "verify"]
QUICK = ("speed", "--kem", "X25519", "--rounds", 1, "--seconds", 0.001, "--name", "x", "--format", "json")


def events(stack, *arguments):
    output = subprocess.run(
        [*stack.endpoint(), *arguments], capture_output=True, text=True, check=True
    ).stdout
    return [json.loads(line) for line in output.splitlines()]


def stored_rows(results, stack, kems=(), sigs=(), rounds=1):
    campaign = Campaign.create(results, SpeedPlan.of(Request(), kems, sigs, stack.name, rounds, 0.001))
    runner.execute(campaign, runner.Execution())
    return [row for folder in runfolder.find(results) for row in runfolder.read_table(folder, "speed")]


def test_probe_tells_what_works_and_its_sizes(stack):
    library, *names = events(stack, "probe", "--groups", 'P-256:no"thing', "--sigalgs", "nothing:ed25519")
    assert library["openssl"].startswith("OpenSSL ")
    assert [(name["name"], name["works"], name.get("codepoint")) for name in names] == [
        ("P-256", True, 23),
        ('no"thing', False, None),
        ("nothing", False, None),
        ("ed25519", True, 0x0807),
    ]
    assert names[0]["client_share_bytes"] == names[0]["server_share_bytes"] == 65


@pytest.mark.parametrize(
    ("kind", "spec", "operations", "sizes"),
    [
        ("--kem", "X25519", KEM_OPERATIONS, (32, 32)),
        ("--kem", "EC:P-384", KEM_OPERATIONS, (97, 97)),
        ("--sig", "RSA:1024", SIG_OPERATIONS, (140, 128)),
        ("--sig", "ED448", SIG_OPERATIONS, (57, 114)),
    ],
)
def test_each_operation_is_repeated_for_its_seconds(stack, kind, spec, operations, sizes):
    seconds, began = 0.15, time.monotonic()
    *timings, last = events(stack, "speed", kind, spec, "--seconds", str(seconds))
    took = time.monotonic() - began
    assert [timing["operation"] for timing in timings] == operations
    assert (last["public_key_bytes"], last["output_bytes"]) == sizes
    assert took >= 3 * seconds
    # `elapsed_ns` is CPU time, of which a busy machine gives less.
    assert all(timing["elapsed_ns"] > seconds * 1e9 / 10 for timing in timings)
    assert sum(timing["elapsed_ns"] for timing in timings) < took * 1e9
    # Half of the operations took at least the median, so they must fit into the time too.
    assert sum(timing["operations"] // 2 * timing["median_ns"] for timing in timings) < took * 1e9


def test_speed_stores_rates_and_sizes(pqtap):
    options = ("--kem", "ml-kem-768,X25519MLKEM768", "--sig", "ML-DSA-44", "--seconds", "0.005")
    printed = json.loads(pqtap("speed", *options, "--name", "it's", "--format", "json").stdout)
    assert [row["operation"] for row in printed] == [*KEM_OPERATIONS, *KEM_OPERATIONS, *SIG_OPERATIONS]
    sizes = {row["algorithm"]: (row["public_key_bytes"], row["output_bytes"]) for row in printed}
    assert sizes == {"MLKEM768": (1184, 1088), "X25519MLKEM768": (1216, 1120), "mldsa44": (1312, 2420)}
    assert 100 < printed[-1]["certificate_bytes"] - 1312 - 2420 < 250
    for row in printed:
        assert (
            0 < row["operations_per_s_ci_low"] <= row["operations_per_s"] <= row["operations_per_s_ci_high"]
        )
    stored = pqtap.sql("SELECT DISTINCT campaign, stack, rounds FROM speed")
    assert stored == [{"campaign": "it's", "stack": "openssl-3.5", "rounds": 6}]
    assert "exists" in pqtap("speed", *options, "--name", "it's", status=2).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--kem", "MLKEM769"], "Did you mean MLKEM768"),
        (["--kem", "kyber512", "--stack", "openssl-3.5"], "has no kyber512"),
        (["--kem", "sikep434", "--sig", "mayo1"], "No stack has all"),
        (["--seconds", "nan"], "--seconds"),
    ],
)
def test_speed_refuses_what_it_cannot_time(pqtap, options, message):
    assert message in pqtap("speed", *options, status=2).stderr
    assert not pqtap.results.exists()


@pytest.mark.heavy
@pytest.mark.sample
def test_speed_pools_nothing_with_a_deleted_campaign_of_the_same_name(pqtap):
    pqtap(*QUICK)
    shutil.rmtree(runfolder.campaign_dir(pqtap.results, "x"))
    assert {row["rounds"] for row in json.loads(pqtap(*QUICK).stdout)} == {1}


@pytest.mark.heavy
@pytest.mark.sample
def test_speed_refuses_a_name_that_a_shared_database_has(pqtap, module_pqtap):
    module_pqtap(*QUICK)
    dsn = module_pqtap("db", "url").stdout.strip()
    assert "has a campaign named 'x'" in pqtap(*QUICK, "--db", dsn, status=2).stderr
    assert not pqtap.run_folders()


def test_speed_refuses_the_name_of_a_campaign_that_has_yet_to_start(pqtap):
    folder = runfolder.campaign_dir(pqtap.results, "x")
    folder.mkdir(parents=True)
    (folder / "campaign.json").touch()
    assert "exists" in pqtap(*QUICK, status=2).stderr


@pytest.mark.heavy
@pytest.mark.sample
def test_speed_says_so_when_an_exclusion_hides_its_results(pqtap):
    pqtap(*QUICK, "--name", "earlier")
    pqtap("exclude", "--since", "2020-01-01T00:00", "--reason", "a loud fan")
    assert "are excluded" in pqtap(*QUICK, status=1).stderr


def test_a_slow_key_is_timed_in_the_first_round_only(default_stack, tmp_path, monkeypatch):
    monkeypatch.setattr(certificates, "is_slow_to_make", lambda offer: True)
    rows = stored_rows(tmp_path, default_stack, sigs=["ed448"], rounds=2)
    assert [row["operation"] for row in rows] == [*SIG_OPERATIONS, "sign", "verify"]


@pytest.mark.heavy
def test_the_fork_times_signatures_and_admits_that_it_cannot_time_kems(fork, tmp_path, caplog):
    rows = stored_rows(tmp_path, fork, ["kyber512"], ["p256_dilithium2"])
    assert (
        sorted((row["kind"], bool(row["operations"])) for row in rows)
        == [("kem", False)] * 3 + [("sig", True)] * 3
    )
    assert "kyber512 is not timed" in caplog.text
