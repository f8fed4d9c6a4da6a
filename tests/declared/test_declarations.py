"""`[algorithms.NAME]`, from the file to the plan."""

import re
from pathlib import Path

import pytest

from pqtap_model import catalogue
from pqtap_model.errors import UsageError
from pqtap_testbed.planning.plan import HandshakePlan
from pqtap_testbed.planning.request import make_plan
from tests.declared.support import KEM, MODELS, SIG, experiment


def planned(algorithms=MODELS, **keys):
    return make_plan([], {"algorithms": algorithms, **keys})


def values(plan, factor):
    return [getattr(entry.configuration, factor) for entry in plan.entries]


def test_a_name_keeps_its_spelling_and_matches_in_any_other(tmp_path):
    file = experiment(tmp_path, 'kem = ["my_kem", "X25519MyKem"]')
    plan = make_plan([str(file)], {"sig": "P-256_MINE"})
    assert (values(plan, "kem"), values(plan, "sig")) == (["My-KEM", "x25519_My-KEM"], ["p256_mine"] * 2)
    with pytest.raises(UsageError, match="Unknown"):
        catalogue.spell("mine")


def test_a_plan_keeps_what_each_configuration_uses_and_needs_no_long_build():
    plan = planned(sig=["mldsa44", "mine"])
    real, modelled = HandshakePlan.model_validate_json(plan.model_dump_json()).entries
    assert (plan.stacks, bool(real.additions)) == (["openssl-3.5"], False)
    (model,) = modelled.additions.models
    assert model.numbers == {
        "public_key_bytes": 700,
        "signature_bytes": 1500,
        "sign": 200_000,
        "verify": 50_000,
    }


def test_a_hybrid_gets_fast_curves_and_a_real_partner_its_liboqs():
    assert planned(kem="p384_mykem").stacks == ["openssl-distro"]
    assert planned(chain="falcon512/mine").stacks == ["oqs-0.13"]


def test_where_no_algorithm_is_named_all_that_are_declared_are_measured():
    plan = planned()
    pairs = [*zip(values(plan, "kem"), values(plan, "sig"), strict=True)]
    assert pairs == [("X25519", "rsa:2048"), ("My-KEM", "rsa:2048"), ("X25519", "mine")]


def test_lists_are_swept_wherever_the_name_stands():
    sweep = {"s": {**SIG, "signature_bytes": [500, "1kB"], "sign": ["100us", "2ms"]}}
    points = ["s-sig500-sign0.1ms", "s-sig500-sign2ms", "s-sig1000-sign0.1ms", "s-sig1000-sign2ms"]
    assert values(planned(sweep, sig="s"), "sig") == points
    assert values(planned(sweep, sig="p256_s"), "sig") == [f"p256_{each}" for each in points]
    assert values(planned(sweep, chain="s/s/ed25519"), "chain") == [f"{x}/{x}/ed25519" for x in points]
    assert values(planned(sweep, sig=points[1]), "sig") == [points[1]]


def test_cycles_become_times_at_the_clock_rate():
    counted = {"mine": {**SIG, "sign": "600000 cycles", "verify": "1.5 Mcycles", "clock": "3 GHz"}}
    assert planned(counted, sig="mine").entries[0].additions.models[0].times_ns == (200_000, 500_000)


def test_a_file_extends_the_declarations_of_another(tmp_path):
    experiment(tmp_path, 'kem = "mykem"\nsig = "mine"').rename(tmp_path / "base.toml")
    file = experiment(tmp_path, 'extends = "base.toml"', mine={**SIG, "signature_bytes": 99})
    (entry,) = make_plan([str(file)], {}).entries
    assert [model.output_bytes for model in entry.additions.models] == [777, 99]


def test_one_name_is_one_algorithm_in_a_campaign(tmp_path):
    one = experiment(tmp_path, mine=SIG).rename(tmp_path / "one.toml")
    other = experiment(tmp_path, mine={**SIG, "sign": "1ms"})
    with pytest.raises(UsageError, match="mine is declared twice"):
        make_plan([str(one), str(other)], {})


@pytest.mark.parametrize(
    ("algorithms", "message"),
    [
        ({"ML-DSA-44": SIG}, "mldsa44 of the catalogue"),
        ({"kyber512": SIG}, "kyber512 of the catalogue"),
        ({"sig": SIG}, "cannot name"),
        ({"a;b": SIG}, "cannot name"),
        ({"mine": SIG, "M-INE": SIG}, "are one name"),
        ({"mine": 5}, r"\[algorithms.mine\]"),
        ({"mine": {**SIG, "kind": "hash"}}, 'kind = "sig"'),
        ({"mine": {**SIG, "signature_byte": 5}}, "Did you mean signature_bytes"),
        ({"mine": {"kind": "sig", "public_key_bytes": 32, "signature_bytes": 64}}, "lacks sign and verify"),
        ({"mine": {**SIG, "sign": 0.4}}, "sign: .* with a unit"),
        ({"mine": {**SIG, "sign": "1h"}}, "limit of 2 s"),
        ({"mine": {**SIG, "sign": "5 cycles"}}, "clock"),
        ({"mine": {**SIG, "public_key_bytes": 0}}, "from 16"),
        ({"mine": {**SIG, "public_key_bytes": "20MB"}}, "16,777,215"),
        ({"mine": {**SIG, "public_key_bytes": 16_777_000}}, "16,777,215"),
        ({"mine": {**SIG, "signature_bytes": 65_536}}, "65,535"),
        ({"mine": {**KEM, "public_key_bytes": 261_120}}, "65,535 .* 65,000"),
        ({"mine": {**KEM, "ciphertext_bytes": 65_001}}, "65,535 .* 65,000"),
        ({"mine": {**SIG, "signature_bytes": range(99, 999), "sign": ["1ms", "2ms"]}}, "limit is 1,000"),
    ],
)
def test_a_wrong_declaration_is_refused_with_its_cause(algorithms, message):
    with pytest.raises(UsageError, match=message):
        planned(algorithms)


def test_the_limit_counts_a_hybrids_classical_half():
    with pytest.raises(UsageError, match="65,535"):
        planned({"mine": {**SIG, "signature_bytes": 65_535}}, sig="p256_mine")


@pytest.mark.parametrize(
    "keys", [{"server_peer": "caddy"}, {"client_peer": "go"}, {"stack": "openssl-1.1.1"}]
)
def test_a_peer_that_cannot_load_a_provider_is_unsupported(keys):
    plan = planned(sig=["ecdsa_p256", "mine"], **keys)
    assert values(plan, "sig") == ["ecdsa_p256"]
    assert plan.unsupported[0].endswith("lacks mine")


def test_the_additional_signatures_are_set_against_a_baseline_from_the_same_source():
    plan = make_plan(["additional-signatures"], {"link": "none"})
    assert (plan.stacks, plan.unsupported, set(plan.baselines.values())) == (["openssl-3.5"], [], {0})
    models = {model.name: model for entry in plan.entries for model in entry.additions.models}
    for name, real in (("ML-DSA-44-AVX2", "mldsa44"), ("FN-DSA-512", "falcon512")):
        assert models[name].public_key_bytes == catalogue.lookup(real).public_key_bytes
    for family in ("FAEST", "MAYO", "MQOM", "QR-UOV", "SDitH", "SNOVA", "SQIsign", "UOV"):
        assert any(name.startswith(family) for name in models)


def test_the_levels_of_uov_and_mayo_are_those_that_the_best_known_attacks_leave():
    levels = {"OV_Is": 1, "OV_Ip": 0, "p256_OV_Ip_pkc": 0, "OV_III": 1, "OV_V_pkc": 3, "mayo1": 1, "mayo2": 0}
    assert {name: catalogue.lookup(name).level for name in levels} == levels


def test_the_manuals_declarations_work(tmp_path):
    page = (Path(__file__).parents[2] / "docs/stacks.md").read_text()
    texts = re.findall(r"```toml\n(.*?)```", page, re.DOTALL)
    assert texts
    for text in texts:
        (file := tmp_path / "mine.toml").write_text(text)
        assert any(entry.additions.models for entry in make_plan([str(file)], {}).entries)
